"""rewrite: other words for the question. With none that are new, the loop ends at once."""

import re

from pydantic import BaseModel

from cragline.graph import prompts
from cragline.graph.deciding import decide
from cragline.graph.grade import conclude
from cragline.graph.turn import Move, Turn
from cragline.runtime.gate import Step


class Queries(BaseModel):
    queries: list[str]


async def rewrite(turn: Turn, step: Step) -> Move:
    asked = prompts.conversation(turn.settings.prompts.rewrite, prompts.question(turn.question))
    written = await decide(turn, step, "rewrite", asked, Queries)
    proposed = written.queries[:3] if written else [" ".join(re.findall(r"\w{4,}", turn.question))]
    queries = tuple(query for query in dict.fromkeys(proposed) if query.strip() and query not in turn.searched)
    if not queries:
        return await conclude(turn, step, "there is nothing new to search for")
    return turn.but(queries=queries).go("retrieve", "new queries", queries=list(queries))
