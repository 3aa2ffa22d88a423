"""Decomposition of a question into sub-questions."""

from pydantic import BaseModel

from cragline.extending import Move, Step, Turn, node
from cragline.techniques.rewriting import Rewriter, searched_too


class Parts(BaseModel):
    questions: list[str]


class Decomposition(Rewriter):
    """The chat model splits the question into at most three, and the writer gets the best passage for each.

    Least-to-most prompting answers the parts in turn. Here all are searched for in one round and answered together, so
    a part that depends on another's answer is left to the next hop.
    """

    prompt: str = (
        "Split the question into two or three short questions that each ask for one fact. Do not answer them. "
        'For "Is the Nile longer than the river in Rome?" write '
        '["How long is the Nile?", "Which river is in Rome?"].'
    )

    @node(before="grade")
    async def decomposition(self, turn: Turn, step: Step) -> Turn | Move:
        written = await self._ask(turn, step, Parts)
        return await searched_too(turn, step, written.questions) if written else turn
