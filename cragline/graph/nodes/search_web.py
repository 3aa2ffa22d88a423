"""search_web: the corrective fallback, for a question that the documents could not answer."""

from cragline.core.errors import ToolError
from cragline.graph.hooks import hooked
from cragline.graph.nodes.retrieve import scored, to_grade
from cragline.graph.turn import Ending, Turn
from cragline.graph.visit import Visit
from cragline.runtime import calls, tool_calls


async def search_web(turn: Turn, step: Visit) -> Turn:
    was, card, refusal = turn, turn.web_search, Ending("abstained", "low_confidence" if turn.found else "no_hits")
    assert card
    turn = turn.but(ending=None, draft=None).with_search(searched_web=True, is_further=False)
    turn = turn.with_writing(next="first", first_draft=None, fallback=None)
    try:
        # The asker's own words: a reworded question may hold the text of a passage.
        [query] = await hooked(step, turn.opening, "provider", [turn.opening.question])
        cleared = await step.call(tool_calls.clearance(turn.opening, card, {"query": query}))
        hits = (await step.call(tool_calls.read(turn.opening, card, cleared.arguments))).passages
    except ToolError as error:
        turn = turn.with_acting(failures={**turn.acting.failures, card.name: error.code})
        return turn.ended(refusal, str(error))
    if not hits:
        return turn.ended(refusal, "the web has nothing")
    if scores := await step.call(calls.rerank(turn.question, [f"{hit.title}\n{hit.text}" for hit in hits])):
        hits = tuple(hit.replace(scores={"relevance": score}) for hit, score in zip(hits, scores, strict=True))
    found = await scored(turn, step, turn.found)
    turn = turn.but(found=(*found, *hits)).with_search(new=len(hits), is_unranked=False)
    return to_grade(turn.because(f"{len(hits)} passages from the web"), was, step)
