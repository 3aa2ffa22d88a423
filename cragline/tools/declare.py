"""`tool`: a function or a LangChain tool, made into a Tool."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack, overload

import docstring_parser

from cragline.core.errors import UsageError
from cragline.tools.contract import Contract, Options, Tool
from cragline.tools.parameters import from_signature
from cragline.tools.rules import ToolContext

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


@overload
def tool(source: "Callable[..., Any] | BaseTool", /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(source: Any = None, /, **options: Unpack[Options]) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a sync or async function, or of a LangChain tool.

    It counts as a write, which waits for approval and is never blindly retried, unless it says `effect="read"`.

    Unknown arguments, NaN, infinity, nesting deeper than 32 and more than 100,000 characters are refused. A unit test
    can call the tool as its function, passing `ToolContext(principal=...)` for `ctx`.

    A LangChain tool keeps its name and schema, gets the idempotency key as its tool call id, and inherits no callbacks.
    Its `ToolException` is a `ToolError` from a read and `OutcomeUnknown` from a write, whatever `handle_tool_error`
    says.
    """
    return partial(tool, **options) if source is None else declared(source, options)


def declared(source: Any, options: Options) -> Contract:
    if isinstance(source, Contract):
        if options:
            raise UsageError(f"{source.name} is a tool already; give it its options where it is made.")
        return source
    if hasattr(source, "tool_call_schema"):
        from cragline.tools.langchain import from_langchain

        return from_langchain(source, options)
    if not callable(source):
        raise UsageError(f"A tool is made from a function or a LangChain tool, not from {source!r}.")
    return _from_function(source, options)


def _from_function(function: Callable[..., Any], options: Options) -> Contract:
    named = function.func if isinstance(function, partial) else function
    name = options.get("name") or getattr(named, "__name__", type(named).__name__)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"{name} is a generator, which does nothing when called; return a list instead.")
    doc = docstring_parser.parse(inspect.getdoc(named) or "")
    notes = {p.arg_name: " ".join(p.description.split()) for p in doc.params if p.description}
    parameters, contexts = from_signature(function, name, notes)

    def bind(values: dict[str, Any], ctx: ToolContext) -> Callable[[], Any]:
        return partial(function, **values, **dict.fromkeys(contexts, ctx))

    description = (doc.description or "").strip() or name.replace("_", " ")
    return Contract(function, bind, parameters, {"name": name, "description": description, **options})
