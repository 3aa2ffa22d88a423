"""OpenAI's chat protocol, for front ends that speak no other."""

import re
import time
from collections.abc import AsyncIterator
from typing import Any, Literal
from urllib.parse import quote

from fastapi import Request
from pydantic import BaseModel, Field, RootModel

from cragline.core.answer import Answer, Citation
from cragline.core.events import Checked, Done
from cragline.serve.asking import IdempotencyKey
from cragline.serve.callers import Asker
from cragline.serve.errors import Rejection
from cragline.serve.exchange import Exchange
from cragline.serve.service import Served
from cragline.serve.streams import EventStream, frame

MODEL = "cragline"
#: Such a front end shows only the text, so the sources follow it there. They are cut off when it comes back as history.
_RULE = "\n\n---\n"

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
    """Other fields are ignored, `model`, `user`, `tools` and `temperature` among them, and so are system messages."""

    messages: list[ChatMessage] = Field(min_length=1, examples=[[{"role": "user", "content": "How long is leave?"}]])
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None


async def list_models(_: Asker) -> Json:
    """The agent, as the one model."""
    return {"object": "list", "data": [{"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}]}


async def complete_chat(
    body: ChatRequest, request: Request, principal: Asker, service: Served, idempotency_key: IdempotencyKey = None
) -> Json | EventStream:
    """The last message is the question. The reply, or its last choice when streamed, has the answer as `cragline`."""
    said = [message for message in body.messages if message.role in ("user", "assistant")]
    if not said or said[-1].role != "user" or any(part.type != "text" for part in said[-1].parts):
        raise Rejection(422, "invalid_request", "The last message must be the user's, and hold only text.")
    history = [{"role": message.role, "content": message.text} for message in said[:-1]]
    exchange = await Exchange.begin(
        service, request, said[-1].text, principal=principal, history=history, request_id=idempotency_key
    )
    if body.stream:
        return EventStream(_chunks(exchange, bool(body.stream_options and body.stream_options.include_usage)))
    answer = await exchange.answer()
    message = {"role": "assistant", "content": answer.text + _notes(answer)}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
    return _head(answer.run_id, "chat.completion") | {"choices": [choice], "usage": _usage(answer), MODEL: answer}


async def _chunks(exchange: Exchange, with_usage: bool) -> AsyncIterator[str]:
    head = _head(exchange.run_id, "chat.completion.chunk")

    def chunk(delta: Json, finish_reason: str | None = None, **more: object) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return frame(RootModel[Json](head | {"choices": choices} | more))

    yield chunk({"role": "assistant", "content": ""})
    async for event in exchange.events():
        if isinstance(event, Checked):
            yield chunk({"content": event.text})
        elif isinstance(event, Done):
            if notes := _notes(event.answer):
                yield chunk({"content": notes})
            yield chunk({}, _finish_reason(event.answer), cragline=event.answer)
            if with_usage:
                yield chunk({}, choices=[], usage=_usage(event.answer))
    yield "data: [DONE]\n\n"


def _head(run_id: str, kind: str) -> Json:
    return {"id": f"chatcmpl-{run_id}", "object": kind, "created": int(time.time()), "model": MODEL}


def _finish_reason(answer: Answer) -> str:
    return "length" if answer.status == "out_of_budget" else "stop"


def _usage(answer: Answer) -> Json:
    read, written = answer.usage.input_tokens, answer.usage.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _notes(answer: Answer) -> str:
    lines = [*map(_source, answer.citations), *map(_literal, answer.cuts)]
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
