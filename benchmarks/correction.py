"""What hops and history add to a search, on the second half of each set. The rules were written on the first halves.

    python benchmarks/correction.py SHARED STORES

SHARED holds score.py and data/. STORES keeps one store a set.
"""

import json
import sys
from pathlib import Path

from retrieval import python


def recall(shared: Path, stores: Path, name: str, *flags: str) -> dict:
    data, store = shared / "data" / name, stores / name
    python("-m", "cragline", "ingest", data / "corpus.jsonl", "--store", store)
    every = [json.loads(line) for line in (data / "queries.jsonl").read_bytes().splitlines()]
    held_out = every[len(every) // 2 :]
    batch, predictions = store.with_suffix(".half.jsonl"), store.with_suffix(".half.hits.jsonl")
    batch.write_text("".join(json.dumps(row) + "\n" for row in held_out))
    predictions.write_text(python("-m", "cragline", "search", "--batch", batch, "--store", store, *flags))
    return json.loads(python(shared / "score.py", "search", data, predictions))


def main() -> None:
    shared, stores = map(Path, sys.argv[1:])
    print("hotpotqa, two hops", recall(shared, stores, "hotpotqa", "--hops", "2"), flush=True)
    for name in "mtrag", "cast2021":
        print(f"{name}, with history", recall(shared, stores, name), flush=True)
    print("hotpotqa, one search", recall(shared, stores, "hotpotqa"), flush=True)


if __name__ == "__main__":
    main()
