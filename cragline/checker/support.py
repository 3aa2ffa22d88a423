"""How likely it is that the sources support a claim: the model's view, and how many of its words they hold."""

import math

from pydantic import Field

from cragline.checker.claim import Assertion
from cragline.checker.records import is_record
from cragline.checker.sources import bigrams, triples, words
from cragline.core.record import Record
from cragline.core.signals import Entailment
from cragline.text.terms import Term, terms

#: More new words than this count no further against a claim.
_MOST_NEW_WORDS = 8
#: The most words of a short claim.
_SHORT = 4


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
    #: How many of its words the evidence lacks. Beside JSON each counts half, since a writer must add some.
    new_words: float = 0.0
    #: 1 if one of those is a name.
    new_name: float = 0.0
    #: 1 if its one new word stands in the very place of another word of its nearest source.
    swapped: float = 0.0
    #: 1 if it has so few words that the evidence could hold them all by chance, and is not about the asker's case.
    short: float = 0.0


class Checking(Record):
    """The local check's thresholds and weights. benchmarks/checker_fit.py fits the weights."""

    #: The entailment model that the numbers below were fitted for.
    checker: str = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
    #: The least support for each verdict.
    supported: float = Field(default=0.5, ge=0, le=1)
    doubtful: float = Field(default=0.15, ge=0, le=1)
    bias: float = 0.32
    weights: Signals = Signals(
        entails=0.33,
        contradicts=0,
        in_nearest=0,
        in_sources=0,
        in_passages=0,
        in_order=0,
        new_words=-0.3,
        new_name=-1.32,
        swapped=-1.96,
        short=-0.5,
    )

    def support(self, signals: Signals) -> float:
        total = self.bias + sum(weight * getattr(signals, name) for name, weight in self.weights)
        return 1 / (1 + math.exp(-max(total, -50)))


def signals(claim: Assertion, entailment: Entailment) -> Signals:
    said, adjacent = claim.words, bigrams(claim.terms)
    unheld = new_terms(claim)
    new, is_json = words(unheld), is_record(claim.sources[0].passage.text)
    in_order = adjacent & set().union(*(bigrams(source.unit.terms) for source in claim.sources))
    return Signals(
        entails=_log_odds(entailment.entails),
        contradicts=_log_odds(entailment.contradicts),
        in_nearest=claim.in_nearest,
        in_sources=1 - len(said.difference(*(source.unit.about for source in claim.sources))) / len(said),
        in_passages=1 - len(new) / len(said),
        in_order=len(in_order) / max(1, len(adjacent)),
        new_words=min(len(new), _MOST_NEW_WORDS) / (2 if is_json else 1),
        new_name=any(term.role == "name" for term in unheld),
        swapped=not is_json and len(new) == 1 and _is_swapped(claim, new),
        short=len(said) <= _SHORT and not claim.case,
    )


def new_terms(claim: Assertion) -> list[Term]:
    """The terms of a claim that neither the evidence nor the asker's words hold. Adverbs mostly set a tone."""
    told = terms(" ".join([claim.case, *claim.reasoning]), claim.german)
    known = claim.asked.union(words(told), *(source.unit.about for source in claim.evidence))
    return [term for term in claim.terms if words([term]) - known and not term.text.endswith("ly")]


def _is_swapped(claim: Assertion, new: frozenset[str]) -> bool:
    """As "calendar" is in "the next calendar year", where the source says "the next fiscal year"."""
    theirs = claim.sources[0].unit.terms
    places = {(a.key, c.key) for a, b, c in triples(theirs) if words([b]) - claim.words}
    return any(b.key in new and (a.key, c.key) in places for a, b, c in triples(claim.terms))


def _log_odds(probability: float) -> float:
    """Below one in a hundred, the model is wrong as often however sure it is."""
    bounded = min(max(probability, 0.01), 0.999)
    return math.log(bounded / (1 - bounded))
