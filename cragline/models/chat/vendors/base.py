"""Any LangChain chat model, through the interface that they all share."""

import re
import warnings
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any, cast

from langchain_core.language_models import BaseChatModel, ModelProfile, SimpleChatModel
from langchain_core.messages import BaseMessage

from cragline.core.chat import ChatRequest
from cragline.core.loop import in_own_thread
from cragline.models.chat.messages import messages_of, tools_of

_CAP_FIELDS = ("max_tokens", "max_output_tokens", "max_completion_tokens", "max_new_tokens", "num_predict")
_URL_FIELDS = ("base_url", "api_base", "endpoint", "endpoint_url", "groq_api_base", "fireworks_api_base")
_REASONERS = re.compile(r"\br1\b|qwq|qwen3|gpt-oss|magistral|think|reason", re.IGNORECASE)
NO_STREAM = "No generation chunks were returned"


class Vendor:
    key_name = "the key"
    default_window = 8192
    #: Whether each report of usage in a stream is the total so far, rather than an increase.
    running_usage = False
    #: Whether the provider may write a prompt to its cache, and charge for that, without being asked to.
    caches_unasked = False
    #: What a token written to its cache costs beside any other, where that is always the same.
    cache_write_factor: float | None = None

    def __init__(self, model: BaseChatModel, window: int | None) -> None:
        self.model = model
        self.window = window
        self.profile: ModelProfile = model.profile or {}
        identity = model._get_ls_params()
        self.provider = identity.get("ls_provider") or "custom"
        self.model_name = identity.get("ls_model_name") or ""
        self.name = f"{self.provider}:{self.model_name}" if self.model_name else type(model).__name__
        self._refused: set[str] = set()

    @property
    def url(self) -> str | None:
        found = (getattr(self.model, field, None) for field in _URL_FIELDS)
        return next((url for url in found if isinstance(url, str) and "://" in url), None)

    @property
    def may_be_hosted(self) -> bool:
        return bool(self.model_name)

    @property
    def reasons(self) -> bool:
        return self.profile.get("reasoning_output", _REASONERS.search(self.model_name) is not None)

    @property
    def calls_tools(self) -> bool:
        return type(self.model).bind_tools is not BaseChatModel.bind_tools and self.profile.get("tool_calling", True)

    def options(self) -> frozenset[str]:
        """The parameters that we send and can do without, should the server refuse one."""
        return frozenset()

    def drop_refused(self, options: frozenset[str], complaint: str) -> bool:
        """Leave out of later calls whichever of `options` the server complains of. Whether there was one."""
        named = {option for option in options if option in complaint}
        self._refused |= named
        return bool(named)

    def warn_of_retries(self) -> None:
        if (retries := getattr(self.model, "max_retries", 0)) != 0:  # None leaves it to the SDK
            warnings.warn(
                f"{self.name} retries by itself (max_retries={retries}), where no budget can count it; "
                "make it with max_retries=0.",
                stacklevel=2,
            )

    async def stream(self, request: ChatRequest) -> AsyncGenerator[BaseMessage]:
        model, options = self._capped(request)
        try:
            async with aclosing((_call_blocking if _blocks(model) else call)(model, request, **options)) as stream:
                async for piece in stream:
                    yield piece
        except ValueError as error:
            if NO_STREAM not in str(error):  # which is how LangChain reports an empty reply
                raise

    def _capped(self, request: ChatRequest) -> tuple[BaseChatModel, dict[str, Any]]:
        field = next((field for field in _CAP_FIELDS if field in type(self.model).model_fields), None)
        if field is None:
            return self.model, {"max_tokens": request.max_output_tokens}
        # Set on a copy, because bind_tools loses what bind() set.
        return self.model.model_copy(update={field: lower_cap(request, getattr(self.model, field))}), {}


def lower_cap(request: ChatRequest, *own: object) -> int:
    """The request's cap, or the model's own where that is lower."""
    return min([request.max_output_tokens, *(cap for cap in own if isinstance(cap, int) and cap > 0)])


def strict_about_endings(model: BaseChatModel) -> dict[str, Any]:
    """Without this a stream that is cut looks complete."""
    return {"require_finish_signal": model.require_finish_signal is not False}


async def call(model: BaseChatModel, request: ChatRequest, **options: Any) -> AsyncGenerator[BaseMessage]:
    """The reply in pieces, or in one piece from a model that cannot stream."""
    runnable = model.bind_tools(tools_of(request)) if request.tools else model
    async with aclosing(cast(AsyncGenerator[BaseMessage], runnable.astream(messages_of(request), **options))) as stream:
        async for piece in stream:
            yield piece


def _blocks(model: BaseChatModel) -> bool:
    """Whether LangChain would run the model's synchronous methods in the event loop's pool of threads."""
    kind = type(model)
    inherits_agenerate = kind._agenerate in (BaseChatModel._agenerate, SimpleChatModel._agenerate)
    streams = kind._stream is not BaseChatModel._stream
    return kind._astream is BaseChatModel._astream and (streams or inherits_agenerate)


async def _call_blocking(model: BaseChatModel, request: ChatRequest, **options: Any) -> AsyncGenerator[BaseMessage]:
    def read() -> Iterator[BaseMessage]:
        if request.tools:  # in one piece, because some streams leave tool calls out
            yield model.bind_tools(tools_of(request)).invoke(messages_of(request), **options)
        else:
            yield from model.stream(messages_of(request), **options)

    pieces = read()
    while (piece := await in_own_thread(lambda: next(pieces, None))) is not None:
        yield piece
