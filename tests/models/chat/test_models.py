"""Specs, cards, and LangChain models other than the three vendors'."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from langchain_core.language_models import BaseChatModel, FakeListChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph

from cragline.core.chat import Price
from cragline.core.errors import UsageError
from cragline.models.chat import ChatModel
from cragline.testing import ScriptedModel
from tests.models.chat.calls import ANSWER, ENDLESS, REFUND, SCHEMA, complete, failure, request
from tests.vendors import KEY, Provider


class Plain(BaseChatModel):
    """Cannot stream or call tools, and tells which cap it was given."""

    max_output_tokens: int | None = None
    max_retries: int = 0
    _llm_type = "plain"

    def _generate(self, messages, stop=None, run_manager=None):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(f"My cap is {self.max_output_tokens}."))])


@pytest.fixture
def keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


@pytest.mark.parametrize(
    ("model", "options", "advice"),
    [
        ("gpt-4o-mini", {}, "write provider:name"),
        ("", {}, "write provider:name"),
        ("openai:", {}, "write provider:name"),
        ("http://ann:sesame@localhost:8000", {}, r"'http://\*\*\*@localhost:8000' does not name a chat model"),
        ("openai:gpt-4o-mini", {}, "OPENAI_API_KEY is not set"),
        ("anthropic:claude-haiku-4-5", {}, "ANTHROPIC_API_KEY is not set"),
        ("openai:x", {"base_url": "localhost:8000"}, "write it like http://"),
        ("ollama:x", {"base_url": "http://localhost:port"}, "write it like http://"),
        ("ollama:x", {"window": 0}, "window cannot be 0"),
        (Plain(), {"base_url": "http://localhost"}, "set it on the model object"),
        (Plain().bind(stop=["x"]), {}, "is not a chat model"),
    ],
)
def test_a_model_that_cannot_be_made_gets_one_sentence_with_the_fix(model, options, advice):
    with pytest.raises(UsageError, match=advice):
        ChatModel(model, **options)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])
def test_a_missing_extra_is_named(provider, monkeypatch):
    monkeypatch.setitem(sys.modules, f"langchain_{provider}", None)
    with pytest.raises(UsageError, match=f"{provider} extra; run: pip install langchain-{provider}"):
        ChatModel(f"{provider}:some-model")


def test_another_provider_needs_langchain(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain.chat_models", None)
    with pytest.raises(UsageError, match="'groq' is not one of openai, anthropic and ollama; for another, install"):
        ChatModel("groq:llama")


def test_another_provider_is_made_by_langchain_without_retries(monkeypatch):
    def init_chat_model(name, *, model_provider, max_retries=2):
        if model_provider != "groq":
            raise ValueError(f"Unsupported provider\n{model_provider}.")
        return ScriptedModel(f"{name} retries {max_retries} times")

    monkeypatch.setitem(sys.modules, "langchain.chat_models", SimpleNamespace(init_chat_model=init_chat_model))
    assert complete(ChatModel("groq:llama")).text == "llama retries 0 times"
    with pytest.raises(UsageError, match=r"^Cannot set up grok:llama: Unsupported provider grok\.$"):
        ChatModel("grok:llama")


def test_a_key_is_sent_without_the_newline_it_was_pasted_with(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    with Provider(ANSWER) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
        complete(ChatModel("openai:gpt-4o-mini"))
    assert provider.exchanges[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_key_with_a_stray_character_is_refused_unseen(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"“{KEY}”")
    with pytest.raises(UsageError, match=r"^OPENAI_API_KEY holds characters that no key has; copy the key again\.$"):
        ChatModel("openai:gpt-4o-mini")


@pytest.mark.usefixtures("keys")
def test_a_hosted_model_has_its_published_price_and_window():
    card = ChatModel("openai:gpt-4o-mini").card
    assert (card.name, card.window) == ("openai:gpt-4o-mini", 128_000)
    assert card.price == Price(input=0.15, output=0.6, cached_input=0.075)
    assert ChatModel("anthropic:claude-haiku-4-5").card.price == Price(
        input=1, output=5, cached_input=0.1, cache_write=1.25
    )


@pytest.mark.usefixtures("keys")
@pytest.mark.parametrize(
    ("spec", "is_local"),
    [
        ("openai:gpt-oss-120b", True),
        ("openai:deepseek-chat", True),
        ("ollama:deepseek-r1", True),
        ("ollama:gpt-4o-mini", True),
        ("openai:a-model-of-our-own", False),
    ],
)
def test_a_local_or_unknown_model_has_no_price(spec, is_local, silent):
    assert ChatModel(spec, base_url=silent if is_local else None).card.price is None


@pytest.mark.usefixtures("keys")
@pytest.mark.parametrize("spec", ["openai:gpt-4o-mini", "anthropic:claude-haiku-4-5"])
def test_a_closed_model_behind_a_gateway_has_its_makers_price(spec, silent):
    assert ChatModel(spec, base_url=silent).card.price == ChatModel(spec).card.price is not None


def test_a_compatible_host_is_priced_by_its_address_at_its_dearest_hour():
    price = ChatModel("openai:deepseek-chat-v3-0324", base_url="https://api.deepseek.com/v1").card.price
    assert (price.input, price.output) == (0.27, 1.1)


@pytest.mark.usefixtures("keys")
def test_the_window_stops_below_a_dearer_tier_unless_a_larger_one_is_given():
    usual, long = ChatModel("openai:gpt-5.4").card, ChatModel("openai:gpt-5.4", window=1_000_000).card
    assert (usual.window, usual.price.input, usual.price.output) == (272_000, 2.5, 15)
    assert (long.window, long.price.input, long.price.output) == (1_000_000, 5, 22.5)


def test_priority_service_has_its_own_price():
    from langchain_openai import ChatOpenAI

    assert ChatModel(ChatOpenAI(model="gpt-4o-mini", api_key=KEY, service_tier="priority")).card.price.input == 0.25


def test_a_given_price_and_window_win():
    card = ChatModel(Plain(), price=Price(input=1, output=2), window=900).card
    assert (card.price, card.window) == (Price(input=1, output=2), 900)


@pytest.mark.usefixtures("keys")
@pytest.mark.parametrize(
    ("spec", "reasons"),
    [
        ("openai:gpt-4o-mini", False),
        ("openai:gpt-5-mini", True),
        ("anthropic:claude-haiku-4-5", False),
        ("ollama:deepseek-r1:8b", True),
        ("ollama:llama3.2", False),
    ],
)
def test_the_card_says_whether_the_model_reasons(spec, reasons, silent):
    assert ChatModel(spec, base_url=silent).card.reasons is reasons


@pytest.mark.parametrize(("own", "given", "window"), [(None, None, 8192), (2048, None, 2048), (2048, 512, 512)])
def test_ollama_is_told_the_window_that_is_packed_for(own, given, window):
    with Provider(ANSWER) as provider:
        chat = ChatModel(provider.model("ollama", num_ctx=own), window=given)
        complete(chat)
    assert chat.card.window == provider.exchanges[0].body["options"]["num_ctx"] == window


def test_an_ollama_spec_keeps_its_tag_and_takes_the_openai_style_address():
    with Provider(ANSWER) as provider:
        complete(ChatModel("ollama:llama3.2:1b", base_url=f"{provider.url}/v1/"))
    assert provider.exchanges[0].body["model"] == "llama3.2:1b"


def test_a_model_that_cannot_stream_is_capped_on_a_copy():
    model, pieces = Plain(), []
    reply = complete(model, pieces.append)
    assert (pieces, reply.estimated, model.max_output_tokens) == (["My cap is 64."], True, None)


def test_a_model_without_tool_calling_says_so():
    assert not ChatModel(Plain()).card.calls_tools
    error = failure(Plain(), tools=(REFUND,))
    assert "cannot call tools" in str(error) and not error.billable


def test_retries_that_cannot_be_turned_off_are_warned_of():
    with pytest.warns(UserWarning, match="make it with max_retries=0"):
        ChatModel(Plain(max_retries=2))


def test_a_fake_that_streams_letter_by_letter_keeps_its_place_and_is_not_cut_short():
    chat = ChatModel(FakeListChatModel(responses=[ANSWER, "{'route': 'faq'}"]))
    assert complete(chat, cap=10).text == ANSWER
    assert complete(chat, reply_schema=SCHEMA).data == {"route": "faq"}


@pytest.mark.parametrize(
    "fake", [FakeListChatModel(responses=[ENDLESS]), GenericFakeChatModel(messages=iter([ENDLESS]))], ids=type
)
def test_a_fake_that_knows_no_cap_is_cut_at_it(fake):
    reply = complete(fake, cap=10)
    assert (reply.finish, reply.output_tokens) == ("length", 10)
    assert reply.text.removesuffix(" a") == ("and on " * 5).strip()


def test_chinese_that_comes_a_sentence_at_a_time_is_cut_near_the_cap():
    reply = complete(GenericFakeChatModel(messages=iter([("退款" * 15 + " ") * 20])), cap=20)
    assert (reply.text.count("退款"), reply.overran) == (30, True)


def test_a_whole_reply_that_ignored_the_cap_is_kept_and_counted_in_full():
    reply = complete(FakeListChatModel(responses=["7" * 300], disable_streaming=True), cap=20)
    assert (len(reply.text), reply.output_tokens, reply.estimated) == (300, 300, True)


def test_a_model_without_native_structured_output_is_shown_the_schema():
    model = ScriptedModel([{"route": "faq"}])
    complete(model, reply_schema=SCHEMA)
    system, _ = model.calls[0].messages
    assert system.text.startswith("Be brief.") and '"required": ["route"]' in system.text


def parent_graph(model):
    async def node(_):
        await ChatModel(model).complete(request(), get_stream_writer())
        return {"messages": [await ScriptedModel("Goodbye").ainvoke("Hello")]}

    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile()


@pytest.mark.parametrize("model", [ScriptedModel("My cap is"), Plain()], ids=["streaming", "whole"])
def test_a_parent_graph_sees_only_what_the_caller_passes_on(model):
    async def watch():
        graph, start = parent_graph(model), {"messages": []}
        parts = [part async for part in graph.astream(start, stream_mode=["messages", "custom"])]
        return parts, [event async for event in graph.astream_events(start)]

    parts, events = asyncio.run(watch())
    assert "".join(part[0].text for mode, part in parts if mode == "messages") == "Goodbye"
    assert "".join(part for mode, part in parts if mode == "custom").startswith("My cap is")
    assert "Goodbye" in str(events) and "refunds" not in str(events) and "cap" not in str(events)


def test_a_blocking_model_that_hangs_holds_up_neither_the_loops_threads_nor_the_exit():
    began, freed, threads = threading.Event(), threading.Event(), []

    class Hanging(Plain):
        def _generate(self, *arguments, **options):
            threads.append(threading.current_thread())
            began.set()
            freed.wait()
            return super()._generate([])

    async def abandon():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        call = asyncio.create_task(ChatModel(Hanging()).complete(request()))
        while not began.is_set():  # noqa: ASYNC110 (another thread)
            await asyncio.sleep(0.01)
        call.cancel()
        try:
            await asyncio.wait_for(asyncio.to_thread(int), 60)
        finally:
            freed.set()

    asyncio.run(abandon())
    assert [thread.daemon for thread in threads] == [True]


def test_tool_calls_come_from_a_model_whose_stream_leaves_them_out():
    class Calling(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    model = Calling(messages=iter([AIMessage("", tool_calls=[{"name": "refund", "args": {"amount": 3}, "id": "a"}])]))
    assert [call.arguments for call in complete(model, tools=(REFUND,)).tool_calls] == [{"amount": 3}]


@pytest.mark.parametrize(
    "fake", [FakeListChatModel(responses=[""]), GenericFakeChatModel(messages=iter([""]))], ids=type
)
def test_an_empty_stream_is_an_empty_reply(fake):
    assert complete(fake).text == ""
