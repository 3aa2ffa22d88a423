"""What a server tells of its model, and what its replies show."""

import pytest

from cragline.models.chat import ChatModel
from tests.models.chat.calls import ANSWER, complete
from tests.vendors import Provider, Say


def listing(**fields):
    return {"/v1/models": {"data": [{"id": "another", "max_model_len": 512}, {"id": "house", **fields}]}}


def llama_cpp(template, *, tools):
    props = {"default_generation_settings": {"n_ctx": 3072}, "chat_template": template}
    models = {"data": [{"id": "weights.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 131_072}}]}
    return {
        "/v1/models": models,
        "/props": props | {"chat_template_caps": {"supports_tools": False, "supports_tool_calls": tools}},
    }


def ollama(*capabilities, trained=131_072, parameters=""):
    weights = {"general.architecture": "house", "house.context_length": trained}
    shown = {"capabilities": ["completion", *capabilities], "model_info": weights, "parameters": parameters}
    return {"/api/show": shown}


def described(chat):
    return chat.card.window, chat.card.reasons, chat.card.calls_tools


SERVERS = {
    "vLLM": ("openai:house", listing(max_model_len=40_960), (40_960, False, True)),
    "Groq": ("openai:house", listing(context_window=131_072), (131_072, False, True)),
    "Together": ("openai:house", {"/v1/models": [{"id": "house", "context_length": 9000}]}, (9000, False, True)),
    "OpenRouter": (
        "openai:house",
        listing(context_length=65_536, supported_parameters=["reasoning", "temperature"]),
        (65_536, True, False),
    ),
    "llama.cpp": ("openai:gpt-4o-mini", llama_cpp("{{ '<think>' }}", tools=True), (3072, True, True)),
    "llama.cpp, plain": ("openai:house", llama_cpp("{{ text }}", tools=False), (3072, False, False)),
    "Anthropic": ("anthropic:house", {"/v1/models/house": {"max_input_tokens": 500_000}}, (500_000, False, True)),
    "Ollama": ("ollama:gemma4", ollama("thinking", "tools"), (12_288, True, True)),
    "Ollama, plain": ("ollama:qwen3-coder", ollama(), (8192, False, False)),
    "Ollama, small": ("ollama:house", ollama(trained=2048), (2048, False, False)),
    "Ollama, Modelfile": ("ollama:house", ollama(parameters='stop  "x"\nnum_ctx   32768'), (32_768, False, False)),
    "no figure": ("openai:house", listing(max_model_len=None), (4096, False, True)),
    "not a list": ("openai:house", {"/v1/models": "<html>Sign in</html>"}, (4096, False, True)),
    "silent": ("openai:Qwen/Qwen3-8B", {}, (8192, True, True)),
}


@pytest.mark.parametrize(("spec", "pages", "card"), SERVERS.values(), ids=SERVERS)
def test_the_card_is_what_the_server_tells(spec, pages, card):
    with Provider(pages=pages) as provider:
        assert described(ChatModel(spec, base_url=provider.url + "/v1" * spec.startswith("openai"))) == card


def test_a_given_window_wins_over_the_servers():
    with Provider(pages=listing(max_model_len=40_960)) as provider:
        assert ChatModel("openai:house", base_url=f"{provider.url}/v1", window=9000).card.window == 9000


@pytest.mark.parametrize(("reasoning", "thinks"), [(None, True), (False, False)])
def test_ollama_thinks_where_it_can_unless_the_model_object_says_not(reasoning, thinks):
    with Provider(ANSWER, pages=ollama("thinking")) as provider:
        complete(chat := ChatModel(provider.model("ollama", reasoning=reasoning)))
    sent = provider.exchanges[0].body
    assert (sent["think"], chat.card.reasons, sent["options"]["num_ctx"]) == (thinks, thinks, chat.card.window)


def test_a_server_that_was_not_ready_is_asked_again_after_its_first_reply():
    with Provider(ANSWER) as provider:
        chat = ChatModel("openai:house", base_url=f"{provider.url}/v1")
        provider.pages = listing(max_model_len=40_960)
        complete(chat)
    assert chat.card.window == 40_960


@pytest.mark.parametrize(
    ("reply", "card"),
    [
        (Say(ANSWER, reasoning="Let me see.", reports_usage=False), (8192, True, True)),
        (f"<think>Let me see.</think>{ANSWER}", (8192, True, True)),
        (f"<think>\n\n</think>{ANSWER}", (4096, False, True)),
    ],
)
def test_a_model_that_is_seen_to_reason_is_given_room_for_it(reply, card):
    with Provider(reply) as provider:
        complete(chat := ChatModel("openai:house", base_url=f"{provider.url}/v1"))
    assert described(chat) == card
