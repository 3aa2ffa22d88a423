"""Coming back to a run: with a decision on its approval, or because its worker has died."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable

from cragline.core.answer import Answer, Pending
from cragline.core.budget import Budget
from cragline.core.errors import ToolError, UsageError
from cragline.core.log import logger
from cragline.core.principal import Principal
from cragline.core.record import storable
from cragline.policies.effects import is_asker, may_decide
from cragline.runtime import run as runs
from cragline.runtime.call import World
from cragline.runtime.conversation import has_seen_tools
from cragline.runtime.credentials import mask
from cragline.runtime.entries import Opening
from cragline.runtime.hooks import hook_names
from cragline.runtime.journal import sources
from cragline.runtime.run import Run
from cragline.runtime.sending import too_late
from cragline.runtime.tool_calls import check_may_write
from cragline.runtime.trace import Trace
from cragline.storage.runs import StoredRun

MAX_REASON_CHARACTERS = 2000
_WATCH_SECONDS = 0.25


class CannotGoOn(UsageError):
    """An approval was not recorded, because its run could not have made the call.

    `code` is None when the fault is this agent's. Otherwise it is the reason with which the run would have failed.
    """

    def __init__(self, run_id: str, why: str, *, code: str | None = None) -> None:
        super().__init__(f"Run {run_id} cannot go on, so its approval still waits. {why}")
        self.code = code


async def decide(
    world: World, run_id: str, approval_id: str, *, approve: bool, principal: Principal, reason: str | None = None
) -> None:
    """Check and record a decision on an approval. One on an approval that no longer waits changes nothing."""
    if not isinstance(reason, str | None) or len(reason or "") > MAX_REASON_CHARACTERS:
        raise UsageError(f"`reason` is a text of at most {MAX_REASON_CHARACTERS:,} characters; shorten it.")
    pending, ruling = await asyncio.to_thread(world.approvals.get, approval_id, run_id) or (None, None)
    # One sentence for both, so that a stranger cannot learn which approvals exist.
    if pending is None or not may_decide(principal, pending, approve=False):
        raise UsageError(
            f"Run {run_id} has no approval {approval_id} that {principal.id} may decide; pass answer.pending.id, and "
            "as principal its asker or someone with a role that the tool's Approval(roles=...) names."
        )
    if not may_decide(principal, pending, approve=approve):
        raise UsageError(f"{principal.id} may not approve this; it needs one of the roles {', '.join(pending.roles)}.")
    if pending.tool not in world.tools:
        raise UsageError(f"This agent has no tool {pending.tool}; resume the run with the agent that began it.")
    if (stored := await asyncio.to_thread(world.runs.get, run_id)) is None or not stored.opening:
        return
    runs.check_not_newer(stored)
    if ruling is not None:
        return
    opening = runs.for_this_worker(world, stored)
    if approve and pending.expires_at > time.time():
        asker = principal if is_asker(principal, pending.asker) else None
        await asyncio.to_thread(_check_can_go_on, world, stored, opening, pending, asker)
    reason = storable(reason or "").strip() or None
    reason = mask(reason) if reason and opening.settings.get("mask_credentials") else reason
    leader = run_id if world.tools[pending.tool].card.effect == "write" else None
    await asyncio.to_thread(
        world.approvals.decide, approval_id, approve=approve, by=principal, reason=reason, leader=leader
    )
    logger(run_id=run_id).info("decided", approval_id=approval_id, approve=approve, by=principal.id)


def _check_can_go_on(
    world: World, stored: StoredRun, opening: Opening, pending: Pending, asker: Principal | None
) -> None:
    """Raise `CannotGoOn` unless this worker could now make the call as it was approved."""
    tool, run_id = world.tools[pending.tool], stored.id
    effect = next(card.effect for card in opening.setup.tools if card.name == pending.tool)
    try:
        is_same = tool.card.effect == effect and tool.validate(pending.arguments) == pending.arguments
    except ToolError:
        is_same = False
    if not is_same:
        raise CannotGoOn(run_id, f"{pending.tool} no longer takes these arguments; use the agent that began it.")
    if lacking := opening.setup.hooks.keys() - hook_names(world.hooks).keys() - {"question"}:
        raise CannotGoOn(run_id, f"It began with a {min(lacking)} hook; use an agent that has one.")
    if not runs.is_readable(world, opening, asker, world.runs.sources(run_id)):
        raise CannotGoOn(run_id, "Its asker has lost a role, or a document that it read.", code="sources_withdrawn")
    if effect == "read":
        return
    used = Answer.model_validate(stored.answer).usage.seconds if stored.answer else 0.0
    if used + tool.card.timeout > Budget.model_validate(opening.settings["budget"]).max_seconds:
        raise CannotGoOn(run_id, str(too_late(pending.tool, tool.card.timeout)))
    try:
        check_may_write(world, opening, tool.card, pending.arguments)
    except ToolError as error:
        raise CannotGoOn(run_id, str(error), code=error.code) from error


async def rejoin(world: World, run_id: str, principal: Principal) -> Run | Answer:
    """Take a run up again after a decision, or return its answer. Only its asker's own roles are passed on."""
    asker = await asyncio.to_thread(asker_of, world, run_id)
    return await runs.join(world, run_id, principal if is_asker(principal, asker) else None)


def asker_of(world: World, run_id: str) -> Principal:
    """Return the principal who began a run."""
    stored = world.runs.get(run_id)
    assert stored
    return Principal.model_validate(stored.opening.get("principal") or {"id": stored.user_id, "tenant": stored.tenant})


def is_open_to(world: World, run_id: str, principal: Principal) -> bool:
    """Return whether `principal` is the run's asker or one of its approvers."""
    return is_asker(principal, asker_of(world, run_id)) or _is_approver(world, run_id, principal)


def may_read_trace(world: World, trace: Trace, reader: Principal) -> bool:
    """Return whether `reader` is the run's asker or approver, and may read every document and result in its trace.

    The asker must still have all the roles that they had, since the trace holds the documents as they were then.
    """
    asker = trace.opening.principal
    is_theirs = is_asker(reader, asker) and set(reader.roles) >= set(asker.roles)
    is_party = is_theirs or _is_approver(world, trace.opening.run_id, reader)
    if not (is_party and world.may_read(reader, sources(trace.entries))):
        return False
    return is_theirs or not has_seen_tools(world, trace.opening.run_id, world.reads_closed_to(reader))


def _is_approver(world: World, run_id: str, principal: Principal) -> bool:
    """Whether a rule of this run names one of their roles, or they have decided one of its approvals."""
    for pending in world.approvals.of_run(run_id):
        ruling = world.approvals.ruling(pending.id, run_id)
        has_decided = ruling is not None and ruling.by == principal.id
        if (pending.roles or has_decided) and may_decide(principal, pending, approve=True):
            return True
    return False


async def orphans(world: World, is_mine: Callable[[Opening], bool]) -> AsyncGenerator[Run]:
    """Take over and yield each run whose worker has died. A live lease is watched until it is renewed or ends."""
    await asyncio.to_thread(world.approvals.expire)
    watched = await asyncio.to_thread(world.runs.unfinished)
    while watched:
        for run_id in [run_id for run_id, until in watched.items() if until < time.time()]:
            del watched[run_id]
            stored = await asyncio.to_thread(world.runs.get, run_id)
            if stored is None or stored.state != "running" or runs.is_newer(stored):
                continue
            if is_mine(runs.opening_of(stored)) and (run := await runs.take(world, stored)):
                yield run
        if watched:
            await asyncio.sleep(_WATCH_SECONDS)
            now = await asyncio.to_thread(world.runs.unfinished)
            watched = {run_id: until for run_id, until in watched.items() if now.get(run_id) == until}
