"""Answering "What does clause 2.2 say?": the item that has this number, which no reranker can tell from the others."""

import re
from collections.abc import Iterator, Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Extract
from cragline.extractive.quotes import statements
from cragline.extractive.signals import Inquiry
from cragline.text import overlap
from cragline.text.excerpts import excerpts

#: The look-up is exact, so this is set and not fitted. It allows for the same number in a document that was not found.
CHANCE = 0.9

_REFERENCE = re.compile(r"(?:\b(?:clause|section|article|paragraph|step|item|point|rule)|§) *(\d+(?:\.\d+)*)", re.I)
_ASKING_FOR_TEXT = overlap.said("say state read quote show give text content contain cover provide require")


def numbered_clause(inquiry: Inquiry, passages: Sequence[Passage]) -> Extract | None:
    """The one found item with the question's number, if the question asks for nothing but its text."""
    if not (reference := _REFERENCE.search(inquiry.question)):
        return None
    rest = overlap.said(inquiry.question.replace(reference[0], " ")) - _ASKING_FOR_TEXT
    named = (passage for passage in passages if rest <= overlap.said(overlap.place(passage)))
    found = [clause for passage in named for clause in _clauses(passage, reference[1])]
    if len(found) != 1:
        return None
    confidence = inquiry.grading.confidence(CHANCE, inquiry.local_models)
    return Extract(statements=statements(found[0]), confidence=confidence, chance=CHANCE, method="clause", signals={})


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
