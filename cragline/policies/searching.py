"""How hard one search works."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice, takewhile

from pydantic import Field

from cragline.core.documents import Passage
from cragline.core.record import Record
from cragline.policies.calibration import Signals, sigmoid
from cragline.policies.grading import UNRELATED_COSINE, UNRELATED_LOGIT
from cragline.text.overlap import lacks_code, whole
from cragline.text.terms import terms

#: Scores are standardised over at least this many chunks.
POOL = 20
#: One passage's logit has nothing to be compared with.
FEWEST_RERANKED = 2
#: How many chunks the reranker reads only to tell whether a search is off the topic.
GLANCED_AT = 3
#: The share of `Searching.breadth` that must fit the writer's room for the reranker to be skipped.
LEAST_BREADTH = 0.75
#: Log-odds that unranked passages are on the topic. With nothing missing, a cosine of 0.42 is graded correct.
CLOSENESS = {"bias": -4.6, "cosine": 10.0, "missing_code": -4.0, "missing_name": -1.6, "missing_number": -1.4}


class Searching(Record):
    """The settings for how many chunks one search considers and reranks."""

    #: How many chunks each of dense and BM25 puts forward, unless `k` needs more.
    depth: int = Field(default=50, ge=1, le=2000)
    #: The most chunks that the reranker reads, whatever `k` is.
    rerank_depth: int = Field(default=20, ge=1, le=1000)
    #: The most tokens that it reads, with the query's counted for each chunk. Its time is in proportion to them.
    rerank_tokens: int = Field(default=1600, ge=1)
    #: It skips chunks that trail the first stage's best by this many standard deviations, unless that is under a
    #: heading. That seldom changes the best hit, and often the rest, so it holds only for a run that quotes one fact.
    clear_lead: float | None = Field(default=1.0, gt=0)
    #: How many candidates a search of the HNSW graph keeps. Small stores, and narrow filters, are searched exactly.
    ef: int = Field(default=1024, ge=1, le=10_000)
    #: A chat model gets this many passages with no reranking, in place of the reranked `k`, if they fit. That costs
    #: more tokens and far less CPU. With 0, every search is reranked.
    breadth: int = Field(default=16, ge=0, le=100)

    def thorough(self) -> "Searching":
        return self.replace(clear_lead=None)

    def glancing(self) -> "Searching":
        return self.replace(rerank_depth=min(self.rerank_depth, GLANCED_AT))

    def to_rerank(self, promise: Sequence[float], tokens: Iterable[int]) -> int:
        """How many of the best chunks to rerank, given each one's standard score so far, and what it would cost."""
        contenders = sum(self.clear_lead is None or promise[0] - score < self.clear_lead for score in promise)
        spent = accumulate(islice(tokens, min(contenders, self.rerank_depth)))
        fitting = sum(1 for _ in takewhile(lambda total: total <= self.rerank_tokens, spent))
        return min(max(fitting, FEWEST_RERANKED), self.rerank_depth)


#: For a caller who wants a ranking, where a run needs only the best few.
RANKING = Searching(rerank_tokens=2400, clear_lead=None)


def have_room(hits: Sequence[Passage], breadth: int, room: int) -> bool:
    """Whether so many of the hits fit `room` bytes that the reranker need not choose among them."""
    return sum(len(hit.text.encode()) for hit in hits[: round(breadth * LEAST_BREADTH)]) <= room


def are_related(hits: Sequence[Passage]) -> bool:
    """Whether the embedder or the reranker finds that any of the hits has to do with the query."""
    logit = max((hit.scores.get("rerank", -math.inf) for hit in hits), default=-math.inf)
    return _cosine(hits) >= UNRELATED_COSINE or logit >= UNRELATED_LOGIT


def closeness(question: str, found: Sequence[Passage]) -> tuple[float, Signals]:
    """The chance that passages which no reranker has read are about the question, and the signals for it."""
    leading = "\n".join(map(whole, found[:4]))
    folded = leading.casefold()  # cutting it into terms would cost a tenth of the whole answer
    missing = {term.role for term in terms(question) if not (term.key in folded or term.text.casefold() in folded)}
    signals = {
        "cosine": _cosine(found),
        "missing_code": float(lacks_code(question, leading)),
        "missing_name": float("name" in missing),
        "missing_number": float("number" in missing),
    }
    return sigmoid(CLOSENESS["bias"] + sum(CLOSENESS[name] * value for name, value in signals.items())), signals


def _cosine(hits: Sequence[Passage]) -> float:
    return max((hit.scores.get("dense", 0.0) for hit in hits), default=0.0)
