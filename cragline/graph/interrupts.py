"""Inside a parent graph or on LangGraph's server, a run that waits for approval is a LangGraph interrupt.

Resuming runs the node again, often with no context, so the run is found by the parent's task or the server's message.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt, interrupt
from pydantic import StrictBool, ValidationError

from cragline.core.answer import Answer, Pending
from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record, digest, first_fault
from cragline.graph import host
from cragline.graph.question import Question
from cragline.graph.runner import Execution
from cragline.runtime import resuming, reviews
from cragline.runtime.call import World
from cragline.runtime.run import Run

Starter = Callable[[Question], Awaitable[Execution | Answer]]

#: Where LangGraph puts the replies of `Command(resume={interrupt_id: reply})`.
_REPLIES_BY_ID = "__pregel_resume_map"


class Reply(Record):
    """What `Command(resume=...)` may hold. True or False alone is short for `approve`."""

    approve: StrictBool
    approval_id: str | None = None
    principal: Principal | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Interrupts:
    world: World
    execution: Callable[[Run | Answer], Execution | Answer]

    async def enter(self, question: Question, message_id: str | None, start: Starter) -> Execution | Answer:
        """Start the run of this task, or take it up again with the caller's reply applied."""
        place = host.configured("checkpoint_ns").rpartition("|")[0] or message_id
        task, runs = digest([str(host.configured("thread_id")), place, question.question]), self.world.runs
        if (run_id := await asyncio.to_thread(runs.of_task, task)) is None:
            return await self._tied(task, await start(question))
        asked = await asyncio.to_thread(self.world.approvals.of_run, run_id)
        reply = await _reply(asked)
        caller = host.caller((reply and reply.principal) or host.context("principal"))
        who = caller or await asyncio.to_thread(resuming.asker_of, self.world, run_id)
        if reply and reply.approval_id:
            decision: dict[str, Any] = {"approve": reply.approve, "principal": who, "reason": reply.reason}
            await resuming.decide(self.world, run_id, reply.approval_id, **decision)
        elif not await asyncio.to_thread(resuming.is_open_to, self.world, run_id, who):
            raise UsageError(f"Run {run_id} is not open to {who.id}; resume as its asker or one of its approvers.")
        return self.execution(await resuming.rejoin(self.world, run_id, who))

    async def pause(self, answer: Answer) -> GraphInterrupt:
        """Its id is the approval's. LangGraph's own would change, since this graph keeps no checkpoints."""
        assert answer.pending
        review = await reviews.review(self.world, answer.pending, None, reviews.any_approver(answer.pending))
        shown = {**review.model_dump(mode="json", exclude={"ruling", "outcome"}), "text": answer.text}
        return GraphInterrupt((Interrupt(value=shown, id=answer.pending.id),))

    async def _tied(self, task: str, started: Execution | Answer) -> Execution | Answer:
        run_id = started.run_id if isinstance(started, Answer) else started.run.opening.run_id
        try:
            await asyncio.to_thread(self.world.runs.tie, task, run_id)
        except BaseException:
            if isinstance(started, Execution):
                await started.run.close()
            raise
        return started


async def _reply(asked: list[Pending]) -> Reply | None:
    by_id = host.configured(_REPLIES_BY_ID) or {}
    if named := next((pending.id for pending in asked if pending.id in by_id), None):
        return _parsed(by_id[named]).replace(approval_id=named)
    if by_id or not asked or (given := await _resume()) is None:
        return None
    reply = _parsed(given)
    # A reply that names no approval might be a second click on the first, so it can only ever mean the first.
    return reply.replace(approval_id=asked[0].id) if not reply.approval_id and len(asked) == 1 else reply


async def _resume() -> Any:
    try:
        return await host.sent_resume() if host.is_server() else interrupt(None)
    except GraphInterrupt:
        return None


def _parsed(given: Any) -> Reply:
    try:
        return Reply.model_validate(given if isinstance(given, Mapping) else {"approve": given})
    except ValidationError as error:
        raise UsageError(
            f"An approval cannot be answered with {first_fault(error)}; resume with True, False or "
            '{"approval_id": ..., "approve": True, "principal": ..., "reason": ...}.'
        ) from error
