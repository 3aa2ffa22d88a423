"""JSON objects out of what models really write."""

import json
import re

import json_repair
from pydantic import JsonValue

_FENCED = re.compile(r"```(?:json)?\s*(\{.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)
_MOST_REPAIRED = 20_000  # characters; repair is slow, and a decision is far shorter
_DEEPEST = 64

_decoder = json.JSONDecoder(strict=False)


def parse_object(text: str) -> dict[str, JsonValue] | None:
    """The object that `text` is, exactly."""
    try:
        return _storable(_decoder.decode(text))
    except (ValueError, RecursionError):
        return None


def find_object(text: str, *, repair: bool) -> dict[str, JsonValue] | None:
    """The object in `text`, among fences and prose. Never `repair` a cut-off text: it would yield half a value."""
    fenced = None if text.lstrip().startswith("{") else _FENCED.search(text)
    _, brace, rest = (fenced[1] if fenced else text).partition("{")
    try:
        return _storable(_decoder.raw_decode(brace + rest)[0])
    except (ValueError, RecursionError):
        return _repaired(brace + rest) if repair and len(rest) <= _MOST_REPAIRED else None


def _repaired(text: str) -> dict[str, JsonValue] | None:
    try:
        value = json_repair.loads(text)
        return _storable(value[0] if value and isinstance(value, list) else value) or None
    except (ValueError, RecursionError):
        return None


def _storable(value: object) -> dict[str, JsonValue]:
    """Refuses what a journal could not give back: infinities, halves of surrogate pairs, and very deep nesting."""
    if not isinstance(value, dict) or _deeper_than(_DEEPEST, value):
        raise ValueError("not a usable object")
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value


def _deeper_than(levels: int, value: object) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(levels - 1, item) for item in inner)
