"""Late interaction (ColBERT, Khattab and Zaharia, 2020)."""

from pathlib import Path

import numpy as np

from cragline.models.encoders.runtime import Floats
from cragline.models.scorer import Scorer


class ColBERT(Scorer):
    """Orders a search's candidates by one vector for each token: `Knowledge(reranker=ColBERT())`.

    `model` is one of fastembed's late-interaction models, or a folder laid out like the default one. The paper indexes
    every passage's vectors. Here they are made when a search first meets the passage, so the store does not grow, and
    nothing is found that the first stage missed.
    """

    stage = "colbert"

    def __init__(self, model: str | Path = "colbert-ir/colbertv2.0") -> None:
        super().__init__("late", model)

    def match(self, query: Floats, passage: Floats) -> float:
        """The sum, over the query's tokens, of the cosine with the passage's closest token."""
        closest = (query @ passage.T).max(axis=1)
        return float((closest / np.linalg.norm(query, axis=1)).sum())
