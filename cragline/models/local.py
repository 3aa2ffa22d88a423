"""The small models that run on this machine."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cragline.core.errors import UsageError
from cragline.models.encoders import fast, sources
from cragline.models.encoders.checker import Checker
from cragline.models.encoders.embedder import LocalEmbedder
from cragline.models.encoders.provided import ProvidedEmbedder
from cragline.models.encoders.reader import Reader
from cragline.models.encoders.reranker import LocalReranker
from cragline.models.encoders.shortened import Shortened

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

__all__ = ["MULTILINGUAL", "Checker", "Embedder", "Models", "Reader", "Reranker"]

Embedder = LocalEmbedder | fast.FastEmbedder | ProvidedEmbedder | Shortened
Reranker = LocalReranker | fast.FastReranker

#: There is no multilingual reader among them: the English one says that it does not read other text.
MULTILINGUAL = {
    "embedder": sources.MULTILINGUAL_EMBEDDER,
    "reranker": sources.MULTILINGUAL_RERANKER,
    "checker": sources.MULTILINGUAL_CHECKER,
}


class Models:
    """The local models that embed, rerank, read and check.

    Each is a Hugging Face name, `name@revision` or a folder, and is loaded on first need, once in a process.

    An embedder's name may end in `:N`, to keep only the first N numbers of each vector.

    Text longer than a model's window is read in parts: its vector is their mean, and its score is the best part's. A
    question keeps its two ends, up to 256 tokens (128 for the reader).
    """

    def __init__(
        self,
        *,
        embedder: str | Path | Embeddings | Shortened | None = None,
        reranker: str | Path | None = None,
        reader: str | Path | None = None,
        checker: str | Path | None = None,
    ) -> None:
        given = {"embedder": embedder, "reranker": reranker, "reader": reader, "checker": checker}
        #: The models that were chosen, as opposed to left at their defaults.
        self.named: dict[str, Any] = {role: model for role, model in given.items() if model is not None}
        self.embedder: Embedder = _embedder(sources.EMBEDDER if embedder is None else embedder)
        self.reranker: Reranker = _reranker(reranker or sources.RERANKER)
        self.reader = Reader(sources.source_of(reader or sources.READER))
        self.checker = Checker(sources.source_of(checker or sources.CHECKER))
        #: Checks a chat model's sentences. A checker that is named does both jobs.
        self.draft_checker = self.checker if checker else Checker(sources.source_of(sources.DRAFT_CHECKER))

    @classmethod
    def multilingual(cls) -> Self:
        """Return the set of models for documents that are not all in English."""
        return cls(**MULTILINGUAL)

    def warm(self) -> None:
        """Download, build and load every model now, as a server or an image build would."""
        for model in (self.embedder, self.reranker, self.reader, self.checker, self.draft_checker):
            model.warm()


def embedder_named(model: str | Path) -> LocalEmbedder | fast.FastEmbedder:
    source = sources.source_of(model)
    return fast.FastEmbedder(source) if fast.serves(source, "embedder") else LocalEmbedder(source)


def _embedder(model: str | Path | Embeddings | Shortened) -> Embedder:
    if isinstance(model, Shortened):
        return model
    if isinstance(model, str) and model.startswith("langchain:"):
        raise UsageError(f"The embedder {model} cannot be made from its name; pass that Embeddings object instead.")
    if isinstance(model, str) and (cut := re.fullmatch(r"(.+):(-?[0-9]{1,9})", model)) and not Path(model).is_dir():
        return Shortened(embedder_named(cut[1]), int(cut[2]))
    if isinstance(model, str | Path):
        return embedder_named(model)
    if not hasattr(model, "embed_documents"):
        raise UsageError(f"The embedder is a {type(model).__name__}; give a name, a folder or a LangChain Embeddings.")
    return ProvidedEmbedder(model)


def _reranker(model: str | Path) -> Reranker:
    if not isinstance(model, str | Path):
        raise UsageError("This reranker is a local model's name or folder; give a hosted one as Knowledge(reranker=).")
    source = sources.source_of(model)
    return fast.FastReranker(source) if fast.serves(source, "reranker") else LocalReranker(source)
