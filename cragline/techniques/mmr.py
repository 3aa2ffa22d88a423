"""Diversity (maximal marginal relevance, Carbonell and Goldstein, 1998)."""

from collections.abc import Sequence

from pydantic import Field

from cragline.core.documents import Passage
from cragline.extending import Step, Technique, Turn, as_evidence, node
from cragline.policies.grading import TRAILING, in_order, standing
from cragline.techniques.origins import evidence_by_origin
from cragline.text.overlap import pieces, whole


class MMR(Technique):
    """Fills the writer's prompt with passages that are relevant and unlike each other.

    It chooses only when `grading.passages` leaves some out, and otherwise sets the order in which a prompt is cut.
    Likeness is by shared words, which costs no call. With no chat model there is no prompt, and it does nothing.
    """

    #: One minus the paper's lambda: 0 goes by relevance alone.
    diversity: float = Field(default=0.5, ge=0, le=1)

    # Early, since it would bring back what another node had cut or taken out.
    @node(before="generate", order=-1)
    async def diversify(self, turn: Turn, step: Step) -> Turn:
        of_tools, searched = evidence_by_origin(turn)
        kept = {one.passage.id: one for one in searched}
        if not (turn.model and turn.is_unwritten and kept):
            return turn
        ranked = in_order(turn.found)
        eligible = [one for one in ranked if one.id in kept or standing(one) >= standing(ranked[0]) - TRAILING]
        chosen = self._chosen(eligible, len(kept))
        evidence = [kept.get(one.id) or await as_evidence(turn, step, one, chosen[0]) for one in chosen]
        return turn.but(evidence=(*of_tools, *filter(None, evidence)))

    def _chosen(self, ranked: Sequence[Passage], count: int) -> list[Passage]:
        words, chosen, rest = {one.id: pieces(whole(one)) for one in ranked}, [ranked[0]], list(ranked[1:])

        def likeness(one: Passage, other: Passage) -> float:
            ours, theirs = words[one.id], words[other.id]
            return float(len(ours & theirs) / ((len(ours) * len(theirs)) ** 0.5 or 1))

        def marginal(one: Passage) -> float:
            is_scored = "relevance" in one.scores
            worth = standing(one) / TRAILING if is_scored else -ranked.index(one) / len(ranked)
            return (1 - self.diversity) * worth - self.diversity * max(likeness(one, other) for other in chosen)

        while rest and len(chosen) < count:
            chosen.append(max(rest, key=marginal))
            rest.remove(chosen[-1])
        return chosen
