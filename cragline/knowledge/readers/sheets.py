"""Workbooks and CSV files: as documents to search, and as typed rows to compute with."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cragline.core.documents import Document
from cragline.knowledge.readers import limits
from cragline.knowledge.readers.decoding import SAMPLE_BYTES, decode
from cragline.knowledge.readers.delimited import read_grid
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.failures import Unreadable, explained
from cragline.knowledge.readers.grids import Area, Grid, areas, pick
from cragline.knowledge.readers.markdown import LONGEST_HEADING, caption
from cragline.knowledge.readers.tables import Row, Table, is_figure
from cragline.knowledge.readers.values import Value, typed_column, use_decimal_points

if TYPE_CHECKING:
    from cragline.knowledge.readers.workbooks import Sheet

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum|summe|gesamt|合计|总计", re.IGNORECASE)


class SheetTable(NamedTuple):
    name: str
    columns: tuple[str, ...]
    rows: list[tuple[Value, ...]]


def read(path: Path) -> Document:
    if _exported_text(path).startswith("<"):
        from cragline.knowledge.readers import html

        return html.read(path)
    draft = DocumentDraft()
    for sheet, grid in _grids(path, for_sums=False):
        name = sheet.name if sheet else ""
        draft.leave_section()
        draft.go_to(location=f"sheet {name}" if name else None)
        draft.heading(1, name if any(map(any, grid.cells)) else "")
        for area in areas(grid):
            _write_table(area, f"sheet {name}, " if name else "", draft)
        if sheet:
            _write_drawings(sheet, draft)
    return draft.document(has_all_captions=True)


def read_tables(path: Path) -> list[SheetTable]:
    """Each table of a workbook or CSV file, without its rows of totals."""
    with explained(path):
        limits.check_size(path.stat().st_size, limits.FILE_BYTES)
        if _exported_text(path).startswith("<"):
            raise Unreadable("is really a web page; save it as XLSX")
        found = [
            (sheet.name if sheet else path.stem, area)
            for sheet, grid in _grids(path, for_sums=True)
            for area in areas(grid)
            if area.rows
        ]
        names = _distinct([name for name, _ in found])
        return [_typed_table(name, area) for name, (_, area) in zip(names, found, strict=True)]


def _exported_text(path: Path) -> str:
    """The start of an .xls file that is really a web page or delimited text, as many systems export them."""
    if path.suffix.lower() != ".xls":
        return ""
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
    if start.startswith((b"\xd0\xcf", b"PK", b"\x09\x00", b"\x09\x02", b"\x09\x04", b"\x09\x08")):
        return ""
    if "<Workbook" in (text := decode(start)):
        raise Unreadable("is in Excel's XML format of 2003; save it as XLSX")
    return text.strip()


def _write_table(area: Area, sheet_name: str, draft: DocumentDraft) -> None:
    where = f"{sheet_name}rows {area.first_row + 1}-{area.first_row + len(area.rows)}"
    if len(area.above) <= LONGEST_HEADING:
        draft.table(Table(area.headings, area.rows, area.above), location=where, written_caption="")
    else:
        draft.paragraph(area.above)
        draft.table(Table(area.headings, area.rows), location=where, written_caption=caption(area.above))
    draft.paragraph(area.below)


def _write_drawings(sheet: "Sheet", draft: DocumentDraft) -> None:
    from cragline.knowledge.readers.drawings import write_chart

    for text in sheet.text_boxes:
        draft.paragraph(text)
    for chart in sheet.charts:
        write_chart(chart, draft)
    for picture in sheet.pictures:
        draft.picture(picture)
    if sheet.has_unread_drawings:
        draft.leave_out("its charts, pictures and text boxes", advice="save it as XLSX")
    for cell in sheet.uncalculated:
        advice = "open it in a spreadsheet program and save it"
        draft.leave_out(
            "the results of formulas that were never calculated", place=f"{sheet.name}!{cell}", advice=advice
        )


def _grids(path: Path, *, for_sums: bool) -> Iterator[tuple["Sheet | None", Grid]]:
    if path.suffix.lower() not in _WORKBOOKS or _exported_text(path):
        cells = read_grid(path, for_sums=for_sums)
        yield None, Grid(cells, cells)
        return
    from cragline.knowledge.readers.workbooks import visible_sheets

    for sheet in visible_sheets(path):
        use_decimal_points(sheet.grid)
        yield sheet, _unmerged(sheet, for_sums)


def _unmerged(sheet: "Sheet", for_sums: bool) -> Grid:
    """A merged cell counts in each place that it covers, unless a sum would then count it twice."""
    cells, across, size = sheet.grid, {}, 0
    width = max(map(len, cells), default=0)
    for rows, columns in sheet.merges:
        text = pick(cells[rows.start], columns[:1])[0] if rows.start < len(cells) and columns else ""
        if not text or (for_sums and _is_amount(text)):
            continue
        for number in range(rows.start, min(rows.stop, len(cells))):
            limits.at_most(size := size + width - len(cells[number]) + min(len(columns), width), limits.CELLS, "cells")
            cells[number] += [""] * (width - len(cells[number]))
            across[number, columns] = text
            # A title that is merged both ways stays one line.
            if len(columns) == 1 or any(cells[number]):
                cells[number][columns.start] = text
    widened = list(cells)
    for (number, columns), text in across.items():
        if len(columns) > 1 and cells[number][columns.start]:
            widened[number] = [text if column in columns else own for column, own in enumerate(widened[number])]
    return Grid(cells, widened, sheet.bold)


def _is_amount(text: str) -> bool:
    """A year names its rows, and is not added up."""
    return isinstance(typed_column([text])[0][0], int | float) and (is_figure(text) or not text.isdigit())


def _typed_table(name: str, area: Area) -> SheetTable:
    rows = [row for row in area.rows if any(row)]
    rows = [row for row in rows if not is_total(row)] or rows
    columns, units = zip(*map(typed_column, zip(*rows, strict=True)), strict=True)
    names = [heading or f"column {number}" for number, heading in enumerate(area.headings, 1)]
    names = [f"{name} ({unit})" if unit.isalpha() else name for name, unit in zip(names, units, strict=True)]
    return SheetTable(name, tuple(_distinct(names)), list(zip(*columns, strict=True)))


def is_total(row: Row) -> bool:
    """Such a row would be counted twice in every sum. One that holds other words is about something called Total."""
    label, *others = dict.fromkeys(filter(None, row))
    return bool(_TOTAL.fullmatch(label)) and not any(text[0].isalpha() for text in others)


def _distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, str] = {}
    for position, name in enumerate(names, 1):
        while name.lower() in taken:
            name = f"{name} {position}"
        taken[name.lower()] = name
    return list(taken.values())
