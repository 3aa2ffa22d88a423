"""JSON Lines: one document a line, with its text exactly as given."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cragline.core.documents import Document
from cragline.core.errors import ReadError
from cragline.knowledge.readers import limits
from cragline.knowledge.readers.decoding import SAMPLE_BYTES, encoding_of
from cragline.knowledge.readers.failures import Unreadable

_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def read(path: Path) -> Iterator[Document | ReadError]:
    for number, line in enumerate(_lines(path), 1):
        try:
            if line := line.lstrip("\ufeff").strip().strip("\x1a"):
                yield _document(_row(line))
        except Unreadable as why:
            yield ReadError(f"{path}, line {number}, {why}.")


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        encoding = encoding_of(file.read(SAMPLE_BYTES)).lower()
    is_wide = encoding.startswith(("utf-16", "utf-32"))
    with path.open(
        encoding=encoding if is_wide else "utf-8", errors="replace" if is_wide else "surrogateescape"
    ) as text:
        while line := text.readline(limits.LINE_BYTES + 1):
            limits.check_size(len(line), limits.LINE_BYTES, "MB in one line")
            # Files are often joined from several sources, so a line that is not UTF-8 is decoded by itself.
            data = line.encode(errors="surrogateescape") if _NOT_UTF8.search(line) else b""
            yield data.decode(encoding_of(data), errors="replace") if data else line


def _row(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line, strict=False, parse_constant=lambda _: None)
        json.dumps(row, ensure_ascii=False).encode()
    except RecursionError:
        raise Unreadable("is nested too deeply; flatten it") from None
    except UnicodeError:
        raise Unreadable("has half of a surrogate pair in a \\u escape; remove it") from None
    except ValueError as error:
        raise Unreadable(
            f"is not valid JSON ({getattr(error, 'msg', error)}); put one whole object on each line"
        ) from None
    if not isinstance(row, dict):
        raise Unreadable('is not an object; write each line as {"_id": ..., "title": ..., "text": ...}')
    return row


def _document(row: dict[str, Any]) -> Document:
    name, text, title, uri = (
        row.get("_id", row.get("id")),
        row.get("text"),
        row.get("title"),
        row.get("uri", row.get("url")),
    )
    if type(name) not in (str, int) or not str(name).strip():
        raise Unreadable('has no "_id"; give it a string that names the document')
    if not isinstance(text, str):
        raise Unreadable('has no "text"; give it the text of the document as a string')
    try:
        return Document(
            id=str(name),
            text=text,
            title="" if title is None else str(title),
            uri=uri if isinstance(uri, str) else None,
            metadata=row.get("metadata") or {},
        )
    except ValueError:
        raise Unreadable(
            'has "metadata" that is not an object, or is nested too deeply; make it a plain object'
        ) from None
