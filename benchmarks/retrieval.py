"""Search quality on the public sets, through the command line and with default settings.

    python benchmarks/retrieval.py SHARED STORES [SET ...] [--multilingual]

SHARED holds score.py and data/. STORES keeps one store a set, so a second run embeds nothing.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

SETS = ["scifact", "nfcorpus", "xquad-de", "xquad-zh", "documents"]


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", re.sub(r"(?<=\d),(?=\d{3})", "", text.casefold()))) + " "


def answer_in_top_five(data: Path, predictions: Path) -> dict:
    """score.py has no measure for a set of files. A hit counts if it is from the right file and holds an answer."""
    hits = {row["id"]: row["hits"][:5] for row in rows(predictions)}
    missed = [
        question["_id"]
        for question in rows(data / "queries.jsonl")
        if not any(
            hit["doc_id"].endswith(question["metadata"]["file"]) and words(answer) in words(hit["text"])
            for hit in hits[question["_id"]]
            for answer in question["metadata"]["answers"]
        )
    ]
    return {"n": len(hits), "answer@5": round(1 - len(missed) / len(hits), 3), "missed": missed}


def measure(shared: Path, data: Path, store: Path, flags: list[str]) -> dict:
    corpus = data / "corpus.jsonl"
    python("-m", "cragline", "ingest", corpus if corpus.exists() else data / "files", "--store", store, *flags)
    predictions = store.with_suffix(".hits.jsonl")
    predictions.write_text(python("-m", "cragline", "search", "--batch", data / "queries.jsonl", "--store", store))
    if not corpus.exists():
        return answer_in_top_five(data, predictions)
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
