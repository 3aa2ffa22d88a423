"""Where a reader writes what it finds, to get one text with its regions and a list of what was left out."""

import io
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from cragline.core.documents import Document, Layout, Region
from cragline.knowledge.readers import ocr, symbols
from cragline.knowledge.readers.decoding import clean
from cragline.knowledge.readers.markdown import LONGEST_HEADING, Outline, caption, markdown_regions, with_captions_below
from cragline.knowledge.readers.tables import Table
from cragline.text.rows import row_line

#: The key in a document's metadata for what its reader could not read, each with its place.
LEFT_OUT = "left_out"

_UNITS = re.compile(r"\([^()]*\)$")
_MOST_PLACES = 12
#: In pixels. A picture that is smaller either way is an icon or a logo.
_SMALLEST_PICTURE = (300, 60)


class DocumentDraft:
    """The text reads like Markdown. A region ends at a heading, a table, and a change of page or place."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._regions: list[Region] = []
        self._outline = Outline()
        self._place: dict[str, Any] = {}
        self._start = 0
        self._last_paragraph = ""
        #: The places of each kind of thing that was left out, by what it is and the advice on it.
        self._left_out: dict[tuple[str, str], dict[str, None]] = {}
        self._pictures: set[int] = set()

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

    def paragraph(self, text: str, *, indent: int = 0) -> None:
        """`indent` is in spaces, for what lies within a list item."""
        lines = [" ".join(line.split()) for line in clean(text).split("\n")]
        if text := "\n".join(" " * indent + line for line in lines if line):
            self._write(f"{text}\n\n")
            self._last_paragraph = text

    def code(self, text: str) -> None:
        if text.strip():
            self._last_paragraph = fenced(clean(text))
            self._write(f"{self._last_paragraph}\n\n")

    def table(self, table: Table, *, location: str | None = None, written_caption: str | None = None) -> None:
        """A table with no caption of its own takes one that is in the text: by default the paragraph above."""
        written = caption(self._last_paragraph) if written_caption is None else written_caption
        title = _caption_lines(clean(table.caption or written))
        if not table.rows:
            self.paragraph("\n".join([*(title if table.caption else ()), "; ".join(filter(None, table.headings))]))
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

    def plain_text(self, text: str) -> None:
        for paragraph in re.split(r"\n\s*\n", clean(text)):
            self.paragraph(paragraph)

    def markdown(self, text: str) -> None:
        self._close()
        self.include(text, [region.replace(**self._place) for region in markdown_regions(text, self._outline)])

    def include(self, text: str, regions: Iterable[Region]) -> None:
        """Add text that has its own regions, such as an attachment's."""
        self._close()
        self._regions += [
            region.replace(start=self._length + region.start, end=self._length + region.end) for region in regions
        ]
        self._write(f"{text}\n\n")
        self._start = self._length

    def picture(self, data: bytes) -> None:
        """Read a picture's words if OCR is installed, and report the rest. Icons and repeated logos are passed over."""
        from PIL import Image

        if hash(data) in self._pictures:
            return
        self._pictures.add(hash(data))
        try:
            with Image.open(io.BytesIO(data)) as picture:
                if max(picture.size) < _SMALLEST_PICTURE[0] or min(picture.size) < _SMALLEST_PICTURE[1]:
                    return
                if ocr.is_installed():
                    from cragline.knowledge.readers.pdf import write_scan

                    write_scan(picture, self)
        except (OSError, ValueError, Image.DecompressionBombError):  # such as a drawing in SVG or EMF
            self.leave_out("its drawings")
        else:
            self.leave_out_picture()

    def leave_out_picture(self) -> None:
        if ocr.is_installed():
            self.leave_out("what its pictures show beside their words")
        else:
            self.leave_out("its pictures", advice=f"{ocr.HOW_TO_GET} to read the words of pictures and scans")

    def leave_out(self, what: str, *, place: str | None = None, advice: str = "") -> None:
        """Report something that a person sees here, in words that finish "... was read without"."""
        self._left_out.setdefault((what, advice), {})[place or self._here()] = None

    def document(self, title: str = "", *, has_all_captions: bool = False) -> Document:
        """`has_all_captions` says that the reader has already found the captions that stand below their tables."""
        self._close()
        text = "".join(self._parts)
        regions = self._regions if has_all_captions else with_captions_below(text, self._regions)
        notes: list[Any] = [_note(what, list(places), advice) for (what, advice), places in self._left_out.items()]
        return Document(
            id="",
            text=text,
            title=" ".join(clean(title).split()),
            regions=tuple(regions),
            metadata={LEFT_OUT: notes} if notes else {},
        )

    def _here(self) -> str:
        if location := self._place.get("location"):
            return str(location)
        if page := self._place.get("page"):
            return f"page {page}"
        return f'under "{self._outline.path[-1][:60]}"' if self._outline.path else "before any heading"

    def _write(self, text: str) -> None:
        text = symbols.PRIVATE.sub(symbols.UNKNOWN, text)
        if symbols.UNKNOWN in text:
            self.leave_out(f"some signs that it does not name, shown as {symbols.UNKNOWN}")
        self._parts.append(text)
        self._length += len(text)

    def _close(self, layout: Layout = "prose", **details: Any) -> None:
        if self._length > self._start:
            where = self._place | details
            self._regions.append(
                Region(start=self._start, end=self._length, layout=layout, headings=self._outline.path, **where)
            )
        self._start, self._last_paragraph = self._length, ""


def fenced(code: str) -> str:
    """A code block, with a fence that the code itself does not hold."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return f"{fence}\n" + code.strip("\n") + f"\n{fence}"


def joined(runs: Iterable[tuple[str, bool]]) -> str:
    """Runs of text, each with whether it is raised. 10² must not become 102."""
    parts = (("".join(text for text, _ in same), raised) for raised, same in groupby(runs, key=lambda run: run[1]))
    return "".join(raised_text(text) if raised else text for text, raised in parts)


def raised_text(text: str) -> str:
    return f"^{text}" if re.match(r"[-−]?\d", text) else text


def _note(what: str, places: Sequence[str], advice: str) -> str:
    more = f" and {len(places) - _MOST_PLACES:,} more places" if len(places) > _MOST_PLACES else ""
    return f"{what} ({', '.join(places[:_MOST_PLACES])}{more})" + (f"; {advice}" if advice else "")


def _caption_lines(text: str) -> Sequence[str]:
    """Units in brackets get a line of their own, which is what makes an excerpt show them."""
    text = " ".join(text.split())
    if units := _UNITS.search(text):
        return [line for line in (text[: units.start()].strip(), units[0]) if line]
    return [text] if text else []
