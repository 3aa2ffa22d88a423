"""How the scores of several stages become one order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from cragline.core.documents import Passage
from cragline.policies.evidence.overlap import whole

RRF_K = 60
#: How many of the first places one document may fill.
OPEN_PLACES = 5

#: One stage's score for each chunk id that it scored. Higher is better.
Scores = Mapping[int, float]


def ranked(scores: Scores) -> list[int]:
    """Best first. Ties go by id, so that the same search always gives the same order."""
    return sorted(scores, key=lambda chunk: (-scores[chunk], chunk))


def reciprocal_rank(stages: Iterable[Scores]) -> dict[int, float]:
    fused: defaultdict[int, float] = defaultdict(float)
    for scores in stages:
        for rank, chunk in enumerate(ranked(scores), 1):
            fused[chunk] += 1 / (RRF_K + rank)
    return dict(fused)


def interleaved(rankings: Iterable[Sequence[Passage]]) -> list[Passage]:
    """Several sources' passages by reciprocal rank. Copies add up, and the earliest source's stands for them."""
    firsts: dict[str, tuple[int, Passage]] = {}
    orders = ([firsts.setdefault(whole(hit), (len(firsts), hit))[0] for hit in hits] for hits in rankings)
    stages = [{n: -order.index(n) for n in order} for order in orders]
    fused, passages = reciprocal_rank(stages), dict(firsts.values())
    return [passages[n].replace(score=fused[n]) for n in ranked(fused)]


def standardised(stages: Iterable[Scores]) -> dict[int, float]:
    """Each chunk's mean standard score, over the stages that scored it.

    A reranker that alone decides does worse than the first stage on text unlike its training data.
    """
    votes = defaultdict(list)
    for scores in filter(None, stages):
        mean, is_flat = fmean(scores.values()), len(set(scores.values())) == 1
        spread = 0.0 if is_flat else fmean((score - mean) ** 2 for score in scores.values()) ** 0.5
        for chunk, score in scores.items():
            votes[chunk].append((score - mean) / spread if spread else 0.0)
    return {chunk: fmean(standard) for chunk, standard in votes.items()}


def varied(hits: Sequence[Passage]) -> list[Passage]:
    """After the first places, documents not yet shown go before more passages of those that are."""
    shown: set[str] = set()
    ahead: list[Passage] = []
    behind: list[Passage] = []
    for place, hit in enumerate(hits):
        (behind if place >= OPEN_PLACES and hit.doc_id in shown else ahead).append(hit)
        shown.add(hit.doc_id)
    return ahead + [hit.replace(score=min(hit.score, ahead[-1].score)) for hit in behind]
