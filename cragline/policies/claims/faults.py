"""The exact checks: the one-word errors that overlap cannot see and a small model often misses."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from cragline.policies.claims.claim import Claim
from cragline.policies.claims.terms import Term, Terms, keys, spelt, stems, terms

_ABOUT = stems("about around approximately roughly nearly almost some etwa rund 约")
_OVER, _UNDER = stems("over more above"), stems("under less fewer below")


class Fault(NamedTuple):
    why: str
    #: False where a faithful paraphrase could look the same, so that a judge may still pass the claim.
    certain: bool = True


class Edit(NamedTuple):
    """A place where a claim departs from a source, between words that they share."""

    wrote: Terms
    was: Terms


def edits(claim: Terms, source: Terms) -> Iterator[Edit]:
    steps = SequenceMatcher(None, [t.key for t in claim], [t.key for t in source], autojunk=False).get_opcodes()
    is_part = len(source) > len(claim) + 3
    for i, (tag, a, b, c, d) in enumerate(steps):
        shared = sum(end - start for kind, start, end, _, _ in steps[max(0, i - 1) : i + 2] if kind == "equal")
        if tag != "equal" and shared >= min(3, max(1, len(claim) - 1)):
            # What the source says before the claim begins, or after it ends, was not edited.
            start = max(c, d - (b - a)) if is_part and i == 0 else c
            end = min(d, c + (b - a)) if is_part and i == len(steps) - 1 else d
            yield Edit(claim[a:b], source[start:end])


def unknown_numbers(said: Terms, known: Terms) -> list[Term]:
    """The numbers that `known` does not hold, in that unit or an equal one."""
    return [t for i, t in enumerate(said) if t.role == "number" and not any(_agrees(said, i, k) for k in known)]


def _agrees(said: Terms, i: int, known: Term) -> bool:
    mine, true = said[i].quantity, known.quantity
    if not mine or not true:
        return False
    if mine.same(true):
        return True
    hedges = {term.key for term in said[max(0, i - 2) : i]} & (_ABOUT | (_OVER if true.value > mine.value else _UNDER))
    return bool(hedges) and mine.unit == true.unit and _is_rounded(mine.value, true.value)


def _is_rounded(said: float, true: float) -> bool:
    whole, _, fraction = f"{said:.6f}".rstrip("0").partition(".")
    step = 10.0 ** (-len(fraction) if fraction else len(whole) - len(whole.rstrip("0")))
    is_year = true % 1 == 0 and 1000 < true < 2100
    return not is_year and abs(said - true) < min(step, 0.1 * abs(true))


def unknown_names(said: Terms, known: Terms) -> list[Term]:
    """The names that `known` holds neither as they are, nor abbreviated, nor spelt out."""
    held = {term.key for term in known}
    unknown = [term for term in said if term.role == "name" and term.key not in held]
    spelt_out = "".join(short for term in known if (short := _letters(term)) and short in _initials(said))
    return [t for t in unknown if not (_abbreviates(t, said, known) if _letters(t) else t.text[0] in spelt_out)]


def _abbreviates(term: Term, said: Terms, known: Terms) -> bool:
    short, at = _letters(term), said.index(term)
    # Two letters are the initials of some pair of words in any text, so those words must be names.
    among = [t for t in known if len(short) > 2 or t.text[0].isupper()]
    return short in _initials(among) or short in _initials(said[max(0, at - 6) : at])


def _letters(term: Term) -> str:
    """The letters of an abbreviation, or nothing if it is none."""
    return re.sub(r"[.s]", "", term.text) if re.fullmatch(r"(?:[A-Z]\.?){2,}s?", term.text) else ""


def _initials(found: Sequence[Term]) -> str:
    return "".join(term.text[0].upper() for term in found if term.matters)


def _is_among(term: Term, others: Sequence[Term]) -> bool:
    return term.key in keys(others) or (bool(_letters(term)) and _letters(term) in _initials(others))


def swapped(claim: Claim) -> Iterator[Fault]:
    """A number or a name in the place of another, even if the sources hold it somewhere else."""
    for edit in edits(claim.terms, claim.sources[0].own):
        for plays, is_swap in ((_is_figure, _swaps_numbers), (_is_capitalised, _swaps_names)):
            new = [term for term in edit.wrote if plays(term) and not _is_among(term, edit.was)]
            old = [term for term in edit.was if plays(term) and not _is_among(term, edit.wrote)]
            tight = len(keys(edit.wrote)) <= min(len(new), 3) + 1 and len(keys(edit.was)) <= min(len(old), 3) + 1
            if new and old and tight and is_swap(new, old, claim) and not _is_said_elsewhere(new, claim):
                yield Fault(f'the source says "{spelt(old)}", not "{spelt(new)}"')


def _is_figure(term: Term) -> bool:
    return term.quantity is not None


def _is_capitalised(term: Term) -> bool:
    return term.matters and term.text[0].isupper()


def _swaps_numbers(new: list[Term], old: list[Term], claim: Claim) -> bool:
    at = claim.terms.index(new[0])
    dimensions = {term.quantity.dimension for term in (new[0], old[0]) if term.quantity}
    return (len(dimensions - {""}) < 2 and dimensions != {"", "clock"}) and not _agrees(claim.terms, at, old[0])


def _swaps_names(new: list[Term], old: list[Term], claim: Claim) -> bool:
    at = claim.terms.index(new[0])
    beside = (*claim.terms[max(0, at - 1) : at], *claim.terms[at + len(new) :][:1])
    # A sentence's first word has a capital anyway, and counts only with a name beside it.
    if not any(term.role == "name" for term in (*new, *old, *beside)):
        return False
    # "Curie" may stand for "Marie" in a text with the title "Marie Curie".
    title = keys(terms(claim.sources[0].excerpt.passage.title))
    return not keys((*new, *old)) <= title or bool(keys(beside) & title)


def _is_said_elsewhere(new: list[Term], claim: Claim) -> bool:
    """Whether another source says just this, of something else that the claim also speaks of."""
    at = claim.terms.index(new[0])
    around = keys(claim.terms[max(0, at - 3) : at + len(new) + 3]) - keys(new) - claim.sources[0].about
    return any(keys(new) <= keys(source.own) and around & keys(source.own) for source in claim.sources[1:])


def misplaced(claim: Claim, skip: Sequence[Term] = ()) -> Iterator[Fault]:
    """A number taken from a sentence about something else, while the sentence about this gives another."""
    words = keys(term for term in claim.terms if term.role != "number") | keys(claim.topic)
    for term in (term for term in claim.terms if term.role == "number" and term not in skip):
        holders = [source for source in claim.sources if term.key in keys(source.statement)]
        for source in claim.sources if holders else ():
            labelled = [after for label, after in pairwise(source.own) if label.key in words]
            rivals = [t for t in source.own if t.key not in keys(claim.terms) and _are_rivals(term, t, t in labelled)]
            if rivals and all(words & holder.about < words & source.about for holder in holders):
                yield Fault(f'the source says "{rivals[0].text}" of this, not "{term.text}"', certain=False)


def _are_rivals(said: Term, other: Term, labelled: bool) -> bool:
    """Whether both could measure one thing. A bare number is `labelled` by a word of the claim, as in "Seats: 8"."""
    if not said.quantity or not other.quantity or other.role != "number":
        return False
    if said.quantity.unit:
        return said.quantity.dimension == other.quantity.dimension or (labelled and not other.quantity.unit)
    return not other.quantity.unit and (labelled or len(said.text) == len(other.text) == 4)
