"""The real LangChain clients, against each vendor's documented replies."""

import asyncio
import json

import httpx2
import pytest

from cragline.core.chat import Message, ToolCall
from cragline.core.errors import ModelError
from cragline.core.loop import run_sync
from cragline.models.chat import ChatModel
from tests.models.chat.calls import ANSWER, ENDLESS, REFUND, SCHEMA, complete, failure, request
from tests.vendors import PATIENCE, Provider, Refuse, Say


def test_a_reply_streams_and_carries_the_providers_own_count(api):
    pieces = []
    with Provider(ANSWER) as provider:
        reply = complete(provider.model(api), pieces.append)
    [exchange] = provider.exchanges
    assert exchange.api == api
    assert len(pieces) > 3
    assert reply.text == "".join(pieces) == ANSWER
    assert (reply.input_tokens, reply.output_tokens) == (exchange.input_tokens, exchange.output_tokens)
    assert (reply.finish, reply.estimated) == ("stop", False)


@pytest.mark.parametrize("output_version", [None, "v1"])
def test_reasoning_is_counted_and_never_shown(api, output_version):
    pieces = []
    thinking = {"thinking": {"type": "adaptive"}} if api == "anthropic" else {}
    with Provider(Say(ANSWER, reasoning="The handbook says so.")) as provider:
        reply = complete(provider.model(api, output_version=output_version, **thinking), pieces.append)
    assert reply.text == "".join(pieces) == ANSWER
    assert reply.output_tokens == provider.exchanges[0].output_tokens == 13


def test_reasoning_that_uses_up_the_cap_leaves_an_empty_reply(api):
    with Provider(Say(ANSWER, reasoning=ENDLESS)) as provider:
        reply = complete(provider.model(api), cap=20)
    assert (reply.text, reply.finish, reply.output_tokens, reply.estimated) == ("", "length", 20, False)
    with pytest.raises(ModelError, match="raise reasoning_tokens"):
        reply.raise_for_finish()


def test_an_empty_reply_is_a_reply(api):
    with Provider("") as provider:
        reply = complete(provider.model(api))
    assert (reply.text, reply.finish) == ("", "stop")


@pytest.mark.parametrize("api", ["completions", "responses", "anthropic"])
def test_cached_tokens_are_a_part_of_the_input(api):
    with Provider(Say(ANSWER, cached=9)) as provider:
        reply = complete(provider.model(api))
    assert (reply.cached_tokens, reply.input_tokens) == (9, provider.exchanges[0].input_tokens)


@pytest.mark.parametrize("api", ["completions", "responses"])
def test_a_filtered_reply_says_so(api):
    with Provider(Say("I can", filtered=True)) as provider:
        assert complete(provider.model(api)).finish == "filtered"


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("api", ["completions", "responses", "anthropic"])
def test_a_refusal_is_not_taken_for_a_filter(api, streams):
    with Provider(Say("I cannot help.", refused=True, streams=streams)) as provider:
        assert complete(provider.model(api)).finish == "refused"


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ({"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}, "malformed_call"),
        ({"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}, "malformed_call"),
        ({"finish_reason": "content_filter: PROHIBITED_CONTENT"}, "content_filtered"),
        ({"finish_reason": "content_filter", "native_finish_reason": "refusal"}, "model_refused"),
    ],
)
def test_a_call_that_the_provider_rejected_is_not_passed_on_and_has_its_own_code(ending, code):
    with Provider(Say(tool=("refund", '{"amount": 5}'), ending=ending)) as provider:
        reply = complete(provider.model("completions"), tools=(REFUND,))
    assert (reply.tool_calls, reply.estimated) == ((), False)
    with pytest.raises(ModelError) as raised:
        reply.raise_for_finish()
    assert raised.value.code == code


def test_missing_usage_is_estimated_and_marked(api):
    with Provider(Say(ANSWER, reports_usage=False)) as provider:
        reply = complete(provider.model(api))
    assert (reply.input_tokens, reply.output_tokens, reply.estimated) == (25, 8, True)


@pytest.mark.parametrize("asked", [{}, {"tools": (REFUND,)}, {"reply_schema": SCHEMA}], ids=["text", "tools", "schema"])
def test_the_cap_goes_out_once_under_the_name_that_the_api_obeys(api, asked):
    with Provider(ENDLESS) as provider:
        reply = complete(provider.model(api), cap=20, **asked)
    name = {"responses": "max_output_tokens", "ollama": "num_predict"}.get(api, "max_tokens")
    assert provider.exchanges[0].caps == {name: 20}
    assert (reply.finish, reply.output_tokens, reply.estimated) == ("length", 20, False)


@pytest.mark.parametrize("name", ["gpt-5-mini", "o3", "openai/gpt-5.4"])
def test_a_reasoning_model_behind_a_proxy_gets_neither_max_tokens_nor_a_temperature(name):
    with Provider(ANSWER) as provider:
        complete(ChatModel(f"openai:{name}", base_url=f"{provider.url}/v1"))
    assert provider.exchanges[0].caps == {"max_completion_tokens": 64}
    assert "temperature" not in provider.exchanges[0].body


def test_openai_itself_gets_max_completion_tokens_through_the_users_own_http_client():
    sent = []

    def refuse(outgoing):
        sent.append(json.loads(outgoing.content))
        return httpx2.Response(503)

    with Provider(ANSWER) as provider:
        client = httpx2.AsyncClient(transport=httpx2.MockTransport(refuse))
        model = provider.model("completions", base_url="https://api.openai.com/v1", http_async_client=client)
        assert failure(model).code == "model_unavailable"
    assert [(body.get("max_tokens"), body["max_completion_tokens"]) for body in sent] == [(None, 64)]


@pytest.mark.parametrize(("own", "sent"), [(10, 10), (5000, 64)])
def test_the_lower_of_the_models_own_cap_and_the_requests_holds(api, own, sent):
    with Provider(ANSWER) as provider:
        complete(provider.model(api, **{"num_predict" if api == "ollama" else "max_tokens": own}))
    assert list(provider.exchanges[0].caps.values()) == [sent]


@pytest.mark.parametrize("endless", [ENDLESS, "退款" * 100, "0123456789" * 20], ids=["English", "Chinese", "digits"])
def test_a_server_that_ignores_the_cap_is_hung_up_on(api, endless):
    with Provider(Say(endless, fault="stall", after=40), obeys=()) as provider:
        reply = complete(provider.model(api), cap=20)
        assert provider.exchanges[0].hung_up.wait(PATIENCE)
    assert reply.text == "".join(provider.tokenize(endless)[:20])
    assert (reply.finish, reply.output_tokens, reply.estimated) == ("length", 20, True)


@pytest.mark.parametrize("cap", [20, 150])
def test_a_structured_reply_is_cut_at_the_very_token_of_its_cap(cap):
    endless = '{"all": [' + "1, " * 200
    with Provider(Say(endless, fault="stall", after=cap + 1), obeys=()) as provider:
        reply = complete(provider.model("completions"), cap=cap, reply_schema=SCHEMA)
    assert (reply.text, reply.finish) == ("".join(provider.tokenize(endless)[:cap]), "length")


def test_a_structured_reply_keeps_what_came_before_its_stream_failed():
    with Provider(Say('{"all": 1}', fault="error", after=20)) as provider:
        reply = complete(provider.model("completions"), reply_schema=SCHEMA)
    assert (reply.text, reply.finish) == ('{"all": 1}', "cut")


@pytest.mark.parametrize("asked", [{}, {"reply_schema": SCHEMA}], ids=["text", "schema"])
def test_an_event_with_no_delta_does_not_cut_a_reply(asked):
    """Azure sends its content filter's findings so."""
    choices = [{"delta": {"content": text}} for text in ("Thirty", " days", ".")]
    choices[2:2] = [{"content_filter_results": {}}]
    choices.append({"delta": {}, "finish_reason": "stop"})
    body = "".join(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n" for choice in choices)
    events = httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers={"content-type": "text/event-stream"}, text=body + "data: [DONE]\n\n")
    )
    with Provider() as provider:
        reply = complete(provider.model("completions", http_async_client=httpx2.AsyncClient(transport=events)), **asked)
    assert (reply.text, reply.finish) == ("Thirty days.", "stop")


def test_a_long_structured_reply_comes_whole():
    data = {"quotes": [f"Rule {n} holds." for n in range(30)]}
    with Provider(Say(json.dumps(data), reasoning="Let me see.")) as provider:
        reply = complete(provider.model("completions"), cap=2000, reply_schema=SCHEMA)
    assert (reply.data, reply.finish, reply.estimated) == (data, "stop", False)


@pytest.mark.parametrize(("cap", "thinking"), [(8000, 4000), (3000, 1500), (500, None)])
def test_anthropics_budget_for_thinking_is_fitted_under_the_cap(cap, thinking):
    with Provider(ANSWER) as provider:
        complete(provider.model("anthropic", thinking={"type": "enabled", "budget_tokens": 4000}), cap=cap)
    assert provider.exchanges[0].body.get("thinking", {}).get("budget_tokens") == thinking


def test_a_schema_is_sent_natively_and_its_object_comes_back(api):
    with Provider('{"route": "search"}') as provider:
        reply = complete(provider.model(api), reply_schema=SCHEMA)
    [exchange] = provider.exchanges
    assert exchange.schema["properties"] == SCHEMA["properties"]
    assert (reply.data, reply.output_tokens) == ({"route": "search"}, exchange.output_tokens)


def test_an_object_cut_off_at_the_cap_is_not_completed(api):
    with Provider('{"route": "search the whole handbook"}') as provider:
        reply = complete(provider.model(api), reply_schema=SCHEMA, cap=8)
    assert (reply.data, reply.finish) == (None, "length")


def test_a_tool_call_comes_back_and_its_result_goes_out(api):
    with Provider(Say(tool=("refund", '{"amount": 1250}')), "Done.") as provider:
        chat = ChatModel(provider.model(api))
        [call] = complete(chat, tools=(REFUND,)).tool_calls
        turns = Message(role="assistant", content="", tool_calls=(call,))
        result = Message(role="tool", content="Receipt R-88", tool_call_id=call.id)
        reply = complete(chat, tools=(REFUND,), messages=(*request().messages, turns, result))
    assert call == ToolCall(id=call.id, name="refund", arguments={"amount": 1250})
    assert "Refund an order." in provider.exchanges[0].prompt
    assert "1250" in provider.exchanges[1].prompt and "Receipt R-88" in provider.exchanges[1].prompt
    assert reply.text == "Done."


@pytest.mark.parametrize("api", ["completions", "responses", "anthropic"])
def test_a_tool_call_cut_off_in_a_number_has_no_arguments(api):
    with Provider(Say(tool=("refund", '{"amount": 1250}'))) as provider:
        [call] = complete(provider.model(api), tools=(REFUND,), cap=7).tool_calls
    assert (call.arguments, call.error) == ({}, "The call was cut off.")


@pytest.mark.parametrize("fault", ["drop", "end", "error"])
def test_a_stream_that_breaks_after_some_text_is_cut(api, fault):
    with Provider(Say(ANSWER, fault=fault, after=2)) as provider:
        reply = complete(provider.model(api))
    assert (reply.text, reply.finish, reply.estimated) == ("Refunds take", "cut", True)
    assert len(provider.exchanges) == 1


@pytest.mark.parametrize("fault", ["drop", "end", "error"])
@pytest.mark.parametrize("after", [0, 2], ids=["at once", "while reasoning"])
def test_a_stream_that_breaks_before_any_text_is_a_billable_outage(api, fault, after):
    with Provider(Say(ANSWER, reasoning="Let me see.", fault=fault, after=after)) as provider:
        error = failure(provider.model(api))
    assert (error.code, error.retryable, error.billable) == ("model_unavailable", True, True)
    assert len(provider.exchanges) == 1


def test_plain_json_in_answer_to_a_streaming_request_is_read_without_asking_again(api):
    pieces = []
    with Provider(Say(ANSWER, tool=("refund", '{"amount": 5}'), streams=False)) as provider:
        reply = complete(provider.model(api), pieces.append, tools=(REFUND,))
    assert (pieces, reply.estimated, len(provider.exchanges)) == ([ANSWER], False, 1)
    assert reply.tool_calls[0].arguments == {"amount": 5}


@pytest.mark.parametrize("asked", [{}, {"reply_schema": SCHEMA}], ids=["text", "schema"])
def test_a_model_told_not_to_stream_is_still_capped(api, asked):
    with Provider(ENDLESS) as provider:
        reply = complete(provider.model(api, disable_streaming=True), cap=20, **asked)
    assert (reply.finish, reply.output_tokens, reply.estimated) == ("length", 20, False)


def test_one_model_serves_several_event_loops_and_calls_at_once(api):
    async def together():
        return await asyncio.gather(*(chat.complete(request(cap)) for cap in (1, 2, 3)))

    with Provider(ANSWER) as provider:
        chat = ChatModel(provider.model(api))
        rounds = [asyncio.run(together()), run_sync(together()), asyncio.run(together())]
    assert [[reply.output_tokens for reply in replies] for replies in rounds] == [[1, 2, 3]] * 3


def test_cancelling_a_call_closes_its_connection(api):
    async def cancel_midway():
        begun = asyncio.Event()
        call = asyncio.create_task(ChatModel(provider.model(api)).complete(request(), lambda _: begun.set()))
        await begun.wait()
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    with Provider(Say(ANSWER, fault="stall", after=2)) as provider:
        run_sync(cancel_midway())
        assert provider.exchanges[0].hung_up.wait(PATIENCE)


def test_a_model_that_is_passed_in_is_tried_once_and_left_unchanged(api):
    with Provider(Refuse(503), ANSWER) as provider:
        model = provider.model(api)
        before = model.model_dump()
        failure(model, reply_schema=SCHEMA)
        assert len(provider.exchanges) == 1
        assert model.model_dump() == before
        assert asyncio.run(model.ainvoke("Hello")).text == ANSWER
    assert provider.exchanges[1].schema is None and 64 not in provider.exchanges[1].caps.values()
