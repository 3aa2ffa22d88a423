"""Requests to a chat model and its replies, in a form that is the same for every provider."""

from typing import Literal, NamedTuple

from pydantic import Field, JsonValue

from cragline.core.errors import ModelError
from cragline.core.record import Record

#: `length`: the output cap was reached. `cut`: the stream broke off after some text. `refused`: the model declined.
#: `filtered`: its provider's content filter stopped it. `malformed`: its provider could not parse its tool call.
Finish = Literal["stop", "length", "cut", "refused", "filtered", "malformed"]

_FAILURES = {
    "refused": ("model_refused", "The chat model declined to reply."),
    "filtered": ("content_filtered", "The content filter of the chat model's provider stopped the reply."),
    "malformed": ("malformed_call", "The chat model wrote a tool call that its provider could not parse."),
}


class ToolSchema(Record):
    """A tool as a chat model is told of it."""

    name: str
    description: str
    parameters: dict[str, JsonValue]


class ToolCall(Record):
    """A chat model's request to call a tool."""

    id: str
    name: str
    arguments: dict[str, JsonValue] = {}
    #: Why the arguments could not be parsed, when they could not.
    error: str | None = None


class Message(Record):
    """One message of a conversation or a prompt."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    #: Of an assistant's message: the `state` of the reply that it repeats.
    state: dict[str, JsonValue] | None = Field(default=None, exclude_if=lambda state: state is None)


class ChatRequest(Record):
    """The input of one call to a chat model."""

    #: What the call is for: `route`, `grade`, `rewrite`, `generate`, `repair`, `judge`, `act`, ...
    purpose: str
    messages: tuple[Message, ...]
    #: Reasoning included.
    max_output_tokens: int
    tools: tuple[ToolSchema, ...] = ()
    #: The JSON Schema of the object to reply with, for a decision rather than prose.
    reply_schema: dict[str, JsonValue] | None = None
    #: Whether to ask for log-probabilities, where the provider has them.
    logprobs: bool = False


class Stretch(NamedTuple):
    """The offsets of a part of a reply, and its probability. It holds no text, which masking would miss in pieces."""

    start: int
    end: int
    probability: float


class ChatReply(Record):
    """The output of one call to a chat model, with its token counts."""

    #: Without reasoning.
    text: str = ""
    #: The object that `reply_schema` asked for, or None when none could be made out. It is not yet validated.
    data: dict[str, JsonValue] | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"
    input_tokens: int
    #: Reasoning included.
    output_tokens: int
    #: The parts of `input_tokens` that the provider read from its cache, and wrote to it.
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    #: True when the provider did not report usage, and the counts are ours.
    estimated: bool = False
    #: True when the server wrote past the output cap, and we hung up.
    overran: bool = False
    #: Empty unless `logprobs` were asked for, and given.
    chances: tuple[Stretch, ...] = ()
    #: The provider's own record of the reasoning behind `tool_calls`, which it wants back with their results.
    state: dict[str, JsonValue] | None = Field(default=None, exclude_if=lambda state: state is None)

    def raise_for_finish(self) -> None:
        """Raise a `ModelError` that says why, if the model gave neither an answer nor a tool call that can be used."""
        if self.finish in _FAILURES:
            code, message = _FAILURES[self.finish]
            raise ModelError(message, code=code)
        if self.finish == "length" and not (self.text or self.tool_calls):
            message = "The chat model spent its whole output cap on reasoning; raise reasoning_tokens."
            raise ModelError(message, code="reasoning_too_long")


class Price(Record):
    """A chat model's price, in US dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    #: Of input that is read from the provider's cache, and written to it. By default, that of any other input.
    cached_input: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    cache_write: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class ModelCard(Record):
    """A chat model's name, window, price and abilities. A trace holds it, so a replay needs no model."""

    name: str
    #: Input and output tokens that fit one call.
    window: int
    price: Price | None = None
    #: Whether it spends output tokens on thinking before it answers.
    reasons: bool = False
    #: False when it is known to have no tool calling.
    calls_tools: bool = True
    #: The purposes of optional calls that this model is never asked.
    skips: tuple[str, ...] = Field(default=(), exclude_if=lambda skips: not skips)
