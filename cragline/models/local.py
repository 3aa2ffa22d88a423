"""The four small models that run on this machine."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from cragline.models.encoders import sources
from cragline.models.encoders.checker import Checker
from cragline.models.encoders.embedder import LocalEmbedder as Embedder
from cragline.models.encoders.progress import show_progress
from cragline.models.encoders.reader import Reader
from cragline.models.encoders.reranker import LocalReranker as Reranker

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

__all__ = ["Checker", "Embedder", "Models", "Reader", "Reranker", "show_progress"]


class Models:
    def __init__(
        self,
        *,
        embedder: str | Path | Embeddings | None = None,
        reranker: str | Path | None = None,
        reader: str | Path | None = None,
        checker: str | Path | None = None,
    ) -> None:
        self.embedder = Embedder(sources.source_of(embedder or sources.EMBEDDER))
        self.reranker = Reranker(sources.source_of(reranker or sources.RERANKER))
        self.reader = Reader(sources.source_of(reader or sources.READER))
        self.checker = Checker(sources.source_of(checker or sources.CHECKER))

    def warm(self) -> None:
        for model in (self.embedder, self.reranker, self.reader, self.checker):
            model.warm()
