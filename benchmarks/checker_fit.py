"""Fit the weights of `Checking` on the first half of each set of drafts and on a support bot's replies, and print them.

python benchmarks/checker_fit.py DATA --cache FOLDER [--checker NAME] [--signals NAME...]
"""

import argparse
import asyncio
import runpy
from itertools import product
from pathlib import Path

import numpy as np
from checker_sets import CachedChecker, Case, chunked, half, labelled_sentences, passage, rows

from cragline.checker import Checking, parse
from cragline.checker.claim import Assertion
from cragline.checker.local import examine, measured
from cragline.checker.support import Signals

HELP = ("help-handbook", "help-software")
#: Model-written errors, each a span of a faithful help draft and what replaces it. The sets have too few of their own.
ERRORS = Path(__file__).with_name("checker_errors.jsonl")
SUPPORT_BOT = Path(__file__).parents[1] / "tests" / "checker" / "test_support_bot.py"
#: The most sentences of each label from a group, which bounds the time.
MOST = 170
#: What a group's faithful sentences weigh beside its wrong ones. Drafts hold far more of them.
FAITHFUL = 1.2
PENALTY = 0.01


def first_half(data, *names):
    return [row for name in names for row in half(rows(data / name / "drafts.jsonl"), "fit")]


def labelled_cases(drafts):
    for row in drafts:
        draft, evidence = parse(row["draft"], complete=True), chunked(row["passages"])
        for place, label in labelled_sentences(row).items():
            yield Case(row["_id"], draft[place], evidence, label, row["question"], tuple(draft[:place]))


def planted_cases(drafts):
    by_id = {row["_id"]: row for row in drafts}
    for error in rows(ERRORS):
        row = by_id[error["draft"]]
        faithful = parse(row["draft"], complete=True)
        draft = parse(row["draft"][: error["start"]] + error["text"] + row["draft"][error["end"] :], complete=True)
        place = next(place for place, sentence in enumerate(draft) if sentence != faithful[place])
        yield Case(row["_id"], draft[place], chunked(row["passages"]), False, row["question"], tuple(draft[:place]))


def support_bot_cases():
    tests = runpy.run_path(str(SUPPORT_BOT))
    evidence = [passage(text, name=str(n)) for n, text in enumerate(tests["PAGES"])]
    for label, statements, replies in ((True, "PARAPHRASES", "CONCLUSIONS"), (False, "INVENTIONS", "FALLACIES")):
        for question, text in [*(("", text) for text in tests[statements]), *tests[replies]]:
            yield Case("", parse(text, complete=True)[-1], evidence, label, question)


def claims(cases):
    """The claims that code leaves to the model."""
    examined = (examine(case.sentence, case.before, case.evidence, case.question, Checking()) for case in cases)
    return [claim for claim in examined if isinstance(claim, Assertion) and claim.sources and claim.words]


async def table(data, checker, names):
    """A row for each claim: its signals, its label and its weight. Each group weighs the same."""
    helping = list(labelled_cases(first_half(data, *HELP)))
    groups = (
        helping,
        [*(case for case in helping if case.supported), *planted_cases(first_half(data, *HELP))],
        list(labelled_cases(first_half(data, "ragtruth-qa"))),
        list(labelled_cases(first_half(data, "ragtruth-records"))),
        list(support_bot_cases()),
    )
    for group, is_faithful in product(groups, (True, False)):
        every = claims(case for case in group if case.supported == is_faithful)
        sample = every[:: -(-len(every) // MOST)]
        for claim in sample:
            found = max([each async for each in measured(claim, checker.entail)], key=lambda each: each.entails)
            yield [
                1,
                *(getattr(found, name) for name in names),
                is_faithful,
                (FAITHFUL if is_faithful else 1) / len(sample),
            ]


def logistic(x, y, weight):
    """Newton's method, with a ridge on all but the bias. It also holds back a signal that few claims have."""
    weight, ridge = weight / weight.sum(), PENALTY * np.diag([0, *x[:, 1:].var(0) + 0.05])
    w = np.zeros(x.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(-x @ w))
        w -= np.linalg.solve((x.T * weight * p * (1 - p)) @ x + ridge, x.T @ (weight * (p - y)) + ridge @ w)
    return w.round(2)


async def main(data, cache, name, names):
    checker = CachedChecker(cache, name)
    found = np.array([row async for row in table(data, checker, names)], dtype=float)
    bias, *fitted = logistic(found[:, :-2], found[:, -2], found[:, -1])
    weights = Signals(**dict.fromkeys(Signals.model_fields, 0) | dict(zip(names, fitted, strict=True)))
    print(Checking(checker=checker.checker.name, bias=bias, weights=weights).model_dump_json())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--checker")
    in_use = [name for name, weight in Checking().weights if weight]
    parser.add_argument("--signals", nargs="+", choices=list(Signals.model_fields), default=in_use)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    asyncio.run(main(options.data, options.cache, options.checker, options.signals))
