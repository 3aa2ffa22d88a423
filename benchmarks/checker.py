"""Measure the checker on the second half of each set. A sentence passes when its verdict is `supported`.

python benchmarks/checker.py DATA --cache FOLDER [--checker NAME] [--settings JSON]

The predictions for each labelled set are left in FOLDER, in the form that `cragline verify --batch` prints.
"""

import argparse
import asyncio
import json
from collections import Counter
from pathlib import Path

from checker_sets import (
    CHANGES,
    CORPORA,
    LABELLED,
    CachedChecker,
    answers,
    changed,
    embellished,
    labelled,
    source_sentences,
)

from cragline.checker import Checking, check, check_all


async def main(data, cache, name, settings):
    checker = CachedChecker(cache, name)

    def against(case):
        readable = checker.checker.reads(f"{case.sentence.text} {case.evidence[0].text[:500]}")
        entail = checker.entail if readable else None
        return {"evidence": case.evidence, "question": case.question, "entail": entail, "settings": settings}

    async def report(title, cases):
        labels = Counter([(await check(c.sentence, before=c.before, **against(c))).label for c in cases])
        shares = {label: round(labels[label] / labels.total(), 3) for label in ("supported", "doubtful", "unsupported")}
        print(f"{title}: n={labels.total()} {shares}", flush=True)

    for set_name in LABELLED:
        cases = labelled(data, set_name, "report")
        passed = [(await check_all(case.sentence.text, **against(case))).label == "supported" for case in cases]
        lines = [json.dumps({"id": case.id, "supported": ok}) for case, ok in zip(cases, passed, strict=True)]
        (cache / f"{set_name}.predictions").write_text("\n".join(lines))
        n = Counter(zip((case.supported for case in cases), passed, strict=True))
        kept, caught = (n[y, y] / (n[y, y] + n[y, not y]) for y in (True, False))
        print(f"{set_name}: n={len(cases)} balanced={(kept + caught) / 2:.3f} {kept=:.3f} {caught=:.3f}", flush=True)

    quoted = [case for corpus in CORPORA for case in source_sentences(data, corpus, "report", 100)]
    await report("source sentences, unchanged", quoted)
    for kind in CHANGES:
        await report(f"source sentences, {kind} changed", changed(quoted, kind))
    written = {corpus: answers(data, corpus, "report") for corpus in ("clapnq", "mtrag")}
    for corpus, cases in written.items():
        await report(f"{corpus} answers", cases)
    reworded = [c for cases in written.values() for c in cases if not any(_holds(p.text, c) for p in c.evidence)][::2]
    for kind in CHANGES:
        await report(f"reworded sentences, {kind} changed", changed(reworded, kind))
    await report("reworded sentences, clause added", embellished(reworded[::2]))
    for corpus in ("xquad-de", "xquad-zh"):
        foreign = source_sentences(data, corpus, "report", 100)
        await report(f"{corpus} sentences, unchanged", foreign)
        await report(f"{corpus} sentences, number changed", changed(foreign, "number"))


def _holds(text, case):
    return "".join(filter(str.isalnum, case.sentence.text)) in "".join(filter(str.isalnum, text))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--checker")
    parser.add_argument("--settings", type=Checking.model_validate_json, default=Checking())
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    asyncio.run(main(options.data, options.cache, options.checker, options.settings))
