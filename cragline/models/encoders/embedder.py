"""Text to vectors of unit length."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cragline.core.errors import ModelError
from cragline.models.encoders.encoder import LocalModel
from cragline.models.encoders.runtime import Floats
from cragline.models.encoders.vocabulary import windows


class LocalEmbedder(LocalModel):
    role = "embedder"

    @property
    def dimensions(self) -> int:
        return self._encoder.card.outputs

    @property
    def window(self) -> int:
        """The most tokens of a passage, as `count_tokens` counts them, that the model sees at once."""
        return self._room(self._encoder.vocabulary.ids(self._encoder.card.passage_prefix.rstrip()))

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        return self._embed(self._encoder.card.passage_prefix, texts, can_wait=True)

    def embed_query(self, text: str) -> Floats:
        return np.asarray(self._embed(self._encoder.card.query_prefix, [text])[0])

    def _room(self, prefix: Sequence[int]) -> int:
        return self._encoder.card.window - self._encoder.vocabulary.overhead(1) - len(prefix)

    def _embed(self, prefix: str, texts: Sequence[str], *, can_wait: bool = False) -> Floats:
        """A text longer than the window is the mean of its parts, so none of it is lost."""
        vocabulary = self._encoder.vocabulary
        lead = vocabulary.ids(prefix.rstrip())
        groups = [
            [vocabulary.frame(lead + ids[part]) for part in windows(len(ids), self._room(lead))]
            for ids in map(vocabulary.ids, texts)
        ]
        vectors = [unit_length(np.stack(parts)).mean(0) for parts in self._encoder.run(groups, can_wait=can_wait)]
        return unit_length(np.array(vectors, np.float32).reshape(len(texts), self.dimensions))


def checked_vectors(name: str, rows: Sequence[Any], count: int) -> Floats:
    """Another library's vectors at unit length. The index would accept a NaN, and rank it anywhere."""
    if len(rows) != count or len({len(row) for row in rows}) != 1:
        raise ModelError(f"The embedder {name} did not give one vector of the same length for each of {count} texts.")
    vectors = np.array(rows, np.float32)
    if not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
        raise ModelError(f"The embedder {name} gave a vector that is zero, infinite or NaN; check the model.")
    return unit_length(vectors)


def unit_length(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
