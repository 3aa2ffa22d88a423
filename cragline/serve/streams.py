"""Server-sent events on the wire."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from cragline.core.log import logger
from cragline.serve.errors import BUG, rejection_for

#: Proxies close a connection that stays silent, as one does while a tool or a thinking model works.
PING_SECONDS = 15.0


def frame(data: BaseModel, name: str | None = None) -> str:
    # Some clients split lines at these as well, and JSON does not escape them.
    text = data.model_dump_json().translate({0x85: r"\u0085", 0x2028: r"\u2028", 0x2029: r"\u2029"})
    return f"event: {name}\ndata: {text}\n\n" if name else f"data: {text}\n\n"


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, frames: AsyncIterator[str]) -> None:
        super().__init__(_kept_alive(frames), headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """It leaves `receive` to the exchange, which listens there for a hang-up."""
        with suppress(OSError):
            await self.stream_response(send)


async def _kept_alive(frames: AsyncIterator[str]) -> AsyncIterator[str]:
    coming = asyncio.ensure_future(_next(frames))
    try:
        while True:
            await asyncio.wait([coming], timeout=PING_SECONDS)
            if not coming.done():
                yield ": ping\n\n"
            elif ready := coming.result():
                yield ready
                coming = asyncio.ensure_future(_next(frames))
            else:
                return
    finally:
        coming.cancel()


async def _next(frames: AsyncIterator[str]) -> str | None:
    """The status has been sent, so an error becomes the last event."""
    try:
        return await anext(frames, None)
    except ClientDisconnect:
        return None
    except Exception as error:
        if (rejection := rejection_for(error)) is None:
            logger().exception("bug")
        return frame((rejection or BUG).problem, "error")
