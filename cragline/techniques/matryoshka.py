"""Shortened vectors (Matryoshka Representation Learning, Kusupati et al., 2022)."""

from pathlib import Path

from cragline.core.errors import UsageError
from cragline.models.encoders.shortened import Shortened
from cragline.models.local import embedder_named


class Matryoshka(Shortened):
    """An embedder that keeps the first `dimensions` numbers of each vector: `Knowledge(embedder=Matryoshka(...))`.

    The catalogue's vectors and the index shrink in proportion; embedding takes as long as before. Nothing in a model's
    files says whether it was trained for this, so look at its card. Unlike the paper's adaptive retrieval, the whole
    vectors are not kept for a second pass: that is the reranker's job. On the command line it is `MODEL:DIMENSIONS`.
    """

    def __init__(self, model: str | Path, dimensions: int) -> None:
        if not isinstance(model, str | Path):
            raise UsageError("Matryoshka takes a local model's name or folder; ask a hosted one for `dimensions`.")
        super().__init__(embedder_named(model), dimensions)
