"""OpenAI's Chat Completions and Responses, and the servers that imitate them."""

import re
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_openai.chat_models.base import BaseChatOpenAI

from cragline.core.chat import ChatRequest
from cragline.models.chat.messages import tools_of
from cragline.models.chat.vendors.base import Vendor, lower_cap, strict_about_endings
from cragline.models.chat.vendors.connection import call_once, is_langchains

_OWN_HOSTS = re.compile(r"(^|\.)(openai\.com|azure\.com)$")
REASONING_FAMILIES = re.compile(r"(^|/)(o\d|gpt-[5-9])")
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class OpenAI(Vendor):
    model: BaseChatOpenAI
    default_window = 4096  # all that a local server gives unless told otherwise
    running_usage = True
    caches_unasked = True

    def __init__(self, model: BaseChatModel, window: int | None) -> None:
        super().__init__(model, window)
        self.key_name = next(iter(model.lc_secrets.values()), self.key_name)
        self._is_own = _OWN_HOSTS.search(urlsplit(self.url).hostname or "") is not None

    @property
    def url(self) -> str:
        return str(self.model.root_async_client.base_url)

    @property
    def reasons(self) -> bool:
        effort = self.model.reasoning_effort or (self.model.reasoning or {}).get("effort")
        return effort != "none" if effort else super().reasons or REASONING_FAMILIES.search(self.model_name) is not None

    def options(self) -> frozenset[str]:
        optional = {"response_format", "json_schema", "stream_options", "temperature", "reasoning_effort", "logprobs"}
        if not self._is_own and not REASONING_FAMILIES.search(self.model_name):
            optional.add("max_tokens")  # the only name that Ollama obeys, and one that reasoning models reject
        return frozenset(optional - self._refused)

    def drop_refused(self, options: frozenset[str], complaint: str) -> bool:
        offers_other_name = "max_completion_tokens" in complaint  # or else it is the number that is refused
        return super().drop_refused(options if offers_other_name else options - {"max_tokens"}, complaint)

    def stream(self, request: ChatRequest) -> AsyncGenerator[BaseMessage]:
        sdk, settings = self.model.root_async_client, self._settings(request)

        def with_sdk(sdk: Any) -> BaseChatModel:
            clients = {"root_async_client": sdk, "async_client": sdk.chat.completions}
            return self.model.model_copy(update=settings | clients)

        return call_once(sdk, with_sdk, request, shared=not is_langchains(sdk) or bool(self.model.openai_proxy))

    def _settings(self, request: ChatRequest) -> dict[str, Any]:
        return {
            **strict_about_endings(self.model),
            **dict.fromkeys(self._refused & {"temperature", "reasoning_effort"}),
            "stream_usage": "stream_options" in self.options(),
            "n": None,
            "max_tokens": None,
            "model_kwargs": _without_caps(self.model.model_kwargs),
            # In the body, because LangChain renames the cap, and raises when a schema's reply reaches it.
            "extra_body": _without_caps(self.model.extra_body) | self._body(request),
        }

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


def _without_caps(parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in (parameters or {}).items() if name not in _CAPS}
