"""Step-back prompting (Zheng et al., 2023, "Take a Step Back")."""

from pydantic import BaseModel

from cragline.extending import Move, Step, Turn, node
from cragline.techniques.rewriting import Rewriter, searched_too


class Broader(BaseModel):
    general_question: str


class StepBack(Rewriter):
    """The chat model asks the general question behind a specific one, so that the writer also gets the rule.

    As in the paper both questions are searched for. Unlike there, the general one is not answered first.
    """

    prompt: str = (
        "Write one short, more general question, about the rule or topic behind this one. Do not answer it. "
        'For "Can I bring my dog on Friday?" write "What are the rules on pets?"'
    )

    @node(before="grade")
    async def step_back(self, turn: Turn, step: Step) -> Turn | Move:
        written = await self._ask(turn, step, Broader)
        return await searched_too(turn, step, [written.general_question]) if written else turn
