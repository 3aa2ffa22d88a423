"""Compares the techniques of docs/techniques.md, on answerable questions from the second half of a set.

    benchmarks/ollama.sh 360M &
    python benchmarks/techniques.py DATA WORK [--questions N] [COMPARISON ...]

It runs `cragline.evals.compare`, as `cragline eval --compare` does. WORK keeps the stores, the results and every
model's outputs, so a second run costs little, and its seconds mean nothing. Neither do recall and nDCG for `notes`,
whose documents are not the set's own.
"""

import argparse
import json
from pathlib import Path

from answers_cache import remember, remember_replies
from techniques_table import COMPARISONS, Bench

from cragline.evals import compare

SHOWN = ("correctness", "final_recall@5", "ndcg@5", "answer_in_context", "model_calls", "tokens")


def lines(result, measures):
    for name, setting in result["settings"].items():
        for measure in (measure for measure in measures if measure in setting["measures"]):
            mean, gap = (setting["measures"][measure][key] for key in ("mean", "difference"))
            change = "{mean:+.3f} ({low:+.3f} to {high:+.3f}) {verdict}".format(**gap) if gap else ""
            yield f"  {name:<26}{measure:<20}{mean:>9.3f}  {change}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", default=list(COMPARISONS), metavar="COMPARISON")
    parser.add_argument("--questions", type=int, help="In place of each comparison's own number.")
    given = parser.parse_intermixed_args()
    (given.work / "techniques").mkdir(parents=True, exist_ok=True)
    remember(given.work / "models.sqlite")
    remember_replies(given.work / "replies.sqlite")
    for name in given.names:
        data_set, questions, agents, scorers, scenarios = COMPARISONS[name]
        bench = Bench(given.data / data_set, given.work)
        suite = scenarios(bench.folder)[: given.questions or questions]
        result = compare(agents(bench), suite, concurrency=1, cutoff=5, scorers=scorers)
        (given.work / "techniques" / f"{name}.json").write_text(json.dumps(result))
        print(f"{name}: {data_set}, {result['scenarios']} questions", *lines(result, (*SHOWN, *scorers)), sep="\n")


if __name__ == "__main__":
    main()
