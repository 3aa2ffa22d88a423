"""Workbooks and CSV files: as documents to search, and as typed rows to compute with."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from cragline.core.documents import Document
from cragline.knowledge.readers import limits
from cragline.knowledge.readers.delimited import read_grid
from cragline.knowledge.readers.draft import Draft
from cragline.knowledge.readers.failures import explained
from cragline.knowledge.readers.grids import Area, areas, pick
from cragline.knowledge.readers.markdown import caption
from cragline.knowledge.readers.tables import Row, Table, is_figure
from cragline.knowledge.readers.values import Value, typed_column, use_decimal_points

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum|summe|gesamt|合计|总计", re.IGNORECASE)
_MERGED_DOWN = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})([1-9]\d{0,6}):\1(\d{1,7})["']""")
#: As in `0.00 "kg"` and `[$CHF] 0.00`. After a comma, as in `0,"K"`, a word names a scale that the value lacks.
_UNIT_WORD = re.compile(r'[0#][\\ ]*" ?([^\W\d_]{1,4})"|\[\$([^\W\d_]{2,4})[-\]]')


class SheetTable(NamedTuple):
    name: str
    columns: tuple[str, ...]
    rows: list[tuple[Value, ...]]


def read(path: Path) -> Document:
    draft = Draft()
    for name, grid in _sheets(path, for_sums=False):
        draft.leave_section()
        draft.go_to(location=f"sheet {name}" if name else None)
        draft.heading(1, name)
        for area in areas(grid):
            above = _notes(grid, area.above)
            draft.paragraph("" if caption(above) else above)
            rows = [pick(grid[index], area.columns) for index in area.rows]
            where = f"{f'sheet {name}, ' if name else ''}rows {area.rows.start + 1}-{area.rows.stop}"
            draft.table(Table(area.headings, rows, caption(above)), location=where)
            draft.paragraph(_notes(grid, area.below))
    return draft.document()


def read_tables(path: Path) -> list[SheetTable]:
    """Each table of a workbook or CSV file, without its rows of totals."""
    with explained(path):
        limits.check_size(path.stat().st_size, limits.FILE_BYTES)
        found = [
            (name or path.stem, grid, area)
            for name, grid in _sheets(path, for_sums=True)
            for area in areas(grid)
            if area.rows
        ]
        names = _distinct([name for name, _, _ in found])
        return [_typed_table(name, grid, area) for name, (_, grid, area) in zip(names, found, strict=True)]


def _notes(grid: Sequence[Row], rows: range) -> str:
    return "\n".join(" ".join(filter(None, grid[index])) for index in rows if any(grid[index]))


def _sheets(path: Path, *, for_sums: bool) -> Iterator[tuple[str, Sequence[Row]]]:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        for name, grid in _workbook(path, for_sums):
            use_decimal_points(grid)
            yield name, grid
    else:
        yield "", read_grid(path, for_sums=for_sums)


def _workbook(path: Path, for_sums: bool) -> list[tuple[str, list[list[str]]]]:
    from openpyxl import load_workbook

    limits.check_office_file(path)
    sheets: list[tuple[str, list[list[str]]]] = []
    size = 0
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no text
        with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Many programs declare a wrong size.
                sheets.append((sheet.title, []))
                for row in sheet.iter_rows():
                    limits.at_most(size := size + max(len(row), 1), limits.CELLS, "cells")
                    sheets[-1][1].append([_shown(cell) for cell in row])
                _fill_merged(sheet, sheets[-1][1], for_sums)
    return [(name, grid) for name, grid in sheets if any(map(any, grid))]


def _fill_merged(sheet: Any, grid: list[list[str]], for_sums: bool) -> None:
    """A cell that is merged downwards counts in each of its rows, unless a sum would then count it twice."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:  # openpyxl tells of merges only when it holds the whole workbook in memory
        merges = _MERGED_DOWN.findall(source.read())
    size = 0
    for letters, first, last in merges:
        column, rows = column_index_from_string(letters.decode()) - 1, grid[int(first) - 1 : int(last)]
        limits.at_most(size := size + len(rows) + sum(max(column - len(row), 0) for row in rows), limits.CELLS, "cells")
        text = pick(rows[0], [column])[0] if rows else ""
        if text and not (for_sums and _is_amount(text)):
            for row in rows[1:]:
                row += [""] * (column + 1 - len(row))
                row[column] = text


def _is_amount(text: str) -> bool:
    """A year names its rows, and is not added up."""
    return isinstance(typed_column([text])[0][0], int | float) and (is_figure(text) or not text.isdigit())


def _shown(cell: Any) -> str:
    """A cell's value at full precision, with the unit that its format adds."""
    value = cell.value
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else " ".join(str(value).split())
    style = re.sub(r"\[\$-\w+\]|\[\$(?=[^\]])|_.", "", cell.number_format or "")
    if "%" in re.sub(r'"[^"]*"|\\.', "", style):
        return f"{value * 100:.13g}%"
    if re.fullmatch("00+", style):
        return f"{value:0{len(style)}.0f}"
    number = str(value) if isinstance(value, int) else format(value, ".15g")
    if sign := re.search("[$€£¥]", style):
        return sign[0] + number
    word = _UNIT_WORD.search((cell.number_format or "").partition(";")[0])
    return f"{number} {word[1] or word[2]}" if word else number


def _typed_table(name: str, grid: Sequence[Row], area: Area) -> SheetTable:
    rows = [pick(grid[index], area.columns) for index in area.rows if any(grid[index])]
    rows = [row for row in rows if not _is_total(row)] or rows
    columns, units = zip(*map(typed_column, zip(*rows, strict=True)), strict=True)
    names = [heading or f"column {number}" for number, heading in enumerate(area.headings, 1)]
    names = [f"{name} ({unit})" if unit.isalpha() else name for name, unit in zip(names, units, strict=True)]
    return SheetTable(name, tuple(_distinct(names)), list(zip(*columns, strict=True)))


def _is_total(row: Row) -> bool:
    """Such a row would be counted twice in every sum. One that holds other words is about something called Total."""
    label, *others = filter(None, row)
    return bool(_TOTAL.fullmatch(label)) and not any(text[0].isalpha() for text in others)


def _distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, str] = {}
    for position, name in enumerate(names, 1):
        while name.lower() in taken:
            name = f"{name} {position}"
        taken[name.lower()] = name
    return list(taken.values())
