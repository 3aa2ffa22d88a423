"""act: make the calls that the model asked for, one after another, and ask it what comes next."""

from cragline.core.answer import Status
from cragline.core.budget import Spend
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
from cragline.graph.acting import Result
from cragline.graph.choosing import ask, offered, planned
from cragline.graph.detours import after_tools
from cragline.graph.turn import Ending, Move, Turn
from cragline.graph.writes import write
from cragline.policies.effects import call_id
from cragline.policies.fencing import escape
from cragline.runtime import tool_calls
from cragline.runtime.gate import Step
from cragline.runtime.sending import too_late


async def act(turn: Turn, step: Step) -> Move:
    while turn.acting.queue:
        outcome = await _first_call(turn, step)
        if isinstance(outcome, Move):
            return outcome
        turn = outcome
    if turn.acting.repeated:
        return after_tools(turn.cut("The chat model repeated a tool call, so it was stopped."), "it repeats itself")
    try:
        reply = await ask(turn, step, turn.acting.messages)
    except (OutOfBudget, ModelError) as error:
        return _without_the_model(turn, error)
    if reply.tool_calls:
        return planned(turn, reply)
    return after_tools(turn.acts(reply=reply.text if reply.finish == "stop" else ""), "the model has no more calls")


async def _first_call(turn: Turn, step: Step) -> Turn | Move:
    call = turn.acting.queue[0]
    card, arguments = offered(turn).get(call.name), call.arguments
    try:
        if card is None:
            raise _not_offered(turn, call.name)
        if call.error:
            raise InvalidArguments(call.error)
        if approved := turn.acting.pending:
            arguments = approved.arguments
        else:
            cleared = await step.call(tool_calls.clearance(turn.opening, card, arguments))
            arguments = cleared.arguments
            if (made := call_id(card.name, arguments)) in turn.acting.made:
                return turn.but(acting=turn.acting.answered("This call was made already.")).acts(repeated=True)
            turn = turn.acts(made=turn.acting.made | {made})
            if cleared.pending:
                _check_room(step, card)
                return turn.acts(pending=cleared.pending).go("approval", f"{card.name} needs approval")
        return _succeeded(turn, Result(card, arguments, await _use(turn, step, card, arguments)))
    except ToolError as error:
        return _failed(turn, card, error)
    except OutOfBudget as error:
        return turn.end(Ending("out_of_budget", error.code, turn.acting.quoted), str(error))


async def _use(turn: Turn, step: Step, card: ToolCard, arguments: Arguments) -> ToolResult:
    if card.effect == "write":
        return await write(turn, step, card, arguments)
    return await step.call(tool_calls.read(turn.opening, card, arguments))


def _succeeded(turn: Turn, result: Result) -> Turn:
    text = result.returned.text
    if sources := dict.fromkeys(passage.doc_id for passage in result.returned.passages):
        text = f"Passages were found in: {', '.join(sources)}. The answer will be written from them."
    if result.returned.truncated:
        turn = turn.cut(f"The result of {result.card.name} was cut to {result.card.max_output} characters.")
    return turn.but(acting=turn.acting.answered(escape(text)).with_result(result))


def _failed(turn: Turn, card: ToolCard | None, error: ToolError) -> Turn | Move:
    """The model hears of a read's failure, and of arguments that it can mend. Any other failure ends the run."""
    acting, wording = turn.acting, turn.settings.wording
    if isinstance(error, Forbidden):
        return turn.end(Ending("abstained", "forbidden"), str(error))
    code = "invalid_arguments" if isinstance(error, InvalidArguments) else error.code
    repairs = acting.repairs + isinstance(error, InvalidArguments)
    is_write = card is not None and card.effect == "write"
    if repairs > turn.settings.argument_repairs or (is_write and code != "invalid_arguments"):
        code = "outcome_unknown" if isinstance(error, OutcomeUnknown) else code
        notice = wording.tool_failure(code, card.name) if card else None
        told = {name: old for name, old in acting.failures.items() if card is None or name != card.name}
        return turn.acts(failures=told).end(Ending("failed", code, notice=notice), str(error))
    if card:
        acting = acting.but(failures={**acting.failures, card.name: code})
    acting = acting.answered(escape(f"Error ({code}): {error}"))
    while is_write and acting.queue:  # the calls after a write may count on it
        acting = acting.answered("Not made, because a call before it failed.")
    return turn.but(acting=acting.but(repairs=repairs))


def _without_the_model(turn: Turn, error: CallError) -> Move:
    """A write that has just succeeded speaks for itself. After anything else, the work may be unfinished."""
    acting = turn.acting
    if acting.results and acting.results[-1].card.effect == "write" and not acting.failures:
        turn = turn.cut(f"The chat model was not asked for further steps, because of {error.code}.")
        return turn.end(Ending("answered", None, acting.quoted), str(error))
    status: Status = "out_of_budget" if isinstance(error, OutOfBudget) else "failed"
    return turn.end(Ending(status, error.code, acting.quoted), str(error))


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
