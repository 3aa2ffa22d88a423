"""route: small talk and ready answers need no search, most questions need one, and some need several hops."""

from pydantic import BaseModel

from cragline.graph import prompts
from cragline.graph.choosing import choose
from cragline.graph.deciding import decide
from cragline.graph.escalate import early_escalation
from cragline.graph.recalling import recall
from cragline.graph.turn import Ending, Move, Turn
from cragline.policies.queries import followups, hops
from cragline.policies.queries.small_talk import small_talk
from cragline.runtime import calls
from cragline.runtime.gate import Step

#: What a prompt holds of a conversation, however long that is.
HISTORY_CHARACTERS = 1500


class StandAlone(BaseModel):
    question: str


async def route(turn: Turn, step: Step) -> Move:
    if kind := small_talk(turn.question):
        return turn.end(Ending("answered", notice=getattr(turn.settings.wording, kind), basis="conversation"), kind)
    turn = await _with_history(turn, step)
    if settled := early_escalation(turn) or await recall(turn, step.branch("ready")):
        return settled
    chosen = await choose(turn, step)
    if isinstance(chosen, Move):
        return chosen
    turn = await _standing_alone(chosen, step)
    if parts := hops.sub_questions(turn.question):
        turn = turn.but(queries=(turn.question, *parts), hopping=True)
        return turn.go("retrieve", "a comparison", queries=[*parts])
    turn = turn.but(queries=(turn.question,), hops=2 if hops.needs_a_hop(turn.question) else 1)
    return turn.go("retrieve", "several hops" if turn.hops > 1 else "one search", question=turn.question)


async def _with_history(turn: Turn, step: Step) -> Turn:
    opening = turn.opening
    if opening.history is not None or not opening.thread_id:
        return turn.but(history=opening.history or ())
    earlier = await step.call(calls.conversation(opening.run_id, opening.principal, turn.settings.history_turns))
    return turn.but(history=earlier.messages)


async def _standing_alone(turn: Turn, step: Step) -> Turn:
    """Rules complete a follow-up, and a chat model does it better. A complete question costs no call."""
    question, topic = followups.complete(turn.question, turn.history)
    if topic and followups.leans(turn.question):
        earlier = prompts.history(followups.summarised(turn.history, HISTORY_CHARACTERS))
        asked = prompts.conversation(turn.settings.prompts.route, earlier, prompts.question(turn.question))
        reworded = await decide(turn, step, "route", asked, StandAlone)
        if reworded and followups.keeps_the_point(turn.question, reworded.question.strip()):
            question = reworded.question.strip()
    return turn.but(question=question, topic=topic)
