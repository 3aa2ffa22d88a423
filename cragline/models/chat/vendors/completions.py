"""Reading a stream of Chat Completions cheaply. The SDK and LangChain each build several objects for every token."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

from openai import AsyncStream

from cragline.core.chat import ChatRequest
from cragline.models.chat.replies import PIECES

Event = dict[str, Any]

#: The most events that are joined into one.
JOINED = 32


class Completions:
    """Stands in for the SDK's `chat.completions` for one request, and streams its events as plain data.

    Nobody reads a structured reply as it is written, so its text comes in longer pieces.
    """

    def __init__(self, completions: Any, request: ChatRequest) -> None:
        self.with_raw_response = completions.with_raw_response
        self._room = request.max_output_tokens if request.reply_schema is not None else 0

    async def create(self, **payload: Any) -> Any:
        response = await self.with_raw_response.create(**payload)
        return self._events(response.parse(to=AsyncStream[object])) if payload.get("stream") else response.parse()

    @asynccontextmanager
    async def _events(self, stream: Any) -> AsyncIterator[AsyncIterator[Event]]:
        async with stream, aclosing(_joined(stream, self._room)) as events:
            yield events


async def _joined(events: AsyncIterator[Event], room: int) -> AsyncGenerator[Event]:
    """Join neighbours that hold only text, but for the first, which shows that the reply has begun.

    Once they may have come to `room` tokens, none is held back, so a server that ignores its cap is cut off on time.
    """
    held: list[Event] = []
    has_begun = False
    async for event in events:
        room -= 1 + _characters(event) // 2
        is_text = room > 0 and _is_only_text(event)
        if held and (len(held) == JOINED or not is_text):
            yield _as_one(held)
            held = []
            await asyncio.sleep(0)  # a reply that has all arrived would otherwise hold the event loop to its end
        if is_text and has_begun:
            held.append(event)
        else:
            has_begun |= is_text
            yield event
    if held:
        yield _as_one(held)


def _characters(event: Event) -> int:
    deltas = (choice.get("delta") or {} for choice in event.get("choices") or ())
    return sum(len(value) for delta in deltas for name, value in delta.items() if name != "role" and type(value) is str)


def _is_only_text(event: Event) -> bool:
    match event:
        case {"choices": [{"delta": {"content": str(text), **delta}, "index": 0, **choice}]} if text:
            delta.pop("role", None)
            return not (any(delta.values()) or any(choice.values()) or event.get("usage"))
    return False


def _as_one(events: list[Event]) -> Event:
    pieces = [event["choices"][0]["delta"]["content"] for event in events]
    return {**events[0], "choices": [{"index": 0, "delta": {"content": "".join(pieces)}, PIECES: pieces}]}
