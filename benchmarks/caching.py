"""Matching questions by meaning: how often it takes two questions for one, and how often it finds a rewording.

    python -m benchmarks.caching DATA [--half 1|2] [--show]

Each pair is a known question and a new one. The thresholds were chosen on the first half of each set.
rewordings.tsv is model-written: a support question, the same in other words, and another that is much like it.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

from cragline import Models
from cragline.policies.caching import Caching
from cragline.runtime.lookups import means_the_same
from cragline.text.paraphrases import closest, plain, words

Pairs = list[tuple[str, str]]

COSINE_ALONE = 0.9
MOST = 200
NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{3,}")


def rows(data: Path, name: str) -> list[dict]:
    return [json.loads(line) for line in (data / name / "queries.jsonl").read_text().splitlines()]


def nearest(asked: list[str], known: list[str]) -> Pairs:
    """Each question with the known one that a look-up would try first."""
    stems = {one: words(one) for one in known}
    found = ((closest(question, stems, 2), question) for question in asked)
    pairs = ((next((one for one in near if plain(one) != plain(question)), ""), question) for near, question in found)
    return [pair for pair in pairs if pair[0]]


def changed(questions: list[str], pattern: str | re.Pattern, new) -> Pairs:
    pairs = ((one, re.sub(pattern, new, one, count=1)) for one in questions)
    return [(one, other) for one, other in pairs if one != other][:MOST]


def sets(data: Path) -> Iterator[tuple[str, bool, Pairs]]:
    """Each with whether its pairs mean the same."""
    written = [line.split("\t") for line in Path(__file__).with_name("rewordings.tsv").read_text().splitlines()]
    for name in "squad2", "clapnq":
        asked = rows(data, name)
        answerable = [row["text"] for row in asked if row["metadata"]["answerable"]]
        misses = [row["text"] for row in asked if row["metadata"].get("kind") == "near_miss"]
        yield f"{name}: near miss, nearest answerable question", False, nearest(misses, answerable)
    turns = list(dict.fromkeys(row["metadata"]["rewrite"] for row in rows(data, "cast2021")))
    yield "cast2021: rewrite, nearest other turn's", False, nearest(turns, turns)
    public = [row["text"].strip() for name in ("squad2", "hotpotqa") for row in rows(data, name)]
    names = sorted({name for question in public for name in NAME.findall(question)})
    renamed = changed(public, NAME, lambda found: names[(names.index(found[0]) + 97) % len(names)])
    yield "a number changed", False, changed(public, r"\b\d+\b", lambda found: str(int(found[0]) + 1))
    yield "a name changed", False, renamed
    yield "a name changed, both in lower case", False, [(one.lower(), other.lower()) for one, other in renamed]
    yield "a negation added", False, changed(public, r"\b(is|was|are|were|did|does|can)\b", r"\1 not")
    yield "support questions, one word changed", False, [(one, other) for one, _, other in written]
    yield "support questions, reworded", True, [(one, other) for one, other, _ in written]
    yield "articles dropped", True, changed(public, r" (?:the|an?) ", " ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", type=int, choices=(1, 2), default=2)
    parser.add_argument("--show", action="store_true", help="print the pairs that were judged wrongly")
    flags, models = parser.parse_args(), Models()
    embed = models.embedder.embed_query
    print(f"| Pairs | Same? | Count | Matched | By cosine ≥ {COSINE_ALONE} alone |\n| --- | --- | --- | --- | --- |")
    for name, is_same, pairs in sets(flags.data):
        middle = len(pairs) // 2
        half = pairs[:middle] if flags.half == 1 else pairs[middle:]
        matched = [means_the_same(models, new, known, Caching()) for known, new in half]
        near = sum(float(embed(known) @ embed(new)) >= COSINE_ALONE for known, new in half)
        print(f"| {name} | {'yes' if is_same else 'no'} | {len(half)} | {sum(matched)} | {near} |", flush=True)
        for pair, is_matched in zip(half, matched, strict=True):
            if flags.show and is_matched != is_same:
                print("   ", " / ".join(pair))


if __name__ == "__main__":
    main()
