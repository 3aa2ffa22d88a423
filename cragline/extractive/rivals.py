"""A second sentence that fits the question as well as the best one, and answers it otherwise.

If the two are about different things, the question has two readings. If they are about the same thing, the sources
conflict.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cragline.core.documents import Excerpt, Passage
from cragline.extractive import cells
from cragline.text.excerpts import excerpts
from cragline.text.overlap import asked, covers, in_place, is_negated, key, place, said, share, whole
from cragline.text.quantities import Quantity
from cragline.text.question_forms import form, wants_quantity, wants_several
from cragline.text.terms import Term, terms

#: A question with more words than this that matter has said what it means.
SHORT_QUESTION = 4
#: The share of the shorter sentence's words that the other must have, for the two to say the same kind of thing.
ALIKE, SAME = 0.5, 0.85
_DURATIONS = {"workdays": "time", "months": "time"}


class Rival(NamedTuple):
    excerpt: Excerpt
    #: What the best sentence and this one are each about, when that differs. Otherwise they conflict.
    readings: tuple[str, str] | None


def rivals(question: str, best: Excerpt, others: Sequence[Excerpt]) -> list[Rival]:
    """By their words alone. The reranker and the checker have yet to agree."""
    wanted = asked(question)
    met = wanted & said(in_place(best))
    if share(wanted, met) < 0.5 or any(term.role != "word" for term in terms(question) if key(term) in wanted - met):
        return []
    equals = (other for other in others if other.shown != best.shown and _fits(question, met, in_place(other)))
    return [rival for other in equals if (rival := _rival(question, best, other))]


def restates(question: str, passage: Passage, other: Passage) -> bool:
    """Whether `passage` has a sentence like the one of `other` that fits the question best, agreeing with it or not."""
    if not (parts := excerpts(other)):
        return False
    wanted, best = asked(question), max(parts, key=lambda part: covers(question, in_place(part)))
    met = wanted & said(in_place(best))
    alike = (part for part in excerpts(passage) if _likeness(best, part) >= ALIKE)
    is_fit = share(wanted, met) >= 0.5 and _fits(question, wanted & said(whole(other)), whole(passage))
    return is_fit and any(_fits(question, met, in_place(part)) for part in alike)


def _fits(question: str, met: frozenset[str], text: str) -> bool:
    """Another author words the same rule otherwise, so one word in three may be missing, but no name or number."""
    held = said(text)
    return share(met, held) >= 0.66 and all(term.role == "word" for term in terms(question) if key(term) in met - held)


def _rival(question: str, best: Excerpt, other: Excerpt) -> Rival | None:
    wanted, in_amounts = asked(question), _amounts_differ(question, best, other)
    if readings := _readings(wanted, best, other):
        is_open = len(wanted) <= SHORT_QUESTION and not any(wanted >= said(reading) for reading in readings)
        is_about_both = wanted & said(in_place(best)) == wanted & said(in_place(other))
        if best.passage.layout == "table":
            wants_one = form(question) in ("fact", "keywords") and not wants_several(question)
        else:  # the sentences of one passage are more often stages of one story than two things
            wants_one = wants_quantity(question) and best.passage.id != other.passage.id
        return Rival(other, readings) if in_amounts and is_open and is_about_both and wants_one else None
    if best.passage.doc_id == other.passage.doc_id and best.passage.headings == other.passage.headings:
        return None  # neighbours qualify each other
    alike = _likeness(best, other)
    in_polarity = form(question) == "polar" and is_negated(best.shown) != is_negated(other.shown)
    in_names = alike >= SAME and all(own - wanted for own in _own_names(best, other))
    is_conflict = in_names or (alike >= ALIKE and (in_polarity or (in_amounts and not any(_own_names(best, other)))))
    return Rival(other, None) if is_conflict else None


def _readings(wanted: frozenset[str], best: Excerpt, other: Excerpt) -> tuple[str, str] | None:
    """Two rows' labels, or different words before the same one, as in "sick leave" and "parental leave"."""
    if best.passage.layout == other.passage.layout == "table":
        one, two = cells.label(best), cells.label(other)
        return (one, two) if one != two else None
    ours, theirs = _qualified(wanted, best, other), _qualified(wanted, other, best)
    shared = sorted(ours.keys() & theirs.keys(), key=lambda word: (word not in wanted, word))
    if shared:
        return ours[shared[0]], theirs[shared[0]]
    # One author who says two things under two headings means two things, unless the sentences are all but the same.
    one, two = ("".join(excerpt.passage.headings[-1:]) for excerpt in (best, other))
    is_sectioned = best.passage.doc_id == other.passage.doc_id and one and two and one != two
    return (one, two) if is_sectioned and _likeness(best, other) < SAME else None


def _qualified(wanted: frozenset[str], excerpt: Excerpt, other: Excerpt) -> dict[str, str]:
    """For each word that follows some which `other` lacks, all of them as written."""
    theirs = said(in_place(other))
    # Any two documents have different titles, so a heading counts only for a word of the question.
    headed = {word: phrase for word, phrase in _phrases(place(excerpt.passage), theirs) if word in wanted}
    return dict(_phrases(excerpt.shown, theirs)) | headed


def _phrases(text: str, known: frozenset[str]) -> Iterator[tuple[str, str]]:
    run: list[Term] = []
    for term in terms(text):
        if term.role not in ("word", "name"):
            run = []
        elif term.key not in known:
            run = [*run[-1:], term]
        elif run:
            if phrase := re.search("[ -]?".join(re.escape(one.text) for one in (*run, term)), text):
                yield term.key, phrase[0]
            run = []


def _amounts_differ(question: str, best: Excerpt, other: Excerpt) -> bool:
    given = _amounts(question)
    ours, theirs = ([a for a in _amounts(one.quote) if not any(map(a.same, given))] for one in (best, other))
    kinds = set(map(_kind, ours)) & set(map(_kind, theirs))
    return any(
        not any(a.same(b) for a in ours for b in theirs if _kind(a) == _kind(b) == kind)
        for kind in kinds
        if kind not in ("", "count") or wants_quantity(question) or best.passage.layout == "table"
    )


def _amounts(text: str) -> list[Quantity]:
    return [term.quantity for term in terms(text) if term.role == "number" and term.quantity]


def _kind(amount: Quantity) -> str:
    return _DURATIONS.get(amount.dimension, amount.dimension)


def _likeness(best: Excerpt, other: Excerpt) -> float:
    short, long = sorted(({t.key for t in terms(one.shown) if t.role == "word"} for one in (best, other)), key=len)
    return share(short, long) if len(short) > 1 else 0.0


def _own_names(best: Excerpt, other: Excerpt) -> list[set[str]]:
    return [
        {term.key for term in terms(one.shown) if term.role == "name"} - said(in_place(two))
        for one, two in ((best, other), (other, best))
    ]
