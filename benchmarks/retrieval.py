"""Search quality on the public sets, through the command line and with default settings.

    python benchmarks/retrieval.py SHARED STORES [SET ...] [--multilingual]

SHARED holds score.py and data/. STORES keeps one store a set, so a second run embeds nothing.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

SETS = ["scifact", "nfcorpus", "xquad-de", "xquad-zh"]


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(shared: Path, data: Path, store: Path, flags: list[str]) -> dict:
    python("-m", "cragline", "ingest", data / "corpus.jsonl", "--store", store, *flags)
    predictions = store.with_suffix(".hits.jsonl")
    predictions.write_text(python("-m", "cragline", "search", "--batch", data / "queries.jsonl", "--store", store))
    return json.loads(python(shared / "score.py", "search", data, predictions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--multilingual", action="store_true")
    given = parser.parse_args()
    flags = ["--multilingual"] if given.multilingual else []
    for name in given.sets:
        store = given.stores / (f"{name}-multilingual" if flags else name)
        print(name, json.dumps(measure(given.shared, given.shared / "data" / name, store, flags)), flush=True)


if __name__ == "__main__":
    main()
