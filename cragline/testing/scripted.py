"""A chat model that says what a test tells it to."""

import asyncio
import json
import re
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from langchain_core.language_models import BaseChatModel, LanguageModelInput, ModelProfile
from langchain_core.language_models.chat_models import agenerate_from_stream, generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, UsageMetadata
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, ensure_config
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr

from cragline.models.chat.objects import parse_object
from cragline.policies.tokens import likely_pieces, likely_tokens

Reply: TypeAlias = str | AIMessage | dict[str, Any] | BaseException
Script: TypeAlias = Reply | Sequence[Reply] | Callable[[list[BaseMessage]], Reply]

_OPTIONAL = ("verify", "policy")
_PIECE = re.compile(r"\s*(?:[A-Za-z]{1,7}|\S)|\s+")


@dataclass(frozen=True)
class ScriptedCall:
    """One call that a `ScriptedModel` received."""

    purpose: str | None
    messages: list[BaseMessage]
    tools: list[str]
    max_tokens: int | None

    @property
    def prompt(self) -> str:
        """The text of all the messages."""
        return "\n\n".join(message.text for message in self.messages)


def _token_ids(text: str) -> list[int]:
    return list(map(hash, likely_pieces(text)))


class ScriptedModel(BaseChatModel):
    """`replies` is a list to give in order, one reply to give every time, or a function of the messages; or a dict
    of those by the call's purpose, where `"*"` stands for any other.

    A reply is text, an `AIMessage`, a dict to send as JSON, or an exception to raise. It streams a token at a time
    after `delay` seconds, stops at the output cap and reports usage. A call that the script has no reply for fails.

    The calls that a run can do without, `verify` and `policy`, are made only of a dict that names them or has a `"*"`
    that is no list. Any other script gets the local check alone, so that each of its replies goes where it was meant.
    """

    replies: Any
    delay: float = 0
    profile: ModelProfile | None = Field(default=ModelProfile(max_input_tokens=128_000), exclude=True)
    #: The tokenizer by which it reports usage.
    custom_get_token_ids: Callable[[str], list[int]] | None = Field(default=_token_ids, exclude=True)

    _calls: list[ScriptedCall] = PrivateAttr(default_factory=list)
    _given: Counter[str | None] = PrivateAttr(default_factory=Counter)
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(self, replies: Script | Mapping[str, Script], **fields: Any) -> None:
        super().__init__(**{"replies": replies, **fields})

    @property
    def calls(self) -> list[ScriptedCall]:
        """Every call so far, in order."""
        return list(self._calls)

    @property
    def __cragline_skips__(self) -> tuple[str, ...]:
        """What a script is not asked, so that one written for release 0.1 gives the same answers.

        With `tags`, the documents are searched after a read whether it asks or not. With `talk`, so they are after a
        first reply that neither calls a tool nor asks anything.
        """
        named = self.replies if isinstance(self.replies, Mapping) else {}
        answers_any = "*" in named and not isinstance(named["*"], list | tuple)
        skipped = tuple(purpose for purpose in _OPTIONAL if purpose not in named and not answers_any)
        if "verify" in named:
            return skipped
        if answers_any:
            return *skipped, "tags"
        has_a_later_reply = "generate" in named or (isinstance(self.replies, list | tuple) and len(self.replies) > 1)
        return *skipped, "tags", "small_talk", *["talk"] * has_a_later_reply

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        return generate_from_stream(self._stream(messages, **options))

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, **options))

    def _stream(self, messages: list[BaseMessage], *_: Any, **options: Any) -> Iterator[ChatGenerationChunk]:
        call, reply = self._next(messages, options)
        time.sleep(self.delay)
        yield from _chunks(call, reply)

    async def _astream(
        self, messages: list[BaseMessage], *_: Any, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        call, reply = self._next(messages, options)
        await asyncio.sleep(self.delay)
        for chunk in _chunks(call, reply):
            yield chunk

    def _next(self, messages: list[BaseMessage], options: dict[str, Any]) -> tuple[ScriptedCall, Reply]:
        purpose = ensure_config()["metadata"].get("purpose")
        tools = [tool["function"]["name"] for tool in options.get("tools", ())]
        call = ScriptedCall(purpose, list(messages), tools, options.get("max_tokens"))
        key, script = self._script(purpose)
        with self._lock:
            self._calls.append(call)
            if isinstance(script, list | tuple):
                script = self._take(key, script, purpose)
        return call, script(messages) if callable(script) else script

    def _take(self, key: str | None, script: Sequence[Any], purpose: str | None) -> Any:
        """The next reply of a list. A writer passes over decisions on the search, since it makes those itself."""
        passed: list[dict[str, Any]] = []
        while self._given[key] < len(script) and {"answerable": False} not in passed:
            reply = script[self._given[key]]
            self._given[key] += 1
            if purpose != "generate" or (decision := _search_decision(reply)) is None:
                return reply
            passed.append(decision)
        missing = LookupError(f"The script has no reply for call {len(self._calls)}, whose purpose is {purpose}.")
        return "I don't know." if passed else missing

    def _script(self, purpose: str | None) -> tuple[str | None, Any]:
        if not isinstance(self.replies, Mapping):
            return None, self.replies
        key = purpose if purpose in self.replies else "*"
        return key, self.replies.get(key, [])


def _search_decision(reply: object) -> dict[str, Any] | None:
    decision = parse_object(reply) if isinstance(reply, str) else reply
    return decision if isinstance(decision, dict) and set(decision) in ({"answerable"}, {"queries"}) else None


def _chunks(call: ScriptedCall, reply: Reply) -> Iterator[ChatGenerationChunk]:
    if isinstance(reply, BaseException):
        raise reply
    message = (
        reply if isinstance(reply, AIMessage) else AIMessage(reply if isinstance(reply, str) else json.dumps(reply))
    )
    pieces = _PIECE.findall(message.text)
    sent = pieces[: call.max_tokens]
    for piece in sent:
        yield ChatGenerationChunk(message=AIMessageChunk(content=piece))
    ending = AIMessageChunk(
        content="",
        tool_calls=message.tool_calls,
        usage_metadata=message.usage_metadata or _usage(call, len(sent) + len(message.tool_calls)),
        response_metadata={"finish_reason": "stop" if sent == pieces else "length", **message.response_metadata},
    )
    yield ChatGenerationChunk(message=ending)


def _usage(call: ScriptedCall, pieces: int) -> UsageMetadata:
    read, written = max(1, likely_tokens(call.prompt)), max(1, min(pieces, call.max_tokens or pieces))
    return UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)
