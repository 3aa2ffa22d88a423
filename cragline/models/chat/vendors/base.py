"""Any LangChain chat model, through the interface that they all share."""

import re
import warnings
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any, ClassVar, NamedTuple, cast

from langchain_core.language_models import BaseChatModel, ModelProfile, SimpleChatModel
from langchain_core.messages import BaseMessage

from cragline.core.chat import ChatRequest, Message
from cragline.core.loop import in_own_thread
from cragline.models.chat.messages import asking_for_json, convert, tools_of, without_system_role

_CAP_FIELDS = ("max_tokens", "max_output_tokens", "max_completion_tokens", "max_new_tokens", "num_predict")
_URL_FIELDS = ("base_url", "api_base", "endpoint", "endpoint_url", "groq_api_base", "fireworks_api_base")
_REASONERS = re.compile(r"\br1\b|qwq|qwen3|gpt-oss|magistral|think|reason", re.IGNORECASE)
NO_STREAM = "No generation chunks were returned"
#: The longest wait for a server to describe its model.
ASKING_SECONDS = 3.0
#: What a window that we choose ourselves has more for a model that reasons: the default of `reasoning_tokens`.
REASONING_ROOM = 4096

_SYSTEM_ROLE, STATE = "system role", "state"


class Facts(NamedTuple):
    """What a server says of its model. None where it does not say."""

    window: int | None = None
    reasons: bool | None = None
    calls_tools: bool | None = None


class Vendor:
    key_name = "the key"
    default_window = 8192
    #: Whether each report of usage in a stream is the total so far, rather than an increase.
    running_usage = False
    #: Whether the provider may write a prompt to its cache, and charge for that, without being asked to.
    caches_unasked = False
    #: What a token written to its cache costs beside any other, where that is always the same.
    cache_write_factor: float | None = None
    #: How servers complain of an option, where they do not simply name it.
    complaints: ClassVar[dict[str, str]] = {
        _SYSTEM_ROLE: r"(?i)system (role|messages?|prompts?) (is |are )?not (supported|allowed)"
        r"|(not|n't) support\W+system|developer instruction is not enabled"
        r"|roles must alternate|only user and assistant roles"
    }

    def __init__(self, model: BaseChatModel, window: int | None) -> None:
        self.model = model
        self.given_window = window
        self.profile: ModelProfile = model.profile or {}
        identity = model._get_ls_params()
        self.provider = identity.get("ls_provider") or "custom"
        self.model_name = identity.get("ls_model_name") or ""
        self.name = f"{self.provider}:{self.model_name}" if self.model_name else type(model).__name__
        #: None until the server has answered.
        self.facts: Facts | None = None
        self.has_reasoned = False
        self._refused: set[str] = set()

    @property
    def url(self) -> str | None:
        found = (getattr(self.model, field, None) for field in _URL_FIELDS)
        return next((url for url in found if isinstance(url, str) and "://" in url), None)

    @property
    def may_be_hosted(self) -> bool:
        return bool(self.model_name)

    @property
    def told(self) -> Facts:
        return self.facts or Facts()

    @property
    def reasons(self) -> bool:
        """Whether the model reasons: as its replies have shown, or else as it is set up or described."""
        return self.has_reasoned or self._is_said_to_reason()

    @property
    def calls_tools(self) -> bool:
        if self.told.calls_tools is not None:
            return self.told.calls_tools
        return type(self.model).bind_tools is not BaseChatModel.bind_tools and self.profile.get("tool_calling", True)

    @property
    def window(self) -> int | None:
        """None leaves it to what the server tells, or else to what is published."""
        return self.given_window

    @property
    def assumed_window(self) -> int:
        return self.default_window + REASONING_ROOM * self.reasons

    def ask_server(self) -> Facts:
        """Ask what the model can do, which costs nothing. It blocks, and raises whatever the SDK does."""
        return Facts()

    def options(self) -> frozenset[str]:
        """What we send and can do without, should the server refuse it."""
        return frozenset({_SYSTEM_ROLE} - self._refused)

    def drop_refused(self, options: frozenset[str], complaint: str) -> bool:
        """Leave out of later calls whichever of `options` the server complains of. Whether there was one."""
        named = {option for option in options if re.search(self.complaints.get(option, option), complaint)}
        self._refused |= named
        return bool(named)

    def messages(self, request: ChatRequest) -> list[BaseMessage]:
        said = [turn if self.owns_state(turn) else turn.replace(state=None) for turn in asking_for_json(request)]
        return [convert(message) for message in (without_system_role(said) if _SYSTEM_ROLE in self._refused else said)]

    def owns_state(self, message: Message) -> bool:
        """Another model would refuse the state, or could not read it."""
        return message.state is not None and message.state.get("model") == self.name and STATE not in self._refused

    def _is_said_to_reason(self) -> bool:
        if self.told.reasons is not None:
            return self.told.reasons
        return self.profile.get("reasoning_output", _REASONERS.search(self.model_name) is not None)

    def warn_of_retries(self) -> None:
        if (retries := getattr(self.model, "max_retries", 0)) != 0:  # None leaves it to the SDK
            warnings.warn(
                f"{self.name} retries by itself (max_retries={retries}), where no budget can count it; "
                "make it with max_retries=0.",
                stacklevel=2,
            )

    async def stream(self, request: ChatRequest) -> AsyncGenerator[BaseMessage]:
        model, options = self._capped(request)
        calling = _call_blocking if _blocks(model) else call
        try:
            async with aclosing(calling(model, request, self.messages(request), **options)) as stream:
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


async def call(
    model: BaseChatModel, request: ChatRequest, messages: list[BaseMessage], **options: Any
) -> AsyncGenerator[BaseMessage]:
    """The reply in pieces, or in one piece from a model that cannot stream."""
    runnable = model.bind_tools(tools_of(request)) if request.tools else model
    async with aclosing(cast(AsyncGenerator[BaseMessage], runnable.astream(messages, **options))) as stream:
        async for piece in stream:
            yield piece


def _blocks(model: BaseChatModel) -> bool:
    """Whether LangChain would run the model's synchronous methods in the event loop's pool of threads."""
    kind = type(model)
    inherits_agenerate = kind._agenerate in (BaseChatModel._agenerate, SimpleChatModel._agenerate)
    streams = kind._stream is not BaseChatModel._stream
    return kind._astream is BaseChatModel._astream and (streams or inherits_agenerate)


async def _call_blocking(
    model: BaseChatModel, request: ChatRequest, messages: list[BaseMessage], **options: Any
) -> AsyncGenerator[BaseMessage]:
    def read() -> Iterator[BaseMessage]:
        if request.tools:  # in one piece, because some streams leave tool calls out
            yield model.bind_tools(tools_of(request)).invoke(messages, **options)
        else:
            yield from model.stream(messages, **options)

    pieces = read()
    while (piece := await in_own_thread(lambda: next(pieces, None))) is not None:
        yield piece
