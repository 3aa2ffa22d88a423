"""Reranking passages that a search has already found."""

from collections.abc import Sequence

from cragline.core.documents import Passage, SearchResult
from cragline.core.errors import UsageError
from cragline.knowledge.chunking import ranked_text
from cragline.models.hosted import HostedReranker
from cragline.models.local import Reranker
from cragline.models.scorer import Scorer
from cragline.policies import fusion

FELL_BACK = "The hosted reranker could not be used, so the local one ordered the passages."

#: What `reranker=` becomes.
OwnReranker = HostedReranker | Scorer


def own_reranker(given: object) -> OwnReranker | None:
    if isinstance(given, type):
        raise UsageError(f"`reranker` is a class; give one of them, as in reranker={given.__name__}().")
    return given if given is None or isinstance(given, OwnReranker) else HostedReranker(given)


def reranked(query: str, found: SearchResult, k: int, local: Reranker, own: OwnReranker | None) -> SearchResult:
    """The best `k` of `found`.

    The application's own reranker chooses and orders them, but its scores are never graded: the grader was fitted to
    the local one's logits, and a score between 0 and 1 would pass there for "fairly relevant" whatever it was.
    """
    if not (pool := found.hits):
        return found
    scores = own.scores(query, [ranked_text(passage) for passage in pool]) if own else None
    is_hosted = isinstance(own, HostedReranker)
    if own is None or scores is None:
        pool = tuple(_with_logits(query, pool, local))
        logits = {n: passage.scores["rerank"] for n, passage in enumerate(pool) if "rerank" in passage.scores}
        hits = _best(pool, _blended(pool, logits), k)
    else:
        pool = tuple(_scored(passage, own.stage, scores.get(n)) for n, passage in enumerate(pool))
        hits = _with_logits(query, _best(pool, scores if is_hosted else _blended(pool, scores), k), local)
    latest = {passage.id: passage.scores for passage in (*pool, *hits)}
    return SearchResult(
        hits=tuple(hits),
        candidates=tuple(one.replace(scores=latest.get(one.id, one.scores)) for one in found.candidates),
        notes=(*found.notes, *([FELL_BACK] if is_hosted and scores is None else [])),
    )


def _blended(pool: Sequence[Passage], scores: fusion.Scores) -> fusion.Scores:
    return fusion.standardised([{n: passage.score for n, passage in enumerate(pool)}, scores])


def _best(pool: Sequence[Passage], scores: fusion.Scores, k: int) -> list[Passage]:
    return [pool[n].replace(score=scores[n]) for n in fusion.ranked(scores)[:k]]


def _with_logits(query: str, passages: Sequence[Passage], local: Reranker) -> list[Passage]:
    texts = {one.id: ranked_text(one) for one in passages} if local.reads(query) else {}
    readable = {key: text for key, text in texts.items() if local.reads(text)}
    logits = dict(zip(readable, local.score(query, list(readable.values())), strict=True)) if readable else {}
    return [_scored(passage, "rerank", logits.get(passage.id)) for passage in passages]


def _scored(passage: Passage, stage: str, score: float | None) -> Passage:
    return passage if score is None else passage.replace(scores={**passage.scores, stage: score})
