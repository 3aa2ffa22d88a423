"""Reranking passages that a search has already found."""

from collections.abc import Sequence

from cragline.core.documents import Passage, SearchResult
from cragline.knowledge.chunking import indexed_text
from cragline.models.hosted import HostedReranker
from cragline.models.local import Reranker
from cragline.policies import fusion

FELL_BACK = "The hosted reranker could not be used, so the local one ordered the passages."


def hosted_reranker(given: object) -> HostedReranker | None:
    return given if given is None or isinstance(given, HostedReranker) else HostedReranker(given)


def reranked(query: str, found: SearchResult, k: int, local: Reranker, hosted: HostedReranker | None) -> SearchResult:
    """The best `k` of `found`.

    A hosted reranker chooses and orders them, but its scores are never graded: the grader was fitted to the local
    one's logits, and a score between 0 and 1 would pass there for "fairly relevant" whatever it was.
    """
    if not (pool := found.hits):
        return found
    scores = hosted.scores(query, [_text(passage) for passage in pool]) if hosted else None
    if scores is None:
        pool = tuple(_with_logits(query, pool, local))
        logits = {n: passage.scores["rerank"] for n, passage in enumerate(pool) if "rerank" in passage.scores}
        blend = fusion.standardised([{n: passage.score for n, passage in enumerate(pool)}, logits])
        hits = [pool[n].replace(score=blend[n]) for n in fusion.ranked(blend)[:k]]
    else:
        pool = tuple(_scored(passage, "hosted", scores.get(n)) for n, passage in enumerate(pool))
        hits = _with_logits(query, [pool[n].replace(score=scores[n]) for n in fusion.ranked(scores)[:k]], local)
    latest = {passage.id: passage.scores for passage in (*pool, *hits)}
    return SearchResult(
        hits=tuple(hits),
        candidates=tuple(one.replace(scores=latest.get(one.id, one.scores)) for one in found.candidates),
        notes=(*found.notes, *([FELL_BACK] if hosted and scores is None else [])),
    )


def _with_logits(query: str, passages: Sequence[Passage], local: Reranker) -> list[Passage]:
    readable = {one.id: _text(one) for one in passages if local.reads(_text(one))} if local.reads(query) else {}
    logits = dict(zip(readable, local.score(query, list(readable.values())), strict=True)) if readable else {}
    return [_scored(passage, "rerank", logits.get(passage.id)) for passage in passages]


def _scored(passage: Passage, stage: str, score: float | None) -> Passage:
    return passage if score is None else passage.replace(scores={**passage.scores, stage: score})


def _text(passage: Passage) -> str:
    return indexed_text(passage.title, passage)
