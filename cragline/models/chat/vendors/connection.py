"""Connections for the SDKs of OpenAI and Anthropic.

A connection belongs to one event loop, and LangChain leaves a stream open when its reader stops early. So a call has a
client to itself, and hands it on to the loop's next call only after a whole reply. Otherwise the client is closed,
which is certain to stop the model writing.
"""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from functools import cache
from typing import Any

import httpx2
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from cragline.core.chat import ChatRequest
from cragline.models.chat.vendors.base import call

#: For each event loop.
MOST_IDLE = 64
#: Many servers close an idle connection after five seconds, and a request that meets that close is lost.
IDLE_SECONDS = 4.0


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _Connection(httpx2.AsyncClient):
    #: The reply of a server that was asked for a stream and sent plain JSON.
    whole: httpx2.Response | None = None
    last: httpx2.Response | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self.whole is not None:
            self.whole.request = request  # the SDK reads from it which form of result to give
            return self.whole
        self.last = response = await super().send(request, **options)
        is_json = response.is_success and "json" in response.headers.get("content-type", "")
        if options.get("stream") and is_json and (await response.aread()).lstrip().startswith(b"{"):
            self.whole = response
        return response


class _Idle:
    """The connections that wait on one event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.connections: list[_Connection] = []
        #: A loop closes its asynchronous generators as it shuts down, and gives no other notice of that.
        self.life = self._life(loop)

    async def _life(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None]:
        try:
            yield
        finally:
            _idle.pop(loop, None)
            while self.connections:
                await self.connections.pop().aclose()


_idle: dict[asyncio.AbstractEventLoop, _Idle] = {}


@asynccontextmanager
async def _borrowed() -> AsyncIterator[_Connection]:
    loop = asyncio.get_running_loop()
    if (idle := _idle.get(loop)) is None:
        for closed in [other for other in list(_idle) if other.is_closed()]:  # without shutting down
            _idle.pop(closed, None)
        idle = _idle[loop] = _Idle(loop)
        await anext(idle.life)
    connection = idle.connections.pop() if idle.connections else _new()
    is_kept = False
    try:
        yield connection
        is_over = connection.last is None or connection.last.is_closed
        is_kept = is_over and _idle.get(loop) is idle and len(idle.connections) < MOST_IDLE
    finally:
        if is_kept:
            connection.whole = connection.last = None
            connection.cookies.clear()  # the next call may be made with another account's key
            idle.connections.append(connection)
        else:
            await connection.aclose()


def _new() -> _Connection:
    limits = httpx2.Limits(max_keepalive_connections=4, keepalive_expiry=IDLE_SECONDS)
    return _Connection(verify=_certificates(), follow_redirects=True, limits=limits)


async def call_once(
    sdk: Any,
    with_sdk: Callable[[Any], BaseChatModel],
    request: ChatRequest,
    messages: list[BaseMessage],
    *,
    shared: bool,
) -> AsyncGenerator[BaseMessage]:
    """Call the model that `with_sdk` makes, without the SDK's retries. `shared` keeps the user's own HTTP client."""
    async with _borrowed() as connection:
        model = with_sdk(sdk.with_options(max_retries=0, **({} if shared else {"http_client": connection})))
        # LangChain's time-out for each chunk swallows a cancellation on Python 3.11, and the deadline with it.
        model.stream_chunk_timeout = None  # type: ignore[attr-defined]
        try:
            async with aclosing(call(model, request, messages)) as stream:
                async for piece in stream:
                    yield piece
        except ValueError:
            if connection.whole is None:
                raise
            # No second request is made: the connection hands back the reply that it kept.
            async for piece in call(model.model_copy(update={"disable_streaming": True}), request, messages):
                yield piece


def is_langchains(sdk: Any) -> bool:
    """Whether the SDK's HTTP client is LangChain's default, rather than one that carries the user's settings."""
    return type(sdk._client).__module__.startswith("langchain_")
