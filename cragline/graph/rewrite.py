"""rewrite: the cheapest new query first. With none that is new, the loop ends at once."""

from collections.abc import Iterable

from pydantic import BaseModel

from cragline.core.record import storable
from cragline.graph import prompts
from cragline.graph.deciding import decide
from cragline.graph.grade import conclude
from cragline.graph.turn import Move, Turn
from cragline.policies.evidence.grading import is_exhausted, relevance
from cragline.policies.queries import hops, spelling
from cragline.runtime import calls
from cragline.runtime.gate import Step

MOST_QUERIES = 3
LONGEST_QUERY = 500


class Queries(BaseModel):
    queries: list[str]


async def rewrite(turn: Turn, step: Step) -> Move:
    is_first = step.visit == 1
    if is_first and turn.grade != "correct" and (move := await _respell(turn, step)):
        return move
    if not turn.hops:
        return await conclude(turn, step, "the documents are not thought to have the answer")
    if not turn.model and turn.hops == 1 and is_exhausted(turn.question, turn.found):
        return await conclude(turn, step, "the best passage already has the question's words")
    if turn.grade != "incorrect" and (step.spent.iterations < turn.hops or is_first):
        bridge = hops.bridge(turn.question, max(turn.found, key=relevance))
        if queries := unsearched(turn, [bridge or ""]):
            turn = turn.but(queries=queries, hopping=True)
            return turn.go("retrieve", "a hop from the best passage", queries=[*queries])
    if turn.grade != "correct" and not turn.reworded and (queries := unsearched(turn, await _reworded(turn, step))):
        return turn.but(queries=queries, reworded=True).go("retrieve", "other words", queries=[*queries])
    return await conclude(turn, step, "there is nothing new to search for")


async def _respell(turn: Turn, step: Step) -> Move | None:
    if not (mended := (await step.call(calls.spelling(turn.question, turn.principal))).words):
        return None
    question = spelling.respelt(turn.question, mended)
    # What was found was scored against the misspelt question, so the search starts afresh.
    turn = turn.but(question=question, queries=(question,), found=(), evidence=(), extract=None, extracts={})
    return turn.cut(spelling.notice(mended)).go("retrieve", "spelling", queries=[question])


async def _reworded(turn: Turn, step: Step) -> list[str]:
    asked = prompts.conversation(turn.settings.prompts.rewrite, prompts.question(turn.question))
    written = await decide(turn, step, "rewrite", asked, Queries)
    return written.queries if written else [hops.key_words(turn.question)]


def unsearched(turn: Turn, queries: Iterable[str]) -> tuple[str, ...]:
    """The first few of them that have words, tidied, and less those that this run has searched for."""
    searched = {query.casefold() for query in turn.searched}
    tidied = (" ".join(storable(query).split())[:LONGEST_QUERY] for query in queries)
    new = (query for query in tidied if any(map(str.isalnum, query)) and query.casefold() not in searched)
    return tuple(dict.fromkeys(new))[:MOST_QUERIES]
