"""Asking the chat model which tools to call.

Documents never reach these prompts, not even as earlier answers, so text planted in one can choose nothing.
"""

import re
from functools import partial
from itertools import dropwhile

from cragline.checker import parse
from cragline.core.chat import ChatReply, ChatRequest, Message
from cragline.core.errors import OutOfBudget
from cragline.core.tools import ToolCard
from cragline.graph.deciding import broken_limit, output_cap
from cragline.graph.deeds import deeds
from cragline.graph.seats import Seat, first_up
from cragline.graph.turn import Draft, Move, Turn
from cragline.graph.wording import Wording
from cragline.policies.deeds import signs_off
from cragline.policies.fencing import escape
from cragline.runtime import tool_calls
from cragline.runtime.gate import Step

HISTORY_MESSAGES = 6
HISTORY_CHARACTERS = 600

_MARKER = re.compile(r"\[\d+\]")
_OFFERS_HELP = re.compile(
    r"\bI(?:['’](?:d|ll|m)| can| would| will| am)?(?: be| just)? (?:help|assist|need|happy|glad)\b"
)


async def choose(turn: Turn, step: Step) -> Turn | Move:
    """The part of `route` that knows tools. It gives the turn back when the question is one for the documents."""
    if not offered(turn):
        return turn
    system = "\n\n".join(filter(None, (turn.settings.instructions, turn.settings.prompts.act)))
    asked = Message(role="user", content=escape(turn.opening.question))
    messages = (Message(role="system", content=system), *await _history(turn, step), asked)
    try:
        reply = await ask(turn, step, messages)
    except OutOfBudget as error:
        if error.code == "max_seconds":
            raise
        return turn.cut(f"The tools were not offered to the chat model, because no prompt fits {error.code}.")
    if reply.tool_calls:
        return planned(turn.acts(messages=messages), reply)
    if question := question_back(turn, reply.text):
        return turn.but(draft=Draft(question, True, messages, ())).go("verify_citations", "the model asks back")
    return turn


def offered(turn: Turn) -> dict[str, ToolCard]:
    """The tools that the model is shown: only those that this asker may use."""
    return {card.name: card for card in turn.tools if not (card.fallback or card.hands_off)}


async def ask(turn: Turn, step: Step, messages: tuple[Message, ...]) -> ChatReply:
    return await first_up(turn, step, "model", partial(_ask, turn, step, messages))


async def _ask(turn: Turn, step: Step, messages: tuple[Message, ...], seat: Seat) -> ChatReply:
    schemas, tokens = tuple(card.tool_schema for card in offered(turn).values()), turn.settings.answer_tokens
    for cap in (tokens, max(tokens // 4, min(tokens, 64))):
        cap = output_cap(turn, seat.card, cap)
        request = ChatRequest(purpose="act", messages=messages, max_output_tokens=cap, tools=schemas)
        if not (limit := broken_limit(step, request, seat.card, seat.job)):
            return await step.call(seat.chat(request))
    raise OutOfBudget(f"The next choice of a tool does not fit {limit}.", code=limit)


def planned(turn: Turn, reply: ChatReply) -> Move:
    said = Message(role="assistant", content="", tool_calls=reply.tool_calls)
    turn = turn.acts(messages=(*turn.acting.messages, said), queue=reply.tool_calls)
    return turn.go("act", "the model calls tools", tools=[call.name for call in reply.tool_calls])


async def _history(turn: Turn, step: Step) -> list[Message]:
    """An answer with a marker quotes a source. Its words are left out, unless that is known to have been a tool."""
    recent = list(dropwhile(lambda message: message.role != "user", turn.history[-HISTORY_MESSAGES:]))
    quoting = {message.content for message in recent if message.role != "user" and _MARKER.search(message.content)}
    if quoting and turn.opening.history is None:
        quoting -= set(await step.call(tool_calls.tool_answers(turn.opening.run_id, HISTORY_MESSAGES)))
    return [
        one.replace(content=escape(_recalled(one, turn.settings.wording, hidden=one.content in quoting)))
        for one in recent
    ]


def _recalled(message: Message, wording: Wording, *, hidden: bool) -> str:
    """The ledger's lines always stay: a model that is not told of a write takes it to be still wanted."""
    start = "(An answer from the documents.)" if hidden else message.content[:HISTORY_CHARACTERS]
    sentences = map(re.escape, (wording.effect_succeeded, wording.effect_failed, wording.effect_unknown))
    of_effect = re.compile("|".join(sentences).replace(re.escape("{call}"), r"[\w-]+(?: \(.*\))?"))
    after_sources = _MARKER.split(message.content)[-1].splitlines() if message.role == "assistant" else []
    lost = (line[:HISTORY_CHARACTERS] for line in after_sources if of_effect.fullmatch(line) and line not in start)
    return "\n".join([start, *lost])


def question_back(turn: Turn, reply: str) -> str:
    """The reply less its offers of help, if it asks for something, and neither states nor hints at anything else."""
    said = [one for one in parse(reply, complete=True) if not (one.kind == "claim" and _OFFERS_HELP.search(one.text))]
    text = "".join(one.lead + one.text for one in said).strip()
    if not text.endswith(("?", "？")) or signs_off(text):
        return ""
    return text if all(one.kind == "aside" and not deeds(turn).are_told(one.text) for one in said) else ""
