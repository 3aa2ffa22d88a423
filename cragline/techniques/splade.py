"""Learned sparse vectors (SPLADE, Formal, Piwowarski and Clinchant, 2021)."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cragline.models.scorer import Scorer

if TYPE_CHECKING:
    from fastembed import SparseEmbedding


class SPLADE(Scorer):
    """Orders a search's candidates by the words that a model weighs and adds: `Knowledge(reranker=SPLADE())`.

    `model` is one of fastembed's sparse models that need no word counts, or a folder laid out like the default one.
    In the paper these vectors are the first stage. Here they only score what dense search and BM25 put forward.
    """

    stage = "splade"

    def __init__(self, model: str | Path = "prithivida/Splade_PP_en_v1") -> None:
        super().__init__("sparse", model)

    def match(self, query: "SparseEmbedding", passage: "SparseEmbedding") -> float:
        _, asked, held = np.intersect1d(query.indices, passage.indices, return_indices=True)
        return float(query.values[asked] @ passage.values[held])
