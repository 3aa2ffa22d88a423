"""From a stream of LangChain messages to one reply."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCallChunk, UsageMetadata
from langchain_core.messages.ai import add_ai_message_chunks, add_usage

from cragline.core.chat import ChatReply, ChatRequest, Finish, Stretch, ToolCall
from cragline.models.chat.objects import find_object, parse_object
from cragline.models.chat.state import SURROGATE, state_of
from cragline.models.chat.thinking import ThinkingFilter
from cragline.policies.tokens import likely_input_tokens, likely_tokens

#: In the metadata of a message that was joined from several: the pieces in which the server sent its text.
PIECES = "joined_pieces"

_DENSE = re.compile(r"[0-9\u4e00-\u9fff]")  # digits and Chinese, which seldom go more than three to a token
_LETTER, _WORD_START = re.compile(r"[A-Za-z\s]?"), re.compile(r"\s\S")
#: The provider's own word comes first, since LangChain and OpenRouter have one word for several of them.
_FINISH_KEYS = (
    *("native_finish_reason", "finish_reason", "stop_reason", "done_reason", "stopReason"),
    "normalized_finish_reason",
)
_FINISH_WORDS: dict[Finish, str] = {
    "length": "length max_tokens context_window context_exceeded model_context_window_exceeded",
    "refused": "refusal",
    "filtered": "content_filter content_filtered guardrail_intervened "
    "safety prohibited_content blocklist recitation spii",
    "malformed": "malformed_function_call unexpected_tool_call malformed_tool_use malformed_model_output",
    "cut": "error insufficient_system_resource",
}
_FINISHES = {word: finish for finish, words in _FINISH_WORDS.items() for word in words.split()}


class ReplyReader:
    def __init__(
        self,
        request: ChatRequest,
        thinking: ThinkingFilter,
        on_text: Callable[[str], None] | None,
        *,
        model: str,
        running_usage: bool,
    ) -> None:
        self.started = False
        self._request = request
        self._model = model
        self._pieces: list[BaseMessage] = []
        self._thinking = thinking
        self._on_text = on_text
        self._running_usage = running_usage
        self._output = _Output()
        self._text: list[str] = []
        self._length = 0
        self._chances: list[Stretch] = []
        self._calls: list[ToolCallChunk] = []
        self._usage: UsageMetadata | None = None
        self._finish: Finish | None = None
        self._abandoned = False

    @property
    def has_written(self) -> bool:
        """More than the empty event with which a server opens a stream, and may then stall."""
        return bool(self._output.text or self._calls)

    @property
    def has_reasoned(self) -> bool:
        details = self._usage.get("output_token_details", {}) if self._usage else {}
        in_text = self._thinking.has_thought or self._thinking.was_unannounced
        return in_text or bool(details.get("reasoning")) or any(_reasoning_in(piece).strip() for piece in self._pieces)

    @property
    def tells_of_cache_writes(self) -> bool:
        details = self._usage.get("input_token_details", {}) if self._usage else {}
        return any(name.endswith("cache_creation") for name in details)

    def take(self, piece: BaseMessage) -> bool:
        """False once the server writes past the cap, which it then does not obey."""
        self.started = True
        text, calls = SURROGATE.sub("\ufffd", piece.text), list(_calls_in(piece))
        written = text + _reasoning_in(piece) + "".join(call["args"] or "" for call in calls)
        if written and self._output.fewest_tokens >= self._request.max_output_tokens:
            self._finish, self._abandoned = "length", True
            return False
        for part in piece.response_metadata.get(PIECES, [written]):
            self._output.add(part)
        self._pieces.append(piece)
        self._calls += calls
        self._note(piece)
        start = self._length
        self._emit(self._thinking.feed(text))
        if self._request.logprobs and self._length > start and (logprobs := _logprobs_in(piece)):
            self._chances.append(Stretch(start, self._length, round(math.exp(min(*logprobs, 0)), 4)))
        return True

    def break_off(self) -> bool:
        """The stream has failed. Whether what came before makes a reply."""
        if self._finish in (None, "cut"):
            self._finish, self._abandoned = "cut", True
            return self._thinking.has_answer
        return True

    def reply(self) -> ChatReply:
        self._emit(self._thinking.flush())
        text, finish = "".join(self._text), self._finish or "stop"
        wants_object = self._request.reply_schema is not None
        may_call = finish not in ("refused", "filtered", "malformed")
        reply = ChatReply(
            text=text,
            data=find_object(text, repair=finish == "stop") if wants_object else None,
            tool_calls=tuple(_tool_calls(self._calls, whole=finish == "stop")) if may_call else (),
            finish=finish,
            overran=self._abandoned and finish == "length",
            chances=tuple(self._chances),
            input_tokens=0,
            output_tokens=0,
        )
        reply = self._counted(reply)
        if not reply.tool_calls:
            return reply
        written = max(reply.output_tokens, self._request.max_output_tokens * reply.estimated)
        return reply.replace(state=state_of(self._pieces, model=self._model, tokens=written))

    def _note(self, piece: BaseMessage) -> None:
        if usage := getattr(piece, "usage_metadata", None):
            self._usage = usage if self._running_usage else add_usage(self._usage, usage)
        self._finish = _finish_in(piece.response_metadata) or self._finish

    def _emit(self, text: str) -> None:
        if text:
            self._text.append(text)
            self._length += len(text)
            if self._on_text:
                self._on_text(text)

    def _counted(self, reply: ChatReply) -> ChatReply:
        usage = add_usage(self._usage, None)
        read = max(0, usage["input_tokens"])
        written = max(0, usage["output_tokens"])
        if read:  # some providers count reasoning in the total alone
            written = max(written, usage["total_tokens"] - read)
        known = written > 0 and not self._abandoned
        details: Mapping[str, Any] = usage.get("input_token_details", {})
        cached = min(read, _total(details, "cache_read"))
        return reply.replace(
            input_tokens=read or likely_input_tokens(self._request),
            output_tokens=written if known else max(written, self._likely_output_tokens()),
            cached_tokens=cached,
            cache_write_tokens=min(
                read - cached, _total(details, "cache_creation") or _total(details, "_input_tokens")
            ),
            estimated=not (read and known),
        )

    def _likely_output_tokens(self) -> int:
        cap = self._request.max_output_tokens
        likely, fewest = likely_tokens(self._output.text), self._output.fewest_tokens
        if fewest > cap:  # it ignored the cap, and sent too much at once to be stopped
            return max(likely, fewest)
        return cap if self._finish == "length" else max(1, fewest, min(cap, likely))


class _Output:
    """All that the model wrote, with a count that errs low, so that a server that obeys the cap is never cut short."""

    def __init__(self) -> None:
        self.text = ""
        self._pieces = 0
        self._words = 0
        self._dense = 0

    def add(self, piece: str) -> None:
        # A piece is a token or more, except from the servers and fakes that send letter by letter.
        self._pieces += len(piece) > 1 or not _LETTER.fullmatch(piece)
        self._words += len(_WORD_START.findall(self.text[-1:] + piece))
        self._dense += len(_DENSE.findall(piece))
        self.text += piece

    @property
    def fewest_tokens(self) -> int:
        return max(self._pieces, self._words, self._dense // 3, len(self.text) // 10)


def _finish_in(metadata: Mapping[str, Any]) -> Finish | None:
    if (metadata.get("prompt_feedback") or {}).get("block_reason"):  # Gemini filtered the prompt
        return "filtered"
    # Gemini's face for OpenAI's clients puts its own word after a colon.
    words = [str(word).lower().rpartition(" ")[2] for key in _FINISH_KEYS if (word := metadata.get(key))]
    return next((_FINISHES[word] for word in words if word in _FINISHES), "stop") if words else None


def _total(details: Mapping[str, Any], ending: str) -> int:
    """LangChain names a count after OpenAI's service tier (`flex_cache_read`), or the life of Anthropic's entry."""
    return sum(max(0, count or 0) for name, count in details.items() if name.endswith(ending))


def _reasoning_in(piece: BaseMessage) -> str:
    blocks = [block for block in piece.content if isinstance(block, dict)]
    found = [piece.additional_kwargs.get("reasoning_content") or piece.additional_kwargs.get("reasoning")]
    found += [block.get(key) for block in blocks for key in ("thinking", "reasoning")]
    return "".join(text for text in found if isinstance(text, str))


def _logprobs_in(piece: BaseMessage) -> list[float]:
    """Ollama lists the tokens, and OpenAI has them under `content`."""
    given = piece.response_metadata.get("logprobs")
    tokens = given.get("content") if isinstance(given, dict) else given
    found = (token.get("logprob") for token in tokens or () if hasattr(token, "get"))
    return [value for value in found if isinstance(value, int | float) and not math.isnan(value)]


def _calls_in(piece: BaseMessage) -> Iterator[ToolCallChunk]:
    if isinstance(piece, AIMessageChunk):
        yield from piece.tool_call_chunks
    elif isinstance(piece, AIMessage):
        for call in piece.tool_calls:
            yield ToolCallChunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=None)
        for broken in piece.invalid_tool_calls:
            yield ToolCallChunk(name=broken["name"], args=broken["args"], id=broken["id"], index=None)


def _tool_calls(chunks: list[ToolCallChunk], *, whole: bool) -> Iterator[ToolCall]:
    """Parsed here because LangChain completes cut-off JSON, which would turn a refund of 1250 into one of 12."""
    joined = add_ai_message_chunks(
        AIMessageChunk(content=""), *(AIMessageChunk(content="", tool_call_chunks=[chunk]) for chunk in chunks)
    )
    for number, call in enumerate(joined.tool_call_chunks, start=1):
        arguments = parse_object(call["args"] or ("{}" if whole else ""))
        problem = "The arguments are not a JSON object." if whole else "The call was cut off."
        yield ToolCall(
            id=call["id"] or f"call_{number}",
            name=call["name"] or "",
            arguments=arguments or {},
            error=problem if arguments is None else None,
        )
