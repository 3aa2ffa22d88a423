"""route: small talk and ready answers need no search, most questions need one, and some need several hops."""

from pydantic import BaseModel

from cragline.graph import prompts
from cragline.graph.cache import ready_answer
from cragline.graph.chat import decide
from cragline.graph.memory import Memory
from cragline.graph.nodes.rewrite import LONGEST_QUERY, MOST_QUERIES
from cragline.graph.tool_loop import offered, talk_or_call_tools, talks
from cragline.graph.turn import Ending, Turn
from cragline.runtime.conversation import earlier_turns
from cragline.runtime.gate import Step
from cragline.text import followups, hops
from cragline.text.messages import wordings
from cragline.text.question_forms import is_personal
from cragline.text.sentences import sentences
from cragline.text.small_talk import small_talk

#: What the prompt that rewords a follow-up holds of a conversation, however long that is.
HISTORY_CHARACTERS = 1500


class StandAlone(BaseModel):
    question: str


async def route(turn: Turn, step: Step) -> Turn:
    # To a model with tools, "ok, thanks" may be the yes that it was waiting for.
    is_for_the_model = talks(turn) and turn.model and "small_talk" not in turn.model.skips
    if (kind := small_talk(turn.question)) and not is_for_the_model:
        return turn.ended(Ending("answered", notice=getattr(turn.settings.wording, kind), basis="conversation"), kind)
    turn = await with_history(turn, step)
    if reason := turn.hand_off and turn.settings.escalation.reason(turn.opening.question):
        return turn.ended(Ending("failed", reason, notice="", unless="escalate"), reason)
    if ready := await ready_answer(turn, step.branch("ready")):
        return ready
    turn = await talk_or_call_tools(turn, step)
    if turn.acting.queue or turn.draft:
        return turn
    turn = await _standing_alone(turn, step)
    if turn.model is None and (len(wordings(turn.question)) > 1 or is_personal(turn.question)):
        # Someone's own story has clauses like those of a question that reaches across documents, and needs no hop.
        rounds = 2 if hops.needs_a_hop(turn.question) and not is_personal(turn.question) else 1
        turn = turn.to_search(wordings(turn.question), hops=rounds)
        if len(turn.queries) == 1:
            return turn.because("one search", question=turn.question)
        return turn.because("a search for each part", queries=[*turn.queries[1:]])
    if parts := hops.sub_questions(turn.question) or (_questions_in(turn.question) if turn.model else ()):
        turn = turn.to_search([turn.question, *parts], hopping=True)
        return turn.because("a search for each part", queries=[*parts])
    turn = turn.to_search([turn.question], hops=2 if hops.needs_a_hop(turn.question) else 1)
    return turn.because("several hops" if turn.search.hops > 1 else "one search", question=turn.question)


async def with_history(turn: Turn, step: Step) -> Turn:
    """A history that the caller passes takes the place of the stored messages, and not of the stored tool calls."""
    opening = turn.opening
    if not opening.thread_id or (opening.history is not None and not offered(turn)):
        return turn.but(history=opening.history or ())
    earlier = await step.call(earlier_turns(opening, turn.settings.history_turns))
    memory = Memory.of(earlier, is_whole=opening.history is None)
    history = earlier.messages if opening.history is None else opening.history
    return turn.but(history=history, memory=memory, acting=turn.acting.remembering(memory.uses))


def _questions_in(message: str) -> tuple[str, ...]:
    """The last few questions of a message that has more than one sentence."""
    parts = [message[start:end] for start, end in sentences(message)]
    asked = [part[-LONGEST_QUERY:] for part in parts if part.endswith(("?", "？")) and len(part) > 15]
    return tuple(dict.fromkeys(asked))[-MOST_QUERIES:] if len(parts) > 1 else ()


async def _standing_alone(turn: Turn, step: Step) -> Turn:
    """Rules complete a follow-up, and a chat model does it better. A complete question costs no call."""
    question, topic = followups.complete(turn.question, turn.history)
    if topic and followups.leans(turn.question):
        earlier = prompts.history(followups.summarised(turn.history, HISTORY_CHARACTERS))
        asked = prompts.conversation(turn.settings.prompts.route, earlier, prompts.question(turn.question))
        reworded = await decide(turn, step, "route", asked, StandAlone)
        if reworded and followups.keeps_the_point(turn.question, reworded.question.strip()):
            question = reworded.question.strip()
    return turn.but(question=question).with_search(topic=topic, reworded_from=(turn.question, question))
