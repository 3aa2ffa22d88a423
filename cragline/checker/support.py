"""How likely it is that the sources support a claim in which the exact checks found no fault."""

import math
import re
from collections.abc import Sequence
from itertools import groupby

from pydantic import Field

from cragline.checker.claim import Claim
from cragline.checker.sources import bigrams, premise
from cragline.core.record import Record
from cragline.core.signals import Entailment
from cragline.text.terms import keys, terms

_REASON = re.compile(r"\b(?:because|so that|in order to|to (?:ensure|make sure|prevent|avoid))\b(?P<why>.+)")


class Signals(Record):
    """What is measured of a claim, or the weight of each measure."""

    #: Log odds, from the premise that entails the claim best.
    entails: float
    contradicts: float
    #: The share of the claim's words that its nearest source, all its sources, and their whole passages hold.
    in_nearest: float
    in_sources: float
    in_passages: float
    #: The share of its pairs of adjacent words that its sources hold.
    in_order: float


class Checking(Record):
    """Fitted by benchmarks/checker_fit.py."""

    #: The entailment model that the numbers below were fitted for.
    checker: str = "cross-encoder/nli-deberta-v3-xsmall"
    #: The least support for each verdict.
    supported: float = Field(default=0.5, ge=0, le=1)
    doubtful: float = Field(default=0.15, ge=0, le=1)
    bias: float = -1.891
    weights: Signals = Signals(
        entails=0.164, contradicts=-0.062, in_nearest=1.997, in_sources=0.44, in_passages=1.783, in_order=-0.043
    )

    def support(self, signals: Signals) -> float:
        total = self.bias + sum(weight * getattr(signals, name) for name, weight in self.weights)
        return 1 / (1 + math.exp(-max(total, -50)))


def pairs(claim: Claim) -> list[tuple[str, str]]:
    """A small model is easily distracted, so it sees the nearest source alone as well as all of them together."""
    premises = dict.fromkeys([premise(claim.sources[:1]), premise(claim.sources)])
    return [(text, _in_the_sources_units(claim)) for text in premises]


def _in_the_sources_units(claim: Claim) -> str:
    """The code has found that 24 months are 2 years, which the model does not know."""
    text = claim.text
    theirs = {term.key: term for source in claim.sources for term in source.own if term.quantity}
    for mine in claim.terms:
        other = theirs.get(mine.key)
        a, b = mine.quantity, other.quantity if other else None
        if other and a and b and (a.unit == "clock" or a.value != b.value):
            text = text.replace(mine.text, other.text, 1)
    return text


def signals(claim: Claim, entailments: Sequence[Entailment]) -> Signals:
    best = max(entailments, key=lambda entailment: entailment.entails)
    said, known, adjacent = keys(claim.terms), keys(claim.known), bigrams(claim.terms)
    return Signals(
        entails=_log_odds(best.entails),
        contradicts=_log_odds(best.contradicts),
        in_nearest=len(said & claim.sources[0].about) / len(said),
        in_sources=held(claim),
        in_passages=len(said & known) / len(said),
        in_order=sum(any(pair in bigrams(s.own) for s in claim.sources) for pair in adjacent) / max(1, len(adjacent)),
    )


def is_vetoed(claim: Claim, measured: Signals) -> bool:
    """Whether the model's doubt must stand, however many words the claim shares with its sources.

    Shared words say nothing for a new word in a short claim or a close copy, nor for a clause that is all new, nor
    for a reason that the writer has added.
    """
    said, known = keys(claim.terms), keys(claim.known)
    is_copy = len(said) <= 4 or (measured.in_nearest >= 0.75 and measured.in_order >= 0.6)
    clauses = (keys(clause) for _, clause in groupby(claim.terms, key=lambda term: (term.clause, term.key == "and")))
    rests_on_the_model = (is_copy and measured.in_nearest < 1) or any(len(c) > 1 and not c & known for c in clauses)
    reason = _REASON.search(claim.text)
    rests_on_the_model |= bool(reason and len(keys(terms(reason["why"])) - known) > 2)
    return measured.contradicts > _log_odds(0.6) or (rests_on_the_model and measured.entails < 0)


def held(claim: Claim) -> float:
    """The share of the claim's words that its sources hold."""
    said = keys(claim.terms)
    return 1 - len(said.difference(*(source.about for source in claim.sources))) / max(1, len(said))


def _log_odds(probability: float) -> float:
    bounded = min(max(probability, 0.001), 0.999)
    return math.log(bounded / (1 - bounded))
