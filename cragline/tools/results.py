"""What a tool returned, as text that a model can read and the checker can quote."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum

from pydantic import BaseModel

from cragline.core.documents import Passage
from cragline.core.record import storable
from cragline.core.tools import DONE, EffectKind, ToolResult

CUT = "\n[The rest was cut.]"
MAX_DEPTH = 16


def to_result(value: object, effect: EffectKind, limit: int) -> ToolResult:
    """Takes any value: a write that has happened must not be called failed for what it returned."""
    if isinstance(value, ToolResult) and len(value.text) <= limit:
        return value
    if isinstance(value, Passage):
        value = [value]
    if isinstance(value, list | tuple) and value and all(isinstance(item, Passage) for item in value):
        return _sources(value, limit)
    nothing = DONE if effect == "write" else "No results."
    text = _first(_lines(_shape(value)), limit + 1).strip() if value is not None else ""
    return ToolResult(text=cut(storable(text) or nothing, limit), truncated=len(text) > limit)


def from_json(text: str) -> object:
    """The values in text that is one or more JSON objects or arrays, so that they read as lines. Other text stays."""
    decoder, values, rest = json.JSONDecoder(), [], text.strip()
    try:
        while rest.startswith(("{", "[")):
            value, end = decoder.raw_decode(rest)
            values.append(value)
            rest = rest[end:].lstrip()
    except (ValueError, RecursionError):
        return text
    return text if rest or not values else values[0] if len(values) == 1 else values


def cut(text: str, limit: int) -> str:
    """Ends at a line or a word where it can: half of a number is another number."""
    if len(text) <= limit:
        return text
    return _start(text, limit - len(CUT)) + CUT


def _start(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    ends = (text.rfind(gap, 0, limit + 1) for gap in "\n ")
    return text[: next((end for end in ends if end > limit // 2), limit)]


def _sources(passages: Sequence[Passage], limit: int) -> ToolResult:
    """Whole passages while they fit. Only a first one that is too long by itself is cut."""
    kept: list[Passage] = []
    room = limit - len(CUT)
    for passage in passages:
        room -= len(shown(passage)) + 2
        if room < 0 and kept:
            break
        text = storable(_start(passage.text, max(len(passage.text) + room, limit // 2)))
        end = passage.end - (len(passage.text) - len(text))
        kept.append(passage.replace(text=text, end=end, title=storable(passage.title)))
    truncated = len(kept) < len(passages) or len(kept[0].text) < len(passages[0].text)
    text = storable("\n\n".join(map(shown, kept))) + (CUT if truncated else "")
    return ToolResult(text=cut(text, limit), passages=tuple(kept), truncated=truncated)


def shown(passage: Passage) -> str:
    head = f"{passage.title} ({passage.doc_id})" if passage.title else passage.doc_id
    table_head = "" if passage.table_head in passage.text else passage.table_head
    return "\n".join(filter(None, [head, table_head, passage.text]))


def _first(lines: Iterator[str], limit: int) -> str:
    """Stops early, so a million rows cost no more than a page."""
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        size += len(line) + 1
        if size > 2 * limit:
            break
    return "\n".join(kept)


def _lines(value: object, label: str = "", depth: int = 0) -> Iterator[str]:
    """A line for each field of a record, and for each row of a list, which then can be quoted alone."""
    if isinstance(value, Mapping) and depth < MAX_DEPTH and (value or not label):
        for key, item in value.items():
            yield from _lines(_shape(item), f"{label} {key}".strip(), depth + 1)
    elif isinstance(value, list) and (not label or any(isinstance(_shape(item), Mapping) for item in value)):
        for item in value:
            yield f"{label}: {_inline(item)}" if label else _inline(item)
    elif label:
        yield f"{label}: {_inline(value)}"
    else:
        yield value if isinstance(value, str) else _inline(value)


def _inline(value: object, depth: int = 0) -> str:
    match _shape(value):
        case None:
            return "none"
        case bool() as truth:
            return "yes" if truth else "no"
        case float() as number:
            return format(Decimal(f"{number:.15g}"), "f")  # a sum of prices is 0.3, not 0.30000000000000004
        case Decimal() as number:
            return re.sub(r"(\.\d\d+?)0+$", r"\1", format(number, "f"))  # 9.50 stays; 9.5000000 does not
        case bytes() | bytearray() | memoryview() as data:
            return f"({len(data)} bytes)"
        case Mapping() | list() if depth >= MAX_DEPTH:
            return "..."
        case Mapping() as record:
            fields = "; ".join(f"{key}: {_inline(item, depth + 1)}" for key, item in record.items())
            return f"({fields})" if depth and fields else fields or "none"
        case list() as items:
            return ", ".join(_inline(item, depth + 1) for item in items) or "none"
        case other:
            return " ".join(str(other).splitlines())  # a line break in a field must not pass for another row


def _shape(value: object) -> object:
    """Every kind of record as a mapping, and every kind of collection as a list."""
    if isinstance(value, BaseModel):
        return value.model_dump(warnings=False)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "_asdict"):  # a named tuple, or a row from SQLAlchemy
        return value._asdict()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, tuple) else value
