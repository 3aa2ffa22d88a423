"""One attempt at one chat call. Budgets, retries and deadlines are the gate's."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import copy_context

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

from cragline.core.chat import ChatReply, ChatRequest, Price
from cragline.core.errors import ModelError, UsageError
from cragline.core.loop import in_own_thread
from cragline.models.chat.cards import ask_server, card_of
from cragline.models.chat.failures import translate
from cragline.models.chat.replies import ReplyReader
from cragline.models.chat.specs import build
from cragline.models.chat.thinking import ThinkingFilter, may_think_unannounced
from cragline.models.chat.vendors import Facts, vendor_of
from cragline.policies.tokens import Meter


class ChatModel:
    """A chat model, with its server, price and context window.

    `model` is a spec such as `openai:gpt-4o-mini`, or a LangChain chat model, which is left unchanged.

    `price` and `window` replace what is known of the model. Making one asks its server what the model can do.

    That request is free and waits at most 3 s. vLLM, SGLang, Groq, Together, Mistral and Anthropic report the window,
    and llama.cpp, OpenRouter and Ollama also report reasoning and tool support. A parameter that a server refuses is
    left out of the next attempt. Calls do not reach a parent graph's streams or callbacks, though callbacks set on the
    model run. A model with no async methods runs in a thread, which the deadline abandons.
    """

    def __init__(
        self,
        model: str | BaseChatModel,
        *,
        base_url: str | None = None,
        price: Price | None = None,
        window: int | None = None,
    ) -> None:
        if window is not None and window < 1:
            raise UsageError(f"A model's window cannot be {window}; give the number of tokens that fit one call.")
        self._vendor = vendor_of(_resolve(model, base_url), window)
        self._price = price
        ask_server(self._vendor)
        self.card = card_of(self._vendor, price=price)
        encode = self._vendor.model.custom_get_token_ids
        self.meter = Meter((lambda text: len(encode(text))) if encode else None)
        self._thinks_unannounced = may_think_unannounced(self.card.name)

    async def complete(
        self, request: ChatRequest, on_text: Callable[[str], None] | None = None, *, patience: float | None = None
    ) -> ChatReply:
        """Raises `ModelError`. `on_text` gets the reply's text piece by piece, and never its reasoning.

        `patience` is the seconds that the reply may take to begin.
        """
        if request.tools and not self.card.calls_tools:
            raise ModelError(f"{self.card.name} cannot call tools; name a model that can, or give it none.")
        thinking = ThinkingFilter(hold=on_text is None or self._thinks_unannounced)
        callers = copy_context()  # where `on_text` can still find its graph's stream
        in_callers_context = (lambda text: callers.run(on_text, text)) if on_text else None
        reader = ReplyReader(
            request, thinking, in_callers_context, model=self.card.name, running_usage=self._vendor.running_usage
        )
        inherited = var_child_runnable_config.set(_own_config(request))
        try:
            await self._read(request, reader, patience)
        except TimeoutError as error:
            if patience is None:
                raise
            message = f"{self.card.name} did not begin to reply within {patience:g} seconds."
            raise ModelError(message, code="model_unavailable", retryable=True, billable=True) from error
        finally:
            var_child_runnable_config.reset(inherited)
        self._thinks_unannounced |= thinking.was_unannounced
        reply = self._with_untold_writes(reader.reply(), reader)
        if reply.finish == "cut" and not reply.text:
            message = f"{self.card.name} failed before it had written anything; try again later."
            raise ModelError(message, code="model_unavailable", retryable=True, billable=True)
        await self._learn(reader)
        return reply

    async def _learn(self, reader: ReplyReader) -> None:
        """Bring the card up to date, for later runs. A server that has not described its model is asked once more."""
        vendor = self._vendor
        vendor.has_reasoned |= reader.has_reasoned
        is_news = vendor.facts is None or vendor.reasons != self.card.reasons
        if vendor.facts is None:
            vendor.facts = Facts()
            await in_own_thread(lambda: ask_server(vendor))
        if is_news:
            self.card = card_of(vendor, price=self._price)

    def _with_untold_writes(self, reply: ChatReply, reader: ReplyReader) -> ChatReply:
        """Where caching may be charged for and the server does not say, all new input is taken to have been cached."""
        is_charged = self._vendor.caches_unasked and self.card.price and self.card.price.cache_write is not None
        if not is_charged or reader.tells_of_cache_writes:
            return reply
        return reply.replace(cache_write_tokens=reply.input_tokens - reply.cached_tokens)

    async def _read(self, request: ChatRequest, reader: ReplyReader, patience: float | None) -> None:
        async with asyncio.timeout(patience) as waiting, aclosing(self._pieces(request, reader)) as pieces:
            async for piece in pieces:
                if not reader.take(piece):
                    break
                if reader.has_written and not waiting.expired():
                    waiting.reschedule(None)

    async def _pieces(self, request: ChatRequest, reader: ReplyReader) -> AsyncGenerator[BaseMessage]:
        """A generator, so that an error in the caller's `on_text` is not taken for the provider's."""
        options = self._vendor.options()
        try:
            async with aclosing(self._vendor.stream(request)) as stream:
                async for piece in stream:
                    yield piece
        except Exception as error:
            if not reader.break_off():
                raise translate(error, self._vendor, options=options, started=reader.started) from error


def _resolve(model: object, base_url: str | None) -> BaseChatModel:
    if isinstance(model, str):
        return build(model, base_url)
    if not isinstance(model, BaseChatModel):
        raise UsageError(
            f"A {type(model).__name__} is not a chat model; give a spec such as openai:gpt-4o-mini, "
            "or a LangChain BaseChatModel without bind() or with_retry()."
        )
    if base_url is not None:
        raise UsageError("A base URL goes with a spec such as openai:NAME; set it on the model object instead.")
    return model


def _own_config(request: ChatRequest) -> RunnableConfig:
    """Takes the place of a parent graph's, whose callbacks would stream passages and unchecked drafts to its users."""
    return {"callbacks": [], "tags": ["nostream"], "metadata": {"purpose": request.purpose}}
