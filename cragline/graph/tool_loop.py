"""The tool loop: asking the chat model which tools to call or what to say, and following a write to its outcome."""

from contextlib import suppress
from functools import partial

from cragline.checker import parse
from cragline.core.budget import Spend
from cragline.core.chat import ChatReply, ChatRequest, Message
from cragline.core.errors import CallError, OutcomeUnknown, OutOfBudget
from cragline.core.evidence import Evidence
from cragline.core.tools import DONE, Arguments, ToolCard, ToolResult
from cragline.graph import prompts
from cragline.graph.chat import Seat, broken_limit, first_up, output_cap
from cragline.graph.tags import untagged
from cragline.graph.turn import Draft, Turn
from cragline.graph.writer import prompt_for
from cragline.policies.fencing import escape
from cragline.policies.tokens import likely_input_tokens
from cragline.runtime import calls, tool_calls
from cragline.runtime.gate import Step
from cragline.runtime.sending import never_happened


async def talk_or_call_tools(turn: Turn, step: Step) -> Turn:
    """Give the message to the model. The turn gains calls or a draft, unless the question is one for the documents."""
    if not talks(turn):
        return turn
    turn = with_opening_messages(turn, step)
    try:
        reply = await ask(turn, step, turn.acting.messages)
    except OutOfBudget as error:
        if error.code == "max_seconds" or not has_documents(turn):
            raise
        turn = turn.with_acting(messages=(), unfit=error.code)
        return turn.cut(f"The tools were not offered to the chat model, because no prompt fits {error.code}.")
    if reply.tool_calls:
        return planned(turn, reply)
    turn = turn.with_acting(messages=(), reply=reply.text if reply.finish == "stop" else "")
    only_chooses = turn.model and "talk" in turn.model.skips and has_documents(turn) and not asks(reply.text)
    return turn if only_chooses or wants_documents(turn) else talk(turn, (), "the model replies")


def with_opening_messages(turn: Turn, step: Step) -> Turn:
    """The act loop's first prompt, with as much of the conversation as leaves room for one more call."""
    assert turn.model
    settings, documents = turn.settings, prompts.DOCUMENTS if has_documents(turn) else ""
    parts = settings.instructions, settings.prompts.act, documents, prompts.today(turn.opening.started_at)
    system = Message(role="system", content="\n\n".join(filter(None, parts)))
    asked = Message(role="user", content=escape(turn.opening.question))
    for shortened, earlier in enumerate(turn.memory.prompts(turn.history, settings.wording)):  # noqa: B007
        request = _request(turn, (system, *earlier, asked), _caps(turn)[-1])
        twice = step.worst(calls.chat(request, turn.model)) + Spend(input_tokens=likely_input_tokens(request))
        if not (broken_limit(step, request, turn.model) or step.broken_limit(twice)):
            break
    turn = turn.with_acting(messages=request.messages)
    return turn.cut("The earlier turns were summarised, to fit the budget or the window.") if shortened else turn


def talks(turn: Turn) -> bool:
    """Whether the chat model gets the message first: it has tools to choose from, or instructions and no documents."""
    return turn.model is not None and bool(offered(turn) or (turn.settings.instructions and not has_documents(turn)))


def offered(turn: Turn) -> dict[str, ToolCard]:
    """The tools that the model is shown: only those that this asker may use."""
    return {card.name: card for card in turn.tools if not (card.fallback or card.hands_off)}


def has_documents(turn: Turn) -> bool:
    return turn.opening.setup.has_documents or turn.web_search is not None


def wants_documents(turn: Turn) -> bool:
    """Whether the model has left the question to the documents: with their tag, with no words, or by not knowing."""
    reply = untagged(turn.acting.reply)
    is_left = reply.tag or reply.requests or not (reply.text.strip() or turn.acting.written)
    return has_documents(turn) and bool(is_left or (admits_gap(reply.text) and not asks(reply.text)))


def admits_gap(reply: str) -> bool:
    return any(sentence.kind == "gap" for sentence in parse(reply, complete=True))


def asks(reply: str) -> bool:
    return any(sentence.text.rstrip("*_ ").endswith(("?", "？")) for sentence in parse(reply, complete=True))


def talk(turn: Turn, evidence: tuple[Evidence, ...], why: str) -> Turn:
    """The model's last reply is the draft. The prompt is the one that a repair of it would start from."""
    sources = turn.acting.with_earlier(evidence)
    draft = Draft(untagged(turn.acting.reply).text, True, prompt_for(turn, sources), sources, is_talk=True)
    return turn.but(evidence=evidence, draft=draft).because(why)


async def ask(turn: Turn, step: Step, messages: tuple[Message, ...]) -> ChatReply:
    return await first_up(turn, step, "model", partial(_ask, turn, step, messages))


def planned(turn: Turn, reply: ChatReply) -> Turn:
    said = Message(role="assistant", content="", tool_calls=reply.tool_calls, state=reply.state)
    turn = turn.with_acting(messages=(*turn.acting.messages, said), queue=reply.tool_calls)
    return turn.because("the model calls tools", tools=[call.name for call in reply.tool_calls])


async def _ask(turn: Turn, step: Step, messages: tuple[Message, ...], seat: Seat) -> ChatReply:
    longest, *shorter = (_request(turn, messages, output_cap(turn, seat.card, cap)) for cap in _caps(turn))
    # A reply whose size is not reported is charged its whole cap, so a tight budget starts from a lower one.
    is_tight = step.broken_limit(Spend(output_tokens=12 * longest.max_output_tokens))
    for request in shorter if is_tight and turn.settings.answer_tokens > 512 else (longest, *shorter):
        if not (limit := broken_limit(step, request, seat.card, seat.job)):
            reply = await step.call(seat.chat(request))
            if reply.finish == "malformed" and not broken_limit(step, request, seat.card, seat.job):
                reply = await step.call(seat.chat(request))
            reply.raise_for_finish()
            return reply
    raise OutOfBudget(f"The next choice of a tool does not fit {limit}.", code=limit)


def _caps(turn: Turn) -> list[int]:
    tokens = turn.settings.answer_tokens
    return [max(tokens // parts, min(tokens, 64)) for parts in (1, 2, 4, 8)]


def _request(turn: Turn, messages: tuple[Message, ...], cap: int) -> ChatRequest:
    schemas = tuple(card.tool_schema for card in offered(turn).values())
    return ChatRequest(purpose="act", messages=messages, max_output_tokens=cap, tools=schemas)


def has_passages(turn: Turn) -> bool:
    """The model never saw the passages that a tool returned, so it has not answered from them."""
    return any(result.returned.passages for result in turn.acting.results)


_DONE = ToolResult(text=DONE)


async def write(turn: Turn, step: Step, card: ToolCard, arguments: Arguments) -> ToolResult:
    """Raises OutcomeUnknown when the write may have happened, and another error when it has not, or after a bug."""
    hand_off = None if card.hands_off else turn.hand_off
    spare = hand_off.timeout if hand_off else 0.0
    opening, approved = turn.opening, turn.acting.pending
    if approved and approved.tool == card.name:
        opening = opening.replace(run_id=approved.run_id)  # the run whose key the write has
    try:
        return await step.call(tool_calls.write(opening, card, arguments, spare_seconds=spare))
    except CallError as error:
        failure = error
    # The last error cannot say what became of the write: an earlier attempt, or another worker's, may have landed.
    standing = await step.call(tool_calls.standing(opening, card, arguments))
    if standing is None or standing.outcome == "failed":
        raise never_happened(card.name) if isinstance(failure, OutcomeUnknown) else failure
    if standing.outcome == "succeeded":
        return standing.result or _DONE
    finding = None
    if card.reconciles:
        with suppress(CallError):
            finding = await step.call(tool_calls.reconcile(opening, card, arguments))
    if finding is None or finding.state == "unknown":
        raise OutcomeUnknown(str(failure))
    if failure.code == "internal_error":
        raise failure
    if finding.state == "never":
        raise never_happened(card.name)
    return finding.result or _DONE
