import asyncio
import threading
from typing import Annotated

import pytest
from langchain_core import tools as lc
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, field_validator

from cragline.tools import InvalidArguments, NotFound, OutcomeUnknown, ToolError, tool
from tests.tools.calling import call, context


@lc.tool
def stock(sku: str, shelf: int = 1) -> dict:
    """Count what is on a shelf."""
    if sku == "tent":
        raise NotFound("No such item.")
    return {"sku": sku, "shelf": shelf}


def test_it_keeps_its_name_and_schema_and_counts_as_a_write():
    card = tool(stock).card
    assert (card.name, card.description) == ("stock", "Count what is on a shelf.")
    assert (card.effect, card.approval, list(card.parameters["properties"])) == ("write", True, ["sku", "shelf"])


def test_its_result_and_our_typed_errors_come_through():
    assert call(tool(stock, effect="read"), sku="rope").text == "sku: rope\nshelf: 1"
    with pytest.raises(NotFound):
        call(tool(stock), sku="tent")


def test_its_arguments_are_canonical_and_unknown_ones_are_refused():
    assert repr(tool(stock).validate({"sku": "x", "shelf": 1.0})) == repr(tool(stock).validate({"sku": "x"}))
    with pytest.raises(InvalidArguments, match="colour"):
        tool(stock).validate({"sku": "x", "colour": "red"})


def test_its_own_validators_run_before_anything_is_approved():
    class Letter(BaseModel):
        to: str

        @field_validator("to")
        @classmethod
        def _an_address(cls, to):
            assert "@" in to, "needs an @"
            return to

    send = lc.StructuredTool.from_function(lambda to: "sent", name="send", description="Send.", args_schema=Letter)
    with pytest.raises(InvalidArguments, match="needs an @"):
        tool(send).validate({"to": "ann"})


def test_an_async_tool_gets_the_idempotency_key_as_its_call_id():
    @lc.tool
    async def send(call_id: Annotated[str, lc.InjectedToolCallId]) -> str:
        """Send."""
        return call_id

    assert call(tool(send)).text == "key-1"


def test_a_sync_tool_runs_in_a_daemon_thread():
    where = lc.Tool("where", lambda _: threading.current_thread().daemon and "daemon", "Say where.")
    [parameter] = tool(where).card.parameters["properties"]
    assert call(tool(where), **{parameter: "x"}).text == "daemon"


def test_a_tool_with_a_json_schema_is_checked_against_it():
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 3}}, "required": ["n"]}
    double = tool(lc.StructuredTool(name="double", description="Double.", args_schema=schema, func=lambda n: n * 2))
    assert call(double, n=3).text == "6"
    with pytest.raises(InvalidArguments, match="maximum"):
        call(double, n=4)


@pytest.mark.parametrize(("effect", "kind"), [("read", ToolError), ("write", OutcomeUnknown)])
def test_an_error_that_langchain_would_swallow_is_never_a_success(effect, kind):
    def charge():
        raise lc.ToolException("The bank hung up.")

    handled = lc.StructuredTool.from_function(charge, description="Charge.", handle_tool_error=True)
    with pytest.raises(ToolError, match="hung up") as raised:
        call(tool(handled, effect=effect))
    assert type(raised.value) is kind


def test_its_result_does_not_escape_through_the_callers_stream():
    async def node(_):
        await tool(stock).call({"sku": "rope", "shelf": 1}, context())

    async def events():
        return [event["event"] async for event in RunnableLambda(node).astream_events(None)]

    assert asyncio.run(events()) == ["on_chain_start", "on_chain_stream", "on_chain_end"]
