"""An embedder made of any LangChain `Embeddings`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from tenacity import Retrying

from cragline.core.errors import ModelError
from cragline.core.screening import screened
from cragline.models.encoders.embedder import checked_vectors
from cragline.models.encoders.runtime import Floats
from cragline.models.retries import retrying

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_BATCH = 64


class ProvidedEmbedder:
    #: `Embeddings` tells neither its languages nor its window, so its user is trusted, and chunks are kept modest.
    multilingual = True
    window = 384

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self.name = _name(embeddings)

    @cached_property
    def dimensions(self) -> int:
        return len(self.embed_query("dimensions"))

    def count_tokens(self, text: str) -> int:
        """An estimate on the high side for prose."""
        return -(-len(text.encode(errors="replace")) // 3)

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        batches = [list(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
        rows = [row for batch in batches for row in self._call(partial(self._embeddings.embed_documents, batch))]
        return checked_vectors(self.name, rows, len(texts)) if texts else np.zeros((0, self.dimensions), np.float32)

    def embed_query(self, text: str) -> Floats:
        [text] = screened([text])
        return np.asarray(checked_vectors(self.name, self._call(lambda: [self._embeddings.embed_query(text)]), 1)[0])

    def reads(self, text: str) -> bool:
        return True

    def warm(self) -> None:
        """Nothing is called: warming is off a run's clock, and outside its journal."""

    def _call(self, embed: Callable[[], list[list[float]]]) -> list[list[float]]:
        try:
            return retrying(Retrying, when=may_pass)(embed)
        except Exception as error:
            code = "embedder_unavailable" if may_pass(error) else "embedder_error"
            raise ModelError(f"The embedder {self.name} failed: {error}", code=code) from error


def _name(embeddings: Embeddings) -> str:
    """The class and the settings that change its vectors, and never a key or an address."""
    settings = (getattr(embeddings, key, None) for key in ("model", "model_name", "model_id", "dimensions", "size"))
    return ":".join(["langchain", type(embeddings).__name__, *(str(s) for s in settings if isinstance(s, str | int))])


def may_pass(error: BaseException) -> bool:
    """Every provider has its own classes for an outage, but they agree on HTTP statuses and on a few words."""
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(status, int):
        return status in (408, 429) or status >= 500
    return any(word in kind.__name__ for kind in type(error).__mro__ for word in ("Connect", "Timeout", "Transport"))
