"""Asking, and deciding on the approvals that questions lead to."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, JsonValue, StrictBool

from cragline.core.answer import Answer, Pending
from cragline.core.errors import StoreError, UsageError
from cragline.core.events import Done, answer_of
from cragline.core.record import Record
from cragline.graph.question import MAX_ID_CHARACTERS, MAX_QUESTION_CHARACTERS
from cragline.knowledge.scope import scope_of
from cragline.policies.effects import may_decide
from cragline.runtime.resuming import MAX_REASON_CHARACTERS, CannotGoOn
from cragline.runtime.reviews import Review
from cragline.serve.callers import Asker
from cragline.serve.errors import Rejection, not_found
from cragline.serve.exchange import Exchange
from cragline.serve.links import policy_without_paths, without_paths
from cragline.serve.service import Served
from cragline.serve.streams import EventStream, frame

IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=MAX_ID_CHARACTERS, description="A retry with the same key gets the same run."),
]


class Said(Record):
    role: Literal["user", "assistant"]
    content: str


class Ask(Record):
    question: str = Field(min_length=1, max_length=MAX_QUESTION_CHARACTERS, examples=["How long is parental leave?"])
    thread_id: str | None = Field(None, min_length=1, max_length=MAX_ID_CHARACTERS, description="Of your choosing.")
    history: list[Said] | None = Field(None, description="In place of the stored conversation.")
    where: dict[str, JsonValue] | None = Field(None, description="A filter on documents' metadata.")
    stream: bool = False


class Waiting(Record):
    type: Literal["approval"] = "approval"
    pending: Pending


class Approvals(Record):
    approvals: list[Pending]


class Decision(Record):
    approve: StrictBool
    reason: str | None = Field(None, max_length=MAX_REASON_CHARACTERS, description="For a refusal, told to the asker.")


class Decisions(Record):
    decisions: list[Review]


async def ask(
    body: Ask, request: Request, principal: Asker, service: Served, idempotency_key: IdempotencyKey = None
) -> Answer | EventStream:
    """With `stream`, the events `progress`, `sentence` and `approval`, and last of all `answer` or `error`."""
    if service.agent.knowledge:  # a retriever of the application's own has filters of its own
        scope_of(principal, body.where)  # a bad filter is told now, and not in the middle of a stream
    exchange = await Exchange.begin(
        service,
        request,
        body.question,
        principal=principal,
        request_id=idempotency_key,
        **body.model_dump(include={"thread_id", "history", "where"}),
    )
    return EventStream(_frames(exchange)) if body.stream else await answer_of(exchange.events())


def list_approvals(principal: Asker, service: Served) -> Approvals:
    """Those that wait: your own, and those whose rule names one of your roles."""
    return Approvals(approvals=[*map(policy_without_paths, service.agent.approvals(principal))])


async def read_approval(approval_id: str, principal: Asker, service: Served) -> Review:
    """With its conversation, its policy and the asker's like calls, as far as you may read them."""
    try:
        return policy_without_paths(await service.agent.areview(approval_id, principal=principal))
    except StoreError:
        raise
    except UsageError as error:
        raise not_found("approval") from error


def list_decisions(principal: Asker, service: Served, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> Decisions:
    """The approvals that you have given or refused, the latest first, each with what became of its write."""
    return Decisions(decisions=[*map(policy_without_paths, service.agent.decided(principal, limit=limit))])


async def decide(run_id: str, approval_id: str, body: Decision, principal: Asker, service: Served) -> Answer:
    """Approve or refuse, and get the run's answer. Only the first decision counts, and `rulings` says whose it was."""
    asked = await run_in_threadpool(service.world.approvals.of_run, run_id)
    pending = next((one for one in asked if one.id == approval_id), None)
    if pending is None or not may_decide(principal, pending, approve=False):
        raise not_found("approval")
    if not may_decide(principal, pending, approve=body.approve):
        raise Rejection(403, "missing_role", f"Approving this needs one of the roles {', '.join(pending.roles)}.")
    async with service.admission.question(principal, resuming=True) as agent:
        try:
            answer = await agent.aresume(run_id, approval_id=approval_id, principal=principal, **body.model_dump())
        except CannotGoOn as error:
            raise Rejection(409, "cannot_go_on", str(error)) from error
    return without_paths(answer)


async def _frames(exchange: Exchange) -> AsyncIterator[str]:
    async for event in exchange.events():
        if isinstance(event, Done) and event.answer.pending:
            yield frame(Waiting(pending=event.answer.pending), "approval")
        yield frame(event, event.type)
