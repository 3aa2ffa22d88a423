"""Self-RAG's four judgements (Asai et al., 2023) as thresholds, and the best of several drafts.

The paper trains a model to judge itself. Here the reranker and the checker judge, so any chat model will do.
"""

from statistics import fmean
from typing import NamedTuple

from pydantic import Field

from cragline.extending import Draft, Evidence, Move, Step, Technique, Turn, draft, node, rerank, search_again
from cragline.policies.calibration import sigmoid
from cragline.policies.grading import Chance, standing
from cragline.text.overlap import in_place

SUPPORT = {"supported": 1.0, "doubtful": 0.5, "unsupported": 0.0}


class Marked(NamedTuple):
    draft: Draft
    supported: float
    useful: float

    @property
    def score(self) -> float:
        return self.supported * self.useful


class SelfRAG(Technique):
    """Writes several drafts and keeps the best supported and most useful one, or searches again if all are poor."""

    #: While the best draft scores under this, it is searched for again.
    retrieve: Chance = 0.25
    #: The least for a passage to be written from, and the least for a draft to be the answer.
    relevant: Chance = 0.02
    supported: Chance = 0.5
    useful: Chance = 0.02
    #: The most in a round: one from all the relevant passages, and the rest from one each.
    drafts: int = Field(default=3, ge=1, le=10)

    @node(before="generate", exits=["retrieve", "verify_citations"], order=1)
    async def reflect(self, turn: Turn, step: Step) -> Turn | Move:
        if not turn.is_unwritten or turn.has_results:
            return turn
        relevant = [one for one in turn.evidence if one is turn.evidence[0] or _chance(one) >= self.relevant]
        for evidence in (relevant, *([one] for one in relevant))[: self.drafts]:
            if (written := await draft(turn, step, evidence)) and written not in turn.drafts:
                turn = turn.but(drafts=(*turn.drafts, written))
        if not turn.drafts:
            return turn
        marked = [await _marked(turn, step, one) for one in turn.drafts]
        passed = [one for one in marked if one.supported >= self.supported and one.useful >= self.useful]
        best = max(passed or marked, key=lambda one: one.score)
        query = " ".join((turn.question, *(one.text for one in best.draft.claims)))
        if best.score < self.retrieve and (move := search_again(turn, step, [query], "no draft is good enough")):
            return move
        if not passed and best.draft.claims:  # "I don't know", or a question back, ends as it always does
            return turn.refuse("unsupported" if best.supported < self.supported else "low_confidence")
        return turn.but(draft=best.draft).go("verify_citations", f"the best of {len(marked)} drafts")


def _chance(kept: Evidence) -> float:
    return sigmoid(standing(kept.passage))


async def _marked(turn: Turn, step: Step, written: Draft) -> Marked:
    """Use is judged by what a draft cites, since one that echoes the question always looks useful."""
    cited = [in_place(excerpt) for one in written.claims for excerpt in one.excerpts]
    logits = await rerank(step, turn.question, cited)
    support = fmean(SUPPORT[one.verdict or "unsupported"] for one in written.claims) if written.claims else 0.0
    return Marked(written, support, 1.0 if logits is None else max(map(sigmoid, logits), default=0.0))
