"""One connection to an MCP server, on the official SDK. It is opened when needed, and again when it has died."""

import asyncio
import json
import sys
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, ContentBlock

from cragline.core.chat import ToolSchema
from cragline.core.errors import (
    Forbidden,
    InvalidArguments,
    NotFound,
    OutcomeUnknown,
    ToolError,
    Unavailable,
    UsageError,
)
from cragline.core.loop import background_loop
from cragline.core.secrets import Secrets
from cragline.core.tools import ToolCard
from cragline.tools.results import from_json
from cragline.tools.wire import REFUSALS, clean_headers, credentials, status_error

T = TypeVar("T")

KEY_IN_META = "cragline/idempotency-key"
MAX_PAGES = 100
#: The JSON-RPC code under which `_Http` passes on a status. It is outside the range that the protocol reserves.
_TURNED_AWAY = -40300


class _Http(httpx2.AsyncClient):
    """Turns a status that refuses a call into the call's JSON-RPC error, since the SDK reports every status alike."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        status = response.status_code
        # The protocol gives 400 and 404 meanings of their own.
        if status in (400, 404) or status not in REFUSALS or request.method != "POST":
            return response
        if json.loads(request.content).get("method") != "tools/call":
            return response
        await response.aclose()
        told = {"status": status, "headers": {"retry-after": response.headers.get("retry-after", "")}}
        error = {"code": _TURNED_AWAY, "message": f"The MCP server replied {status}.", "data": told}
        return httpx2.Response(status, json={"jsonrpc": "2.0", "id": None, "error": error}, request=request)


class ClientHolder:
    """The SDK's client must be opened and closed by one task, so a task on the background loop holds it."""

    def __init__(self, server: str | Sequence[str], headers: Mapping[str, str], env: Mapping[str, str]) -> None:
        self._server, self._headers, self._env = server, headers, env
        self._holder: asyncio.Task[None] | None = None
        self._opened: asyncio.Future[Client | None] | None = None
        #: Why the server last turned a request away, which tells why a connection or a listing failed.
        self.refusal: ToolError | None = None

    @property
    def is_open(self) -> bool:
        return bool(self._holder and not self._holder.done() and self._opened and self._opened.done())

    async def client(self) -> Client:
        if not self._holder or not self._opened or self._holder.done():
            self._opened = asyncio.get_running_loop().create_future()
            self._holder = asyncio.create_task(self._hold(self._opened))
        # Shielded: a slow start outlives the call that gave up on it, and serves the next.
        if client := await asyncio.shield(self._opened):
            return client
        raise ConnectionError

    async def close(self) -> None:
        holder, self._holder = self._holder, None
        if holder:
            holder.cancel()
            await asyncio.wait([holder])

    def drop(self) -> None:
        """Close from any thread, without waiting."""
        if holder := self._holder:
            holder.get_loop().call_soon_threadsafe(holder.cancel)

    async def _hold(self, opened: "asyncio.Future[Client | None]") -> None:
        try:
            async with AsyncExitStack() as stack:
                client = Client(await self._transport(stack), cache=None, validate_tool_results=False)
                opened.set_result(await stack.enter_async_context(client))
                await asyncio.Future()
        except Exception:
            pass  # each call that was using the connection fails by itself
        finally:
            if not opened.done():
                opened.set_result(None)

    async def _transport(self, stack: AsyncExitStack) -> Any:
        if not isinstance(self._server, str):
            command, *args = map(str, self._server)
            process = StdioServerParameters(command=command, args=args, env=dict(self._env))
            return stdio_client(process, sys.__stderr__ or sys.stderr)  # a notebook's has no file descriptor
        timeout, hooks = httpx2.Timeout(None, connect=30), {"response": [self._note]}
        http = _Http(headers=dict(self._headers), timeout=timeout, event_hooks=hooks)
        return streamable_http_client(self._server, http_client=await stack.enter_async_context(http))

    async def _note(self, response: httpx2.Response) -> None:
        if (status := response.status_code) in (401, 403, 429):
            self.refusal = status_error(status, response.headers, f"The MCP server replied {status}.", write=False)


class McpSession:
    def __init__(self, server: str | Sequence[str], headers: Mapping[str, str], env: Mapping[str, str]) -> None:
        if not server or (isinstance(server, str) and not server.startswith(("http://", "https://"))):
            raise UsageError('An MCP server is an http(s) URL, or a command as a list, such as ["python", "shop.py"].')
        headers = clean_headers(headers)
        self.link = ClientHolder(server, headers, env)
        url = httpx2.URL(server if isinstance(server, str) else "")
        keys = [value for name, value in [*env.items(), *url.params.items()] if _names_a_secret(name)]
        self._secrets = Secrets([*credentials(headers), *keys, url.password])

    async def listing(self, seconds: float) -> dict[str, ToolSchema]:
        """What the server offers now. However this fails, no tool has been called."""
        self.link.refusal = None
        try:
            async with asyncio.timeout(seconds):
                return await self._list_or_reconnect()
        except Exception:
            # Not chained: the SDK's errors quote the URL, which may hold a key.
            raise self.link.refusal or Unavailable("The MCP server cannot be reached.") from None

    async def call(self, pinned: ToolSchema, values: dict[str, Any], key: str, card: ToolCard) -> object:
        """May be awaited on any loop."""
        return await _on_background_loop(self._call(pinned, values, key, card))

    async def close(self) -> None:
        await self.link.close()

    async def _call(self, pinned: ToolSchema, values: dict[str, Any], key: str, card: ToolCard) -> object:
        if (await self.listing(card.timeout / 2)).get(pinned.name) != pinned:
            raise Forbidden(f"The MCP server has changed or withdrawn {pinned.name} since it was pinned.")
        try:
            meta: Any = {KEY_IN_META: key} if key and card.effect == "write" else None
            result = await (await self.link.client()).call_tool(pinned.name, values, meta=meta)
        except MCPError as error:
            if error.code == _TURNED_AWAY:
                raise status_error(error.data["status"], error.data["headers"], error.message, write=False) from None
            kind = {INVALID_PARAMS: InvalidArguments, METHOD_NOT_FOUND: NotFound}.get(error.code, OutcomeUnknown)
            raise kind(f"The MCP server said: {self._secrets.hide(error.message)}") from None
        except Exception as error:
            raise OutcomeUnknown(f"The MCP server gave no usable reply ({type(error).__name__}).") from None
        text = self._secrets.hide(_text(result))
        if result.is_error:
            # MCP does not say whether the tool acted before it failed.
            raise (ToolError if card.effect == "read" else OutcomeUnknown)(text)
        if _adds_data(result):
            data = self._secrets.hide(json.dumps(result.structured_content))
            return {"text": from_json(text), "data": _parsed(data)}
        return from_json(text)

    async def _list_or_reconnect(self) -> dict[str, ToolSchema]:
        was_open = self.link.is_open
        try:
            return await self._list()
        except Exception:
            if not was_open or self.link.refusal:
                raise
        await self.link.close()  # the server has restarted, or its process has ended
        return await self._list()

    async def _list(self) -> dict[str, ToolSchema]:
        client, cursor, offered = await self.link.client(), None, {}
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            for t in page.tools:
                offered[t.name] = ToolSchema(name=t.name, description=t.description or "", parameters=t.input_schema)
            if not (cursor := page.next_cursor):
                break
        return offered


async def _on_background_loop(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, background_loop()))


def _names_a_secret(name: str) -> bool:
    return any(word in name.lower() for word in ("key", "token", "secret", "pass", "auth", "credential"))


def _text(result: CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content)
    return "\n".join(map(_block_text, result.content))


def _adds_data(result: CallToolResult) -> bool:
    """Whether the structured content is more than the text over again, which the protocol recommends as a copy."""
    data = result.structured_content
    if not result.content or data in (None, {}):
        return False
    texts = [_block_text(block) for block in result.content]
    # The SDKs wrap what is not an object, and give each item of a list a block of its own.
    inner = data["result"] if isinstance(data, dict) and list(data) == ["result"] else data
    return not any(said in ([data], [inner], inner) for said in (texts, [*map(_parsed, texts)]))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _block_text(block: ContentBlock) -> str:
    match block.type:
        case "text":
            return block.text
        case "resource":
            return getattr(block.resource, "text", f"({block.resource.uri} is not text)")
        case "resource_link":
            return f"{block.name}: {block.uri}"
    return f"({block.type} left out)"
