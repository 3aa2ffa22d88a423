"""Fit the weights of `Checking` on the first half of each set of drafts, and print them.

python benchmarks/checker_fit.py DATA --cache FOLDER [--checker NAME] [--signals NAME...]
"""

import argparse
import asyncio
from pathlib import Path

import numpy as np
from checker_sets import CachedChecker, chunked, half, labelled_sentences, rows

from cragline.checker import Checking, parse
from cragline.checker.claim import claim_of, premises
from cragline.checker.support import Signals, signals

GROUPS = (("help-handbook", "help-software"), ("ragtruth-qa",), ("ragtruth-records",))
#: The most sentences of each label from a group, which bounds the time.
MOST = 170
PENALTY = 0.01


def claims(data, names, is_faithful):
    for row in (row for name in names for row in half(rows(data / name / "drafts.jsonl"), "fit")):
        draft, evidence = parse(row["draft"], complete=True), chunked(row["passages"])
        for place, label in labelled_sentences(row).items():
            if label == is_faithful and draft[place].kind == "claim":
                claim = claim_of(draft[place], draft[:place], evidence, row["question"])
                if claim.sources and claim.words:
                    yield claim


async def table(data, checker, names):
    """A row for each claim: its signals, its label and its weight. Each label of each group weighs the same."""
    for group in GROUPS:
        for is_faithful in (True, False):
            every = list(claims(data, group, is_faithful))
            sample = every[:: -(-len(every) // MOST)]
            for claim in sample:
                views = await checker.entail([(premise, claim.text) for premise in premises(claim)])
                found = signals(claim, max(views, key=lambda view: view.entails))
                yield [1, *(getattr(found, name) for name in names), is_faithful, 1 / len(sample)]


def logistic(x, y, weight):
    """Newton's method, with a ridge on all but the bias."""
    weight, ridge = weight / weight.sum(), PENALTY * np.diag([0, *x[:, 1:].var(0) + 1e-3])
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
