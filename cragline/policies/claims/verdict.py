"""The verdict on one sentence."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from cragline.core.documents import Excerpt, Passage
from cragline.core.excerpts import excerpts
from cragline.core.record import Record
from cragline.core.signals import Entailment
from cragline.policies.claims.draft import Sentence

Entail = Callable[[Sequence[tuple[str, str]]], Awaitable[Sequence[Entailment]]]


class Verdict(Record):
    label: Literal["supported", "doubtful", "unsupported"]
    support: float
    why: str = ""
    excerpts: tuple[Excerpt, ...] = ()


class Checking(Record):
    checker: str = "cross-encoder/nli-deberta-v3-xsmall"
    supported: float = 0.5
    doubtful: float = 0.2


async def check(
    sentence: Sentence,
    *,
    before: Sequence[Sentence],
    evidence: Sequence[Passage],
    question: str,
    entail: Entail | None,
    settings: Checking = Checking(),
) -> Verdict:
    if sentence.kind != "claim":
        return Verdict(label="supported", support=1)
    words = set(re.findall(r"\w+", sentence.text.lower()))
    found = [(words & set(re.findall(r"\w+", e.shown.lower())), e) for p in evidence for e in excerpts(p)]
    if not found or not words:
        return Verdict(label="unsupported", support=0, why="there is no evidence")
    shared, best = max(found, key=lambda pair: len(pair[0]))
    if any(word.isdigit() for word in words - shared):
        return Verdict(label="unsupported", support=0, why="a number is not in the sources", excerpts=(best,))
    support = len(shared) / len(words)
    if support >= settings.supported:
        return Verdict(label="supported", support=support, excerpts=(best,))
    label: Literal["doubtful", "unsupported"] = "doubtful" if support >= settings.doubtful else "unsupported"
    return Verdict(label=label, support=support, why="the sources do not say this", excerpts=(best,))
