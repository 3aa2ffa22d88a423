"""A model's reasoning goes back to it with the results of its tool calls."""

import pytest
from langchain_core.messages import AIMessage

from cragline.core.chat import ChatReply, Message
from cragline.models.chat import ChatModel
from cragline.testing import ScriptedModel
from tests.models.chat.calls import ANSWER, REFUND, complete, failure, request
from tests.vendors import DIALECTS, SIGNATURE, Provider, Refuse, Say

THOUGHT = "The order is within thirty days."
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
#: Each provider's API, the settings of its client, and what it must get back.
PROVIDERS = {
    "deepseek": ("completions", {}, THOUGHT),
    "gemini": ("completions", {}, SIGNATURE),
    "openrouter": ("completions", {}, SIGNATURE),
    "responses": ("responses", {}, "rs_1"),
    "anthropic": ("anthropic", THINKING, SIGNATURE),
    "ollama": ("ollama", {"reasoning": True}, THOUGHT),
}


def calling(**fields):
    return Say(**{"reasoning": THOUGHT, "tool": ("refund", '{"amount": 20}')} | fields)


def ask(chat):
    """The reply as a journal gives it back."""
    return ChatReply.model_validate_json(complete(chat, tools=(REFUND,), cap=2048).model_dump_json())


def going_on(reply):
    said = Message(role="assistant", content="", tool_calls=reply.tool_calls, state=reply.state)
    result = Message(role="tool", content="Receipt R-88", tool_call_id=reply.tool_calls[0].id)
    return {"tools": (REFUND,), "cap": 2048, "messages": (*request().messages, said, result)}


@pytest.mark.parametrize("output_version", [None, "v1"])
@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("name", PROVIDERS)
def test_a_provider_gets_its_reasoning_back_as_it_gave_it(name, streams, output_version):
    api, settings, wanted = PROVIDERS[name]
    with Provider(calling(streams=streams), ANSWER, dialect=name if name in DIALECTS else None) as provider:
        reply = ask(provider.model(api, output_version=output_version, **settings))
        after_a_restart = provider.model(api, output_version=output_version, **settings)
        assert complete(after_a_restart, **going_on(reply)).text == ANSWER
    first, second = provider.exchanges
    assert wanted in str(second.body) and str(second.body).count("call_7") <= 3
    assert "Receipt R-88" in second.prompt and "20" in second.prompt
    assert reply.state["tokens"] == first.output_tokens


def test_a_reply_with_no_reasoning_or_no_call_has_no_state(api):
    with Provider(calling(reasoning=""), Say(ANSWER, reasoning=THOUGHT)) as provider:
        chat = ChatModel(provider.model(api))
        assert ["state" in ask(chat).model_dump() for _ in range(2)] == [False, False]


@pytest.mark.parametrize("name", ["deepseek", "gemini", "anthropic"])
def test_a_model_that_takes_over_is_not_sent_anothers_state_and_can_still_go_on(name):
    with Provider(calling(), dialect="openrouter") as first:
        reply = ask(first.model("completions"))
    api, settings, _ = PROVIDERS[name]
    with Provider(ANSWER, dialect=name) as second:
        chat = ChatModel(second.model(api, model="other", **settings))
        if name != "anthropic":
            assert failure(chat, **going_on(reply)).retry_after == 0
        assert complete(chat, **going_on(reply)).text == ANSWER
    assert THOUGHT not in str(second.exchanges[0].body) and SIGNATURE not in str(second.exchanges[0].body)


def test_a_server_that_will_not_take_its_reasoning_back_is_not_sent_it_again():
    refusal = Refuse(400, "'messages.2' : property 'reasoning_content' is unsupported")
    with Provider(calling(), lambda exchange: refusal if THOUGHT in exchange.prompt else ANSWER) as provider:
        reply = ask(chat := ChatModel(provider.model("completions")))
        assert failure(chat, **going_on(reply)).retryable
        assert complete(chat, **going_on(reply)).text == ANSWER


def test_half_a_character_in_the_reasoning_is_replaced_so_that_it_can_be_stored():
    with Provider(calling(reasoning="Smile \ud83d")) as provider:
        assert "Smile \ufffd" in str(ask(provider.model("completions")).state)


def test_any_other_model_gets_back_its_blocks_and_fields_bytes_included():
    blocks = [{"type": "reasoning_content", "reasoning_content": {"redacted_content": b"\xff\x00"}}]
    calls = [{"id": "a", "name": "refund", "args": {"amount": 20}}]
    said = AIMessage(blocks, tool_calls=calls, additional_kwargs={"signatures": {"a": SIGNATURE}})

    class Thinking(ScriptedModel):
        async def astream(self, messages, **_):
            seen.append(messages)
            yield said

        def bind_tools(self, _tools):
            return self

    seen, chat = [], ChatModel(Thinking(""))
    complete(chat, **going_on(ask(chat)))
    assert (seen[1][2].content, seen[1][2].additional_kwargs) == (blocks, said.additional_kwargs)
