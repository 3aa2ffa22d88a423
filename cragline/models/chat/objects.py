"""JSON objects out of what models really write."""

import json
import re
from typing import NoReturn

import json_repair
from pydantic import JsonValue

_FENCED = re.compile(r"```(?:json)?\s*(\{.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)
_MOST_REPAIRED = 20_000  # characters; repair is slow, and a decision is far shorter


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_decoder = json.JSONDecoder(parse_constant=_refuse, strict=False)


def parse_object(text: str) -> dict[str, JsonValue] | None:
    """The object that `text` is, exactly."""
    try:
        value = _decoder.decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def find_object(text: str, *, repair: bool) -> dict[str, JsonValue] | None:
    """The object in `text`, among fences and prose. Never `repair` a cut-off text: it would yield half a value."""
    fenced = None if text.lstrip().startswith("{") else _FENCED.search(text)
    _, brace, rest = (fenced[1] if fenced else text).partition("{")
    try:
        value = _decoder.raw_decode(brace + rest)[0]
    except (ValueError, RecursionError):
        value = _repaired(brace + rest) if repair and len(rest) <= _MOST_REPAIRED else None
    return value if isinstance(value, dict) else None


def _repaired(text: str) -> object:
    try:
        value = json_repair.loads(text)
    except (ValueError, RecursionError):
        return None
    found = [item for item in (value if isinstance(value, list) else [value]) if item and isinstance(item, dict)]
    return parse_object(json.dumps(found[0])) if found else None
