"""How many tokens a prompt can be, how many it likely is, and what they cost.

With nothing else known, the bound is a token for each byte. A prompt that the provider has counted bounds its own
lines wherever they come again, and the model's tokenizer, where there is one, bounds the rest.
"""

import json
import math
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple, Self

from cragline.core.chat import ChatRequest, Message, Price
from cragline.core.record import digest

# The most that a provider is taken to add to what we send.
_TEMPLATE = 96  # a default system prompt, today's date, the opening of the reply
_MESSAGE = 8  # a role and its delimiters
_TOOLS = 768  # instructions on how to call tools
_TOOL = 32  # the wrapping of one tool, or of one call to it
_SCHEMA = 256  # instructions on how to reply in JSON
#: The most that a line's count is taken to grow by when other text stands beside it.
_SEAM = 6

#: Gives the number of tokens in a text.
Tokenizer = Callable[[str], int]

_ASCII = re.compile(r"[\x00-\x7f]+")
_WORD = re.compile(r"\w\S*")
_LIKELY_TOKEN = re.compile(r"[A-Za-z]{1,7}|[\u00c0-\u052f]{1,3}|\S|\n+")


def most_tokens(text: str) -> int:
    """An upper bound for any tokenizer, since a token holds at least a byte. The bounds of a text's parts add up."""
    if text.isascii():
        return len(text)
    others = _ASCII.sub("", text)
    return len(text) - len(others) + sum(_most_bytes(character) * n for character, n in Counter(others).items())


@lru_cache(maxsize=4096)
def _most_bytes(character: str) -> int:
    # Some tokenizers normalise first, which turns the 3 bytes of "ﷺ" into 33.
    forms = (character, unicodedata.normalize("NFC", character), unicodedata.normalize("NFKC", character))
    return max(len(form.encode(errors="surrogatepass")) for form in forms)


class _Part(NamedTuple):
    """A line of a message, or something that the provider writes out in its own way."""

    #: A `result` is a line from a tool, which some templates escape. A `reason` is a line beside a tool call, which
    #: some leave out. A `state` is the reasoning behind a tool call, and its text is only a hash.
    form: Literal["line", "result", "reason", "space", "wrapping", "json", "state"]
    text: str
    #: The tokens that the provider may put around it.
    added: int = 0
    #: A hash of the line with its neighbours.
    context: int = 0

    @property
    def key(self) -> int:
        return hash((self.form, self.text))

    @property
    def keys(self) -> tuple[int, ...]:
        """The keys of the counted parts that bound this one."""
        if self.form == "line":
            return self.key, hash(("result", self.text))
        return () if self.form == "space" else (self.key,)

    @property
    def seam(self) -> int:
        """What a count may miss when the line has other neighbours. Templates trim the space around a message."""
        return _SEAM + most_tokens(self.text) - most_tokens(self.text.strip()) if self.context else 0

    def most(self, tokenizer: Tokenizer | None) -> int:
        if self.form == "state":
            return self.added
        by_bytes = most_tokens(self.text) + self.added
        if tokenizer is None or self.form in ("space", "wrapping"):
            return by_bytes
        if self.form == "json":  # a template may indent it
            return min(by_bytes, 2 * tokenizer(self.text) + self.added)
        escaped = [json.dumps(self.text, ensure_ascii=False)] if self.form == "result" else []
        counted = max(map(tokenizer, [self.text, f"\n{self.text}", *escaped]))
        return min(by_bytes, counted + self.added + 1)


@dataclass(frozen=True)
class Count:
    """What a provider counted for one prompt. It keeps hashes of the prompt's parts, which hold for one process."""

    tokens: int
    parts: Counter[int]
    contexts: frozenset[int]

    @classmethod
    def of(cls, request: ChatRequest, tokens: int) -> Self:
        return cls._of(list(_parts(request)), tokens)

    @classmethod
    def of_standing_text(cls, request: ChatRequest, tokens: int, instructions: str) -> Self:
        """The same count, as a bound on only what every asker is sent: system messages, instructions and tools."""
        system = request.replace(messages=tuple(message for message in request.messages if message.role == "system"))
        standing = {part.text for part in _parts(system)} | set(instructions.split("\n"))
        return cls._of([part for part in _parts(request) if part.text and part.text in standing], tokens)

    @classmethod
    def _of(cls, parts: Sequence[_Part], tokens: int) -> Self:
        return cls(tokens, Counter(part.key for part in parts), frozenset(part.context for part in parts))

    def covering(self, uncounted: Sequence[tuple[_Part, int]]) -> tuple[int, list[tuple[_Part, int]]]:
        """A bound on those of the parts that this prompt held, and the other parts. Each comes with its own bound."""
        held, tokens, rest = self.parts.copy(), self.tokens, []
        for part, most in uncounted:
            key = next((key for key in part.keys if held[key]), None)
            if key is None:
                rest.append((part, most))
                continue
            held[key] -= 1
            tokens += 0 if part.context in self.contexts else min(most, part.seam)
        return tokens, rest


class Meter:
    """What is known of how one model counts, from run to run. Threads may share it."""

    _KEPT = 12

    def __init__(self, tokenizer: Tokenizer | None = None) -> None:
        self.tokenizer = tokenizer
        #: True once a bill has been over its bound. The model then goes back to a token for each byte.
        self.doubted = False
        self._lowest: dict[frozenset[tuple[int, int]], Count] = {}
        self._lock = threading.Lock()

    def add(self, count: Count) -> None:
        """Keep the lowest count for each of the latest texts."""
        text = frozenset(count.parts.items())
        with self._lock:
            self._lowest[text] = min(count, self._lowest.pop(text, count), key=lambda known: known.tokens)
            if len(self._lowest) > self._KEPT:
                del self._lowest[next(iter(self._lowest))]

    @property
    def counts(self) -> list[Count]:
        with self._lock:
            return list(self._lowest.values())


def most_input_tokens(request: ChatRequest, counts: Iterable[Count] = (), tokenizer: Tokenizer | None = None) -> int:
    """An upper bound on the input tokens that a provider will count for `request`.

    `counts` are that provider's, for the same model. The one that saves most is taken, until none saves anything.
    """
    counts, counted = list(counts), 0
    uncounted = [(part, part.most(tokenizer)) for part in _parts(request, by_line=bool(counts or tokenizer))]
    while counts:
        tokens, rest = min((count.covering(uncounted) for count in counts), key=lambda way: way[0] + _sum(way[1]))
        if tokens + _sum(rest) >= _sum(uncounted):
            break
        counted, uncounted = counted + tokens, rest
    return _TEMPLATE + counted + _sum(uncounted)


def _sum(parts: Iterable[tuple[_Part, int]]) -> int:
    return sum(most for _, most in parts)


def _parts(request: ChatRequest, *, by_line: bool = True) -> Iterator[_Part]:
    for message in request.messages:
        yield _Part("wrapping", "", _MESSAGE)
        if message.tool_call_id:
            yield _Part("wrapping", message.tool_call_id, _TOOL)
        yield from _lines(message) if by_line else [_Part("line", message.content)]
        for call in message.tool_calls:
            yield _Part("json", json.dumps(call.model_dump(exclude={"error"})), _TOOL)
        if message.state:
            yield _Part("state", digest(message.state), _reasoning_tokens(message))
    if request.tools:
        schemas = "".join(json.dumps(tool.model_dump()) for tool in request.tools)
        yield _Part("json", schemas, _TOOLS + _TOOL * len(request.tools))
    if request.reply_schema is not None:  # once in our prompt, and perhaps once more in the provider's
        yield _Part("json", 2 * json.dumps(request.reply_schema), _SCHEMA)


def _reasoning_tokens(message: Message) -> int:
    """Reasoning that goes back to its provider is read again, at no more than it took to write."""
    tokens = (message.state or {}).get("tokens")
    return tokens if isinstance(tokens, int) else 0


def _lines(message: Message) -> Iterator[_Part]:
    lines = message.content.split("\n")
    neighbours = zip([message.role, *lines], lines, [*lines[1:], None], strict=False)
    for number, (before, line, after) in enumerate(neighbours):
        line_break, context = int(after is not None), hash((number == 0, before, line, after))
        if not line.strip():
            yield _Part("space", line, line_break)
        elif message.role == "tool":
            yield _Part("result", line, line_break, context)
        else:
            yield _Part("reason" if message.tool_calls else "line", line, line_break, context)


def is_plausible(request: ChatRequest, tokens: int) -> bool:
    """Whether this can be a count of the whole prompt. Some servers leave out what they had cached, or cut off."""
    return tokens >= 0.9 * sum(len(_WORD.findall(message.content)) for message in request.messages)


def likely_pieces(text: str) -> list[str]:
    """The text, cut about where a tokenizer would cut it, without its spaces."""
    return _LIKELY_TOKEN.findall(text)


@lru_cache(maxsize=8)  # a prompt is measured for its window, and again for its reply
def likely_tokens(text: str) -> int:
    """A realistic count, for a provider that reports none. A digit or a Chinese character is a token of its own."""
    return len(likely_pieces(text))


def likely_input_tokens(request: ChatRequest) -> int:
    schemas = [tool.model_dump() for tool in request.tools] + ([request.reply_schema] if request.reply_schema else [])
    messages = sum(map(_likely_message_tokens, request.messages))
    return max(1, messages + sum(likely_tokens(json.dumps(schema)) for schema in schemas))


def _likely_message_tokens(message: Message) -> int:
    calls = sum(_TOOL + likely_tokens(json.dumps(call.model_dump(exclude={"error"}))) for call in message.tool_calls)
    answered = _TOOL + likely_tokens(message.tool_call_id) if message.tool_call_id else 0
    return _MESSAGE + likely_tokens(message.content) + calls + answered + _reasoning_tokens(message)


def cost(price: Price, input_tokens: int, output_tokens: int, cached_tokens: int = 0, written_tokens: int = 0) -> float:
    """US dollars. The tokens read from the provider's cache, and those written to it, are parts of `input_tokens`."""
    cached = min(cached_tokens, input_tokens)
    written = min(written_tokens, input_tokens - cached)
    inputs = (input_tokens - cached - written, None), (cached, price.cached_input), (written, price.cache_write)
    dollars = [tokens * (price.input if rate is None else rate) for tokens, rate in inputs]
    return math.fsum([*dollars, output_tokens * price.output]) / 1e6


def most_cost(price: Price, input_tokens: int, output_tokens: int) -> float:
    """Whatever the provider's cache does with the input."""
    parts = (0, 0), (input_tokens, 0), (0, input_tokens)
    return max(cost(price, input_tokens, output_tokens, *part) for part in parts)
