"""How hard one search works."""

from pydantic import Field

from cragline.core.record import Record


class Searching(Record):
    #: How many chunks each of dense and BM25 puts forward, unless `k` needs more.
    depth: int = Field(default=50, ge=1, le=2000)
    #: The most chunks that the reranker reads, unless `k` is more.
    rerank_depth: int = Field(default=20, ge=1, le=1000)
    #: How many candidates a search of the HNSW graph keeps. Small stores, and narrow filters, are searched exactly.
    ef: int = Field(default=256, ge=1, le=10_000)
