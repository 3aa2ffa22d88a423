"""Coming back to a run: with a decision on its approval, or because its worker has died."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable

from cragline.core.answer import Answer
from cragline.core.errors import UsageError
from cragline.core.log import logger
from cragline.core.principal import Principal
from cragline.policies.effects import is_asker, may_decide
from cragline.runtime import run as runs
from cragline.runtime.call import World
from cragline.runtime.entries import Opening
from cragline.runtime.journal import sources
from cragline.runtime.run import Run
from cragline.runtime.trace import Trace

_WATCH_SECONDS = 0.25


async def decide(world: World, run_id: str, approval_id: str, *, approve: bool, principal: Principal) -> None:
    """Record a decision. One on an approval that no longer waits changes nothing."""
    asked = await asyncio.to_thread(world.approvals.of_run, run_id)
    pending = next((one for one in asked if one.id == approval_id), None)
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
    if stored := await asyncio.to_thread(world.runs.get, run_id):
        runs.check_not_newer(stored)
    await asyncio.to_thread(world.approvals.decide, approval_id, approve=approve, by=principal)
    logger(run_id=run_id).info("decided", approval_id=approval_id, approve=approve, by=principal.id)


async def rejoin(world: World, run_id: str, principal: Principal) -> Run | Answer:
    """The run or its answer. An approver's roles say nothing of what its asker may still read."""
    asker = await asyncio.to_thread(asker_of, world, run_id)
    return await runs.join(world, run_id, principal if is_asker(principal, asker) else None)


def asker_of(world: World, run_id: str) -> Principal:
    stored = world.runs.get(run_id)
    assert stored
    return Principal.model_validate(stored.opening.get("principal") or {"id": stored.user_id, "tenant": stored.tenant})


def is_open_to(world: World, run_id: str, principal: Principal) -> bool:
    return is_asker(principal, asker_of(world, run_id)) or _is_approver(world, run_id, principal)


def may_read_trace(world: World, trace: Trace, reader: Principal) -> bool:
    """It holds documents as they were then, which a role that its asker has since lost may have been needed for."""
    asker = trace.opening.principal
    is_theirs = is_asker(reader, asker) and set(reader.roles) >= set(asker.roles)
    is_party = is_theirs or _is_approver(world, trace.opening.run_id, reader)
    return is_party and world.may_read(reader, sources(trace.entries))


def _is_approver(world: World, run_id: str, principal: Principal) -> bool:
    """Whether a rule of this run names one of their roles, or they have decided one of its approvals."""
    for pending in world.approvals.of_run(run_id):
        ruling = world.approvals.ruling(pending.id)
        has_decided = ruling is not None and ruling.by == principal.id
        if (pending.roles or has_decided) and may_decide(principal, pending, approve=True):
            return True
    return False


async def orphans(world: World, is_mine: Callable[[Opening], bool]) -> AsyncGenerator[Run]:
    """Each run that has lost its worker, taken over. A lease that still runs is watched until it is renewed or ends."""
    await asyncio.to_thread(world.approvals.expire)
    watched = await asyncio.to_thread(world.runs.unfinished)
    while watched:
        for run_id in [run_id for run_id, until in watched.items() if until < time.time()]:
            del watched[run_id]
            stored = await asyncio.to_thread(world.runs.get, run_id)
            if stored is None or stored.state != "running" or runs.is_newer(stored):
                continue
            if is_mine(Opening.model_validate(stored.opening)) and (run := await runs.take(world, stored)):
                yield run
        if watched:
            await asyncio.sleep(_WATCH_SECONDS)
            now = await asyncio.to_thread(world.runs.unfinished)
            watched = {run_id: until for run_id, until in watched.items() if now.get(run_id) == until}
