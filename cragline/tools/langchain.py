"""An existing LangChain tool under the contract."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.tools import Tool as SimpleTool
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import ValidationError

from cragline.core.errors import InvalidArguments, OutcomeUnknown, ToolError
from cragline.tools.contract import Contract, Options
from cragline.tools.parameters import SchemaParameters
from cragline.tools.results import from_json
from cragline.tools.rules import ToolContext

#: By default the tool would report to the graph's callbacks, and its result would escape through their streams.
UNWATCHED = RunnableConfig(callbacks=[])


def from_langchain(source: BaseTool, options: Options) -> Contract:
    # LangChain's errors do not say whether anything was done before them.
    failure = ToolError if options.get("effect") == "read" else OutcomeUnknown
    # Left to itself it may turn an error into an ordinary reply.
    strict = source.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})

    def run(call: dict[str, Any]) -> object:
        try:
            return _content(strict.invoke(call, UNWATCHED), failure)
        except ToolException as error:
            raise failure(str(error)) from error

    async def run_async(call: dict[str, Any]) -> object:
        try:
            return _content(await strict.ainvoke(call, UNWATCHED), failure)
        except ToolException as error:
            raise failure(str(error)) from error

    def bind(values: dict[str, Any], ctx: ToolContext) -> Callable[[], Any]:
        call = {"type": "tool_call", "name": source.name, "args": values, "id": ctx.idempotency_key or source.name}
        return partial(run_async if _is_async(source) else run, call)

    defaults: Options = {"name": source.name, "description": source.description}
    return Contract(source.invoke, bind, _Parameters(source), defaults | options)


class _Parameters(SchemaParameters):
    """The schema that LangChain shows a model, and then the validators of the tool's own model."""

    def __init__(self, source: BaseTool) -> None:
        super().__init__(convert_to_openai_function(source)["parameters"])
        self._model = source.args_schema

    def canonical(self, arguments: dict[str, Any]) -> dict[str, Any]:
        canonical = super().canonical(arguments)
        try:
            getattr(self._model, "model_validate", dict)(canonical)
        except ValidationError as error:
            # What is missing now is injected by LangChain at the call.
            if problems := [e for e in error.errors() if e["type"] != "missing"]:
                said = (f"{'.'.join(map(str, e['loc'])) or 'arguments'}: {e['msg']}" for e in problems)
                raise InvalidArguments("; ".join(said)) from error
        return canonical


def _is_async(source: BaseTool) -> bool:
    """`ainvoke` would run a sync tool in the loop's shared pool."""
    if isinstance(source, StructuredTool | SimpleTool):
        return source.coroutine is not None
    return type(source)._arun is not BaseTool._arun


def _content(reply: object, failure: type[ToolError]) -> object:
    if not isinstance(reply, ToolMessage):
        return reply
    if reply.status == "error":
        raise failure(str(reply.text))
    return from_json(str(reply.text))
