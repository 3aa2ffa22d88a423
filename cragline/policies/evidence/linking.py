"""Which two passages belong together, for a question that neither answers alone."""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from cragline.core.documents import Passage
from cragline.policies.evidence.grading import relevance, standing
from cragline.policies.evidence.overlap import asked, said, share, whole


class Link(NamedTuple):
    first: Passage
    second: Passage
    strength: float


def subject(passage: Passage) -> str:
    """What a passage is about, by its title, less a remark such as "(film)" or ", Ohio"."""
    return re.sub(r"\s*\([^()]*\)$|, .*", "", passage.title).strip()


def mentions(text: str, passage: Passage) -> bool:
    name = " ".join(re.findall(r"\w+", subject(passage)))
    words = " ".join(re.findall(r"\w+", text))
    # One word in lower case is more often the ordinary word than the name.
    return len(name) > 2 and (
        f" {name.casefold()} " in f" {words.casefold()} " if " " in name else name in words.split()
    )


def strongest_link(question: str, ranked: Sequence[Passage]) -> Link | None:
    """One of the two best passages, and another that it names, that names it, or that a hop from it found."""
    links = [link for first, second in product(ranked[:2], ranked) if (link := _link(question, first, second))]
    return max(links, key=lambda link: link.strength, default=None)


def _link(question: str, first: Passage, second: Passage) -> Link | None:
    if first.doc_id == second.doc_id or first.title == second.title or "table" in (first.layout, second.layout):
        return None
    forward, back = mentions(first.text, second), mentions(second.text, first)
    if not (forward or back or "hop" in second.scores):
        return None
    wanted = asked(question)
    together = share(wanted, said(whole(first)) | said(whole(second)))
    named = mentions(question, first) + mentions(question, second)
    scores = relevance(first) + (relevance(second) + standing(second)) / 4
    return Link(first, second, scores + 10 * together + 4 * forward + 2 * back + named)
