"""Answering across two passages that belong together, for a question that neither answers alone."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from cragline.core.documents import Passage
from cragline.core.evidence import Extract
from cragline.extractive import quotes
from cragline.extractive.passages import fit
from cragline.extractive.signals import Inquiry, scored
from cragline.extractive.spans import read
from cragline.policies.grading import TRAILING, best_logit, relevance
from cragline.runtime.gate import Step
from cragline.text.overlap import asked, covers, mentions, whole
from cragline.text.question_forms import is_personal

#: A question with fewer words that matter has no room to describe one thing and ask about another.
FEWEST_WORDS = 5


class Link(NamedTuple):
    first: Passage
    second: Passage
    strength: float


def strongest_link(question: str, ranked: Sequence[Passage], *, expected: bool) -> Link | None:
    """One of the two best passages, and another that it names or that names it.

    Unless the question is `expected` to need two, the other must have words of it that the first lacks. If it is, any
    passage that a hop found will do too.
    """
    if not expected and (len(asked(question)) < FEWEST_WORDS or is_personal(question)):
        return None
    leading = [first for first in ranked[:2] if expected or relevance(first) >= relevance(ranked[0]) - TRAILING]
    links = (_link(question, first, second, expected) for first, second in product(leading, ranked))
    return max(filter(None, links), key=lambda link: link.strength, default=None)


async def across(inquiry: Inquiry, step: Step, link: Link) -> Extract | None:
    """Quotes the sentence that holds the answer, and the one in the other passage that leads to it."""
    question, pair = inquiry.question, [link.first, link.second]
    groups = [quotes.parts_of(passage) for passage in pair]
    if not all(groups) or (marked := await read(question, step, *groups)) is None:
        return None
    home, others = (link.first, groups[1]) if marked.chosen[0] in groups[0] else (link.second, groups[0])
    bridge = max(others, key=lambda part: (mentions(part.shown, home), covers(question, part.shown)))
    quoted = both if quotes.length(both := [*marked.chosen, bridge]) <= quotes.PARAGRAPH else marked.chosen
    signals = fit(inquiry, quoted, pair)
    signals |= {
        "margin": marked.margin,
        "names_second": float(mentions(link.first.text, link.second)),
        "second_adds": signals["passage_covers"] - covers(question, whole(link.first)),
    }
    return scored(inquiry, "chain", quoted, signals)


def _link(question: str, first: Passage, second: Passage, expected: bool) -> Link | None:
    if first.doc_id == second.doc_id or first.title == second.title or "table" in (first.layout, second.layout):
        return None
    forward, back = mentions(first.text, second), mentions(second.text, first)
    if not (forward or back or (expected and "hop" in second.scores)):
        return None
    together = covers(question, f"{whole(first)}\n{whole(second)}")
    if not expected and together <= covers(question, whole(first)):
        return None
    named = mentions(question, first) + mentions(question, second)
    scores = relevance(first) + (relevance(second) + best_logit(second)) / 4
    return Link(first, second, scores + 10 * together + 4 * forward + 2 * back + named)
