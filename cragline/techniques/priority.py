"""Source priority: the more trusted of two documents is believed."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field

from cragline.core.documents import Passage
from cragline.extending import Step, Turn, node, policy
from cragline.techniques.precedence import Precedence, reranking_all


class Priority(Precedence):
    """A document that matches an earlier pattern takes the place of one that matches a later one, or none."""

    #: Values of the field, most trusted first, with a shell's wildcards: `["policies/*", "wiki::*"]`.
    order: tuple[str, ...] = Field(min_length=1)
    field: str = "doc_id"

    @node(before="route")
    async def by_priority(self, turn: Turn, _: Step) -> Turn:
        return reranking_all(turn)

    @policy("evidence")
    def most_trusted(self, question: str, passages: Sequence[Passage]) -> Sequence[Passage]:
        return self._kept(question, passages, [-self._place(self._value(one)) for one in passages])

    def _place(self, value: Any) -> int:
        values = [str(one) for one in (value if isinstance(value, list) else [value]) if one is not None]
        matching = (n for n, pattern in enumerate(self.order) if any(fnmatchcase(one, pattern) for one in values))
        return next(matching, len(self.order))
