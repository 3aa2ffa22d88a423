"""act: make the calls that the model asked for, and ask it what comes next."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from cragline.core.answer import Citation, Status
from cragline.core.budget import Spend
from cragline.core.chat import ToolCall
from cragline.core.errors import (
    CallError,
    Forbidden,
    InvalidArguments,
    ModelError,
    OutcomeUnknown,
    OutOfBudget,
    ToolError,
)
from cragline.core.tools import Arguments, ToolCard, ToolResult
from cragline.graph.endings import quoted_tools
from cragline.graph.tool_loop import (
    ask,
    asks,
    has_documents,
    has_passages,
    offered,
    planned,
    talk,
    wants_documents,
    write,
)
from cragline.graph.tool_state import Result
from cragline.graph.turn import Ending, Turn
from cragline.graph.visit import Visit
from cragline.graph.write_policy import under_the_policy
from cragline.policies.effects import call_id
from cragline.policies.fencing import escape
from cragline.runtime import tool_calls
from cragline.runtime.call import Call
from cragline.runtime.gate import Step
from cragline.runtime.sending import too_late
from cragline.runtime.tool_calls import Cleared


async def act(turn: Turn, step: Visit) -> Turn:
    while turn.acting.queue:
        reads = list(takewhile(partial(_is_plain_read, turn), turn.acting.queue))
        turn = await (_read_together(turn, step, reads) if reads else _first_call(turn, step))
        if turn.ending or turn.draft or turn.acting.pending:
            return turn
    if turn.acting.repeated:
        return _after_tools(turn.cut("The chat model repeated a tool call, so it was stopped."), "it repeats itself")
    try:
        reply = await ask(turn, step, turn.acting.messages)
    except (OutOfBudget, ModelError) as error:
        return _without_the_model(turn, error)
    if reply.tool_calls:
        return planned(turn, reply)
    turn = turn.with_acting(reply=reply.text if reply.finish == "stop" else "")
    return _after_tools(turn, "the model has no more calls")


def _after_tools(turn: Turn, why: str) -> Turn:
    """The model's reply becomes the draft, unless it has left the answer to the documents or to the writer."""
    acting, writes = turn.acting, [card.name for card in turn.opening.setup.tools if card.effect == "write"]
    asks_back = asks(acting.reply)
    if not asks_back and (unmended := next((name for name in writes if name in acting.failures), None)):
        # No model gets to describe a write that did not happen.
        return turn.ended(Ending("failed", acting.failures[unmended], notice=""), f"{why}, and {unmended} was not made")
    is_open = has_passages(turn) or (turn.model is not None and "tags" in turn.model.skips)
    if wants_documents(turn) or (has_documents(turn) and is_open and not (asks_back or acting.written)):
        return turn.to_search([turn.question]).because(why)
    if acting.written and not acting.reply:
        return turn.ended(Ending("answered", None, quoted_tools(turn)), why)
    if (acting.results and not acting.reply) or (has_passages(turn) and not (asks_back or has_documents(turn))):
        return turn.but(evidence=acting.evidence).because(why)
    return talk(turn, acting.evidence, why)


def _is_plain_read(turn: Turn, call: ToolCall) -> bool:
    card = offered(turn).get(call.name)
    return card is not None and card.effect == "read" and not (card.approval or call.error)


async def _read_together(turn: Turn, step: Step, reads: Sequence[ToolCall]) -> Turn:
    """Reads that the model asked for at once are made in parallel, and their results are taken in order."""
    cards = [offered(turn)[call.name] for call in reads]
    clearances = await step.gather(
        [tool_calls.clearance(turn.opening, card, call.arguments) for card, call in zip(cards, reads, strict=True)]
    )
    cleared = list(zip(cards, clearances, strict=True))
    new: dict[str, Call[ToolResult]] = {}
    for card, clearance in cleared:
        if isinstance(clearance, Cleared) and (made := call_id(card.name, clearance.arguments)) not in turn.acting.made:
            new[made] = tool_calls.read(turn.opening, card, clearance.arguments)
    outcomes = await step.gather([*new.values()])
    results = dict(zip(new, outcomes, strict=True))
    for card, clearance in cleared:
        if isinstance(clearance, CallError):
            turn = _unmade(turn, card, clearance)
        elif (made := call_id(card.name, clearance.arguments)) in turn.acting.made:
            turn = _repeated(turn)
        elif isinstance(result := results[made], CallError):
            turn = _unmade(turn.with_acting(made=turn.acting.made | {made}), card, result)
        else:
            turn = succeeded(turn.with_acting(made=turn.acting.made | {made}), card, clearance.arguments, result)
        if turn.ending:
            break
    return turn


async def _first_call(turn: Turn, step: Visit) -> Turn:
    call = turn.acting.queue[0]
    card = offered(turn).get(call.name)
    try:
        if card is None:
            raise _not_offered(turn, call.name)
        if call.error:
            raise InvalidArguments(call.error)
        if approved := turn.acting.pending:
            return succeeded(turn, card, approved.arguments, await _use(turn, step, card, approved.arguments))
        cleared = await step.call(tool_calls.clearance(turn.opening, card, call.arguments))
        if (made := call_id(card.name, cleared.arguments)) in turn.acting.made:
            return _repeated(turn)
        turn, policy = turn.with_acting(made=turn.acting.made | {made}), tuple[Citation, ...]()
        if card.effect == "write":
            turn, policy = await under_the_policy(turn, step, card, cleared.arguments)
            if turn.writing.stopped:
                return turn
        if cleared.pending:
            _check_room(step, card)
            pending = cleared.pending.replace(policy=policy)
            return turn.with_acting(pending=pending).because(f"{card.name} needs approval")
        return succeeded(turn, card, cleared.arguments, await _use(turn, step, card, cleared.arguments))
    except (ToolError, OutOfBudget) as error:
        return _unmade(turn, card, error)


async def _use(turn: Turn, step: Step, card: ToolCard, arguments: Arguments) -> ToolResult:
    if card.effect == "write":
        return await write(turn, step, card, arguments)
    return await step.call(tool_calls.read(turn.opening, card, arguments))


def _repeated(turn: Turn) -> Turn:
    return turn.but(acting=turn.acting.answered("This call was made already.")).with_acting(repeated=True)


def succeeded(turn: Turn, card: ToolCard, arguments: Arguments, returned: ToolResult) -> Turn:
    text = returned.text
    if sources := dict.fromkeys(passage.doc_id for passage in returned.passages):
        text = f"Passages were found in: {', '.join(sources)}. The answer will be written from them."
    if returned.truncated:
        turn = turn.cut(f"A result was cut to {card.max_output} characters.")
    result = Result(card.name, arguments, card.effect == "write", returned)
    return turn.but(acting=turn.acting.answered(escape(text)).with_result(result))


def _unmade(turn: Turn, card: ToolCard | None, error: CallError) -> Turn:
    if isinstance(error, OutOfBudget):
        return turn.ended(Ending("out_of_budget", error.code, quoted_tools(turn)), str(error))
    if isinstance(error, ToolError):
        return _failed(turn, card, error)
    raise error


def _failed(turn: Turn, card: ToolCard | None, error: ToolError) -> Turn:
    """The model hears of a read's failure, and of arguments that it can mend. Any other failure ends the run."""
    acting, wording = turn.acting, turn.settings.wording
    if isinstance(error, Forbidden):
        return turn.ended(Ending("abstained", "forbidden"), str(error))
    code = "invalid_arguments" if isinstance(error, InvalidArguments) else error.code
    repairs = acting.repairs + isinstance(error, InvalidArguments)
    is_write = card is not None and card.effect == "write"
    if repairs > turn.settings.argument_repairs or (is_write and code != "invalid_arguments"):
        code = "outcome_unknown" if isinstance(error, OutcomeUnknown) else code
        notice = wording.tool_failure(code, card.name) if card else None
        told = {name: old for name, old in acting.failures.items() if card is None or name != card.name}
        return turn.with_acting(failures=told).ended(Ending("failed", code, notice=notice), str(error))
    if card:
        acting = acting.but(failures={**acting.failures, card.name: code})
    acting = acting.answered(escape(f"Error ({code}): {error}"))
    while is_write and acting.queue:  # the calls after a write may count on it
        acting = acting.answered("Not made, because a call before it failed.")
    return turn.but(acting=acting.but(repairs=repairs))


def _without_the_model(turn: Turn, error: CallError) -> Turn:
    """A write that has just succeeded speaks for itself. After anything else, the work may be unfinished."""
    acting = turn.acting
    if acting.results and acting.results[-1].is_write and not acting.failures:
        turn = turn.cut(f"The chat model was not asked for further steps, because of {error.code}.")
        return turn.ended(Ending("answered", None, quoted_tools(turn)), str(error))
    status: Status = "out_of_budget" if isinstance(error, OutOfBudget) else "failed"
    return turn.ended(Ending(status, error.code, quoted_tools(turn)), str(error))


def _not_offered(turn: Turn, name: str) -> ToolError:
    if any(card.name == name and not card.open_to(turn.opening.principal) for card in turn.opening.setup.tools):
        return Forbidden(f"The asker may not use {name}.")
    return InvalidArguments(f"There is no such tool. The tools are: {', '.join(offered(turn))}.")


def _check_room(step: Step, card: ToolCard) -> None:
    """Nobody is asked to approve a call that the budget would then refuse."""
    if limit := step.broken_limit(Spend(tool_calls=1)):
        raise OutOfBudget(f"A call of {card.name} does not fit {limit}.", code=limit)
    if card.effect == "write" and step.seconds_left < card.timeout:
        raise too_late(card.name, card.timeout)
