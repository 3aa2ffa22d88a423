"""A model's reasoning, kept as its provider gave it, to be sent back with the results of its tool calls.

A state is JSON with four keys: the `model` that wrote it, the most `tokens` that it adds to a prompt, and the `content`
and `fields` of LangChain's message. Only the model that wrote a state is sent it.
"""

import base64
import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from pydantic import JsonValue

#: JSON can carry half of a character, which no store can.
SURROGATE = re.compile(r"[\ud800-\udfff]")

#: What a `Message` holds already.
_PLAIN_BLOCKS = {"text", "tool_use", "function_call", "tool_call", "tool_call_chunk", "invalid_tool_call"}
_PLAIN_FIELDS = {"tool_calls", "function_call", "__openai_function_call_ids__"}
#: These tell LangChain how to read the content.
_DIALECT = ("model_provider", "output_version")
_DETAILS = "reasoning_details"
_BYTES = "$base64"


def state_of(pieces: Sequence[BaseMessage], *, model: str, tokens: int) -> dict[str, JsonValue] | None:
    """Return the state of the reply made of `pieces`, or None if it has only text and tool calls."""
    chunks = [piece for piece in pieces if isinstance(piece, AIMessageChunk)]
    whole = add_ai_message_chunks(*chunks) if chunks else pieces[-1]
    blocks = whole.content if isinstance(whole.content, list) else []
    extra = {name: value for name, value in whole.additional_kwargs.items() if name not in _PLAIN_FIELDS and value}
    if not extra and all(isinstance(block, str) or block.get("type") in _PLAIN_BLOCKS for block in blocks):
        return None
    if _DETAILS in extra:
        extra[_DETAILS] = _joined([part for piece in pieces for part in piece.additional_kwargs.get(_DETAILS) or []])
    dialect = {key: value for piece in pieces for key in _DIALECT if (value := piece.response_metadata.get(key))}
    fields = {"additional_kwargs": extra, "response_metadata": dialect}
    state = {"model": model, "tokens": tokens, "content": blocks, "fields": fields}
    stored: dict[str, JsonValue] = json.loads(
        SURROGATE.sub("\ufffd", json.dumps(state, ensure_ascii=False, default=_encode))
    )
    return stored


def with_state(message: AIMessage, state: dict[str, JsonValue]) -> AIMessage:
    kept = json.loads(json.dumps(state), object_hook=_decode)
    return AIMessage(kept["content"] or message.content, tool_calls=message.tool_calls, **kept["fields"])


def _joined(fragments: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """OpenRouter's blocks, from their fragments. LangChain would join every field, and not only the text."""
    blocks: list[dict[str, Any]] = []
    for (kind, _), run in groupby(fragments, lambda fragment: (fragment.get("type"), fragment.get("index"))):
        parts, key = list(run), str(kind).removeprefix("reasoning.")
        if key in ("text", "summary"):
            latest = {name: value for part in parts for name, value in part.items() if value not in (None, "")}
            blocks.append(latest | {key: "".join(part.get(key) or "" for part in parts)})
        else:
            blocks += parts
    return blocks


def _encode(value: object) -> JsonValue:
    return {_BYTES: base64.b64encode(value).decode()} if isinstance(value, bytes) else None


def _decode(value: dict[str, Any]) -> Any:
    return base64.b64decode(value[_BYTES]) if _BYTES in value else value
