"""PDF, through PDFium: text in reading order, with its headings and tables."""

import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from cragline.core.documents import Document
from cragline.knowledge.readers import limits
from cragline.knowledge.readers.draft import Draft
from cragline.knowledge.readers.failures import Unreadable
from cragline.knowledge.readers.pdf.flow import Spelling, Typesetting, without_furniture
from cragline.knowledge.readers.pdf.grid import Grid, grid_of
from cragline.knowledge.readers.pdf.page import Page, Run, read_page
from cragline.knowledge.readers.pdf.zones import CAPTION, Zone, find_zones
from cragline.knowledge.readers.tables import Table, is_figure

#: PDFium is not thread-safe, even across documents.
_PDFIUM = threading.Lock()
_NOT_A_TITLE = re.compile(r"untitled|microsoft |powerpoint|\.\w{2,4}$|^\S*$", re.IGNORECASE)
_LONGEST_CAPTION = 240


class _Layout(NamedTuple):
    page: Page
    zones: list[Zone]
    lines: list[Run]


class _Paragraph(NamedTuple):
    lines: list[Run]
    text: str


def read(path: Path) -> Document:
    with _PDFIUM, path.open("rb") as file, closing(_open(file)) as source:
        limits.at_most(len(source), limits.PAGES, "pages")
        title = source.get_metadata_value("Title").strip()
        layouts = [_layout(source, number) for number in range(len(source))]
    document = _Writer(layouts).document("" if _NOT_A_TITLE.search(title) else title)
    if not document.text.strip():
        raise Unreadable("has no text, so it is probably a scan; run it through OCR, such as ocrmypdf")
    # A picture as the first or last page is usually a cover.
    scanned = [number for number, layout in enumerate(layouts[1:-1], 2) if layout.page.is_picture]
    return document.replace(metadata={"scanned_pages": scanned}) if scanned else document


def _open(file: object) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise Unreadable("is encrypted; save a copy with no password") from error
        raise


def _layout(source: pypdfium2.PdfDocument, number: int) -> _Layout:
    with closing(source[number]) as drawn:
        page = read_page(drawn)
    return _Layout(page._replace(words=[], across=[], down=[]), *find_zones(page))


class _Writer:
    def __init__(self, layouts: Sequence[_Layout]) -> None:
        self._layouts = layouts
        self._pages = without_furniture([(one.lines, one.page.top, one.page.bottom) for one in layouts])
        self._type = Typesetting(self._pages)
        self._spelling = Spelling(line.text for lines in self._pages for line in lines)
        self._draft = Draft()
        self._title = ""
        #: The table that the previous page ended with.
        self._open_table: tuple[Grid, Table] | None = None

    def document(self, title: str) -> Document:
        stamps = Counter(layout.page.turned for layout in self._layouts)
        for number, (layout, lines) in enumerate(zip(self._layouts, self._pages, strict=True), 1):
            self._draft.go_to(page=number)
            self._page(layout.zones, lines, is_first=number == 1)
            if stamps[layout.page.turned] == 1:
                self._draft.paragraph(layout.page.turned)
        return self._draft.document(title or self._title)

    def _page(self, zones: Sequence[Zone], lines: Sequence[Run], *, is_first: bool) -> None:
        paragraphs = [
            _Paragraph(run, self._spelling.join([line.text for line in run])) for run in self._type.paragraphs(lines)
        ]
        if is_first and paragraphs:
            largest = max(paragraphs[:2], key=lambda paragraph: paragraph.lines[0].size)
            self._title = largest.text if self._type.heading_level(*largest) in (1, 2) else ""
        carried, self._open_table = self._open_table, None
        for block in _in_order(paragraphs, zones):
            if isinstance(block, Zone):
                self._table(block, _caption(block, paragraphs), carried)
                carried = None
            elif (level := self._type.heading_level(*block)) and not _is_caption(block, zones, paragraphs):
                self._draft.heading(level, block.text)
            else:
                self._draft.paragraph(block.text)

    def _table(self, zone: Zone, caption: str, carried: tuple[Grid, Table] | None) -> None:
        grid = grid_of(zone, self._spelling.join)
        table = Table(grid.headings or [""] * (len(grid.cuts) + 1), grid.rows, grid.title)
        if carried and (rows := _continued(grid, *carried)) is not None and not _is_new(caption, carried[1].caption):
            grid, table, caption = carried[0], carried[1]._replace(rows=rows, caption=""), carried[1].caption
        self._draft.table(table, written_caption=caption)
        self._open_table = grid, table._replace(caption=table.caption or caption)


def _in_order(paragraphs: Sequence[_Paragraph], zones: Sequence[Zone]) -> Iterator[_Paragraph | Zone]:
    """A table follows the paragraph above it, since it may have been drawn at any time."""
    under: dict[int, list[Zone]] = {}
    for zone in sorted(zones, key=lambda zone: zone.lines[0][0].baseline):
        above = _above(zone, paragraphs)
        under.setdefault(id(above[0]) if above else 0, []).append(zone)
    yield from under.get(0, [])
    for paragraph in paragraphs:
        yield paragraph
        yield from under.get(id(paragraph), [])


def _beside(zone: Zone, paragraphs: Sequence[_Paragraph]) -> list[_Paragraph]:
    left, right = min(line[0].left for line in zone.lines), max(line[-1].right for line in zone.lines)
    return [one for one in paragraphs if one.lines[-1].left < right and left < max(line.right for line in one.lines)]


def _above(zone: Zone, paragraphs: Sequence[_Paragraph]) -> list[_Paragraph]:
    """Nearest first."""
    above = [one for one in _beside(zone, paragraphs) if one.lines[-1].baseline < zone.lines[0][0].baseline]
    return sorted(above, key=lambda one: -one.lines[-1].baseline)


def _caption(zone: Zone, paragraphs: Sequence[_Paragraph]) -> str:
    """What is labelled as one and nearest, above or below. Failing that, a short line just above."""
    top, foot = zone.lines[0][0], zone.lines[-1][0]
    above, found = _above(zone, paragraphs)[:3], []
    for count, paragraph in enumerate(above, 1):
        if CAPTION.match(paragraph.text) and all(len(one.text) < 150 for one in above[: count - 1]):
            found.append(
                (top.baseline - above[0].lines[-1].baseline, " ".join(one.text for one in above[count - 1 :: -1]))
            )
    for paragraph in _beside(zone, paragraphs):
        if CAPTION.match(paragraph.text) and paragraph.lines[0].baseline > foot.baseline:
            found.append((1.5 * (paragraph.lines[0].baseline - foot.baseline), paragraph.text))
    if found and min(found)[0] < 8 * top.size:
        text = min(found)[1]
        return text if len(text) <= _LONGEST_CAPTION else text[:_LONGEST_CAPTION].rsplit(" ", 1)[0]
    is_close = bool(above) and top.baseline - above[0].lines[-1].baseline < 5 * top.size
    return above[0].text if is_close and len(above[0].text) < 120 else ""


def _is_caption(paragraph: _Paragraph, zones: Sequence[Zone], paragraphs: Sequence[_Paragraph]) -> bool:
    """A bold caption is no heading: the text after its table is not about it."""
    captions = (_caption(zone, paragraphs) for zone in zones)
    return bool(CAPTION.match(paragraph.text)) or any(
        CAPTION.match(text) and paragraph.text in text for text in captions
    )


def _is_new(caption: str, earlier: str) -> bool:
    label = CAPTION.match(caption)
    return label is not None and not earlier.startswith(label[0])


def _continued(grid: Grid, before: Grid, table: Table) -> list[list[str]] | None:
    """The rows of a table that goes on from the previous page, with or without its headings repeated."""
    if len(grid.cuts) != len(before.cuts):
        return None
    if not grid.headings or grid.headings == table.headings:
        return grid.rows
    is_aligned = all(abs(new - old) < 25 for new, old in zip(grid.cuts, before.cuts, strict=True))
    heads_figures = any(is_figure(text) for row in grid.rows[:3] for text in row) and not any(
        map(is_figure, grid.headings)
    )
    return [grid.headings, *grid.rows] if is_aligned and not grid.is_headed and not heads_figures else None
