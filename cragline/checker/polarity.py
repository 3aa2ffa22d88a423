"""Whether a claim says the opposite of its source, by a "not" or by a word that means the reverse."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, permutations

from cragline.checker.faults import Fault, edits
from cragline.checker.sources import Source
from cragline.text.terms import Term, Terms, keys, stem, stems

#: Words that can stand for a negation in a paraphrase.
_NEGATIVE = stems(
    """unable ineligible unavailable impossible prohibited forbidden banned excluded except exception unless lack fail
    absence absent prevent avoid refuse deny reject decline rather instead free exempt final void unused unopened
    unknown unclear unlike independent regardless barred little rarely hardly cease stop illegal unlimited
    ausgeschlossen verboten"""
)
_LIGHT = stems("allowed permitted eligible possible required longer always even ever true case mean evidence")
_OPPOSITES = [
    tuple(map(stems, pair.split("/")))
    for pair in re.split(
        r"[,\n]",
        """before prior earlier within/after later beyond, more above over exceed/less fewer below under
        increase raise rise higher greater enhance promote boost/decrease reduce lower fall decline inhibit suppress
        least minimum/most maximum, include/exclude plus top
        allow permit/prohibit forbid ban, accept approve/reject deny
        required mandatory/optional, enable/disable, always/sometimes rarely, positive/negative, high/low
        largest/smallest, longer/shorter, faster/slower, better improve/worse worsen impair, win/lose, first/last
        north/south, east/west, true/false, buy/sell, import/export, vor/nach, mindestens/höchstens""",
    )
]


def reversed_meaning(claim: Terms, chosen: Sequence[Source]) -> Iterator[Fault]:
    source = chosen[0].statement
    opposite = _opposite(claim, chosen)
    for wrote, was in edits(claim, source):
        odd = (_negations(wrote) + _negations(was)) % 2 and _negations(claim) != _negations(source)
        if odd and not keys((*wrote, *was)) and not opposite and len(wrote or was) <= 3:
            yield Fault("it adds a negation to its source" if _negations(wrote) else "it drops its source's negation")
    flipped = _flipped(claim, chosen)
    if flipped and not opposite:
        yield Fault(f'it and its source disagree on a negation of "{flipped.text}"', certain=False)
    elif opposite and not flipped and _negations(claim) == _negations(source):
        yield Fault(f'the source says "{opposite[1].text}", not "{opposite[0].text}"', certain=False)


def _negations(found: Sequence[Term]) -> int:
    return sum(term.role == "negation" for term in found)


def _flipped(claim: Terms, chosen: Sequence[Source]) -> Term | None:
    """A word that is negated on one side, and has nothing negative about it on the other."""
    if not _negations(claim) and not any(_negations(source.statement) for source in chosen):
        return None
    for i, term in enumerate(claim):
        places = [(s.statement, j) for s in chosen for j, t in enumerate(s.statement) if t.key == term.key]
        if not term.matters or not places:
            continue
        fits = [len(_around(claim, i) & _around(*place)) for place in places]
        best = [place for place, fit in zip(places, fits, strict=True) if fit and fit >= max(fits) - 1]
        if max(fits) and all(_disagree((claim, i), place) or _disagree(place, (claim, i)) for place in best):
            return term
    return None


def _around(found: Terms, i: int) -> set[str]:
    before = [term.key for term in found[max(0, i - 12) : i] if term.matters]
    after = [term.key for term in found[i + 1 : i + 13] if term.matters]
    return {*before[-3:], *after[:3]}


def _disagree(negated: tuple[Terms, int], plain: tuple[Terms, int]) -> bool:
    (one, i), (other, j) = negated, plain
    if not _is_negated(one, i, keys(other)):
        return False
    clause = [t for t in other if t.clause == other[j].clause]
    # "Covers faults, but not damage" negates "covers" for damage alone.
    beside = keys(t for t in one if t.clause == one[i].clause)
    if any(a.role == "negation" and b.key in beside for a, b in pairwise(other)):
        return False
    return not any(t.role == "negation" or (t.key in _NEGATIVE and t.key not in keys(one)) for t in clause)


def _is_negated(found: Terms, i: int, shared: set[str]) -> bool:
    """Only a light word may stand between, as in "not normally refundable" and "not true that it is"."""
    before = [term for term in found[:i] if term.clause == found[i].clause and term.role != "filler"]
    if before and before[-1].key not in shared and (before[-1].text.endswith("ly") or before[-1].key in _LIGHT):
        before.pop()
    return bool(before) and before[-1].role == "negation"


def _opposite(claim: Terms, chosen: Sequence[Source]) -> tuple[Term, Term] | None:
    """A word of the claim that its sources lack, where they have its opposite beside the same words."""
    held, said = {t.key for source in chosen for t in source.statement}, {t.key for t in claim}
    source = chosen[0].statement
    for i, new in enumerate(claim):
        for j, old in enumerate(source if new.key not in held else ()):
            if old.key not in said and _are_opposites(new, old, held) and _around(claim, i) & _around(source, j):
                return new, old
    return None


def _are_opposites(new: Term, old: Term, held: set[str]) -> bool:
    short, long = sorted((new.text.lower(), old.text.lower()), key=len)
    if len(short) > 3 and any(
        long.startswith(p) and stem(long[len(p) :]) == stem(short) for p in ("un", "in", "im", "il", "ir", "dis")
    ):
        return True
    return any(old.key in that and not held & this for this, that in _sides(new.key))


@lru_cache(maxsize=1024)
def _sides(key: str) -> list[tuple[frozenset[str], frozenset[str]]]:
    """Each set of like words that has this one, with the set of their opposites."""
    return [(this, that) for pair in _OPPOSITES for this, that in permutations(pair) if key in this]
