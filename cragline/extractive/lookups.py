"""Exact look-ups, which no reranker is good for: a clause by its number, and the files that mention some words."""

import re
from collections.abc import Iterator, Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Extract
from cragline.extractive.quotes import is_code, parts_of
from cragline.extractive.signals import Inquiry, settled
from cragline.text import overlap
from cragline.text.excerpts import excerpts

#: A look-up is exact, so this is set and not fitted. It allows for a better match in a document that was not found.
CHANCE = 0.9
MOST_FILES = 3

_REFERENCE = re.compile(r"(?:\b(?:clause|section|article|paragraph|step|item|point|rule)|§) *(\d+(?:\.\d+)*)", re.I)
_WHICH_FILE = re.compile(
    r"(?:which|what) (?:file|document|doc|page)s? "
    r"(?:(?:mention|contain|cover|describe|discusse?)s?|(?:is|are|talks?) about|refers? to) (.+)",
    re.I,
)
_ASKING_FOR_TEXT = overlap.said("say state read quote show give text content contain cover provide require")


def numbered_clause(inquiry: Inquiry, passages: Sequence[Passage]) -> Extract | None:
    """The one found item with the question's number, if the question asks for nothing but its text."""
    if not (reference := _REFERENCE.search(inquiry.question)):
        return None
    rest = overlap.said(inquiry.question.replace(reference[0], " ")) - _ASKING_FOR_TEXT
    named = (passage for passage in passages if rest <= overlap.said(overlap.place(passage)))
    found = [clause for passage in named for clause in _clauses(passage, reference[1])]
    return settled(inquiry, "clause", found[0], CHANCE) if len(found) == 1 else None


def mentions_of(inquiry: Inquiry, passages: Sequence[Passage]) -> Extract | None:
    """For "Which file mentions X?": the name of each file in which one sentence has all of X, and that sentence."""
    if not (sought := _WHICH_FILE.fullmatch(inquiry.question)):
        return None
    holding = (
        part
        for passage in passages
        for part in parts_of(passage)
        if not is_code(part) and overlap.covers(sought[1], part.shown) == 1
    )
    firsts: dict[str, Excerpt] = {}
    for part in holding:
        firsts.setdefault(part.passage.doc_id, part)
    lines = [part.replace(shown=f"{doc_id}: {part.shown}") for doc_id, part in firsts.items()]
    return settled(inquiry, "mention", lines[:MOST_FILES], CHANCE) if lines else None


def _clauses(passage: Passage, number: str) -> Iterator[list[Excerpt]]:
    """Each section or list item with the number. An item ends at the next one that is not its own part."""
    opening = rf"(?:[-*] )?{re.escape(number)}[.)]? "
    parts = excerpts(passage) if passage.layout == "prose" else []
    if parts and passage.headings and re.match(opening, passage.headings[-1]):
        yield parts
        return
    for item in re.finditer(rf"^ *{opening}", passage.text, re.MULTILINE):
        following = re.compile(rf"^ *(?:[-*] )?(?!{re.escape(number)}\.\d)\d+(?:[.)]|(?:\.\d+)+\.?) ", re.MULTILINE)
        end = next_item.start() if (next_item := following.search(passage.text, item.end())) else len(passage.text)
        if own := [part for part in parts if item.start() <= part.start < end]:
            yield own
