"""A local model that orders a search's candidates by comparing their vectors with the query's."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from cragline.models.encoders.fast import FastVectors
from cragline.models.encoders.runtime import across_cores

#: How many of the passages that were met last keep their vectors, in memory only.
REMEMBERED = 1000


class Scorer(ABC):
    """Given as `reranker=`. Unlike a hosted one it has no time limit, and no text leaves the machine."""

    #: The name of its score in `Passage.scores`.
    stage: ClassVar[str]
    may_hang = False

    def __init__(self, kind: str, model: str | Path) -> None:
        self._model = FastVectors(kind, model)
        self._vectors = lru_cache(REMEMBERED)(self._model.of_passage)

    @abstractmethod
    def match(self, query: Any, passage: Any) -> float:
        """How well two of fastembed's outputs agree."""

    def scores(self, query: str, texts: Sequence[str]) -> dict[int, float] | None:
        """By position, for the texts in a language that it reads. A long text scores as its best window."""
        readable = [n for n, text in enumerate(texts) if self._model.reads(text)]
        if not (readable and self._model.reads(query)):
            return None
        asked = self._model.of_query(query)
        windows = across_cores(self._vectors, [texts[n] for n in readable])
        return {n: max(self.match(asked, one) for one in own) for n, own in zip(readable, windows, strict=True)}

    def warm(self) -> None:
        self._model.warm()
