"""Reviews for approvers: the call, the conversation that led to it, and the asker's similar calls."""

import asyncio
import time
from collections.abc import Sequence
from typing import Literal

from cragline.core.answer import Outcome, Pending
from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.core.tools import DAY, Arguments, Ruling
from cragline.policies.effects import call_id, is_asker, may_decide
from cragline.runtime.call import World
from cragline.runtime.conversation import may_see_tool_results
from cragline.storage.ledger import writes_of
from cragline.storage.runs import StoredRun

MOST_TURNS = 20
MOST_LIKE_CALLS = 10
LATELY_SECONDS = 30 * DAY


class Utterance(Record):
    """One message of the conversation."""

    role: Literal["user", "assistant"]
    #: None for an answer that may rest on a document or a tool's result that is closed to the reader.
    content: str | None


class LikeCall(Record):
    """Another call of the same tool by the same asker."""

    run_id: str
    arguments: Arguments
    #: Whether its arguments are the very same.
    is_same: bool
    #: The outcome of its write, or else how its approval stands.
    state: Literal["succeeded", "failed", "unknown", "waiting", "approved", "refused", "expired", "superseded"]
    #: Seconds since 1970.
    at: float


class Review(Pending):
    """An approval with all that is needed to decide it, as one reader may see it."""

    #: Oldest first. The last message is the one that led to the call.
    conversation: tuple[Utterance, ...] = ()
    #: What the asker has written in that conversation since, which may correct or withdraw the request.
    said_since: tuple[str, ...] = ()
    #: Of the last 30 days: those with the same arguments first, then the latest.
    like_calls: tuple[LikeCall, ...] = ()
    #: None while it waits.
    ruling: Ruling | None = None
    #: What became of the write, once it was sent.
    outcome: Outcome | None = None


async def review_for(world: World, approval_id: str, reader: Principal | None) -> Review:
    """Return the review of an approval for a `reader` who may decide it, or with None for an operator."""
    found = await asyncio.to_thread(world.approvals.get, approval_id)
    # One sentence for both, so that a stranger cannot learn which approvals exist.
    if found is None or (reader and not may_decide(reader, found[0], approve=False)):
        raise UsageError(f"There is no approval {approval_id}{f' that {reader.id} may decide' if reader else ''}.")
    return await review(world, *found, [reader] if reader else [])


async def review(world: World, pending: Pending, ruling: Ruling | None, readers: Sequence[Principal]) -> Review:
    """Build the review of an approval, with only what every one of `readers` may read."""
    conversation: list[Utterance] = []
    run = await asyncio.to_thread(world.runs.get, pending.run_id)
    if run and run.opening:
        conversation += await _earlier(world, run, pending.asker, readers)
        conversation.append(Utterance(role="user", content=run.opening["question"]))
    summary = await asyncio.to_thread(_summary, world, pending, ruling, readers)
    like_calls = await asyncio.to_thread(_like_calls, world, pending)
    said_since = await asyncio.to_thread(world.runs.later_questions, pending.run_id, MOST_TURNS)
    return summary.replace(conversation=tuple(conversation), said_since=tuple(said_since), like_calls=like_calls)


def any_approver(pending: Pending) -> list[Principal]:
    """Return the readers of a review whose approver is not known yet: the asker, and a holder of each named role."""
    tenant = pending.asker.tenant
    return [pending.asker, *(Principal(id=f"any {role}", tenant=tenant, roles=[role]) for role in pending.roles)]


def decided(world: World, by: Principal | None, *, tenant: str | None = None, limit: int) -> list[Review]:
    """List an approver's decisions, or with no `by` everybody's, the latest first and without conversations."""
    found = world.approvals.decided(tenant=by.tenant if by else tenant, by=by.id if by else None, limit=limit)
    return [_summary(world, pending, ruling, [by] if by else []) for pending, ruling in found]


def _summary(world: World, pending: Pending, ruling: Ruling | None, readers: Sequence[Principal]) -> Review:
    call = call_id(pending.tool, pending.arguments)
    effects = world.effects(pending.run_id) if ruling and ruling.state == "approved" else ()
    outcome = next((one.outcome for one in effects if call_id(one.tool, one.arguments) == call), None)
    return Review(**dict(world.with_readable_policy(pending, readers)), ruling=ruling, outcome=outcome)


async def _earlier(world: World, run: StoredRun, asker: Principal, readers: Sequence[Principal]) -> list[Utterance]:
    """Return the messages before the run. Answers in a history that the caller passed are shown only to its asker."""
    is_askers = all(is_asker(reader, asker) for reader in readers)
    if (passed := run.opening.get("history")) is not None:
        recent = [message for message in passed if message["role"] in ("user", "assistant")][-2 * MOST_TURNS :]
        return [
            Utterance(role=said["role"], content=said["content"] if is_askers or said["role"] == "user" else None)
            for said in recent
        ]
    messages = []
    for turn in await asyncio.to_thread(world.runs.earlier_turns, run.id, MOST_TURNS):
        assert turn.answer
        is_open = all([await _is_open_to(world, turn.id, reader) for reader in readers])
        messages.append(Utterance(role="user", content=turn.opening["question"]))
        messages.append(Utterance(role="assistant", content=turn.answer["text"] if is_open else None))
    return messages


async def _is_open_to(world: World, run_id: str, reader: Principal) -> bool:
    """Whether `reader` may read all that a run was made from, since its answer may repeat any of it."""

    def may_read_documents() -> bool:
        run = world.runs.get(run_id)
        if run is None or not run.opening:
            return False
        is_asker_or_stored = run.opening.get("history") is None or run.user_id == reader.id
        return is_asker_or_stored and world.may_read(reader, world.runs.sources(run_id))

    return await asyncio.to_thread(may_read_documents) and await may_see_tool_results(world, run_id, reader)


def _like_calls(world: World, pending: Pending) -> tuple[LikeCall, ...]:
    since, calls = time.time() - LATELY_SECONDS, {}

    def add(run_id: str, arguments: Arguments, state: str, at: float) -> None:
        about = {"run_id": run_id, "arguments": arguments, "is_same": arguments == pending.arguments}
        calls[run_id, call_id(pending.tool, arguments)] = LikeCall.model_validate({**about, "state": state, "at": at})

    own = {(pending.run_id, call_id(pending.tool, pending.arguments))}
    for other, ruling in world.approvals.asked_by(pending.asker, since):
        run_id = (ruling and ruling.shared_with) or other.run_id
        if other.id == pending.id:
            own.add((run_id, call_id(other.tool, other.arguments)))
        elif other.tool == pending.tool:
            add(run_id, other.arguments, ruling.state if ruling else "waiting", other.asked_at or since)
    for write in writes_of(world.database, pending.asker, pending.tool, since):
        add(write.run_id, write.arguments, write.outcome, write.first_sent_at)
    others = (call for key, call in calls.items() if key not in own)
    return tuple(sorted(others, key=lambda call: (not call.is_same, -call.at)))[:MOST_LIKE_CALLS]
