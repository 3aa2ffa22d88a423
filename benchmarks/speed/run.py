"""Runs cragline and its peers in turn, and prints the table of docs/measurements.md. `make bench` calls this."""

import argparse
import json
import os
import sys
import time
from pathlib import Path

import measures
from bench import HERE, PEERS_PYTHON, Bench
from table import table

MEASURES = {measure.__name__: measure for measure in (*measures.TABLE, measures.kernels)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds squad2, clapnq, hotpotqa, scifact and scifact-claims")
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(MEASURES)}; the others keep their last results")
    parser.add_argument("--work", type=Path, default=Path(".cragline/bench"), help="for stores and results")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every side")
    parser.add_argument("--share", type=float, default=1, help="of each sample; 0.05 only shows that it runs")
    given = parser.parse_args()
    if unknown := set(given.rows) - MEASURES.keys():
        parser.error(f"there is no row {unknown.pop()}; choose from {', '.join(MEASURES)}")
    if not (given.data / "squad2/queries.jsonl").exists():
        parser.error(f"{given.data} has no squad2/queries.jsonl; docs/measurements.md describes the data")
    bench = Bench(given.data.absolute(), given.work.absolute(), given.threads, given.share)
    results = bench.work / ("results" if given.share == 1 else "trial")
    results.mkdir(parents=True, exist_ok=True)
    bench.weights  # noqa: B018  (the sides run offline, and must not be timed while a model is built)
    for name in given.rows or [measure.__name__ for measure in measures.TABLE]:
        print(f"{time.strftime('%X')} {name}, at load {os.getloadavg()[0]:.1f}", file=sys.stderr)
        (results / f"{name}.json").write_text(json.dumps(MEASURES[name](bench)))
        if name == "search":
            bench.run(PEERS_PYTHON, HERE / "plot.py", results / "search.json", results / "cost.svg")
    print(table({path.stem: json.loads(path.read_bytes()) for path in results.glob("*.json")}))
    print(f"\nEvery sample, and the plot, are in {results}.", file=sys.stderr)


if __name__ == "__main__":
    main()
