"""Where a reader writes what it finds, to get one text with its regions."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from cragline.core.documents import Document, Layout, Region
from cragline.core.rows import row_line
from cragline.knowledge.readers.decoding import clean
from cragline.knowledge.readers.markdown import LONGEST_HEADING, Outline, caption
from cragline.knowledge.readers.tables import Table

_UNITS = re.compile(r"\([^()]*\)$")


class Draft:
    """The text reads like Markdown. A region ends at a heading, a table, and a change of page or place."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._regions: list[Region] = []
        self._outline = Outline()
        self._place: dict[str, Any] = {}
        self._start = 0
        self._last_paragraph = ""

    def go_to(self, *, page: int | None = None, location: str | None = None) -> None:
        self._close()
        self._place = {"page": page, "location": location}

    def heading(self, level: int, text: str) -> None:
        text = " ".join(clean(text).split())
        if not 0 < len(text) <= LONGEST_HEADING:
            self.paragraph(text)
            return
        if self._last_paragraph or not self._outline.nests(level):
            self._close()
        self._outline.enter(level, text)
        self._write(f"{'#' * min(level, 6)} {text}\n\n")

    def leave_section(self) -> None:
        self._close()
        self._outline = Outline()

    def paragraph(self, text: str) -> None:
        if text := "\n".join(filter(None, (" ".join(line.split()) for line in clean(text).split("\n")))):
            self._write(f"{text}\n\n")
            self._last_paragraph = text

    def code(self, text: str) -> None:
        if text.strip():
            self._last_paragraph = "```\n" + clean(text).strip("\n") + "\n```"
            self._write(f"{self._last_paragraph}\n\n")

    def table(self, table: Table, *, location: str | None = None, written_caption: str | None = None) -> None:
        """A table with no caption of its own takes one that is in the text: by default the short paragraph above."""
        written = caption(self._last_paragraph) if written_caption is None else written_caption
        title = _caption_lines(clean(table.caption or written))
        if not table.rows:
            self.paragraph("\n".join([*title, "; ".join(filter(None, table.headings))]))
            return
        if self._last_paragraph:
            self._close()
        headings = clean(row_line(table.headings))
        self._write("".join(f"{line}\n\n" for line in title if table.caption))
        self._write(f"{headings}\n{row_line('---' for _ in table.headings)}\n")
        self._start = self._length
        self._write("".join(f"{clean(row_line(row))}\n" if any(row) else "\n" for row in table.rows))
        self._close("table", table_head="\n".join([*title, headings]), **({"location": location} if location else {}))
        self._write("\n")
        self._start = self._length

    def document(self, title: str = "") -> Document:
        self._close()
        title = " ".join(clean(title).split())
        return Document(id="", text="".join(self._parts), title=title, regions=tuple(self._regions))

    def _write(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)

    def _close(self, layout: Layout = "prose", **details: Any) -> None:
        if self._length > self._start:
            where = self._place | details
            self._regions.append(
                Region(start=self._start, end=self._length, layout=layout, headings=self._outline.path, **where)
            )
        self._start, self._last_paragraph = self._length, ""


def joined(runs: Iterable[tuple[str, bool]]) -> str:
    """Runs of text, each with whether it is raised. 10² must not become 102."""
    parts = (("".join(text for text, _ in same), raised) for raised, same in groupby(runs, key=lambda run: run[1]))
    return "".join(f"^{text}" if raised and re.match(r"[-−]?\d", text) else text for text, raised in parts)


def _caption_lines(text: str) -> Sequence[str]:
    """Units in brackets get a line of their own, which is what makes an excerpt show them."""
    text = " ".join(text.split())
    if units := _UNITS.search(text):
        return [line for line in (text[: units.start()].strip(), units[0]) if line]
    return [text] if text else []
