"""Recency: the newer of two documents is believed."""

import re
from collections.abc import Sequence
from typing import Any

from cragline.core.documents import Passage
from cragline.extending import Step, Turn, node, policy
from cragline.knowledge.scope import as_number
from cragline.techniques.precedence import Precedence, reranking_all

_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


class Recency(Precedence):
    """A newer document takes an older one's place, unless the question names a year. No clock is read.

    The field holds an ISO date, a year, or a number such as an edition's.
    """

    field: str = "date"

    @node(before="route")
    async def by_recency(self, turn: Turn, _: Step) -> Turn:
        return reranking_all(turn)

    @policy("evidence")
    def newest(self, question: str, passages: Sequence[Passage]) -> Sequence[Passage]:
        if _YEAR.search(question):
            return passages
        return self._kept(question, passages, [_moment(self._value(one)) for one in passages])


def _moment(value: Any) -> float | None:
    """A year or a month counts from its first day."""
    return as_number(f"{value}-01-01"[:10] if re.fullmatch(r"\d{4}(-\d\d)?", str(value)) else value)
