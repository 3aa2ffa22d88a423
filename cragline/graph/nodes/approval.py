"""approval: the run pauses here, and finds the ruling when it is resumed."""

from cragline.checker import defuse
from cragline.graph.turn import Ending, Turn
from cragline.runtime import tool_calls
from cragline.runtime.gate import Step


async def approval(turn: Turn, step: Step) -> Turn:
    pending, wording = turn.acting.pending, turn.settings.wording
    assert pending
    ruling = await step.call(tool_calls.ruling(pending))
    if ruling and ruling.state == "approved":
        # A write that several runs have asked for is made under one run's key.
        approved = pending.replace(run_id=ruling.shared_with or pending.run_id)
        return turn.with_acting(pending=approved).because(f"approved by {ruling.by}")
    reason = f"approval_{ruling.state}" if ruling else "approval_required"
    label = next(card.label for card in turn.opening.setup.tools if card.name == pending.tool)
    notice = wording.about(reason, pending.tool, pending.arguments, label, is_part=bool(turn.acting.written))
    if ruling is None:
        return turn.ended(Ending("needs_approval", reason, notice=notice), "it waits")
    if ruling.reason:
        notice += " " + wording.approval_reason.replace("{reason}", defuse(ruling.reason))
    return turn.ended(
        Ending("abstained", reason, notice=notice), ruling.state + (f" by {ruling.by}" if ruling.by else "")
    )
