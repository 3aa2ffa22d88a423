"""How likely it is that the sources support a claim: the model's view, and how many of its words they hold."""

import math
from collections.abc import Iterator

from pydantic import Field

from cragline.checker.claim import Claim
from cragline.checker.sources import bigrams, words
from cragline.core.record import Record
from cragline.core.signals import Entailment
from cragline.text.terms import Term, Terms, terms

#: More new words than this count no further against a claim.
_MOST_NEW_WORDS = 8


class Signals(Record):
    """What is measured of a claim, or the weight of each measure."""

    #: Log odds. A model with two classes, like the default, gives no chance of a contradiction.
    entails: float
    contradicts: float
    #: The share of the claim's words that its nearest source, all its sources, and the whole evidence hold.
    in_nearest: float
    in_sources: float
    in_passages: float
    #: The share of its pairs of adjacent words that its sources hold.
    in_order: float
    #: How many of its words the evidence lacks.
    new_words: float = 0.0
    #: 1 if such a word stands in the very place of another word of its nearest source.
    swapped: float = 0.0


class Checking(Record):
    """The local check's thresholds and weights. benchmarks/checker_fit.py fits the weights."""

    #: The entailment model that the numbers below were fitted for.
    checker: str = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
    #: The least support for each verdict.
    supported: float = Field(default=0.5, ge=0, le=1)
    doubtful: float = Field(default=0.15, ge=0, le=1)
    bias: float = 0.07
    weights: Signals = Signals(
        entails=0.26,
        contradicts=0,
        in_nearest=0,
        in_sources=0,
        in_passages=0,
        in_order=0,
        new_words=-0.15,
        swapped=-0.96,
    )

    def support(self, signals: Signals) -> float:
        total = self.bias + sum(weight * getattr(signals, name) for name, weight in self.weights)
        return 1 / (1 + math.exp(-max(total, -50)))


def signals(claim: Claim, entailment: Entailment) -> Signals:
    said, adjacent = claim.words, bigrams(claim.terms)
    new = words(new_terms(claim))
    in_order = adjacent & set().union(*(bigrams(source.unit.terms) for source in claim.sources))
    return Signals(
        entails=_log_odds(entailment.entails),
        contradicts=_log_odds(entailment.contradicts),
        in_nearest=len(said & claim.sources[0].unit.about) / len(said),
        in_sources=1 - len(said.difference(*(source.unit.about for source in claim.sources))) / len(said),
        in_passages=1 - len(new) / len(said),
        in_order=len(in_order) / max(1, len(adjacent)),
        new_words=min(len(new), _MOST_NEW_WORDS),
        swapped=_is_swapped(claim, new),
    )


def new_terms(claim: Claim) -> list[Term]:
    """The terms of a claim that neither the evidence nor the asker's account holds. Adverbs mostly set a tone."""
    known = words(terms(claim.case, claim.german)).union(*(source.unit.about for source in claim.evidence))
    return [term for term in claim.terms if words([term]) - known and not term.text.endswith("ly")]


def _is_swapped(claim: Claim, new: frozenset[str]) -> bool:
    """As "calendar" is in "the next calendar year", where the source says "the next fiscal year"."""
    theirs = claim.sources[0].unit.terms
    places = {(a.key, c.key) for a, b, c in _triples(theirs) if words([b]) - claim.words}
    return any(b.key in new and (a.key, c.key) in places for a, b, c in _triples(claim.terms))


def _triples(found: Terms) -> Iterator[tuple[Term, Term, Term]]:
    return zip(found, found[1:], found[2:], strict=False)


def _log_odds(probability: float) -> float:
    bounded = min(max(probability, 0.001), 0.999)
    return math.log(bounded / (1 - bounded))
