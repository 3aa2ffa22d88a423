"""retrieve: one round of searches, in parallel, under the asker's rights."""

from collections.abc import Sequence

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.errors import CallError
from cragline.graph.turn import Ending, Move, Turn
from cragline.knowledge.chunking import indexed_text
from cragline.runtime import calls
from cragline.runtime.gate import Step


async def retrieve(turn: Turn, step: Step) -> Move:
    step.charge(Spend(iterations=1))
    results = await _search(turn, step)
    if left_out := sum(result.left_out for result in results):
        turn = turn.cut(f"{left_out} passages were not read, to fit max_bytes.")
    known = {passage.id for passage in turn.found}
    new = list({hit.id: hit for result in results for hit in result.hits if hit.id not in known}.values())
    if not new and not known:
        ending = Ending("out_of_budget", "max_bytes") if left_out else Ending("abstained", "no_hits")
        return turn.end(ending, "no passage to read")
    found = (*turn.found, *await _with_relevance(turn, step, new))
    turn = turn.but(found=found, new=len(new), searched=turn.searched + turn.queries, queries=())
    return turn.go("grade", f"{len(new)} new passages")


async def _search(turn: Turn, step: Step) -> list[calls.Found]:
    share = min(calls.SEARCH_BYTES, (turn.settings.budget.max_bytes - step.spent.bytes) // len(turn.queries))
    asker, where = turn.opening.principal, turn.opening.where
    results = await step.gather(
        [
            calls.search(query, k=turn.settings.k, principal=asker, where=where, max_bytes=share)
            for query in turn.queries
        ]
    )
    if failure := next((result for result in results if isinstance(result, CallError)), None):
        raise failure
    return [result for result in results if not isinstance(result, CallError)]


async def _with_relevance(turn: Turn, step: Step, hits: Sequence[Passage]) -> list[Passage]:
    """Adds `relevance`: the reranker's score against the question itself, whichever query found the passage."""
    scores: Sequence[float | None] | None = [hit.scores.get("rerank") for hit in hits]
    if hits and turn.queries != (turn.question,):
        scores = await step.call(calls.rerank(turn.question, [indexed_text(hit.title, hit) for hit in hits]))
    return [
        hit if score is None else hit.replace(scores={**hit.scores, "relevance": score})
        for hit, score in zip(hits, scores or [None] * len(hits), strict=True)
    ]
