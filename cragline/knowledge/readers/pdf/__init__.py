"""PDF, through PDFium: text in reading order, with its headings and tables."""

import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pypdfium2
from pypdfium2.raw import FORMTYPE_XFA_FULL, FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from cragline.core.documents import Document
from cragline.knowledge.readers import limits, ocr, symbols
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.failures import Unreadable
from cragline.knowledge.readers.pdf import scans
from cragline.knowledge.readers.pdf.flow import Spelling, Typesetting, without_furniture
from cragline.knowledge.readers.pdf.grid import PdfGrid, grid_of, side_by_side
from cragline.knowledge.readers.pdf.page import read_page
from cragline.knowledge.readers.pdf.runs import Layer, Line, TextRun
from cragline.knowledge.readers.pdf.zones import Zone, find_zones, open_headings, parts_of
from cragline.knowledge.readers.tables import LABELLED_CAPTION, Table, is_figure

if TYPE_CHECKING:
    from PIL.Image import Image

#: PDFium is not thread-safe, even across documents.
_PDFIUM = threading.Lock()
_NOT_A_TITLE = re.compile(r"untitled|microsoft |powerpoint|\.\w{2,4}$|^\S*$", re.IGNORECASE)
_LONGEST_CAPTION = 240


class _Layout(NamedTuple):
    zones: list[Zone]
    lines: list[TextRun]
    top: float
    bottom: float
    #: Whether one of its tables has drawings in it, such as ticks.
    has_icons: bool
    open_headings: Line | None


class _Page(NamedTuple):
    main: _Layout
    turned: list[_Layout]
    pictured: str | None = None
    #: What OCR found in its pictures, and the number of lines that it could not read.
    recognised: tuple[_Layout, int] | None = None

    @property
    def is_lost(self) -> bool:
        """Whether it is a scan of which nothing at all was read."""
        return self.pictured == "scan" and not (self.recognised or self.main.lines or self.main.zones or self.turned)


class _Paragraph(NamedTuple):
    lines: list[TextRun]
    text: str


def read(path: Path) -> Document:
    with _PDFIUM, path.open("rb") as file, closing(_open(file)) as source:
        limits.at_most(len(source), limits.PAGES, "pages")
        if source.get_formtype() == FORMTYPE_XFA_FULL:
            raise Unreadable("is a form that only Adobe's programs can show; print it to a PDF from there")
        if source.get_formtype():
            source.init_forms()
        title = source.get_metadata_value("Title").strip()
        pictures: set[object] = set()
        pages: list[_Page] = []
        for number in range(len(source)):
            pages.append(_read_page(source, number, pictures, pages[-1].main.open_headings if pages else None))
    draft = DocumentDraft()
    first_heading = _Writer([page.main for page in pages], draft).write(pages)
    document = draft.document(first_heading if _NOT_A_TITLE.search(title) else title, has_all_captions=True)
    if not document.text.strip():
        advice = "OCR found no words in it" if ocr.is_installed() else ocr.HOW_TO_GET
        raise Unreadable(f"has no text, so it is probably a scan; {advice}")
    scanned: list[Any] = [number for number, page in enumerate(pages, 1) if page.is_lost]
    return document.replace(metadata=document.metadata | {"scanned_pages": scanned}) if scanned else document


def write_scan(picture: "Image", draft: DocumentDraft) -> None:
    """Write the paragraphs and tables that OCR finds in a picture."""
    _write_recognised(*_recognised(picture), draft)


def _open(file: object) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise Unreadable("is encrypted; save a copy with no password") from error
        raise


def _read_page(source: pypdfium2.PdfDocument, number: int, pictures: set[object], headings: Line | None) -> _Page:
    with closing(source[number]) as drawn:
        main, *turned = read_page(drawn)
        page = _Page(_layout(main, headings), list(map(_layout, turned)), scans.pictured(drawn, main, pictures))
        if not page.pictured or not ocr.is_installed():
            return page
        return page._replace(recognised=_recognised(scans.without_text(drawn)))


def _layout(layer: Layer, headings: Line | None = None) -> _Layout:
    zones, lines = find_zones(layer, headings)
    has_icons = any(sum(_is_within(zone, *icon) for icon in layer.icons) > 1 for zone in zones)
    return _Layout(zones, lines, layer.top, layer.bottom, has_icons, open_headings(zones, lines, layer))


def _is_within(zone: Zone, x: float, y: float) -> bool:
    first, foot = zone.lines[0][0], max([zone.lines[-1][0].baseline, *zone.dividers])
    return first.baseline < y < foot and any(line[0].left < x < line[-1].right + first.size for line in zone.lines)


def _recognised(picture: "Image") -> tuple[_Layout, int]:
    layer, unread = scans.recognised(picture)
    return _layout(layer), unread


def _write_recognised(layout: _Layout, unread: int, draft: DocumentDraft, *, has_headings: bool = False) -> None:
    _Writer([layout], draft).page(layout.zones, layout.lines, has_headings=has_headings)
    if unread:
        draft.leave_out("some scanned lines that OCR could not read")


class _Writer:
    def __init__(self, layouts: Sequence[_Layout], draft: DocumentDraft) -> None:
        self._pages = without_furniture([(one.lines, one.top, one.bottom) for one in layouts])
        # A page of nothing but a heading and a table has its ordinary type in the table.
        is_bare = sum(len(line.text) for lines in self._pages for line in lines) < 200
        cells = [line for one in layouts for zone in one.zones for line in zone.lines] if is_bare else []
        self._type = Typesetting([*self._pages, *cells])
        self._spelling = Spelling(line.text for lines in self._pages for line in lines)
        self._draft = draft
        #: The table that the previous page ended with.
        self._open_table: tuple[PdfGrid, Table] | None = None
        #: The first cell of the last row that was written.
        self._foot: TextRun | None = None

    def write(self, pages: Sequence[_Page]) -> str:
        """Write every page, and give the heading that the first one opens with."""
        stamps = Counter(_text(layout) for page in pages for layout in page.turned)
        for number, (page, lines) in enumerate(zip(pages, self._pages, strict=True), 1):
            self._draft.go_to(page=number)
            self.page(page.main.zones, lines)
            for layout in page.turned:
                if layout.zones:
                    self.page(layout.zones, layout.lines, has_headings=False)
                elif stamps[_text(layout)] == 1:
                    self._draft.paragraph(_text(layout))
            self._pictures(page)
        opening = self._paragraphs(self._pages[0])[:2] if pages else []
        largest = max(opening, key=lambda paragraph: paragraph.lines[0].size, default=None)
        is_title = largest and self._type.heading_level(*largest) in (1, 2) and symbols.UNKNOWN not in largest.text
        return largest.text if largest and is_title else ""

    def _pictures(self, page: _Page) -> None:
        if page.recognised:
            _write_recognised(*page.recognised, self._draft, has_headings=page.pictured == "scan")
        if page.pictured == "picture":
            self._draft.leave_out_picture()
        elif page.recognised:
            self._draft.leave_out("what OCR misses on its scanned pages, such as handwriting")
        elif page.pictured and not page.is_lost:
            self._draft.leave_out("its scanned pages", advice=ocr.HOW_TO_GET)
        if any(layout.has_icons for layout in (page.main, *page.turned)):
            self._draft.leave_out("the icons in its tables, such as ticks")

    def _paragraphs(self, lines: Sequence[TextRun]) -> list[_Paragraph]:
        return [
            _Paragraph(run, self._spelling.join([line.text for line in run])) for run in self._type.paragraphs(lines)
        ]

    def page(self, zones: Sequence[Zone], lines: Sequence[TextRun], *, has_headings: bool = True) -> None:
        paragraphs = self._paragraphs(lines)
        carried, self._open_table = self._open_table, None
        for block in _in_order(paragraphs, zones):
            if isinstance(block, Zone):
                self._zone(block, _caption(block, paragraphs), carried)
                self._open_table = None if self._is_followed(block, paragraphs) else self._open_table
                carried = None
            elif (
                has_headings
                and (level := self._type.heading_level(*block))
                and not _is_caption(block, zones, paragraphs)
            ):
                self._draft.heading(level, block.text)
            else:
                self._draft.paragraph(block.text)

    def _is_followed(self, zone: Zone, paragraphs: Sequence[_Paragraph]) -> bool:
        """Whether ordinary text goes on below a table, so that the next one cannot be its rest. Notes do not count."""
        below = [one for one in _beside(zone, paragraphs) if one.lines[0].baseline > zone.lines[-1][0].baseline]
        return sum(len(one.text) for one in below if one.lines[0].size >= 0.95 * self._type.size) > _LONGEST_CAPTION

    def _goes_on_in_next_column(self, zone: Zone) -> bool:
        first = zone.lines[0][0]
        return self._foot is not None and first.baseline < self._foot.baseline and first.left > self._foot.right

    def _zone(self, zone: Zone, caption: str, carried: tuple[PdfGrid, Table] | None) -> None:
        for part in parts_of(zone):
            if isinstance(part, str):
                self._draft.paragraph(part)
                caption = ""
            else:
                self._table(part, caption, carried)
            carried = None

    def _table(self, zone: Zone, caption: str, carried: tuple[PdfGrid, Table] | None) -> None:
        grid = grid_of(zone, self._spelling.join)
        table = Table(grid.headings or [""] * (len(grid.cuts) + 1), grid.rows, grid.title)
        if not grid.headings and not LABELLED_CAPTION.match(caption) and self._goes_on_in_next_column(zone):
            carried = self._open_table
        self._foot = zone.lines[-1][0]
        if (
            carried
            and (rows := _continued(grid, *carried)) is not None
            and not _is_new(caption, carried[1].caption)
            and grid.title in carried[1].caption
        ):
            grid, table, caption = carried[0], carried[1]._replace(rows=rows, caption=""), carried[1].caption
        elif grid.title and LABELLED_CAPTION.match(caption):
            self._draft.paragraph(grid.title)
            table, caption = table._replace(caption=""), f"{caption.rstrip('.')}: {grid.title}"
        for part in side_by_side(table):
            self._draft.table(part, written_caption=caption)
        self._open_table = grid, table._replace(caption=table.caption or caption)


def _text(layout: _Layout) -> str:
    return " ".join(line.text for line in layout.lines)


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
        if LABELLED_CAPTION.match(paragraph.text) and all(len(one.text) < 150 for one in above[: count - 1]):
            found.append(
                (top.baseline - above[0].lines[-1].baseline, " ".join(one.text for one in above[count - 1 :: -1]))
            )
    for paragraph in _beside(zone, paragraphs):
        if LABELLED_CAPTION.match(paragraph.text) and paragraph.lines[0].baseline > foot.baseline:
            found.append((1.5 * (paragraph.lines[0].baseline - foot.baseline), paragraph.text))
    if found and min(found)[0] < 8 * top.size:
        text = min(found)[1]
        return text if len(text) <= _LONGEST_CAPTION else text[:_LONGEST_CAPTION].rsplit(" ", 1)[0]
    is_close = bool(above) and top.baseline - above[0].lines[-1].baseline < 5 * top.size
    return above[0].text if is_close and len(above[0].text) < 120 else ""


def _is_caption(paragraph: _Paragraph, zones: Sequence[Zone], paragraphs: Sequence[_Paragraph]) -> bool:
    """A bold caption is no heading: the text after its table is not about it."""
    captions = (_caption(zone, paragraphs) for zone in zones)
    return bool(LABELLED_CAPTION.match(paragraph.text)) or any(
        LABELLED_CAPTION.match(text) and paragraph.text in text for text in captions
    )


def _is_new(caption: str, earlier: str) -> bool:
    label = LABELLED_CAPTION.match(caption)
    return label is not None and not earlier.startswith(label[0])


def _continued(grid: PdfGrid, before: PdfGrid, table: Table) -> list[list[str]] | None:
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
