"""The limits that sources set, such as "within 30 days", and whether a user's number keeps to them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cragline.checker.claim import Claim
from cragline.checker.faults import Fault
from cragline.checker.sources import Source
from cragline.text.quantities import Quantity
from cragline.text.terms import Term, Terms, keys, stems

BELOW = stems("within inside under below less fewer short shorter before most maximum up until innerhalb unter bis")
ABOVE = stems("over above more past beyond outside exceed after longer older least minimum later über mindestens ab")
#: With these, the number itself is on the other side.
STRICT = stems("under below less fewer short before over above more past beyond outside exceed after longer later über")
DENIALS = stems("ineligible unable late expired closed missed passed")
_CEILINGS = stems("window limit deadline maximum warranty valid allowance")
_DAYS_A_MONTH = 30.4


class Limit(NamedTuple):
    """A source's limit, beside the user's number."""

    source: Source
    number: Term
    #: The user's number less the limit, in one unit.
    excess: float
    is_met: bool

    @property
    def allows(self) -> bool:
        """Whether the rule's answer for this user is yes. Meeting "no refunds after 30 days" means no."""
        own = self.source.own
        at = own.index(self.number)
        rule = [t for t in own if t.clause == self.number.clause]
        in_the_bound = any(t.role == "negation" for t in own[max(0, at - 3) : at]) and own[at - 1].key == "than"
        return self.is_met != (denies(rule) and not in_the_bound)


def denies(found: Iterable[Term]) -> bool:
    return any(term.role == "negation" or term.key in DENIALS for term in found)


def limit_for(given: Term, sources: Sequence[Source], claim: Terms = ()) -> Limit | None:
    """The limit that the user's number is measured against: the one that the claim names, or else the nearest."""
    named = keys(claim)
    return max(_limits(given, sources, named), key=lambda limit: limit.number.key in named, default=None)


def _limits(given: Term, sources: Sequence[Source], named: set[str]) -> Iterator[Limit]:
    for source in sources:
        numbers = [term for term in source.own if term.role == "number"]
        for number in numbers:
            excess = _excess(given.quantity, number.quantity) if given.quantity and number.quantity else None
            # In a row of a table of limits every number is one, and only the claim can say which it means.
            is_implied = source.about & _CEILINGS and (len(numbers) == 1 or number.key in named)
            bound = bound_on(number, source.own) or (Bound(True, False) if is_implied else None)
            if excess is not None and bound:
                yield Limit(source, number, excess, (excess < 0) == bound.is_ceiling if excess else not bound.is_strict)


class Bound(NamedTuple):
    is_ceiling: bool
    is_strict: bool


def bound_on(number: Term, found: Terms) -> Bound | None:
    """What words such as "up to", "no more than" and "or older" make of a number."""
    at = found.index(number)
    for i in (at - 1, at - 2, at - 3):
        if i >= 0 and found[i].key in BELOW | ABOVE and not keys(found[i + 1 : at]) - _CEILINGS:
            negated = i > 0 and found[i - 1].role == "negation"
            return Bound((found[i].key in BELOW) != negated, found[i].key in STRICT and not negated)
    after = [term.key for term in found[at + 1 : at + 3]]
    return Bound(after[1] in BELOW, False) if after[:1] == ["or"] and after[-1] in BELOW | ABOVE else None


def reversed_bound(claim: Claim) -> Iterator[Fault]:
    """A maximum given as a minimum, or the other way round."""
    own = claim.sources[0].own
    theirs = [(term, bound) for term in own if term.role == "number" and (bound := bound_on(term, own))]
    negated = {any(term.role == "negation" for term in found) for found in (claim.terms, own)}
    for term in claim.terms if len(negated) == 1 else ():
        sides = {bound.is_ceiling for other, bound in theirs if other.key == term.key}
        if sides and (mine := bound_on(term, claim.terms)) and mine.is_ceiling not in sides:
            side = "a minimum" if mine.is_ceiling else "a maximum"
            yield Fault(f'in the source, "{term.text}" is {side}', certain=False)


def _excess(given: Quantity, limit: Quantity) -> float | None:
    """Months have no fixed length, so they compare with days only where that cannot matter."""
    if given.dimension == limit.dimension != "date":
        return given.size - limit.size
    if not given.unit and limit.unit == "year":
        return given.value - limit.value
    if {given.dimension, limit.dimension} != {"time", "months"}:
        return None
    mine, theirs = (q.size * _DAYS_A_MONTH if q.dimension == "months" else q.size / 86400 for q in (given, limit))
    return None if math.isclose(mine, theirs, rel_tol=0.08) else mine - theirs
