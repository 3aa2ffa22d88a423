"""A chat model that says what a test tells it to."""

import asyncio
import json
import re
import threading
import time
import zlib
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

from cragline.policies.tokens import likely_pieces, likely_tokens

Reply: TypeAlias = str | AIMessage | dict[str, Any] | BaseException
Script: TypeAlias = Reply | Sequence[Reply] | Callable[[list[BaseMessage]], Reply]

_PIECE = re.compile(r"\s*(?:[A-Za-z]{1,7}|\S)|\s+")


@dataclass(frozen=True)
class ScriptedCall:
    purpose: str | None
    messages: list[BaseMessage]
    tools: list[str]
    max_tokens: int | None

    @property
    def prompt(self) -> str:
        """The text of all the messages."""
        return "\n\n".join(message.text for message in self.messages)


def _token_ids(text: str) -> list[int]:
    return [zlib.crc32(piece.encode(errors="surrogatepass")) for piece in likely_pieces(text)]


class ScriptedModel(BaseChatModel):
    """`replies` is a list to give in order, one reply to give every time, or a function of the messages; or a dict
    of those by the call's purpose, where `"*"` stands for any other.

    A reply is text, an `AIMessage`, a dict to send as JSON, or an exception to raise. It streams a token at a time
    after `delay` seconds, stops at the output cap and reports usage. A call that the script has no reply for fails.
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
            turn = self._given[key]
            self._given[key] += 1
        if isinstance(script, list | tuple):
            missing = LookupError(f"The script has no reply for call {len(self._calls)}, whose purpose is {purpose}.")
            script = script[turn] if turn < len(script) else missing
        return call, script(messages) if callable(script) else script

    def _script(self, purpose: str | None) -> tuple[str | None, Any]:
        if not isinstance(self.replies, Mapping):
            return None, self.replies
        key = purpose if purpose in self.replies else "*"
        return key, self.replies.get(key, [])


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
