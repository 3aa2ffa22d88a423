"""REPLUG (Shi et al., 2023), by answers: a draft from each passage, and a vote weighted by retrieval score.

The paper mixes the passages' next-token probabilities, which takes a call for each token and passage, and gives text
that no one passage backs. Here one whole draft wins, with its own citations.
"""

import math

from pydantic import Field

from cragline.extending import Draft, Move, Step, Technique, Turn, draft, node
from cragline.policies.grading import TRAILING, relevance, standing
from cragline.text.hops import compared
from cragline.text.overlap import said


class REPLUG(Technique):
    """Drafts an answer from each of the best passages, and chooses by a vote weighted by their scores.

    A passage more than 8 logits behind the best gets no draft. Questions that need several passages or name a file are
    left to the usual writer.
    """

    passages: int = Field(default=3, ge=2, le=20)
    #: Of the softmax over the reranker's logits. The higher it is, the more a poorer passage counts.
    temperature: float = Field(default=4.0, gt=0)

    @node(before="generate", exits=["verify_citations"], order=1)
    async def ensemble(self, turn: Turn, step: Step) -> Turn | Move:
        # No one passage answers a question that takes hops, compares, names a file or rests on a tool's result.
        if (
            not turn.evidence
            or turn.search.hops > 1
            or compared(turn.question)
            or turn.search.extent.named
            or turn.has_results
        ):
            return turn
        best, votes = max(relevance(one.passage) for one in turn.evidence), list[tuple[Draft, float]]()
        # A faithful draft from a passage beside the point would win whenever the others failed.
        contenders = [kept for kept in turn.evidence if standing(kept.passage) >= best - TRAILING]
        if len(contenders) < 2:
            return turn
        for kept in contenders[: self.passages]:
            if written := await draft(turn, step, [kept]):
                votes.append((written, math.exp((relevance(kept.passage) - best) / self.temperature)))
        if not votes:
            return turn

        def backing(one: Draft) -> float:
            return sum(weight for other, weight in votes if _agree(turn.question, one, other))

        winner = max((written for written, _ in votes), key=backing)
        return turn.but(draft=winner).go("verify_citations", f"the vote of {len(votes)} drafts")


def _agree(question: str, one: Draft, other: Draft) -> bool:
    """They share most of what they add to the question. What failed has no vote."""
    if not one.claims:
        return one is other  # passages that lack the answer are no evidence, however many, against one that has it
    first, second = _answer(question, one), _answer(question, other)
    return 2 * len(first & second) > min(len(first), len(second))


def _answer(question: str, written: Draft) -> frozenset[str]:
    words = said(" ".join(one.text for one in written.claims if one.verdict != "unsupported"))
    return words - said(question) or words
