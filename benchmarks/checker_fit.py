"""Fit the weights of `Checking` on the first half of each set, and print them.

python benchmarks/checker_fit.py DATA --cache FOLDER [--checker NAME]
"""

import argparse
import asyncio
from pathlib import Path

import numpy as np
from checker_sets import CHANGES, LABELLED, CachedChecker, answers, changed, embellished, labelled

from cragline.checker import Checking
from cragline.checker.claim import claim_of
from cragline.checker.kinds import reply_in
from cragline.checker.local import examine
from cragline.checker.support import Signals, is_vetoed, pairs, signals

PENALTY = 0.003


def groups(data):
    """The labelled sets, and reference answers beside altered copies of them."""
    written = answers(data, "clapnq", "fit") + answers(data, "mtrag", "fit")[::3]
    altered = [case for kind in CHANGES for case in changed(written, kind)]
    return [*(labelled(data, name, "fit") for name in LABELLED), [*written, *altered, *embellished(written[::3])]]


async def measured(cases, checker):
    """The signals, label and weight of each case that the score has to decide. Each label weighs the same."""
    for case in cases:
        claim = claim_of(case.sentence, case.before, case.evidence)
        if examine(claim, case.question, reply_in(case.sentence.text)[0]) is False:
            found = signals(claim, await checker.entail(pairs(claim)))
            alike = sum(other.supported == case.supported for other in cases)
            if not is_vetoed(claim, found):
                yield [1, *(value for _, value in found), case.supported, 1 / alike]


def logistic(x, y, weight):
    """Newton's method, with a ridge on all but the bias."""
    weight, ridge = weight / weight.sum(), PENALTY * np.diag([0, *x[:, 1:].var(0)])
    w = np.zeros(x.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(-x @ w))
        w -= np.linalg.solve((x.T * weight * p * (1 - p)) @ x + ridge, x.T @ (weight * (p - y)) + ridge @ w)
    return w.round(3)


async def main(data, cache, name):
    checker = CachedChecker(cache, name)
    table = np.array([row for cases in groups(data) async for row in measured(cases, checker)], dtype=float)
    bias, *weights = logistic(table[:, :-2], table[:, -2], table[:, -1])
    weights = Signals(**dict(zip(Signals.model_fields, weights, strict=True)))
    print(Checking(checker=checker.checker.name, bias=bias, weights=weights).model_dump_json())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--checker")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    asyncio.run(main(options.data, options.cache, options.checker))
