"""A connection for each call, for the SDKs of OpenAI and Anthropic.

A pool belongs to one event loop, and LangChain leaves a stream open when its reader stops early. A client that lives
for one call works on any loop and after a fork, and closing it is certain to stop the model writing.
"""

import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import cache
from typing import Any

import httpx2
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from cragline.core.chat import ChatRequest
from cragline.models.chat.vendors.base import call


@cache
def certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _Connection(httpx2.AsyncClient):
    #: The reply of a server that was asked for a stream and sent plain JSON.
    whole: httpx2.Response | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self.whole is not None:
            self.whole.request = request  # the SDK reads from it which form of result to give
            return self.whole
        response = await super().send(request, **options)
        is_json = response.is_success and "json" in response.headers.get("content-type", "")
        if options.get("stream") and is_json and (await response.aread()).lstrip().startswith(b"{"):
            self.whole = response
        return response


async def call_once(
    sdk: Any, with_sdk: Callable[[Any], BaseChatModel], request: ChatRequest, *, shared: bool
) -> AsyncGenerator[BaseMessage]:
    """Call the model that `with_sdk` makes, without the SDK's retries. `shared` keeps the user's own HTTP client."""
    async with _Connection(verify=certificates(), follow_redirects=True) as connection:
        model = with_sdk(sdk.with_options(max_retries=0, **({} if shared else {"http_client": connection})))
        # LangChain's time-out for each chunk swallows a cancellation on Python 3.11, and the deadline with it.
        model.stream_chunk_timeout = None  # type: ignore[attr-defined]
        try:
            async with aclosing(call(model, request)) as stream:
                async for piece in stream:
                    yield piece
        except ValueError:
            if connection.whole is None:
                raise
            # No second request is made: the connection hands back the reply that it kept.
            async for piece in call(model.model_copy(update={"disable_streaming": True}), request):
                yield piece


def is_langchains(sdk: Any) -> bool:
    """Whether the SDK's HTTP client is LangChain's default, rather than one that carries the user's settings."""
    return type(sdk._client).__module__.startswith("langchain_")
