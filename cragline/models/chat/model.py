"""One attempt at one chat call. Budgets, retries and deadlines are the gate's."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import copy_context

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

from cragline.core.chat import ChatReply, ChatRequest, Price
from cragline.core.errors import ModelError, UsageError
from cragline.models.chat.cards import card_of
from cragline.models.chat.failures import translate
from cragline.models.chat.replies import ReplyReader
from cragline.models.chat.specs import build
from cragline.models.chat.thinking import ThinkingFilter, may_think_unannounced
from cragline.models.chat.vendors import vendor_of


class ChatModel:
    """`model` is a spec such as `openai:gpt-4o-mini`, or a LangChain chat model, which is left unchanged.

    `price` and `window` replace what is known of the model.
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
        self.card = card_of(self._vendor, price=price)
        self._thinks_unannounced = may_think_unannounced(self.card.name)

    async def complete(self, request: ChatRequest, on_text: Callable[[str], None] | None = None) -> ChatReply:
        """Raises `ModelError`. `on_text` gets the reply's text piece by piece, and never its reasoning."""
        if request.tools and not self.card.calls_tools:
            raise ModelError(f"{self.card.name} cannot call tools; name a model that can, or give it none.")
        thinking = ThinkingFilter(hold=on_text is None or self._thinks_unannounced)
        callers = copy_context()  # where `on_text` can still find its graph's stream
        in_callers_context = (lambda text: callers.run(on_text, text)) if on_text else None
        reader = ReplyReader(request, thinking, in_callers_context, running_usage=self._vendor.running_usage)
        inherited = var_child_runnable_config.set(_own_config(request))
        try:
            await self._read(request, reader)
        finally:
            var_child_runnable_config.reset(inherited)
        self._thinks_unannounced |= thinking.was_unannounced
        return reader.reply()

    async def _read(self, request: ChatRequest, reader: ReplyReader) -> None:
        async with aclosing(self._pieces(request, reader)) as pieces:
            async for piece in pieces:
                if not reader.take(piece):
                    break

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
