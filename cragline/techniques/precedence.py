"""Recency and source priority: of two passages that answer alike, one is believed and the other set aside."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any

from pydantic import Field

from cragline.core.documents import Passage
from cragline.extending import Step, Technique, Turn, node, policy
from cragline.knowledge.scope import as_number
from cragline.policies.evidence.rivals import restates

_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


class _Precedence(Technique):
    """No score is changed. A bonus would let a passage that only touches the subject push out the one that answers."""

    #: A key of the documents' metadata, such as `status` or `file.edited`, or `doc_id`.
    field: str
    #: The reranker's logits by which a passage may trail another and still take its place.
    margin: float = Field(default=2.0, ge=0)

    def _value(self, passage: Passage) -> Any:
        fields: Any = {**passage.metadata, "doc_id": passage.doc_id}
        nested = reduce(lambda at, key: at.get(key) if isinstance(at, dict) else None, self.field.split("."), fields)
        return fields.get(self.field, nested)

    def _kept(self, question: str, passages: Sequence[Passage], ranks: Sequence[float | None]) -> list[Passage]:
        """A passage with no rank, or that the reranker has not read, neither gives way nor takes another's place."""
        ranked = [(rank, one) for rank, one in zip(ranks, passages, strict=True) if rank is not None and _is_read(one)]
        standing: list[tuple[float, Passage]] = []
        gone = set()
        for rank, one in sorted(ranked, key=lambda pair: -pair[0]):
            if any(higher > rank and self._replaces(question, other, one) for higher, other in standing):
                gone.add(one.id)
            else:
                standing.append((rank, one))
        return [one for one in passages if one.id not in gone]

    def _replaces(self, question: str, one: Passage, other: Passage) -> bool:
        return _logit(one) >= _logit(other) - self.margin and restates(question, one, other)


class Recency(_Precedence):
    """A newer document takes an older one's place, unless the question names a year. No clock is read.

    The field holds an ISO date, a year, or a number such as an edition's.
    """

    field: str = "date"

    @node(before="route")
    async def by_recency(self, turn: Turn, _: Step) -> Turn:
        return _reranking_all(turn)

    @policy("evidence")
    def newest(self, question: str, passages: Sequence[Passage]) -> Sequence[Passage]:
        if _YEAR.search(question):
            return passages
        return self._kept(question, passages, [_moment(self._value(one)) for one in passages])


class Priority(_Precedence):
    """A document that matches an earlier pattern takes the place of one that matches a later one, or none."""

    #: Values of the field, most trusted first, with a shell's wildcards: `["policies/*", "wiki::*"]`.
    order: tuple[str, ...] = Field(min_length=1)
    field: str = "doc_id"

    @node(before="route")
    async def by_priority(self, turn: Turn, _: Step) -> Turn:
        return _reranking_all(turn)

    @policy("evidence")
    def most_trusted(self, question: str, passages: Sequence[Passage]) -> Sequence[Passage]:
        return self._kept(question, passages, [-self._place(self._value(one)) for one in passages])

    def _place(self, value: Any) -> int:
        values = [str(one) for one in (value if isinstance(value, list) else [value]) if one is not None]
        matching = (n for n, pattern in enumerate(self.order) if any(fnmatchcase(one, pattern) for one in values))
        return next(matching, len(self.order))


def _reranking_all(turn: Turn) -> Turn:
    """A clear lead in the first stage would keep the reranker from the passage that should take its place."""
    return turn.but(settings=turn.settings.replace(search=turn.settings.search.thorough()))


def _is_read(passage: Passage) -> bool:
    return "stand_in" not in passage.scores and bool({"relevance", "rerank"} & passage.scores.keys())


def _logit(passage: Passage) -> float:
    return passage.scores["relevance" if "relevance" in passage.scores else "rerank"]


def _moment(value: Any) -> float | None:
    return as_number(f"{value}-01-01"[:10] if re.fullmatch(r"\d{4}(-\d\d)?", str(value)) else value)
