"""HyDE (Gao et al., 2022, "Precise Zero-Shot Dense Retrieval without Relevance Labels")."""

from pydantic import BaseModel

from cragline.extending import Move, Step, Turn, node
from cragline.techniques.rewriting import Rewriter, searched_too


class Imagined(BaseModel):
    passage: str


class HyDE(Rewriter):
    """The chat model imagines a passage that answers the question, and real passages like it are searched for.

    The paper averages the vectors of several such passages. Here one short one goes to the whole hybrid search, beside
    the question. It is only ever a query: the writer never sees it.
    """

    prompt: str = (
        "Write one or two sentences that a document would use to answer the question. Make up what you do not know."
    )

    @node(before="grade")
    async def hyde(self, turn: Turn, step: Step) -> Turn | Move:
        written = await self._ask(turn, step, Imagined)
        return await searched_too(turn, step, [written.passage]) if written else turn
