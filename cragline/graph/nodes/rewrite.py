"""rewrite: the cheapest new query first. With none that is new, the loop ends at once."""

from collections.abc import Iterable

from pydantic import BaseModel

from cragline.core.record import storable
from cragline.graph import prompts
from cragline.graph.chat import decide
from cragline.graph.nodes.grade import conclude
from cragline.graph.turn import Turn
from cragline.policies.grading import relevance
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text import hops, spelling
from cragline.text.messages import wordings

MOST_QUERIES = 3
LONGEST_QUERY = 500


class Queries(BaseModel):
    queries: list[str]
    is_chat: bool = False


async def rewrite(turn: Turn, step: Step) -> Turn:
    is_first = step.visit == 1
    # A writer's search has mended the spelling already.
    if is_first and not turn.model and turn.grade != "correct" and (respelt := await _respell(turn, step)):
        return respelt
    if not turn.search.hops:
        return await conclude(turn, step, "the documents are not thought to have the answer")
    # For a writer, weak evidence earns a hop too, unless that takes the last round, which is kept for it to ask for.
    is_worth_a_try = turn.model and is_first and step.iterations_left > 1
    if turn.grade != "incorrect" and (step.spent.iterations < turn.search.hops or is_worth_a_try):
        best_first = sorted(turn.found, key=relevance, reverse=True)
        if queries := new_queries(turn, hops.next_queries(turn.question, best_first, turn.search.searched)):
            return turn.to_search(queries, hopping=True).because("a hop from the best passage", queries=[*queries])
    # A writer that is shown the evidence knows better what is missing, and asks for it.
    if turn.model and turn.grade == "incorrect" and not turn.search.reworded:
        written = await _reworded(turn, step)
        if written.is_chat and not written.queries:
            return turn.with_search(new=0).because("it asks nothing of the documents")
        if queries := new_queries(turn, written.queries):
            return turn.to_search(queries, reworded=True).because("other words", queries=[*queries])
    return await conclude(turn, step, "there is nothing new to search for")


async def _respell(turn: Turn, step: Step) -> Turn | None:
    if not (mended := (await step.call(calls.spelling(turn.question, turn.principal))).words):
        return None
    question = spelling.respelt(turn.question, mended)
    # What was found was scored against the misspelt question, so the search starts afresh.
    turn = turn.but(question=question, found=(), evidence=()).to_search(wordings(question), extracts={})
    return turn.cut(spelling.notice(mended)).because("spelling", queries=[question])


async def _reworded(turn: Turn, step: Step) -> Queries:
    asked = prompts.conversation(turn.settings.prompts.rewrite, prompts.question(turn.question))
    return await decide(turn, step, "rewrite", asked, Queries) or Queries(queries=[hops.key_words(turn.question)])


def new_queries(turn: Turn, queries: Iterable[str]) -> tuple[str, ...]:
    """Return the first three queries that have words and that this run has not searched for, tidied."""
    searched = {query.casefold() for query in turn.search.searched}
    tidied = (" ".join(storable(query).split())[:LONGEST_QUERY] for query in queries)
    new = (query for query in tidied if any(map(str.isalnum, query)) and query.casefold() not in searched)
    return tuple(dict.fromkeys(new))[:MOST_QUERIES]
