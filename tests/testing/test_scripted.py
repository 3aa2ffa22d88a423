import asyncio

import pytest
from langchain_core.messages import AIMessage

from cragline.core.errors import ModelError
from cragline.testing import ScriptedModel
from tests.models.chat.calls import ANSWER, REFUND, complete, failure, request


def test_a_list_is_given_in_order_and_then_fails():
    model = ScriptedModel(["One.", {"two": 2}])
    assert [model.invoke("Hi").text, asyncio.run(model.ainvoke("Hi")).text] == ["One.", '{"two": 2}']
    assert "no reply for call 3, whose purpose is generate" in str(failure(model))


def test_a_function_sees_the_messages():
    assert ScriptedModel(lambda messages: messages[-1].text.upper()).invoke("Hi").text == "HI"


def test_each_purpose_has_its_own_script():
    model = ScriptedModel({"route": ["A", "B"], "generate": "Always", "*": ["Other"]})
    purposes = ["route", "generate", "grade", "route", "generate"]
    assert [complete(model, purpose=purpose).text for purpose in purposes] == ["A", "Always", "Other", "B", "Always"]
    assert [call.purpose for call in model.calls] == purposes


def test_an_exception_is_raised_as_it_is():
    error = ModelError("Slow down.", code="model_rate_limited", retryable=True)
    assert failure(ScriptedModel([error])) is error


def test_it_streams_in_pieces_and_reports_usage():
    pieces = []
    reply = complete(ScriptedModel(ANSWER), pieces.append)
    assert pieces == ["Refunds", " take", " thirty", " days", " [", "1", "]", "."]
    assert (reply.input_tokens, reply.output_tokens, reply.estimated) == (10, 8, False)


def test_it_stops_at_the_cap():
    reply = complete(ScriptedModel(ANSWER), cap=2)
    assert (reply.text, reply.finish, reply.estimated) == ("Refunds take", "length", False)


def test_it_calls_tools_and_records_what_it_was_offered():
    model = ScriptedModel([AIMessage("", tool_calls=[{"id": "c1", "name": "refund", "args": {"amount": 5}}])])
    [call] = complete(model, tools=(REFUND,)).tool_calls
    assert (call.name, call.arguments) == ("refund", {"amount": 5})
    [seen] = model.calls
    assert (seen.tools, seen.max_tokens) == (["refund"], 64)
    assert seen.prompt == "\n\n".join(message.content for message in request().messages)


def test_a_delayed_reply_can_be_cancelled():
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(ScriptedModel(ANSWER, delay=3600).ainvoke("Hi"), 0.01))
