"""generate: the chat model writes the answer from the evidence. With no model, or no room for one, it is quoted."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import JsonValue

from cragline.core.chat import ChatRequest, Message, ModelCard
from cragline.core.errors import CallError, ModelError, OutOfBudget
from cragline.core.evidence import Evidence, Statement
from cragline.graph import prompts
from cragline.graph.checking import checked
from cragline.graph.deciding import TOO_LARGE, broken_limit, has_room_twice, output_cap, unless_it_fails
from cragline.graph.extracting import extract
from cragline.graph.seats import Seat, first_up, is_hard, patience
from cragline.graph.turn import Draft, Ending, Move, Turn
from cragline.policies.fencing import escape
from cragline.policies.packing import packings
from cragline.runtime import calls
from cragline.runtime.gate import Step

#: The time that writing leaves for checking its last sentences: this many seconds, or a tenth of a short run.
CHECKING_SECONDS = 2.0
_BY_ANOTHER = "Another chat model wrote the answer, because the first was down."


async def generate(turn: Turn, step: Step) -> Move:
    if turn.model is None or turn.fallback:
        return await _quote(turn, step)
    if turn.first_draft:
        return await _repair(turn, step, turn.first_draft)
    if turn.escalated and turn.draft:
        return await _again(turn, step)
    if is_hard(turn) and (strong := turn.opening.setup.strong):
        if not (limit := broken_limit(step, _request(turn, strong), strong)):
            return await first_up(turn, step, "strong", partial(_answer, turn.but(escalated=True), step, "strong"))
        turn = turn.cut(f"The strong model was not asked, because of {limit}.")
    return await first_up(turn, step, "model", partial(_answer, turn, step, "model"))


async def drafted(
    turn: Turn, step: Step, evidence: Sequence[Evidence] | None = None, *, logprobs: bool = False
) -> Draft | None:
    """A checked answer from `evidence`, by default the turn's, of which the asker is shown nothing.

    None when there is no chat model, it fails, or there is no room or time for this draft and then another.
    """
    evidence = turn.evidence if evidence is None else evidence
    if not (turn.model and turn.is_unwritten and evidence):
        return None
    if earlier := next((one for one in turn.drafts if one.messages == _prompt(turn, evidence)), None):
        return earlier
    unseen = turn.but(release=_withhold)
    job: calls.Job = "strong" if is_hard(turn) and turn.opening.setup.strong else "model"

    async def write(seat: Seat) -> Draft | None:
        request, aside = _request(turn.but(evidence=evidence), seat.card).replace(logprobs=logprobs), step.aside()
        if not has_room_twice(step, request, seat):
            return None
        draft = await checked(unseen, aside, await _write(unseen, aside, request, seat, evidence))
        return replace(draft, job=job, by_another=seat.job != job)

    return await unless_it_fails(first_up(turn, step, job, write)) if step.has_time_to_spare else None


def adopting(turn: Turn, draft: Draft) -> Turn:
    """As if `generate` had written it."""
    turn = turn.but(escalated=turn.escalated or draft.job == "strong")
    return turn.cut(_BY_ANOTHER) if draft.by_another else turn


async def _withhold(_: Sequence[Statement]) -> None:
    return None


async def _answer(turn: Turn, step: Step, job: calls.Job, seat: Seat) -> Move:
    cap, limit = output_cap(turn, seat.card, turn.settings.answer_tokens), None
    for evidence, tokens in packings(turn.evidence, cap):
        request = ChatRequest(purpose="generate", messages=_prompt(turn, evidence), max_output_tokens=tokens)
        if broken := broken_limit(step, request, seat.card):
            limit = broken
            continue
        try:
            draft = await _write(turn, step, request, seat, evidence)
        except (ModelError, OutOfBudget) as error:
            if error.code not in TOO_LARGE:
                raise
            limit = "context_window" if error.code == "context_overflow" else error.code
            seat = seat._replace(card=seat.card.replace(window=seat.chat(request).worst.tokens * 2 // 3))
            continue
        if seat.job != job:
            turn = turn.cut(_BY_ANOTHER)
        if evidence != turn.evidence:
            turn = turn.cut(
                f"The context was cut from {_size(turn.evidence)} to {_size(evidence)} sentences, to fit {limit}."
            )
        if tokens < cap:
            turn = turn.cut(f"The reply was limited to {tokens} tokens, to fit {limit}.")
        return turn.but(draft=draft).go("verify_citations", "written", **packed(turn.evidence, draft.evidence))
    turn = turn.cut(f"The answer was not written by the chat model, because no prompt fits {limit}.")
    return await _quote(turn.but(fallback=Ending("out_of_budget", limit)), step)


async def _again(turn: Turn, step: Step) -> Move:
    """The strong model begins afresh. If it cannot, the usual model's draft is made the best of."""
    strong = turn.opening.setup.strong
    assert strong
    request, seat = _request(turn, strong), Seat("strong", strong, patience(turn, step))
    if not (obstacle := broken_limit(step, request, strong)):
        try:
            draft = await _write(turn, step, request, seat, turn.evidence)
            return turn.but(draft=draft).go("verify_citations", "written again")
        except CallError as error:
            if error.code not in (*TOO_LARGE, *calls.DOWN):
                raise
            obstacle = error.code
    return turn.cut(f"The strong model was not used, because of {obstacle}.").go("verify_citations", "no second draft")


async def _repair(turn: Turn, step: Step, first: Draft) -> Move:
    faults = "\n".join(f"- {judged.sentence.text} ({judged.verdict.why})" for judged in first.judged if judged.failed)
    messages = (
        *first.messages,
        Message(role="assistant", content=escape(first.text)),
        Message(role="user", content=f"{turn.settings.prompts.repair}\n{escape(faults)}"),
    )

    def request(card: ModelCard) -> ChatRequest:
        cap = output_cap(turn, card, max(turn.settings.answer_tokens // 2, 1))
        return ChatRequest(purpose="repair", messages=messages, max_output_tokens=cap)

    async def write(seat: Seat) -> Draft:
        if limit := broken_limit(step, request(seat.card), seat.card):
            raise OutOfBudget(code=limit)
        return await _write(turn, step, request(seat.card), seat, first.evidence)

    strong = turn.opening.setup.strong
    job: calls.Job = "strong" if strong and not broken_limit(step, request(strong), strong) else "model"
    try:
        return turn.but(draft=await first_up(turn, step, job, write)).go("verify_citations", "repaired")
    except (ModelError, OutOfBudget) as error:  # what passed in the first draft still stands
        turn = turn.cut(f"The draft was not repaired, because of {error.code}.")
    return turn.but(draft=Draft("", True, messages, first.evidence)).go("verify_citations", "no repair")


async def _quote(turn: Turn, step: Step) -> Move:
    if turn.fallback is None:
        return turn.go("verify_citations", "quoted")
    found = await extract(turn, step, [kept.passage for kept in turn.evidence])
    if found is None or found.confidence < turn.settings.grading.confident:
        return turn.end(turn.fallback, "nothing to quote")
    return turn.but(extract=found, draft=None).go("verify_citations", "quoted")


async def _write(turn: Turn, step: Step, request: ChatRequest, seat: Seat, evidence: Sequence[Evidence]) -> Draft:
    """One reply. Sentences are checked, and released, while the later ones are still being written."""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    spare = min(CHECKING_SECONDS, turn.settings.budget.max_seconds / 10)
    writing = asyncio.create_task(step.call(seat.chat(request, on_text=pieces.put_nowait, spare_seconds=spare)))
    writing.add_done_callback(lambda _: pieces.put_nowait(None))
    draft = Draft("", False, request.messages, _placed(evidence))
    try:
        while (piece := await pieces.get()) is not None:
            draft = replace(draft, text=draft.text + piece)
            if not turn.settings.editing.judge_checks_all:  # a judge's calls are paid, so they wait for the writer's
                draft = await checked(turn, step, draft)
    except asyncio.CancelledError:
        writing.cancel()
        raise
    finally:
        await asyncio.gather(writing, return_exceptions=True)  # even after a failed check, so that it is recorded
    error = writing.exception()
    if draft.judged and isinstance(error, ModelError | OutOfBudget) and error.code in TOO_LARGE:
        return draft  # cut off, and not begun again with a smaller prompt: its start may have been shown
    return replace(draft, complete=writing.result().finish == "stop", chances=writing.result().chances)


def _request(turn: Turn, card: ModelCard) -> ChatRequest:
    """With all the evidence. Less of it for a stronger model would be a poor trade."""
    cap = output_cap(turn, card, turn.settings.answer_tokens)
    return ChatRequest(purpose="generate", messages=_prompt(turn, turn.evidence), max_output_tokens=cap)


def _prompt(turn: Turn, evidence: Sequence[Evidence]) -> tuple[Message, ...]:
    system = "\n\n".join(filter(None, (turn.settings.instructions, turn.settings.prompts.generate)))
    return prompts.conversation(system, prompts.sources(_placed(evidence)), prompts.question(turn.question))


def _placed(evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    return tuple(sorted(evidence, key=lambda kept: kept.place))


def _size(evidence: Sequence[Evidence]) -> int:
    return sum(len(kept.excerpts) for kept in evidence)


def packed(offered: Sequence[Evidence], used: Sequence[Evidence]) -> dict[str, JsonValue]:
    """Notes on which passages reached the prompt."""
    ids = [one.passage.id for one in used]
    return {"packed": [*ids], "dropped": [one.passage.id for one in offered if one.passage.id not in ids]}
