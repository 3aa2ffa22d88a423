"""Reading a structured reply's stream cheaply. The SDK and LangChain each build several objects for every event."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

from openai import AsyncStream
from openai.types.chat import ChatCompletionChunk

from cragline.models.chat.replies import PIECES

Event = dict[str, Any]

#: The most events that are joined into one.
JOINED = 32


class JoiningCompletions:
    """Stands in for the SDK's `chat.completions`, for a reply of up to `cap` tokens that nobody reads as it comes."""

    def __init__(self, completions: Any, cap: int) -> None:
        self.with_raw_response, self._cap = completions.with_raw_response, cap

    async def create(self, **payload: Any) -> Any:
        response = await self.with_raw_response.create(**payload)
        return self._chunks(response.parse(to=AsyncStream[object])) if payload.get("stream") else response.parse()

    @asynccontextmanager
    async def _chunks(self, stream: Any) -> AsyncIterator[AsyncIterator[ChatCompletionChunk]]:
        async with stream, aclosing(_joined(stream, self._cap)) as chunks:
            yield chunks


async def _joined(events: AsyncIterator[Event], room: int) -> AsyncGenerator[ChatCompletionChunk]:
    """Join neighbours that hold only text, but for the first, which shows that the reply has begun.

    Once they may have come to `room` tokens, none is held back, so a server that ignores its cap is cut off on time.
    """
    held: list[Event] = []
    has_begun = False
    try:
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
                yield ChatCompletionChunk.construct(**event)
    except Exception:
        if held:  # what came before the failure was written, and is paid for
            yield _as_one(held)
        raise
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


def _as_one(events: list[Event]) -> ChatCompletionChunk:
    pieces = [event["choices"][0]["delta"]["content"] for event in events]
    joined: Event = {**events[0], "choices": [{"index": 0, "delta": {"content": "".join(pieces)}, PIECES: pieces}]}
    return ChatCompletionChunk.construct(**joined)
