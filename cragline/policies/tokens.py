"""How many tokens a text can be, how many it likely is, and what they cost, with no provider's tokenizer at hand."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable

from cragline.core.chat import ChatRequest, Message, Price

# The most that a provider is taken to add to what we send.
_TEMPLATE = 96  # a default system prompt, today's date, the opening of the reply
_MESSAGE = 8  # a role and its delimiters
_TOOLS = 768  # instructions on how to call tools
_TOOL = 32  # the wrapping of one tool, or of one call to it
_SCHEMA = 256  # instructions on how to reply in JSON

_LIKELY_TOKEN = re.compile(r"[A-Za-z]{1,7}|[\u00c0-\u052f]{1,3}|\S|\n+")


def most_tokens(text: str) -> int:
    """An upper bound for any tokenizer, since a token holds at least a byte. The bounds of a text's parts add up."""
    if text.isascii():
        return len(text)
    return sum(_most_bytes(character) * count for character, count in Counter(text).items())


def _most_bytes(character: str) -> int:
    # Some tokenizers normalise first, which turns the 3 bytes of "ﷺ" into 33.
    forms = (character, unicodedata.normalize("NFC", character), unicodedata.normalize("NFKC", character))
    return max(len(form.encode(errors="surrogatepass")) for form in forms)


def most_input_tokens(request: ChatRequest) -> int:
    """An upper bound on the input tokens that a provider will count for `request`."""
    total = _TEMPLATE + sum(_message_tokens(message, most_tokens) for message in request.messages)
    if request.tools:
        total += _TOOLS + sum(_TOOL + most_tokens(json.dumps(tool.model_dump())) for tool in request.tools)
    if request.reply_schema is not None:  # once in our prompt, and perhaps once more in the provider's
        total += _SCHEMA + 2 * most_tokens(json.dumps(request.reply_schema))
    return total


def likely_tokens(text: str) -> int:
    """A realistic count, for a provider that reports none. A digit or a Chinese character is a token of its own."""
    return len(_LIKELY_TOKEN.findall(text))


def likely_input_tokens(request: ChatRequest) -> int:
    schemas = [tool.model_dump() for tool in request.tools] + ([request.reply_schema] if request.reply_schema else [])
    messages = sum(_message_tokens(message, likely_tokens) for message in request.messages)
    return max(1, messages + sum(likely_tokens(json.dumps(schema)) for schema in schemas))


def _message_tokens(message: Message, count: Callable[[str], int]) -> int:
    calls = sum(_TOOL + count(json.dumps(call.model_dump(exclude={"error"}))) for call in message.tool_calls)
    answered = _TOOL + count(message.tool_call_id) if message.tool_call_id else 0
    return _MESSAGE + count(message.content) + calls + answered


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
