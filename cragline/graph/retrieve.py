"""retrieve: one round of searches, in parallel, under the asker's rights."""

from collections.abc import Sequence

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.errors import CallError
from cragline.graph.turn import Ending, Move, Turn
from cragline.knowledge.chunking import ranked_text
from cragline.policies.evidence.grading import is_unjudged, with_relevance
from cragline.runtime import calls
from cragline.runtime.gate import Step

#: What a query other than the question may add.
HITS_OF_A_REWRITE = 4


async def retrieve(turn: Turn, step: Step) -> Move:
    step.charge(Spend(iterations=1))
    results = await _search(turn, step)
    for note in (note for result in results for note in result.notes):
        turn = turn.cut(note)
    if left_out := sum(result.left_out for result in results):
        turn = turn.cut(f"{left_out} passages were not read, to fit max_bytes.")
    found, added = {passage.id: passage for passage in turn.found}, 0
    for query, result in zip(turn.queries, results, strict=True):
        new = [hit for hit in result.hits if hit.id not in found or is_unjudged(found[hit.id])][: _hits(turn, query)]
        added += len(new)
        found |= {passage.id: passage for passage in await _scored(turn, step, query, new)}
    if not found:
        return turn.end(Ending("out_of_budget", "max_bytes") if left_out else Ending("abstained", "no_hits"), "no hits")
    return after_round(turn, turn).but(found=tuple(found.values()), new=added).go("grade", f"{added} new passages")


def after_round(turn: Turn, was: Turn) -> Turn:
    """The queries that `was` had count as searched, and what was set for that round alone is cleared."""
    return turn.but(searched=(*was.searched, *was.queries), queries=(), hopping=False, spare_hits=0)


async def _search(turn: Turn, step: Step) -> list[calls.Found]:
    is_simple = turn.model is None and turn.hops <= 1 and not turn.hopping
    searches = [
        calls.search(
            query,
            k=_hits(turn, query) + turn.spare_hits,
            # Hits are graded against the question, so reranking them against another query would be thrown away.
            rerank=query == turn.question,
            topic="" if turn.hopping else turn.topic,
            principal=turn.principal,
            where=turn.where,
            effort=turn.settings.search if is_simple else turn.settings.search.thorough(),
            max_bytes=room(step, len(turn.queries)),
        )
        for query in turn.queries
    ]
    results = await step.gather(searches)
    if failure := next((result for result in results if isinstance(result, CallError)), None):
        raise failure
    return [result for result in results if not isinstance(result, CallError)]


def _hits(turn: Turn, query: str) -> int:
    return turn.settings.k if query == turn.question else min(turn.settings.k, HITS_OF_A_REWRITE)


async def _scored(turn: Turn, step: Step, query: str, hits: Sequence[Passage]) -> Sequence[Passage]:
    """Adds the reranker's logits: `relevance` against the question, and `hop` against a hop's own query."""
    if query == turn.question:
        return with_relevance(hits)
    hits = await with_logits(step, hits, "relevance", turn.question)
    return await with_logits(step, hits, "hop", query) if turn.hopping else hits


async def with_logits(step: Step, hits: Sequence[Passage], name: str, against: str) -> Sequence[Passage]:
    """Unchanged, where the reranker does not read the language."""
    logits = await step.call(calls.rerank(against, [ranked_text(hit) for hit in hits])) if hits else None
    if logits is None:
        return hits
    return [hit.replace(scores={**hit.scores, name: logit}) for hit, logit in zip(hits, logits, strict=True)]


def room(step: Step, shares: int = 1) -> int:
    """The bytes that each of so many calls may bring in."""
    return min(calls.SEARCH_BYTES, step.bytes_left // shares)
