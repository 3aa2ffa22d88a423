"""How the scores of several stages become one order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from cragline.core.documents import Passage
from cragline.text.overlap import whole

Key = TypeVar("Key")

RRF_K = 60
#: How many of the first places one document may fill.
OPEN_PLACES = 5

#: One stage's score for each chunk id that it scored. Higher is better.
Scores = Mapping[int, float]


def ranked(scores: Scores) -> list[int]:
    """Best first. Ties go by id, so that the same search always gives the same order."""
    return sorted(scores, key=lambda chunk: (-scores[chunk], chunk))


def reciprocal_rank(rankings: Iterable[Iterable[Key]]) -> dict[Key, float]:
    """Each ranking is best first."""
    fused: defaultdict[Key, float] = defaultdict(float)
    for ranking in rankings:
        for rank, key in enumerate(ranking, 1):
            fused[key] += 1 / (RRF_K + rank)
    return dict(fused)


def interleaved(rankings: Sequence[Sequence[Passage]]) -> list[Passage]:
    """Several sources' passages by reciprocal rank. Copies add up, and the earliest source's stands for them."""
    firsts = {whole(hit): hit for hits in reversed(rankings) for hit in reversed(hits)}
    fused = reciprocal_rank(dict.fromkeys(map(whole, hits)) for hits in rankings)
    return [firsts[text].replace(score=fused[text]) for text in sorted(fused, key=lambda text: -fused[text])]


def updated(passages: Iterable[Passage], later: Iterable[Passage]) -> tuple[Passage, ...]:
    """Each of `later` takes the place of the passage with its id, or else goes at the end."""
    return tuple({one.id: one for one in (*passages, *later)}.values())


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
