"""Ollama's own API."""

import re
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from functools import cache
from typing import Any

import httpx
from langchain_core.messages import BaseMessage
from langchain_ollama import ChatOllama

from cragline.core.chat import ChatRequest
from cragline.models.chat.vendors.base import ASKING_SECONDS, Facts, Vendor, call, lower_cap, strict_about_endings


class Ollama(Vendor):
    model: ChatOllama
    key_name = "OLLAMA_API_KEY"
    running_usage = True
    #: Ollama cuts any larger window down to this.
    _trained_window: int | None = None

    @property
    def url(self) -> str:
        given = self.model.base_url or ""
        return given if "://" in given else str(self.model._async_client._client.base_url)

    @property
    def may_be_hosted(self) -> bool:
        return False

    @property
    def window(self) -> int:
        """Always sent, since Ollama silently drops the start of a prompt that overflows a window we would not know."""
        wanted = self.given_window or self.model.num_ctx or self.told.window or self.assumed_window
        return min(wanted, self._trained_window or wanted)

    def ask_server(self) -> Facts:
        timed = {"timeout": ASKING_SECONDS, **(self.model.sync_client_kwargs or {})}
        with closing(self._anew(sync_client_kwargs=timed)._client) as client:
            shown = client.show(self.model.model)
        weights, able = shown.modelinfo or {}, shown.capabilities
        self._trained_window = weights.get(f"{weights.get('general.architecture')}.context_length")
        chosen = re.search(r"^num_ctx +(\d+)", shown.parameters or "", re.MULTILINE)
        return Facts(
            window=int(chosen[1]) if chosen else None,
            reasons="thinking" in able if able else None,
            calls_tools="tools" in able if able else None,
        )

    def _is_said_to_reason(self) -> bool:
        return super()._is_said_to_reason() if self.model.reasoning is None else bool(self.model.reasoning)

    async def stream(self, request: ChatRequest) -> AsyncGenerator[BaseMessage]:
        model = self._anew(**self._settings(request))
        async with model._async_client, aclosing(call(model, request, self.messages(request))) as stream:
            async for piece in stream:
                yield piece

    def _anew(self, **settings: Any) -> ChatOllama:
        """A model with a connection of its own, which a copy would not have."""
        own = {field: getattr(self.model, field) for field in self.model.model_fields_set}
        connection = {"verify": _certificates(), **(self.model.client_kwargs or {})}
        settings |= {"validate_model_on_init": False, "client_kwargs": connection}
        return type(self.model)(**own | settings)

    def _settings(self, request: ChatRequest) -> dict[str, Any]:
        return {
            **strict_about_endings(self.model),
            "num_ctx": self.window,
            "num_predict": lower_cap(request, self.model.num_predict),
            "format": request.reply_schema or self.model.format,
            "logprobs": request.logprobs or self.model.logprobs,
            # Ollama thinks by default where it can, but LangChain passes the thoughts on only if they were asked for.
            "reasoning": (self.told.reasons or None) if self.model.reasoning is None else self.model.reasoning,
        }


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
