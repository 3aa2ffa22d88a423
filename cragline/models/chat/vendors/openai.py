"""OpenAI's Chat Completions and Responses, and the servers that imitate them."""

import re
from collections.abc import AsyncGenerator, Collection
from typing import Any, ClassVar
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_openai.chat_models.base import BaseChatOpenAI

from cragline.core.chat import ChatRequest
from cragline.models.chat.messages import tools_of
from cragline.models.chat.vendors.base import ASKING_SECONDS, STATE, Facts, Vendor, lower_cap, strict_about_endings
from cragline.models.chat.vendors.completions import JoiningCompletions
from cragline.models.chat.vendors.connection import call_once, is_langchains
from cragline.models.chat.vendors.dialects import NO_REASONING, NO_SIGNATURE, keep_additions, restored

_OWN_HOSTS = re.compile(r"(^|\.)(openai\.com|azure\.com)$")
REASONING_FAMILIES = re.compile(r"(^|/)(o\d|gpt-[5-9])")
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
#: From the least.
_EFFORTS = ("none", "low", "medium", "high", "xhigh")
#: A model's window in the lists of vLLM and SGLang, OpenRouter and Together, Groq, and Mistral.
_WINDOW_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length")


class OpenAI(Vendor):
    model: BaseChatOpenAI
    default_window = 4096  # all that a local server gives unless told otherwise
    running_usage = True
    caches_unasked = True
    complaints: ClassVar[dict[str, str]] = Vendor.complaints | {
        "max_tokens": r"(?s)^(?=.*max_tokens).*max_completion_tokens",  # or else it is the number that is refused
        "reasoning_effort": r"reasoning[_.]effort",
        STATE: r"messages\W.*(reasoning|extra_content)",
        NO_REASONING: r"reasoning_content.*(must be passed back|is missing)|Missing\W+reasoning_content",
        NO_SIGNATURE: r"missing a\W+thought_signature",
    }

    def __init__(self, model: BaseChatModel, window: int | None) -> None:
        super().__init__(model, window)
        self.key_name = next(iter(model.lc_secrets.values()), self.key_name)
        self._is_own = _OWN_HOSTS.search(urlsplit(self.url).hostname or "") is not None
        self._effort: str | None = self.model.reasoning_effort or (self.model.reasoning or {}).get("effort")

    @property
    def url(self) -> str:
        return str(self.model.root_async_client.base_url)

    def ask_server(self) -> Facts:
        is_bypassed = self.model.http_async_client and not self.model.http_client  # the user's own way to the server
        if self._is_own or is_bypassed or self.model.root_client is None:
            return Facts()
        sdk = self.model.root_client.with_options(max_retries=0, timeout=ASKING_SECONDS)
        listing = sdk.get("/models", cast_to=object)
        models = listing if isinstance(listing, list) else listing["data"]
        listed = next((model for model in models if model["id"] == self.model_name), None)
        if models and models[0].get("owned_by") == "llamacpp":  # which serves its one model under any name
            props = self.url.rstrip("/").removesuffix("/v1") + "/props"
            query = {"model": self.model_name, "autoload": "false"}
            return _llama_cpp_facts(sdk.get(props, cast_to=object, options={"params": query}))
        return _listed_facts(listed or {})

    def _is_said_to_reason(self) -> bool:
        if self._effort:
            return self._effort != "none"
        return super()._is_said_to_reason() or REASONING_FAMILIES.search(self.model_name) is not None

    def options(self) -> frozenset[str]:
        optional = {"response_format", "json_schema", "stream_options", "temperature", "reasoning_effort", "logprobs"}
        if not self._is_own and not REASONING_FAMILIES.search(self.model_name):
            optional.add("max_tokens")  # the only name that Ollama obeys, and one that reasoning models reject
        return super().options() | (optional | {STATE, NO_REASONING, NO_SIGNATURE}) - self._refused

    def drop_refused(self, options: frozenset[str], complaint: str) -> bool:
        if "reasoning_effort" in options and re.search(self.complaints["reasoning_effort"], complaint):
            self._effort = least_effort(re.findall(r"\w+", complaint.partition("Supported values")[2]))
        return super().drop_refused(options, complaint)

    def stream(self, request: ChatRequest) -> AsyncGenerator[BaseMessage]:
        sdk, settings = self.model.root_async_client, self._settings(request)

        def with_sdk(sdk: Any) -> BaseChatModel:
            clients = {"root_async_client": sdk, "async_client": self._completions(sdk, request)}
            model = self.model.model_copy(update=settings | clients)
            keep_additions(model)
            return model

        shared = not is_langchains(sdk) or bool(self.model.openai_proxy)
        return call_once(sdk, with_sdk, request, self.messages(request), shared=shared)

    def _completions(self, sdk: Any, request: ChatRequest) -> Any:
        """Another package's subclass may use the SDK in its own way, so it gets the real thing."""
        if request.reply_schema is None or not type(self.model).__module__.startswith("langchain_openai."):
            return sdk.chat.completions
        return JoiningCompletions(sdk.chat.completions, request.max_output_tokens)

    def _settings(self, request: ChatRequest) -> dict[str, Any]:
        return {
            **strict_about_endings(self.model),
            **dict.fromkeys(self._refused & {"temperature"}),
            **(self._other_effort() if "reasoning_effort" in self._refused else {}),
            "stream_usage": "stream_options" in self.options(),
            "n": None,
            "max_tokens": None,
            "model_kwargs": _without_caps(self.model.model_kwargs),
            # In the body, because LangChain renames the cap, and raises when a schema's reply reaches it.
            "extra_body": _without_caps(self.model.extra_body) | self._body(request),
        }

    def _other_effort(self) -> dict[str, Any]:
        if self.model.reasoning is None:
            return {"reasoning_effort": self._effort}
        return {"reasoning_effort": None, "reasoning": self.model.reasoning | {"effort": self._effort}}

    def _body(self, request: ChatRequest) -> dict[str, Any]:
        own = {**self.model.model_kwargs, **(self.model.extra_body or {})}
        cap = lower_cap(request, self.model.max_tokens, *(own.get(name) for name in _CAPS))
        schema = self._schema(request)
        if self.model._use_responses_api({**self.model.model_kwargs, "tools": tools_of(request)}):
            return {"max_output_tokens": cap} | (
                {"text": {"format": {"type": "json_schema", **schema}}} if schema else {}
            )
        name = "max_tokens" if "max_tokens" in self.options() else "max_completion_tokens"
        body: dict[str, Any] = {name: cap}
        if messages := restored(self.messages(request), self._refused):
            body["messages"] = messages
        if schema:
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.logprobs and "logprobs" in self.options() and not self.reasons:
            body["logprobs"] = True
        return body

    def _schema(self, request: ChatRequest) -> dict[str, Any] | None:
        accepted = self.profile.get("structured_output", True) and not self._refused & {
            "response_format",
            "json_schema",
        }
        if request.reply_schema is None or not accepted:
            return None
        return {"name": "reply", "schema": request.reply_schema, "strict": False}


def least_effort(levels: Collection[str]) -> str | None:
    return next((effort for effort in _EFFORTS if effort in levels), None)


def _listed_facts(listed: dict[str, Any]) -> Facts:
    windows = (listed.get(key) for key in _WINDOW_KEYS)
    takes = listed.get("supported_parameters")  # OpenRouter's
    return Facts(
        window=next((window for window in windows if isinstance(window, int) and window > 0), None),
        reasons="reasoning" in takes if takes else None,
        calls_tools="tools" in takes if takes else None,
    )


def _llama_cpp_facts(props: dict[str, Any]) -> Facts:
    able = props.get("chat_template_caps")
    return Facts(
        window=int(props["default_generation_settings"]["n_ctx"]) or None,
        reasons="<think>" in props.get("chat_template", "") or None,
        # It misses some templates' ways of listing tools, and then says only that they can write a call.
        calls_tools=bool(able.get("supports_tools") or able.get("supports_tool_calls")) if able else None,
    )


def _without_caps(parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in (parameters or {}).items() if name not in _CAPS}
