"""An MCP server's tools under the contract: only those that are listed, and only as they were when pinned."""

import json
import re
import weakref
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from filelock import FileLock
from pydantic import ValidationError

from cragline.core.chat import ToolSchema
from cragline.core.errors import ToolError, UsageError
from cragline.core.loop import run_sync
from cragline.core.record import Record
from cragline.tools.contract import Contract, Options, Tool
from cragline.tools.parameters import SchemaParameters
from cragline.tools.rules import ToolContext

if TYPE_CHECKING:
    from cragline.tools.mcp_session import McpSession

START_SECONDS = 60


class Pins(Record):
    format: Literal[1] = 1
    tools: dict[str, ToolSchema] = {}


class MCPTools(list[Tool]):
    """A list of tools that share one connection. It closes with a `with` block, or when the tools are dropped."""

    def __init__(self, tools: Iterable[Tool], session: "McpSession") -> None:
        super().__init__(tools)
        self._session = session

    def close(self) -> None:
        """Close the connection, and stop the server if it was started as a command."""
        run_sync(self._session.close())

    def __enter__(self) -> Self:
        """Return the tools, whose connection is closed at the end of the `with` block."""
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def mcp_tools(
    server: str | Sequence[str],
    tools: Iterable[str] | Mapping[str, Options],
    *,
    pins: str | Path | None = None,
    headers: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
) -> MCPTools:
    """Connect to an MCP server, and return the named tools.

    `server` is a URL, or a command as a list. Each tool is a write unless its options say not.

    Their descriptions and schemas are pinned as first seen: in the file `pins`, or else for the life of the process.

    With `pins`, the agent starts even when the server is down. An unreachable server is `Unavailable`, 401 and 403 are
    `Forbidden`, 429 is `RateLimited`, and "invalid params" is `InvalidArguments`. A result's `structuredContent` is
    given beside its text, unless they say the same.
    """
    try:
        from cragline.tools.mcp_session import McpSession
    except ImportError as error:
        raise UsageError("MCP tools need the MCP SDK; install cragline's `mcp` extra.") from error
    if not isinstance(tools, Mapping):
        tools = {name: Options() for name in ([tools] if isinstance(tools, str) else tools)}
    session = McpSession(server, headers or {}, env or {})
    weakref.finalize(session, session.link.drop)
    try:
        pinned = _pin_in(Path(pins), session, tools) if pins else _pin(Pins(), session, tools)
        return MCPTools([_tool(pinned.tools[name], session, options) for name, options in tools.items()], session)
    except BaseException:
        run_sync(session.close())
        raise


def _tool(pinned: ToolSchema, session: "McpSession", options: Options) -> Tool:
    async def call(values: dict[str, Any], ctx: ToolContext) -> object:
        return await session.call(pinned, values, ctx.idempotency_key, made.card)

    defaults = Options(name=re.sub(r"[^A-Za-z0-9_-]", "_", pinned.name)[:64], description=pinned.description)
    made: Contract = Contract(
        lambda **values: run_sync(call(values, ToolContext())),
        lambda values, ctx: partial(call, values, ctx),
        SchemaParameters(pinned.parameters),
        defaults | options,
    )
    return made


def _pin(pins: Pins, session: "McpSession", names: Iterable[str]) -> Pins:
    """Adds the tools that have no pin yet. With none to add, the server is left alone until the first call."""
    if not (new := [name for name in names if name not in pins.tools]):
        return pins
    try:
        offered = run_sync(session.listing(START_SECONDS))
    except ToolError as error:
        raise UsageError(f"{str(error).rstrip('.')}; check its address or command, and its credentials.") from error
    if missing := [name for name in new if name not in offered]:
        raise UsageError(f"The MCP server has no tool {missing[0]}; choose from: {', '.join(offered)}.")
    return Pins(tools=pins.tools | {name: offered[name] for name in new})


def _pin_in(file: Path, session: "McpSession", names: Iterable[str]) -> Pins:
    try:
        known = _load(file)
        if (pins := _pin(known, session, names)) != known:
            with FileLock(f"{file}.lock"):  # workers start together
                pins = Pins(tools=pins.tools | _load(file).tools)
                draft = Path(f"{file}.new")
                draft.write_text(json.dumps(pins.model_dump(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
                draft.replace(file)
    except OSError as error:
        raise UsageError(f"{file} cannot be used for pins ({error.strerror}); name a file you can write.") from error
    return pins


def _load(file: Path) -> Pins:
    try:
        return Pins.model_validate_json(file.read_text(encoding="utf-8-sig")) if file.exists() else Pins()
    except (ValidationError, UnicodeError) as error:
        raise UsageError(f"{file} is damaged or newer than cragline; restore it, or delete it to pin again.") from error
