"""Which two passages belong together, for a question that neither answers alone."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from cragline.core.documents import Passage
from cragline.policies.grading import TRAILING, best_logit, relevance
from cragline.text.overlap import covers, mentions, whole


class Link(NamedTuple):
    first: Passage
    second: Passage
    strength: float


def strongest_link(question: str, ranked: Sequence[Passage], *, expected: bool) -> Link | None:
    """One of the two best passages, and another that it names or that names it.

    Unless the question is `expected` to need two, the other must have words of it that the first lacks. If it is, any
    passage that a hop found will do too.
    """
    leading = [one for one in ranked[:2] if expected or relevance(one) >= relevance(ranked[0]) - TRAILING]
    links = (_link(question, first, second, expected) for first, second in product(leading, ranked))
    return max(filter(None, links), key=lambda link: link.strength, default=None)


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
