"""Anthropic's Messages."""

from collections.abc import AsyncGenerator
from itertools import takewhile
from typing import Any

from anthropic import transform_schema
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, SystemMessage

from cragline.core.chat import ChatRequest
from cragline.models.chat.vendors.base import ASKING_SECONDS, Facts, Vendor, lower_cap, strict_about_endings
from cragline.models.chat.vendors.connection import call_once, is_langchains
from cragline.policies.tokens import likely_input_tokens

_LEAST_THINKING = 1024
#: No model caches a prefix of under 1,024 tokens. Our count of them is a rough one.
_LEAST_CACHED = 700


class Anthropic(Vendor):
    model: ChatAnthropic
    key_name = "ANTHROPIC_API_KEY"
    running_usage = True
    cache_write_factor = 1.25

    @property
    def url(self) -> str:
        return str(self.model._async_client.base_url)

    def ask_server(self) -> Facts:
        if self.profile or (self.model.http_async_client and not self.model.http_client):
            return Facts()
        sdk = self.model._client.with_options(max_retries=0, timeout=ASKING_SECONDS)
        return Facts(window=sdk.models.retrieve(self.model_name).max_input_tokens)

    def _is_said_to_reason(self) -> bool:
        if self.model.thinking:
            return self.model.thinking.get("type") != "disabled"
        # A model that takes a temperature thinks only when asked to.
        is_on = self.model.reasoning_effort or not self.profile.get("temperature", True)
        return bool(is_on) and super()._is_said_to_reason()

    def options(self) -> frozenset[str]:
        return super().options() | ({"output_config", "temperature", "cache_control"} - self._refused)

    def messages(self, request: ChatRequest) -> list[BaseMessage]:
        """Anthropic caches only up to a mark. The tools come before the system message, and the documents after it."""
        first, *rest = super().messages(request)
        if first.type == "system" and "cache_control" in self.options() and _prefix_tokens(request) >= _LEAST_CACHED:
            first = SystemMessage([{"type": "text", "text": first.text, "cache_control": {"type": "ephemeral"}}])
        return [first, *rest]

    def stream(self, request: ChatRequest) -> AsyncGenerator[BaseMessage]:
        sdk, settings = self.model._async_client, self._settings(request)

        def with_sdk(sdk: Any) -> BaseChatModel:
            model = self.model.model_copy(update=settings | {"async_client": sdk})
            vars(model)["_async_client"] = sdk  # a cached property, which the copy would share
            _keep_input_usage(model)
            return model

        shared = not is_langchains(sdk) or bool(self.model.anthropic_proxy)
        return call_once(sdk, with_sdk, request, self.messages(request), shared=shared)

    def _settings(self, request: ChatRequest) -> dict[str, Any]:
        cap = lower_cap(request, self.model.max_tokens)
        return {
            **strict_about_endings(self.model),
            **dict.fromkeys(self._refused & {"temperature"}),
            "stream_usage": True,
            "max_tokens": cap,
            "thinking": self._thinking(request, cap),
            "output_config": (self.model.output_config or {}) | self._format(request),
        }

    def _thinking(self, request: ChatRequest, cap: int) -> dict[str, Any] | None:
        """With a fixed budget, a turn that began without this model's thinking has to go on without it."""
        turn = list(takewhile(lambda message: message.role != "user", reversed(request.messages)))
        if turn and not self.owns_state(turn[-1]) and (self.model.thinking or {}).get("type") == "enabled":
            return None
        return _within(cap, self.model.thinking)

    def _format(self, request: ChatRequest) -> dict[str, Any]:
        accepted = self.profile.get("structured_output") and "output_config" in self.options()
        if request.reply_schema is None or not accepted:
            return {}
        try:
            return {"format": {"type": "json_schema", "schema": transform_schema(request.reply_schema)}}
        except ValueError:  # it takes only part of JSON Schema; the prompt asks for the rest
            return {}


def _prefix_tokens(request: ChatRequest) -> int:
    return likely_input_tokens(request.replace(messages=tuple(m for m in request.messages if m.role == "system")))


def _keep_input_usage(model: ChatAnthropic) -> None:
    """A stream may give its input tokens in the first event alone, and LangChain reads only the last."""
    convert = model._make_message_chunk_from_anthropic_event
    opening: dict[str, Any] = {}

    def convert_with_usage(event: Any, **options: Any) -> Any:
        if event.type == "message_start" and event.message.usage:
            opening.update(event.message.usage, output_tokens=None)
        elif event.type == "message_delta" and event.usage:
            event.usage = event.usage.model_copy(update={name: opening.get(name) for name, n in event.usage if not n})
        return convert(event, **options)

    vars(model)[convert.__name__] = convert_with_usage


def _within(cap: int, thinking: dict[str, Any] | None) -> dict[str, Any] | None:
    """The server refuses a budget for thinking that does not fit under the cap."""
    if not thinking or thinking.get("budget_tokens", 0) < cap:
        return thinking
    return thinking | {"budget_tokens": cap // 2} if cap // 2 >= _LEAST_THINKING else None
