"""What a tool returned, as text that a model can read and the checker can quote."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from cragline.core.documents import Passage
from cragline.core.metadata import split_metadata
from cragline.core.record import storable, storable_data
from cragline.core.tools import DONE, EffectKind, ToolResult
from cragline.tools.rendering import Masks, is_large, render

CUT = "\n[The rest was cut.]"
#: In characters, of a passage's id, title or link.
LONGEST_NAME = 2000
#: Of a `ToolResult` that a tool made itself.
MOST_PASSAGES = 100
#: In characters, of the message of an exception that someone else's code raised.
LONGEST_MESSAGE = 4000

_SPACE = re.compile(r"\s*")
_masks: ContextVar[Masks | None] = ContextVar("cragline_masks", default=None)


@contextmanager
def masked_by(masks: Masks) -> Iterator[None]:
    """Within this block, results are masked while they still have their structure."""
    token = _masks.set(masks)
    try:
        yield
    finally:
        _masks.reset(token)


def to_result(value: object, effect: EffectKind, limit: int) -> ToolResult:
    """Takes any value: a write that has happened must not be called failed for what it returned."""
    if isinstance(value, ToolResult):
        passages = tuple(_storable(_shortened(passage, limit)) for passage in value.passages[:MOST_PASSAGES])
        truncated = value.truncated or len(value.text) > limit or len(passages) < len(value.passages)
        return ToolResult(text=storable(cut(value.text, limit)), passages=passages, truncated=truncated)
    if isinstance(value, Passage):
        value = [value]
    if isinstance(value, list | tuple) and value and all(isinstance(item, Passage) for item in value[:limit]):
        return _sources(value[:limit], limit)
    text, is_cut = render(value, 2 * limit, _masks.get() or Masks()) if value is not None else ("", False)
    text = storable(text.strip()) or (DONE if effect == "write" else "No results.")
    if is_cut and len(text) <= limit:
        text += CUT
    return ToolResult(text=cut(text, limit), truncated=is_cut or len(text) > limit)


def abridge(error: BaseException) -> None:
    """Shorten what an exception and its causes hold, since the log and the journal write it out on the event loop."""
    waiting, met = [error], set()
    while waiting:
        met.add(id(error := waiting.pop()))
        if any(map(_is_long, error.args)):
            masks = _masks.get() or Masks()
            error.args = tuple(
                cut(render(held, LONGEST_MESSAGE, masks)[0], LONGEST_MESSAGE) if _is_long(held) else held
                for held in error.args
            )
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        causes = (error.__cause__, error.__context__, *members)
        waiting += [cause for cause in causes if cause is not None and id(cause) not in met]


def _is_long(value: object) -> bool:
    try:
        return len(value) > LONGEST_MESSAGE if isinstance(value, str | bytes) else is_large(value)
    except Exception:  # someone else's property
        return False


def from_json(text: str) -> object:
    """The values in text that is one or more JSON objects or arrays, so that they read as lines. Other text stays."""
    decoder, values, stripped, at = json.JSONDecoder(), [], text.strip(), 0
    try:
        while stripped.startswith(("{", "["), at):
            value, end = decoder.raw_decode(stripped, at)
            values.append(value)
            at = space.end() if (space := _SPACE.match(stripped, end)) else end
    except (ValueError, RecursionError):
        return text
    return text if at < len(stripped) or not values else values[0] if len(values) == 1 else values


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


def _shortened(passage: Passage, limit: int) -> Passage:
    text = _start(passage.text, limit)
    return passage.replace(text=text, end=passage.end - (len(passage.text) - len(text)))


def _sources(passages: Sequence[Passage], limit: int) -> ToolResult:
    """Whole passages while they fit. Only a first one that is too long by itself is cut."""
    kept: list[Passage] = []
    room = limit - len(CUT)
    for passage in map(_storable, passages):
        room -= len(shown(passage)) + 2
        if room < 0 and kept:
            break
        kept.append(_shortened(passage, max(len(passage.text) + room, limit // 2)))
    truncated = len(kept) < len(passages) or len(kept[0].text) < len(passages[0].text)
    text = "\n\n".join(map(shown, kept)) + (CUT if truncated else "")
    return ToolResult(text=cut(text, limit), passages=tuple(kept), truncated=truncated)


def shown(passage: Passage) -> str:
    head = f"{passage.title} ({passage.doc_id})" if passage.title else passage.doc_id
    table_head = "" if passage.table_head in passage.text else passage.table_head
    return "\n".join(filter(None, [head, table_head, passage.text]))


def _storable(passage: Passage) -> Passage:
    """Without what a store refuses, and with no more around its text than a journal should carry."""
    fields: dict[str, Any] = dict(passage) | {"metadata": split_metadata(passage.metadata)[0]}
    names = {name: value[:LONGEST_NAME] for name in ("id", "doc_id", "title", "uri") if (value := fields[name])}
    return passage.replace(**storable_data(fields | names))
