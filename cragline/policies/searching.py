"""How hard one search works."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, islice, takewhile

from pydantic import Field

from cragline.core.record import Record

#: Scores are standardised over at least this many chunks.
POOL = 20
#: One passage's logit has nothing to be compared with.
FEWEST_RERANKED = 2


class Searching(Record):
    """The settings for how many chunks one search considers and reranks."""

    #: How many chunks each of dense and BM25 puts forward, unless `k` needs more.
    depth: int = Field(default=50, ge=1, le=2000)
    #: The most chunks that the reranker reads, whatever `k` is.
    rerank_depth: int = Field(default=20, ge=1, le=1000)
    #: The most tokens that it reads, with the query's counted for each chunk. Its time is in proportion to them.
    rerank_tokens: int = Field(default=1600, ge=1)
    #: It skips chunks that trail the first stage's best by this many standard deviations. That seldom changes the best
    #: hit, and often the rest, so it holds only for a run that will quote one passage.
    clear_lead: float | None = Field(default=1.5, gt=0)
    #: How many candidates a search of the HNSW graph keeps. Small stores, and narrow filters, are searched exactly.
    ef: int = Field(default=256, ge=1, le=10_000)

    def thorough(self) -> "Searching":
        return self.replace(clear_lead=None)

    def to_rerank(self, promise: Sequence[float], tokens: Iterable[int]) -> int:
        """How many of the best chunks to rerank, given each one's standard score so far, and what it would cost."""
        contenders = sum(self.clear_lead is None or promise[0] - score < self.clear_lead for score in promise)
        spent = accumulate(islice(tokens, min(contenders, self.rerank_depth)))
        fitting = sum(1 for _ in takewhile(lambda total: total <= self.rerank_tokens, spent))
        return min(max(fitting, FEWEST_RERANKED), self.rerank_depth)


#: For a caller who wants a ranking, where a run needs only the best few.
RANKING = Searching(rerank_tokens=2400, clear_lead=None)
