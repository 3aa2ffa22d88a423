"""How often one of the first five passages comes from the right file and holds the answer.

python benchmarks/documents.py DATA/documents STORE
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from cragline import Knowledge


def words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])


def rank_of_answer(knowledge: Knowledge, question: dict) -> int | None:
    about = question["metadata"]
    for rank, hit in enumerate(knowledge.search(question["text"], k=5), 1):
        if hit.doc_id.endswith(about["file"]) and any(words(answer) in words(hit.text) for answer in about["answers"]):
            return rank
    return None


def main(data: Path, store: str) -> None:
    asked, found, first = Counter(), Counter(), Counter()
    with Knowledge(store) as knowledge:
        knowledge.ingest(data / "files")
        for line in (data / "queries.jsonl").read_text(encoding="utf-8").splitlines():
            question = json.loads(line)
            kind, rank = question["metadata"]["type"], rank_of_answer(knowledge, question)
            asked[kind] += 1
            found[kind] += rank is not None
            first[kind] += rank == 1
            if rank is None:
                print("missed:", question["text"], file=sys.stderr)
    for kind in asked:
        print(f"{kind}: {found[kind]} of {asked[kind]} in the top 5, {first[kind]} first")
    print(f"all: {found.total() / asked.total():.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2])
