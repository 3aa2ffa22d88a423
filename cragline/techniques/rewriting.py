"""What HyDE, StepBack, Decomposition and RAGFusion share.

Each waits for the question's own search, has the chat model write other queries, and adds what those find before the
grade. So it costs one short chat call and no iteration, and takes no passage away.
"""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from pydantic import BaseModel

from cragline.core.documents import Passage
from cragline.extending import Move, Step, Technique, Turn, decide, if_possible, new_queries, search
from cragline.policies import grading
from cragline.policies.calibration import probability

Written = TypeVar("Written", bound=BaseModel)

#: For each written query.
HITS = 3


class Rewriter(Technique):
    prompt: str
    #: With False, the chat model is asked only when the question's own search looks less than correct.
    always: bool = True

    async def _ask(self, turn: Turn, step: Step, shape: type[Written]) -> Written | None:
        """Once in a run, after its first search."""
        if step.visit > 1 or not turn.search.searched:
            return None
        if self.always or probability(*grading.topic(turn.question, turn.found)) < turn.settings.grading.correct:
            return await decide(turn, step, self.prompt, turn.question, shape)
        return None


async def searched_too(turn: Turn, step: Step, written: Iterable[str]) -> Turn | Move:
    """The best hit of each query is ranked by how well it answers that query, and the rest by the question."""
    if not (queries := new_queries(turn, written)):
        return turn
    rankings = [hits for query in queries if (hits := await hits_for(turn, step, query, HITS))]
    found = joined(turn.found, [hit for hits in rankings for hit in hits])
    for best, *_ in rankings:
        found[best.id] = credited(found[best.id], best)
    # Where the reranker does not read the language, this order is all that the grader has.
    return to_grade(turn, found, [turn.found[0], *(hits[0] for hits in rankings)], queries)


async def hits_for(turn: Turn, step: Step, query: str, k: int) -> Sequence[Passage]:
    """Empty if the search fails, since the run has the question's own hits to go on with."""
    return await if_possible(step, search(turn, step, query, k=k)) or ()


def joined(found: Sequence[Passage], hits: Iterable[Passage]) -> dict[str, Passage]:
    """By id. A passage keeps its scores, unless the reranker had skipped it and now has a reason to read it."""
    judged = {one.id: one for one in found if not grading.is_unjudged(one)}
    return {one.id: judged.get(one.id, one) for one in (*found, *hits)}


def to_grade(turn: Turn, found: dict[str, Passage], first: Iterable[Passage], queries: tuple[str, ...]) -> Move:
    """With `first` ahead of the rest of `found`."""
    in_order = {one.id: found[one.id] for one in first} | found
    added = len(found) - len(turn.found)
    turn = turn.but(found=tuple(in_order.values())).with_search(searched=turn.search.searched + queries)
    return turn.go("grade", f"{added} new passages", queries=[*queries])


def credited(passage: Passage, hit: Passage) -> Passage:
    """A written query found `passage` as `hit`. If it fits that query better than the question, that logit ranks it."""
    logit = hit.scores.get("rerank")
    if logit is None or ("relevance" in passage.scores and logit <= grading.standing(passage)):
        return passage
    logit = max(logit, passage.scores.get("reworded", logit))
    return passage.replace(scores={**passage.scores, "hop": logit, "reworded": logit})
