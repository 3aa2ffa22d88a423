"""approval: the run pauses here. When it is resumed, it runs again from its start and finds the ruling."""

from cragline.graph.turn import Ending, Move, Turn
from cragline.runtime import tool_calls
from cragline.runtime.gate import Step


async def approval(turn: Turn, step: Step) -> Move:
    pending, wording = turn.acting.pending, turn.settings.wording
    assert pending
    ruling = await step.call(tool_calls.ruling(pending))
    if ruling and ruling.state == "approved":
        return turn.go("act", f"approved by {ruling.by}")
    reason = f"approval_{ruling.state}" if ruling else "approval_required"
    label = next(card.label for card in turn.opening.setup.tools if card.name == pending.tool)
    notice = wording.about(reason, pending.tool, pending.arguments, label, is_part=bool(turn.acting.written))
    if ruling is None:
        return turn.end(Ending("needs_approval", reason, notice=notice), "it waits")
    return turn.end(
        Ending("abstained", reason, notice=notice), ruling.state + (f" by {ruling.by}" if ruling.by else "")
    )
