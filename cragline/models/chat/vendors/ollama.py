"""Ollama's own API."""

import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from typing import Any

import httpx
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_ollama import ChatOllama

from cragline.core.chat import ChatRequest
from cragline.models.chat.vendors.base import Vendor, call, lower_cap, strict_about_endings


class Ollama(Vendor):
    model: ChatOllama
    key_name = "OLLAMA_API_KEY"
    running_usage = True

    def __init__(self, model: BaseChatModel, window: int | None) -> None:
        super().__init__(model, window)
        # Always sent, since Ollama silently drops the start of a prompt that overflows a window we would not know.
        self.window = window or self.model.num_ctx or self.default_window

    @property
    def url(self) -> str:
        given = self.model.base_url or ""
        return given if "://" in given else str(self.model._async_client._client.base_url)

    @property
    def may_be_hosted(self) -> bool:
        return False

    @property
    def reasons(self) -> bool:
        return super().reasons if self.model.reasoning is None else bool(self.model.reasoning)

    async def stream(self, request: ChatRequest) -> AsyncGenerator[BaseMessage]:
        own = {field: getattr(self.model, field) for field in self.model.model_fields_set}
        model = type(self.model)(**own | self._settings(request))  # made anew for a connection of its own
        async with aclosing(model._async_client._client), aclosing(call(model, request)) as stream:
            async for piece in stream:
                yield piece

    def _settings(self, request: ChatRequest) -> dict[str, Any]:
        return {
            **strict_about_endings(self.model),
            "num_ctx": self.window,
            "num_predict": lower_cap(request, self.model.num_predict),
            "format": request.reply_schema or self.model.format,
            "logprobs": request.logprobs or self.model.logprobs,
            "validate_model_on_init": False,
            "client_kwargs": {"verify": _certificates(), **(self.model.client_kwargs or {})},
        }


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
