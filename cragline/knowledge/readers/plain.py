"""Markdown, AsciiDoc, plain text and source code, cited by line."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cragline.core.documents import Document, Region
from cragline.knowledge.readers import asciidoc, dialects, sheets
from cragline.knowledge.readers.decoding import clean, read_text
from cragline.knowledge.readers.dialects import Rendered
from cragline.knowledge.readers.draft import LEFT_OUT, DocumentDraft
from cragline.knowledge.readers.markdown import markdown_regions, markdown_title
from cragline.knowledge.rights import own_access

_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def read(path: Path) -> Document:
    text = read_text(path)
    if path.suffix.lower() == ".txt" and _is_sheet(text):
        return sheets.read(path)
    return _document(Rendered(text, list(range(1, text.count("\n") + 2)), {}, []))


def read_markdown(path: Path) -> Document:
    return _document(dialects.rendered(read_text(path), is_mdx=path.suffix.lower() == ".mdx"))


def read_asciidoc(path: Path) -> Document:
    return _document(asciidoc.rendered(read_text(path)))


def read_code(path: Path) -> Document:
    text = read_text(path)
    if path.suffix.lower() == ".json":
        text = _JSON_ESCAPES.sub(lambda found: re.sub(r"\s", " ", clean(json.loads(f'"{found[0]}"'))), text)
    whole = Region(start=0, end=len(text), layout="code")
    regions = _located(text, [whole], range(1, text.count("\n") + 2))
    return Document(id="", text=text, title=path.name, regions=tuple(regions))


def _document(source: Rendered) -> Document:
    notes = DocumentDraft()
    for what, line in source.missing:
        notes.leave_out(what, place=f"line {line}")
    fields = {name: value for name, value in source.front_matter.items() if name != LEFT_OUT}
    metadata = json.loads(json.dumps(fields, default=str, skipkeys=True), parse_constant=lambda _: None)
    return Document(
        id="",
        text=source.text,
        title=str(fields.get("title") or markdown_title(source.text)),
        metadata=_without_rights(metadata) | notes.document().metadata,
        regions=tuple(_located(source.text, markdown_regions(source.text), source.lines)),
    )


def _without_rights(metadata: dict[str, Any]) -> dict[str, Any]:
    """Front matter must not decide who may read its file, as a document's `roles` would when it is uploaded."""
    emptied = Document(id="", text="", metadata=dict.fromkeys(metadata))
    return {name: metadata[name] for name in own_access(emptied)[0].metadata}


def _is_sheet(text: str) -> bool:
    """Excel saves "Unicode Text" as .txt, with the same number of tabs in every line."""
    lines = [line for line in text.split("\n") if line]
    tabs = {line.count("\t") for line in lines}
    return len(lines) > 2 and len(tabs) == 1 and min(tabs) > 1 and any("\t" in line.strip() for line in lines)


def _located(text: str, regions: Iterable[Region], numbers: Sequence[int]) -> Iterator[Region]:
    """A range with a hyphen is narrowed to each chunk's own lines, so one whose lines are not the file's says "to"."""
    line = counted = 0
    for region in regions:
        line, counted = line + text.count("\n", counted, region.start), region.start
        more = text.count("\n", region.start, region.end - 1)
        first, last = numbers[line], numbers[line + more]
        inexact = f"line {first}" if first == last else f"lines {first} to {last}"
        yield region.replace(location=f"lines {first}-{last}" if last - first == more else inexact)
