"""OpenAI's chat protocol, for front ends that speak no other."""

import re
import time
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any, Literal
from urllib.parse import quote

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, RootModel

from cragline.core.answer import Answer, Citation
from cragline.core.events import Checked, Done, Event, answer_of
from cragline.core.principal import Principal
from cragline.core.record import digest
from cragline.graph.settings import Settings
from cragline.graph.sources import listed
from cragline.serve.asking import IdempotencyKey
from cragline.serve.callers import OPEN_WEBUI_USER, Asker
from cragline.serve.chores import reply_to_chore
from cragline.serve.errors import Problem, Rejection
from cragline.serve.exchange import Exchange
from cragline.serve.service import Served, Service
from cragline.serve.streams import EventStream, frame
from cragline.storage.conversations import ConversationStore

MODEL = "cragline"
#: Such a front end shows only the text, so the sources follow it there. They are cut off when it comes back as history.
_RULE = "\n\n---\n"
#: For how long the same messages, sent again without a key, are taken for a retry.
RETRY_SECONDS = 15 * 60
#: Headers that tell apart the people and the chats behind one key, whether or not the key is trusted to name them.
_SENDER = (OPEN_WEBUI_USER, "X-OpenWebUI-Chat-Id")
_REPEATED = "This same message was sent a short while ago. This is its answer, and nothing was done a second time."
_FILTERED = ("content_filtered", "model_refused", "blocked")
#: The reasons for which a run may succeed later.
_PASSING = (
    "model_unavailable",
    "model_rate_limited",
    "index_unavailable",
    "embedder_unavailable",
    "retriever_unavailable",
    "circuit_open",
)
FAILED: dict[int | str, Any] = {502: {"model": Problem, "description": "The run failed; `code` is its reason."}}

Json = dict[str, Any]


class Part(BaseModel):
    type: str
    text: str = ""


class ChatMessage(BaseModel):
    role: str
    content: str | list[Part] | None = None

    @property
    def parts(self) -> list[Part]:
        return self.content if isinstance(self.content, list) else [Part(type="text", text=self.content or "")]

    @property
    def text(self) -> str:
        text = "\n".join(part.text for part in self.parts if part.type == "text")
        return text.partition(_RULE)[0] if self.role == "assistant" else text


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Other fields are ignored, `model`, `tools` and `temperature` among them, and so are system messages."""

    messages: list[ChatMessage] = Field(min_length=1, examples=[[{"role": "user", "content": "How long is leave?"}]])
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    user: str | None = Field(None, description="Only tells apart the retries of people who share a key.")


async def list_models(principal: Asker) -> Json:
    """The agent, as the one model."""
    return {"object": "list", "data": [await read_model(MODEL, principal)]}


async def read_model(model: str, _: Asker) -> Json:
    """The one model, which is named `cragline`."""
    if model != MODEL:
        raise Rejection(404, "not_found", f"The only model is {MODEL}.")
    return {"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}


async def complete_chat(
    body: ChatRequest, request: Request, principal: Asker, service: Served, idempotency_key: IdempotencyKey = None
) -> Json | JSONResponse | EventStream:
    """The last message is the question. The reply, or its last choice when streamed, has the answer as `cragline`."""
    system = "\n".join(message.text for message in body.messages if message.role == "system")
    if (reply := reply_to_chore(body.messages[-1].text, system)) is not None:
        return await _reply(
            body, service.agent.settings, uuid.uuid4().hex, _ready(Answer(status="answered", text=reply))
        )
    said = [one for one in body.messages if one.role == "user" or (one.role == "assistant" and one.text)]
    if not said or said[-1].role != "user" or any(part.type != "text" for part in said[-1].parts):
        raise Rejection(422, "invalid_request", "The last message must be the user's, and hold only text.")
    # Every request brings the whole chat, and what is kept of it is stored with each run.
    recent = said[-2 * service.agent.settings.history_turns - 1 : -1]
    history = [{"role": message.role, "content": message.text} for message in recent]
    is_repeat = False
    if idempotency_key is None and any(tool.card.effect == "write" for tool in service.world.tools.values()):
        sender = {name: request.headers[name] for name in _SENDER if name in request.headers}
        idempotency_key, is_repeat = await run_in_threadpool(_key_for, body, sender, principal, service)
    exchange = await Exchange.begin(
        service, request, said[-1].text, principal=principal, history=history, request_id=idempotency_key
    )
    # Whoever is behind a client's own retry has not seen the answer yet.
    is_told = is_repeat and request.headers.get("x-stainless-retry-count", "0") == "0"
    remarks = [_REPEATED] if is_told else []
    return await _reply(body, service.agent.settings, exchange.run_id, exchange.events(), remarks)


def _key_for(body: ChatRequest, sender: Json, principal: Principal, service: Service) -> tuple[str, bool]:
    """OpenAI's clients retry by themselves, and people press "regenerate". Neither sends a key, or may write twice.

    So the same messages get the same run while it goes on, and if it wrote. Otherwise they get the next number.
    Returns the key, and whether its run has ended already.
    """
    messages = digest(body.model_dump(include={"messages", "user"}) | sender)
    first, last = f"{messages}{0:012}", f"{messages}{'9' * 12}"
    if (run := ConversationStore(service.database, principal).latest_request(first, last)) is None:
        return first, False
    is_retry = time.time() < run.started_at + RETRY_SECONDS and (run.wrote or run.state in ("running", "paused"))
    number = int(run.request_id.removeprefix(messages)) + (not is_retry)
    return f"{messages}{number:012}", is_retry and run.state not in ("running", "paused")


async def _ready(answer: Answer) -> AsyncIterator[Event]:
    yield Checked(text=answer.text)
    yield Done(answer=answer)


async def _reply(
    body: ChatRequest, settings: Settings, run_id: str, events: AsyncIterator[Event], remarks: Sequence[str] = ()
) -> Json | JSONResponse | EventStream:
    notes = partial(_notes, settings=settings, remarks=remarks)
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return EventStream(_chunks(run_id, events, notes, with_usage))
    answer = await answer_of(events)
    if failure := _failure(answer):
        failed = failure.problem.model_dump() | {MODEL: answer.model_dump(mode="json")}
        return JSONResponse(failed, failure.status, failure.headers)
    message = {"role": "assistant", "content": answer.text + notes(answer)}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
    return _head(run_id, "chat.completion") | {"choices": [choice], "usage": _usage(answer), MODEL: answer}


def _failure(answer: Answer) -> Rejection | None:
    """Its message is the answer's text, which tells of any effect that the run had."""
    if _finish_reason(answer) != "error":
        return None
    if answer.reason in _PASSING and not answer.effects:
        return Rejection(503, answer.reason, answer.text, retry_after=5)
    failure = Rejection(502, answer.reason or "failed", answer.text)
    failure.headers["X-Should-Retry"] = "false"  # OpenAI's clients would otherwise retry any 5xx
    return failure


async def _chunks(
    run_id: str, events: AsyncIterator[Event], notes: Callable[[Answer], str], with_usage: bool
) -> AsyncIterator[str]:
    head = _head(run_id, "chat.completion.chunk")

    def chunk(delta: Json, finish_reason: str | None = None, **more: object) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return frame(RootModel[Json](head | {"choices": choices} | more))

    yield chunk({"role": "assistant", "content": ""})
    async for event in events:
        if isinstance(event, Checked):
            yield chunk({"content": event.text})
        elif isinstance(event, Done):
            if under := notes(event.answer):
                yield chunk({"content": under})
            problem = dict(failure.problem) if (failure := _failure(event.answer)) else {}
            yield chunk({}, _finish_reason(event.answer), cragline=event.answer, **problem)
            if with_usage:
                yield chunk({}, choices=[], usage=_usage(event.answer))
    yield "data: [DONE]\n\n"


def _head(run_id: str, kind: str) -> Json:
    return {"id": f"chatcmpl-{run_id}", "object": kind, "created": int(time.time()), "model": MODEL}


def _finish_reason(answer: Answer) -> str:
    if answer.reason in _FILTERED:
        return "content_filter"
    return {"out_of_budget": "length", "failed": "error"}.get(answer.status, "stop")


def _usage(answer: Answer) -> Json:
    read, written = answer.usage.input_tokens, answer.usage.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _notes(answer: Answer, settings: Settings, remarks: Sequence[str]) -> str:
    related = [_literal(settings.wording.related), *map(_source, answer.related)] if answer.related else []
    lines = [*map(_source, listed(answer.citations, settings)), *related, *map(_literal, answer.cuts), *remarks]
    return _RULE + "  \n".join(lines) if lines else ""


def _source(citation: Citation) -> str:
    parts = citation.title or citation.doc_id, *citation.headings[-1:], f"p. {citation.page}" if citation.page else ""
    name = _literal(", ".join(dict.fromkeys(filter(None, parts))))
    if citation.uri and citation.uri.startswith(("https://", "http://")):
        name = f"[{name}]({quote(citation.uri, safe='%/:?#@!$&*+,;=~')})"
    return f"[{citation.n}] {name}"


def _literal(text: str) -> str:
    """Front ends render Markdown, in which a title could be an image that calls home."""
    return re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", " ".join(text.split()))
