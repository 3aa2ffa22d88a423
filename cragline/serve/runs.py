"""Looking back on one's own runs: as conversations, with feedback, and as traces."""

import json
from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import Field, StrictBool
from sqlalchemy import RowMapping

from cragline.core.answer import Answer
from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.runtime.trace import Trace
from cragline.serve.callers import Asker, Inspector
from cragline.serve.errors import not_found
from cragline.serve.links import without_paths
from cragline.serve.service import Served, Service
from cragline.storage import conversations, feedback
from cragline.traces import viewer

Limit = Annotated[int, Query(ge=1, le=1000)]


class Turn(Record):
    run_id: str
    turn: int | None
    question: str
    asked_at: float
    answer: Answer | None = Field(description="Null while the run goes on, and after its client has hung up.")
    under_way: bool = Field(description="Whether an answer will come without a retry.")
    request_id: str | None = Field(description="Its `Idempotency-Key`, with which a retry carries it on.")
    helpful: bool | None = Field(description="Your feedback, with `comment`.")
    comment: str | None


class Conversation(Record):
    thread_id: str
    turns: list[Turn]


class Heading(Record):
    thread_id: str
    title: str
    turns: int
    waiting: int = Field(description="How many of its turns wait for an approval.")
    updated_at: float


class Conversations(Record):
    conversations: list[Heading]


class Feedback(Record):
    helpful: StrictBool | None
    comment: str = Field("", max_length=feedback.MAX_COMMENT)


def list_conversations(
    principal: Asker,
    service: Served,
    limit: Limit = 100,
    before: Annotated[float | None, Query(allow_inf_nan=False, description="An `updated_at`.")] = None,
) -> Conversations:
    """Your own, the most recently used first."""
    rows = conversations.ConversationStore(service.database, principal).latest(limit, before)
    return Conversations(conversations=[Heading(**row) for row in rows])


def read_conversation(
    thread_id: str,
    principal: Asker,
    service: Served,
    limit: Limit = 100,
    before: Annotated[int | None, Query(ge=1, lt=2**31, description="A `turn`.")] = None,
) -> Conversation:
    """Its latest turns, oldest first. An answer that quotes what you may no longer read is withheld."""
    rows = conversations.ConversationStore(service.database, principal).turns(thread_id, limit, before)
    if not rows and before is None:
        raise not_found("conversation")
    return Conversation(thread_id=thread_id, turns=[_turn(row, principal, service) for row in rows])


async def delete_conversation(thread_id: str, principal: Asker, service: Served) -> None:
    """Erase its turns, and withdraw their approvals. One that sent a write is kept on record, in no conversation."""
    await service.admission.request(principal)
    if not await run_in_threadpool(conversations.ConversationStore(service.database, principal).delete, thread_id):
        raise not_found("conversation")


def read_run(run_id: str, principal: Asker, service: Served) -> Turn:
    """One of your questions, with its answer as it stands now: after an approval, say."""
    if (row := conversations.ConversationStore(service.database, principal).turn(run_id)) is None:
        raise not_found("run")
    return _turn(row, principal, service)


async def give_feedback(run_id: str, body: Feedback, principal: Asker, service: Served) -> None:
    """In place of what you said of this run before."""
    await service.admission.request(principal)
    try:
        await run_in_threadpool(feedback.give, service.database, run_id, principal, **body.model_dump())
    except UsageError as error:
        raise not_found("run") from error


def read_trace(run_id: str, principal: Inspector, service: Served) -> dict[str, Any]:
    """The run's `opening`, `entries` and `answer`, for its asker or approver."""
    opening, *entries, closing = map(json.loads, _trace(run_id, principal, service).dumps().split("\n")[:-1])
    return {"opening": opening, "entries": entries, "answer": closing["answer"]}


def export_trace(run_id: str, principal: Inspector, service: Served) -> Response:
    """The file that `cragline replay` takes."""
    return Response(_encoded(_trace(run_id, principal, service).dumps()), media_type="application/jsonl")


def view_trace(run_id: str, principal: Inspector, service: Served) -> Response:
    """One page with no script."""
    return HTMLResponse(_encoded(viewer.page(_trace(run_id, principal, service))))


def _turn(row: RowMapping, reader: Principal, service: Service) -> Turn:
    if row["answer"] is None:
        return Turn(**row)
    shown = service.shown_to(reader, Answer.model_validate(row["answer"]))
    return Turn.model_validate({**row, "answer": without_paths(shown)})


def _trace(run_id: str, reader: Principal, service: Service) -> Trace:
    try:
        return service.agent.trace(run_id, principal=reader)
    except UsageError as error:
        raise not_found("run") from error


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
