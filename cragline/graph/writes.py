"""A write, followed until its outcome is known or cannot be."""

from contextlib import suppress

from cragline.core.errors import CallError, OutcomeUnknown
from cragline.core.tools import DONE, Arguments, ToolCard, ToolResult
from cragline.graph.turn import Turn
from cragline.runtime import tool_calls
from cragline.runtime.gate import Step
from cragline.runtime.sending import never_happened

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
