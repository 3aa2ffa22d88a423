"""Drafts: answers that a node has written aside, to look at before it chooses one."""

from collections.abc import Sequence
from dataclasses import replace

from cragline.core.evidence import Evidence
from cragline.graph.checking import Repeats, checked, sentences_of
from cragline.graph.deciding import has_room_twice
from cragline.graph.grounds import Grounds
from cragline.graph.optional import unless_it_fails
from cragline.graph.seats import Seat, first_up, is_hard
from cragline.graph.turn import Draft, Turn
from cragline.graph.verifying import verifier
from cragline.graph.writer import BY_ANOTHER, placed, prompt_for, whole_request, write
from cragline.runtime import calls
from cragline.runtime.gate import Step


async def draft(
    turn: Turn, step: Step, evidence: Sequence[Evidence] | None = None, *, logprobs: bool = False
) -> Draft | None:
    """A locally checked answer from `evidence`, by default the turn's, of which the asker is shown nothing.

    None when there is no chat model, it fails, or there is no room or time for this draft and then another.
    """
    evidence = turn.evidence if evidence is None else evidence
    if not (turn.model and turn.is_unwritten and evidence):
        return None
    prompt = prompt_for(turn, placed(evidence))
    if earlier := next((one for one in turn.drafts if one.messages == prompt), None):
        return earlier
    job: calls.Job = "strong" if is_hard(turn) and turn.opening.setup.strong else "model"

    async def ask(seat: Seat) -> Draft | None:
        request, aside = (
            whole_request(turn.but(evidence=tuple(evidence)), seat.card).replace(logprobs=logprobs),
            step.aside(),
        )
        if not has_room_twice(step, request, seat):
            return None
        written = await write(turn, aside, request, seat, evidence)
        result = await checked(aside, Grounds(turn, written.evidence), sentences_of(written, Repeats()), locally=True)
        return replace(written, judged=result.judged, job=job, by_another=seat.job != job)

    return await unless_it_fails(first_up(turn, step, job, ask)) if step.has_time_to_spare else None


def adopting(turn: Turn, written: Draft) -> Turn:
    """As if `generate` had written it. A verifying call is paid for only now, for the one draft that is chosen."""
    if verifier(turn):
        turn = turn.but(draft=replace(written, judged=()))
    turn = turn.with_writing(used_strong_model=turn.writing.used_strong_model or written.job == "strong")
    return turn.cut(BY_ANOTHER) if written.by_another else turn
