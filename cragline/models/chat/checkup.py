"""Tries a chat model live, in four short calls, for each thing that budgets and the graph rely on."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Any

from tenacity import AsyncRetrying

from cragline.core.chat import ChatReply, ChatRequest, Message, ModelCard, ToolSchema
from cragline.core.errors import ModelError
from cragline.core.findings import Finding
from cragline.models.chat.model import ChatModel
from cragline.models.retries import retrying
from cragline.policies.retry import Retry
from cragline.policies.tokens import most_input_tokens

_SMALLEST_CAP = 16  # OpenAI's Responses API takes no less
_ADAPTING = Retry(attempts=5, first_wait=0)  # one for each parameter that a server may refuse
_CITY: dict[str, Any] = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_WEATHER = ToolSchema(name="get_weather", description="Get the weather in a city.", parameters=_CITY)


async def checkup(model: ChatModel, *, seconds: float) -> AsyncGenerator[Finding]:
    """`seconds` is the longest wait for each call."""
    doctor = _Doctor(model, seconds)
    request = doctor.request("Say in one full sentence what colour grass is.")
    pieces: list[str] = []
    try:
        reply = await doctor.call(request, pieces.append)
    except ModelError as error:
        yield Finding(check="reply", status="failed", detail=str(error))
        return
    yield _reply(reply)
    yield _streaming(pieces)
    yield _usage(request, reply)
    for check, trial in {
        "output cap": doctor.cap,
        "structured output": doctor.schema,
        "tool call": doctor.tool,
    }.items():
        try:
            yield await trial()
        except ModelError as error:
            needed = check == "output cap" or error.retryable
            yield Finding(check=check, status="failed" if needed else "warning", detail=str(error))
    yield _price(model.card)
    yield Finding(check="window", status="ok", detail=f"{model.card.window:,} tokens; --window sets another")


class _Doctor:
    def __init__(self, model: ChatModel, seconds: float) -> None:
        self._model = model
        self._seconds = seconds

    def request(self, prompt: str) -> ChatRequest:
        cap = 2048 if self._model.card.reasons else 100
        return ChatRequest(purpose="doctor", messages=(Message(role="user", content=prompt),), max_output_tokens=cap)

    async def call(self, request: ChatRequest, on_text: Callable[[str], None] | None = None) -> ChatReply:
        attempts = retrying(AsyncRetrying, _ADAPTING, when=_refused_a_parameter)
        try:
            async with asyncio.timeout(self._seconds):
                return await attempts(self._model.complete, request, on_text)
        except TimeoutError as error:
            message = f"{self._model.card.name} took over {self._seconds:g} seconds; wait longer with --max-seconds."
            raise ModelError(message, code="model_unavailable", retryable=True) from error

    async def cap(self) -> Finding:
        request = self.request("Write a story of 300 words about a lighthouse.")
        reply = await self.call(request.replace(max_output_tokens=_SMALLEST_CAP))
        if reply.output_tokens > _SMALLEST_CAP or reply.overran:
            detail = f"the server wrote past a cap of {_SMALLEST_CAP} tokens, so it may bill more than a budget allows"
            return Finding(check="output cap", status="failed", detail=detail)
        if reply.finish != "length":
            return Finding(check="output cap", status="warning", detail="not tested: the model stopped before the cap")
        return Finding(check="output cap", status="ok", detail=f"stopped at {reply.output_tokens} tokens, as asked")

    async def schema(self) -> Finding:
        reply = await self.call(self.request("Which city is the capital of France?").replace(reply_schema=_CITY))
        if isinstance((reply.data or {}).get("city"), str):
            return Finding(check="structured output", status="ok", detail="the reply fits the schema")
        detail = "the reply does not fit the schema, so decisions will fall back on the local models"
        return Finding(check="structured output", status="warning", detail=detail)

    async def tool(self) -> Finding:
        reply = await self.call(self.request("Use the tool to get the weather in Paris.").replace(tools=(_WEATHER,)))
        if any(call.name == _WEATHER.name and "city" in call.arguments for call in reply.tool_calls):
            return Finding(check="tool call", status="ok", detail="it called the tool with its argument")
        return Finding(check="tool call", status="warning", detail="it did not call the tool that it was told to")


def _refused_a_parameter(error: BaseException) -> bool:
    """Return whether the server refused a parameter, which the next attempt leaves out."""
    return isinstance(error, ModelError) and error.code == "model_error" and error.retryable


def _reply(reply: ChatReply) -> Finding:
    if reply.finish == "cut":
        return Finding(check="reply", status="failed", detail="the stream broke off, or ended with no finish reason")
    if not reply.text:
        return Finding(check="reply", status="failed", detail=f"the reply has no text (finish: {reply.finish})")
    return Finding(check="reply", status="ok", detail=" ".join(reply.text.split())[:80])


def _streaming(pieces: list[str]) -> Finding:
    if len(pieces) > 1:
        return Finding(check="streaming", status="ok", detail=f"{len(pieces)} pieces")
    return Finding(
        check="streaming", status="warning", detail="the reply did not come in pieces, so users wait for all"
    )


def _usage(request: ChatRequest, reply: ChatReply) -> Finding:
    if reply.estimated:
        return Finding(check="usage", status="warning", detail="not reported, so tokens and cost will be estimates")
    if reply.input_tokens > (most := most_input_tokens(request)):
        detail = f"{reply.input_tokens} tokens in, where {most} were reserved: the server adds a long prompt of its own"
        return Finding(check="usage", status="failed", detail=detail)
    return Finding(check="usage", status="ok", detail=f"{reply.input_tokens} tokens in, {reply.output_tokens} out")


def _price(card: ModelCard) -> Finding:
    if card.price is None:
        return Finding(check="price", status="warning", detail="unknown; a cost limit will need --price INPUT,OUTPUT")
    detail = f"${card.price.input:g} in and ${card.price.output:g} out, for a million tokens"
    return Finding(check="price", status="ok", detail=detail)
