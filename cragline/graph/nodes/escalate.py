"""escalate: the conversation goes to a person, once, with its transcript and evidence."""

from collections.abc import Sequence
from dataclasses import replace

from cragline.core.answer import Effect
from cragline.core.errors import CallError, OutcomeUnknown
from cragline.core.tools import Arguments
from cragline.graph.memory import STANDING
from cragline.graph.tool_loop import write
from cragline.graph.turn import Ending, Turn
from cragline.policies.effects import described
from cragline.runtime import tool_calls
from cragline.runtime.conversation import is_refusal
from cragline.runtime.gate import Step

#: Of the transcript its end is kept, and of the evidence its start.
MAX_CHARACTERS = 20_000


async def escalate(turn: Turn, step: Step) -> Turn:
    card, ending, wording = turn.hand_off, turn.ending, turn.settings.wording
    assert card
    assert ending
    if ending.unless != "escalate" and is_refusal(ending.status, ending.reason):
        ending = replace(ending, reason="repeated_refusals", notice=_said(turn, ending))
    effects = await step.call(tool_calls.effects(turn.opening.run_id, fresh=False))
    told = {"reason": ending.reason, "transcript": _transcript(turn, effects), "evidence": _evidence(turn, effects)}
    wanted = card.parameters.get("properties")
    raw: Arguments = {name: value for name, value in told.items() if isinstance(wanted, dict) and name in wanted}
    try:
        cleared = await step.call(tool_calls.clearance(turn.opening, card, raw))
        await write(turn, step, card, cleared.arguments)
    except CallError as error:
        notice = wording.escalation_unknown if isinstance(error, OutcomeUnknown) else wording.not_escalated
        return turn.ended(replace(ending, notice=_after(turn, ending, notice)), str(error))
    escalated = replace(ending, status="escalated", notice=_after(turn, ending, wording.escalated))
    return turn.ended(escalated, f"handed off for {ending.reason}")


def _said(turn: Turn, ending: Ending) -> str:
    return turn.settings.wording.explain(ending.status, ending.reason) if ending.notice is None else ending.notice


def _after(turn: Turn, ending: Ending, notice: str) -> str:
    return f"{_said(turn, ending)} {notice}".strip()


def _transcript(turn: Turn, effects: Sequence[Effect]) -> str:
    """A message's further lines are indented, so that none can pass for another speaker's."""
    said = [*((message.role, message.content) for message in turn.history), ("user", turn.opening.question)]
    said += [
        ("assistant", f"{STANDING[effect.outcome]}: {described(effect.tool, effect.arguments)}.") for effect in effects
    ]
    if turn.ending and (ending := _said(turn, turn.ending)):
        said.append(("assistant", ending))
    return "\n".join(f"{role}: " + "\n  ".join(text.splitlines()) for role, text in said)[-MAX_CHARACTERS:]


def _evidence(turn: Turn, effects: Sequence[Effect]) -> str:
    passages = [kept.passage for kept in (*turn.acting.evidence, *turn.evidence)] or turn.found
    unique = {passage.id: passage for passage in passages}.values()
    parts = [f"{effect.tool}: {effect.outcome}, idempotency key {effect.key}" for effect in effects]
    parts += [f"{passage.title or passage.doc_id}\n{passage.text}" for passage in unique]
    return "\n\n".join(parts)[:MAX_CHARACTERS]
