"""The exact checks: the one-word errors that overlap cannot see and a small model often misses."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from cragline.checker.claim import Claim
from cragline.checker.sources import Source
from cragline.text.terms import Term, Terms, in_terms_of, keys, spelt, stems, terms

_ABOUT = stems("about around approximately roughly nearly almost some etwa rund 约")
_OVER, _UNDER = stems("over more above"), stems("under less fewer below")
_BOUNDS = _ABOUT | _OVER | _UNDER | stems("within least most only after before")


class Fault(NamedTuple):
    why: str
    #: False where a faithful paraphrase could look the same, so that a judge may still pass the claim.
    certain: bool = True
    #: The source that says otherwise, if it may not be the nearest.
    source: Source | None = None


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


def is_shorthand(name: Term, text: str) -> bool:
    """An abbreviation, or a name in brackets after its long form. Its absence is weak evidence, so it is weighed."""
    return sum(map(str.isupper, name.text)) > 1 and (name.text.isalpha() or f"({name.text})" in text)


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


def spliced(claim: Claim) -> Iterator[Fault]:
    """A name put together from parts of two, as "Ada Hopper" is from "Ada Lovelace" and "Grace Hopper"."""
    known = [term.key for term in claim.known]
    held = {frozenset(pair) for gap in (1, 2) for pair in zip(known, known[gap:], strict=False)}
    theirs = [pair for source in claim.sources for pair in _full_names(source.own)]
    parts = {term.key for pair in theirs for term in pair}
    for first, last in _full_names(claim.terms):
        rival = next((pair for pair in theirs if pair[0].key == first.key or pair[1].key == last.key), None)
        if rival and {first.key, last.key} not in held and {first.key, last.key} <= parts:
            yield Fault(f'the source says "{spelt(rival)}", not "{first.text} {last.text}"', certain=False)


def _full_names(found: Terms) -> list[tuple[Term, Term]]:
    return [(a, b) for a, b in pairwise(found) if a.clause == b.clause and all(map(_is_proper, (a, b)))]


def _is_proper(term: Term) -> bool:
    return term.matters and term.text.istitle() and not term.quantity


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
                yield Fault(
                    f'the source says "{rivals[0].text}" of this, not "{term.text}"', certain=False, source=source
                )


def grafted(claim: Claim) -> Iterator[Fault]:
    """One sentence's subject and verb, with another sentence's measure."""
    for lead, measure in _measures(claim):
        holders = [source.about for source in claim.sources if measure.key in keys(source.statement)]
        if holders and not any(lead[-1].key in holder for holder in holders):
            held = max(1, *(len(keys(lead) & holder) for holder in holders))
            for source in claim.sources:
                if lead[-1].key in keys(source.own) and len(keys(lead) & keys(source.own)) > held:
                    why = f'the sources do not say "{measure.text}" of "{spelt(lead)}"'
                    yield Fault(why, certain=False, source=source)


def _measures(claim: Claim) -> Iterator[tuple[Terms, Term]]:
    """Each number that has a unit, after the last few words before it that the sources hold."""
    known, lead = keys(claim.known) - _BOUNDS, list(claim.topic)
    for before, term in pairwise((*claim.terms[:1], *claim.terms)):
        lead = [word for word in lead if word.key in known and term.clause == before.clause]
        if term.role == "number" and lead and term.quantity and term.quantity.unit:
            yield tuple(lead[-4:]), term
        lead = [] if term.role == "number" else [*lead, term]


def wrong_cell(claim: Claim) -> Iterator[Fault]:
    """A number from the right row of a table, but from another column than the claim speaks of."""
    for part in claim.text.split("; "):
        yield from _wrong_cell(claim, keys(terms(part, claim.german) + claim.topic))


def _wrong_cell(claim: Claim, said: set[str]) -> Iterator[Fault]:
    source = claim.sources[0]
    fields = [field.rpartition(": ") for field in source.excerpt.shown.split("; ")]
    cells = [
        (len(said & keys(terms(heading, claim.german))), term)
        for heading, _, value in fields
        for term in in_terms_of(claim.terms, terms(value, claim.german))
        if heading and term.role == "number"
    ]
    for key in dict.fromkeys(term.key for _, term in cells if term.key in said):
        fit, mine = max((cell for cell in cells if cell[1].key == key), key=lambda cell: cell[0])
        for other in (term for better, term in cells if better > fit and term.key not in said):
            if _are_rivals(mine, other, labelled=True):
                yield Fault(f'the source says "{other.text}" of this, not "{mine.text}"', certain=False)


def _are_rivals(said: Term, other: Term, labelled: bool) -> bool:
    """Whether both could measure one thing. A bare number is `labelled` by a word of the claim, as in "Seats: 8"."""
    if not said.quantity or not other.quantity or other.role != "number":
        return False
    if said.quantity.unit:
        return said.quantity.dimension == other.quantity.dimension or (labelled and not other.quantity.unit)
    are_years = re.fullmatch(r"\d{4} \d{4}", f"{said.text} {other.text}")
    return not other.quantity.unit and bool(labelled or are_years)
