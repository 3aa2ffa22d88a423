"""Multi-query retrieval with reciprocal rank fusion (RAG-Fusion)."""

from collections.abc import Sequence

from pydantic import BaseModel

from cragline.core.documents import Passage
from cragline.extending import Move, Step, Turn, new_queries, node
from cragline.policies.fusion import reciprocal_rank
from cragline.techniques.rewriting import Rewriter, credited, hits_for, joined, to_grade


class Wordings(BaseModel):
    queries: list[str]


class RAGFusion(Rewriter):
    """The chat model words the question in up to three other ways, and all the rankings are fused by reciprocal rank.

    The fused best `k` join the question's own hits, and the first of them is sure of a place in the prompt. The other
    places go by the reranker, where the original gives the writer the fused order.
    """

    prompt: str = (
        "Write three short search queries that ask the same as the question in other words. Do not answer it. "
        'For "Why is my screen black?" write ["blank display causes", "monitor shows no picture", "fix dark screen"].'
    )

    @node(before="grade")
    async def rag_fusion(self, turn: Turn, step: Step) -> Turn | Move:
        written = await self._ask(turn, step, Wordings)
        if not (queries := new_queries(turn, written.queries if written else ())):
            return turn
        rankings = [turn.found, *[await hits_for(turn, step, query, turn.settings.k) for query in queries]]
        best = _fused(rankings)[: turn.settings.k]
        found = joined(turn.found, best)
        for hit in (hit for hits in rankings[1:] for hit in hits if hit.id == best[0].id):
            found[hit.id] = credited(found[hit.id], hit)
        return to_grade(turn.with_search(reworded=True), found, best, queries)


def _fused(rankings: Sequence[Sequence[Passage]]) -> list[Passage]:
    votes = reciprocal_rank([hit.id for hit in hits] for hits in rankings)
    return sorted({hit.id: hit for hits in rankings for hit in hits}.values(), key=lambda hit: -votes[hit.id])
