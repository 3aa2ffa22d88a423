"""route: small talk ends here; a question goes on, in words that stand alone."""

import re

from pydantic import BaseModel

from cragline.graph import prompts
from cragline.graph.choosing import choose
from cragline.graph.deciding import decide
from cragline.graph.turn import Ending, Move, Turn
from cragline.runtime import calls
from cragline.runtime.gate import Step

_SMALL_TALK = {
    "greeting": r"(hi|hello|hey|good (morning|afternoon|evening))( there)?",
    "thanks": r"((ok|great) )?(thanks|thank you)( (a lot|so much|very much))?",
    "farewell": r"(good)?bye|see you",
}


class StandAlone(BaseModel):
    question: str


async def route(turn: Turn, step: Step) -> Move:
    words = " ".join(re.findall(r"\w+", turn.question.casefold()))
    if kind := next((kind for kind, pattern in _SMALL_TALK.items() if re.fullmatch(pattern, words)), None):
        return turn.end(Ending("answered", notice=getattr(turn.settings.wording, kind), basis="conversation"), kind)
    chosen = await choose(await _with_history(turn, step), step)
    if isinstance(chosen, Move):
        return chosen
    turn = chosen
    if turn.history:
        asked = prompts.conversation(
            turn.settings.prompts.route, prompts.history(turn.history[-4:]), prompts.question(turn.question)
        )
        if (reworded := await decide(turn, step, "route", asked, StandAlone)) and reworded.question.strip():
            turn = turn.but(question=reworded.question)
    return turn.but(queries=(turn.question,)).go("retrieve", "a question for the documents")


async def _with_history(turn: Turn, step: Step) -> Turn:
    opening = turn.opening
    if opening.history is not None or not opening.thread_id:
        return turn.but(history=opening.history or ())
    earlier = await step.call(calls.conversation(opening.run_id, opening.principal, turn.settings.history_turns))
    return turn.but(history=earlier.messages)
