"""What Recency and Priority share: of two passages that answer alike, one is believed and the other set aside."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from cragline.core.documents import Passage
from cragline.extending import Technique, Turn
from cragline.extractive.rivals import restates
from cragline.knowledge.scope import value_of
from cragline.policies.grading import is_unjudged


class Precedence(Technique):
    """No score is changed. A bonus would let a passage that only touches the subject push out the one that answers."""

    #: A key of the documents' metadata, such as `status` or `file.edited`, or `doc_id`.
    field: str
    #: The reranker's logits by which a passage may trail another and still take its place.
    margin: float = Field(default=2.0, ge=0)

    def _value(self, passage: Passage) -> Any:
        return value_of({**passage.metadata, "doc_id": passage.doc_id}, self.field)

    def _kept(self, question: str, passages: Sequence[Passage], ranks: Sequence[float | None]) -> list[Passage]:
        """A passage with no rank, or that the reranker has not read, neither gives way nor takes another's place."""
        ranked = [(rank, one) for rank, one in zip(ranks, passages, strict=True) if rank is not None and _is_read(one)]
        believed: list[tuple[float, Passage]] = []
        gone = set()
        for rank, one in sorted(ranked, key=lambda pair: -pair[0]):
            if any(higher > rank and self._replaces(question, other, one) for higher, other in believed):
                gone.add(one.id)
            else:
                believed.append((rank, one))
        return [one for one in passages if one.id not in gone]

    def _replaces(self, question: str, one: Passage, other: Passage) -> bool:
        return _logit(one) >= _logit(other) - self.margin and restates(question, one, other)


def reranking_all(turn: Turn) -> Turn:
    """A clear lead in the first stage would keep the reranker from the passage that should take its place."""
    return turn.but(settings=turn.settings.replace(search=turn.settings.search.thorough()))


def _is_read(passage: Passage) -> bool:
    return not is_unjudged(passage) and bool({"relevance", "rerank"} & passage.scores.keys())


def _logit(passage: Passage) -> float:
    return passage.scores["relevance" if "relevance" in passage.scores else "rerank"]
