"""search_web: the corrective fallback, for a question that the documents could not answer."""

from cragline.core.errors import ToolError
from cragline.graph.hooking import hooked
from cragline.graph.turn import Ending, Move, Turn
from cragline.runtime import calls, tool_calls
from cragline.runtime.gate import Step


async def search_web(turn: Turn, step: Step) -> Move:
    card, turn = turn.web_search, turn.acts(searched_web=True)
    assert card
    try:
        # The asker's own words: a reworded question may hold the text of a passage.
        [query] = await hooked(step, turn.opening, "provider", [turn.opening.question])
        cleared = await step.call(tool_calls.clearance(turn.opening, card, {"query": query}))
        hits = (await step.call(tool_calls.read(turn.opening, card, cleared.arguments))).passages
    except ToolError as error:
        turn = turn.acts(failures={**turn.acting.failures, card.name: error.code})
        return turn.end(Ending("abstained", "low_confidence" if turn.found else "no_hits"), str(error))
    if not hits:
        return turn.end(Ending("abstained", "low_confidence" if turn.found else "no_hits"), "the web has nothing")
    if scores := await step.call(calls.rerank(turn.question, [f"{hit.title}\n{hit.text}" for hit in hits])):
        hits = tuple(hit.replace(scores={"relevance": score}) for hit, score in zip(hits, scores, strict=True))
    return turn.but(found=(*turn.found, *hits), new=len(hits)).go("grade", f"{len(hits)} passages from the web")
