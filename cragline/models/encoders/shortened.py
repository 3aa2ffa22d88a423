"""An embedder whose vectors are the first numbers of another's."""

from collections.abc import Sequence

import numpy as np

from cragline.core.errors import UsageError
from cragline.models.encoders.embedder import LocalEmbedder, unit_length
from cragline.models.encoders.fast import FastEmbedder
from cragline.models.encoders.runtime import Floats

#: Fewer numbers than this tell hardly any two texts apart.
FEWEST = 16


class Shortened:
    """Its name is `MODEL:DIMENSIONS`, from which a store makes it again."""

    def __init__(self, whole: LocalEmbedder | FastEmbedder, dimensions: int) -> None:
        if not isinstance(dimensions, int) or dimensions < FEWEST:
            raise UsageError(f"Vectors cannot be cut to {dimensions!r} numbers; give a whole number from {FEWEST} up.")
        self._whole, self._dimensions = whole, dimensions
        self.name, self.multilingual = f"{whole.name}:{dimensions}", whole.multilingual
        self.reads, self.count_tokens = whole.reads, whole.count_tokens

    @property
    def dimensions(self) -> int:
        if self._dimensions > (most := self._whole.dimensions):
            raise UsageError(f"The vectors of {self._whole.name} have {most} numbers; ask for no more than that.")
        return self._dimensions

    @property
    def window(self) -> int:
        return self._whole.window

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        return unit_length(self._whole.embed_passages(texts)[:, : self.dimensions])

    def embed_query(self, text: str) -> Floats:
        return np.asarray(unit_length(self._whole.embed_query(text)[None, : self.dimensions])[0])

    def warm(self) -> None:
        self.dimensions  # noqa: B018
