"""Anthropic's Messages."""

from collections.abc import AsyncGenerator
from typing import Any

from anthropic import transform_schema
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from cragline.core.chat import ChatRequest
from cragline.models.chat.vendors.base import Vendor, lower_cap, strict_about_endings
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

    @property
    def reasons(self) -> bool:
        if self.model.thinking:
            return self.model.thinking.get("type") != "disabled"
        # A model that takes a temperature thinks only when asked to.
        return super().reasons and bool(self.model.reasoning_effort or not self.profile.get("temperature", True))

    def options(self) -> frozenset[str]:
        return frozenset({"output_config", "temperature", "cache_control"} - self._refused)

    def stream(self, request: ChatRequest) -> AsyncGenerator[BaseMessage]:
        sdk, settings = self.model._async_client, self._settings(request)

        def with_sdk(sdk: Any) -> BaseChatModel:
            model = self.model.model_copy(update=settings | {"async_client": sdk})
            vars(model)["_async_client"] = sdk  # a cached property, which the copy would share
            _keep_input_usage(model)
            if "cache_control" in self.options() and _prefix_tokens(request) >= _LEAST_CACHED:
                _mark_prefix(model)
            return model

        return call_once(sdk, with_sdk, request, shared=not is_langchains(sdk) or bool(self.model.anthropic_proxy))

    def _settings(self, request: ChatRequest) -> dict[str, Any]:
        cap = lower_cap(request, self.model.max_tokens)
        return {
            **strict_about_endings(self.model),
            **dict.fromkeys(self._refused & {"temperature"}),
            "stream_usage": True,
            "max_tokens": cap,
            "thinking": _within(cap, self.model.thinking),
            "output_config": (self.model.output_config or {}) | self._format(request),
        }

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


def _mark_prefix(model: ChatAnthropic) -> None:
    """Anthropic caches only up to a mark. The tools come before the system message, and the documents after it."""
    payload_of = model._get_request_payload

    def marked(*arguments: Any, **options: Any) -> dict[str, Any]:
        payload = payload_of(*arguments, **options)
        if isinstance(system := payload.get("system"), str) and system:
            payload["system"] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        return payload

    vars(model)[payload_of.__name__] = marked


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
