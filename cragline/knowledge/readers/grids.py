"""Finding the tables in a sheet, among the titles, empty rows and notes that people put around them."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from statistics import multimode
from typing import NamedTuple

from cragline.knowledge.readers.tables import Row, is_figure, is_next_tier, stacked

_MOST_ROWS_ABOVE = 40
_MOST_ROWS_BETWEEN = 8
_NO_UNIT = re.compile(r"^\d|^n/?a$", re.IGNORECASE)


class Grid(NamedTuple):
    cells: Sequence[Row]
    #: The same, with a cell that is merged across repeated in each of its columns.
    widened: Sequence[Row]
    #: The rows whose text is all bold.
    bold: Collection[int] = ()

    def between(self, left: int, right: int | None) -> "Grid":
        return Grid([row[left:right] for row in self.cells], [row[left:right] for row in self.widened], self.bold)


class Area(NamedTuple):
    """One table, with the lines above and below it."""

    above: str
    headings: list[str]
    #: The number of the first of `rows` in its sheet, from 0.
    first_row: int
    rows: list[list[str]]
    below: str


def areas(grid: Grid) -> Iterator[Area]:
    """The tables from top to bottom, and those that stand side by side from left to right."""
    for part in _side_by_side(grid):
        for start, stop in pairwise([*_table_starts(part), len(part.cells)]):
            yield _area(part, start, stop)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _has_figures(row: Row) -> bool:
    return any(map(is_figure, row))


def _side_by_side(grid: Grid) -> Iterator[Grid]:
    used = sorted({column for row in grid.widened for column, text in enumerate(row) if text})
    gaps = [right for left, right in pairwise(used) if right > left + 1][:20]
    start = 0
    for gap, end in pairwise([*gaps, used[-1] + 1] if gaps else []):
        if _are_two_tables(left := grid.between(start, gap), grid.between(gap, end)):
            yield left
            start = gap
    yield grid.between(start, None) if start else grid


def _are_two_tables(left: Grid, right: Grid) -> bool:
    """An empty column may also be a spacer within one table, whose two sides share their rows and one row of labels."""
    if any(sum(_filled(row) > 1 for row in side.cells) < 2 for side in (left, right)):
        return False
    first, second = (_area(side, *[*_table_starts(side), len(side.cells)][:2]) for side in (left, right))
    if first.first_row != second.first_row:
        return True
    has_labels = all(row[0] and not is_figure(row[0]) for row in second.rows) and any(map(_has_figures, second.rows))
    if first.headings[0] and first.headings[0] == second.headings[0]:
        return True
    return has_labels and (bool(first.above and second.above) or len(first.rows) != len(second.rows))


def _table_starts(grid: Grid) -> Iterator[int]:
    """A table ends at an empty row or a title, if new headings follow."""
    cells, header = grid.cells, -1
    for index, row in enumerate(cells):
        is_break = any(row) and (not any(cells[index - 1]) or _filled(row) == 1 < _filled(cells[index - 1]))
        if any(row) if header < 0 else is_break and index > header + 1 and _opens_table(grid, index, header):
            header = _header(cells, index, min(len(cells), index + _MOST_ROWS_ABOVE))
            yield index


def _opens_table(grid: Grid, start: int, earlier: int) -> bool:
    """New headings repeat the `earlier` ones, are bold as those were, or are words over columns that held figures."""
    cells = grid.cells
    header = _header(cells, start, min(len(cells), start + _MOST_ROWS_BETWEEN))
    names, below = cells[header], cells[header + 1] if header + 1 < len(cells) else ()
    groups_above = sum(is_filled for is_filled, _ in groupby(map(any, cells[start : header + 1])))
    if _has_figures(names) or _filled(names) < 2 or _filled(below) < 2 or groups_above > 2:
        return False
    if any(_has_figures(row) and _filled(row) > 2 for row in cells[start:header]):
        return False
    follows_gap = not all(map(any, cells[start - 1 : header]))
    if list(filter(None, names)) == list(filter(None, cells[earlier])):
        return True
    if header in grid.bold and earlier in grid.bold and header + 1 not in grid.bold:
        return True
    figures = {
        column
        for row in cells[earlier + 1 : min(earlier + 4, start)]
        for column, text in enumerate(row)
        if is_figure(text)
    }
    has_words_there = any(len(text) > 1 and column in figures for column, text in enumerate(names))
    is_elsewhere = bool(figures) and not any(pick(names, sorted(figures))) and not any(pick(below, sorted(figures)))
    return follows_gap and (has_words_there or is_elsewhere) and _filled(names) >= _filled(below) - 1


def _area(grid: Grid, start: int, stop: int) -> Area:
    cells = grid.cells
    header = _header(cells, start, min(stop, start + _MOST_ROWS_ABOVE))
    end = _end(cells, header, stop)
    columns = sorted({column for row in cells[header:end] for column, text in enumerate(row) if text})
    top, body, names = _headings(grid, columns, range(start, end), header)
    body = next((index for index in range(body, end) if any(cells[index])), end)
    # A row with one merged cell names the rows below it, and is no value of every column.
    rows = [
        pick(grid.widened[index] if _filled(cells[index]) > 1 else cells[index], columns) for index in range(body, end)
    ]
    return Area(_notes(cells[start:top]), names, body, rows, _notes(cells[end:stop]))


def _headings(grid: Grid, columns: list[int], rows: range, header: int) -> tuple[int, int, list[str]]:
    """Where the headings begin, where the data begins, and one heading for each column."""

    def row(index: int) -> list[str]:
        return pick(grid.widened[index] if index in rows else (), columns)

    names, top = row(header), header
    if sum(map(is_figure, names)) * 2 >= len(names) and is_figure(names[0]):
        return header, header, [""] * len(columns)
    while (
        header + 2 < rows.stop
        and row(header) != pick(grid.cells[header], columns)
        and is_next_tier(row(header), row(header + 1), row(header + 2))
    ):
        header += 1
    while (
        top > rows.start
        and not _is_title(grid.cells[top - 1], columns)
        and is_next_tier(row(top - 1), row(top), row(header + 1))
    ):
        top -= 1
    names = stacked([row(index) for index in range(top, header + 1)])
    typed = list(filter(None, grid.cells[header]))
    # Headings that repeat stand under others, though nothing is merged in a CSV file.
    if top == header > rows.start and any(row(top - 1)) and len(set(typed)) < len(typed):
        top -= 1
        spanning: list[str] = list(accumulate(row(top), _filled_from_left))
        names = stacked([spanning, names])
    if header + 2 < rows.stop and _are_units(units := row(header + 1), row(header + 2)):
        header += 1
        names = [
            f"{name} ({unit.strip('()[]')})" if unit.strip("-") else name
            for name, unit in zip(names, units, strict=True)
        ]
    return top, header + 1, names


def _is_title(row: Row, columns: list[int]) -> bool:
    return _filled(row) == 1 and not any(pick(row, columns[1:]))


def _notes(rows: Sequence[Row]) -> str:
    return "\n".join(" ".join(filter(None, row)) for row in rows if any(row))


def _filled_from_left(left: str, text: str) -> str:
    return text or left


def _are_units(row: Row, below: Row) -> bool:
    given = [(text, value) for text, value in zip(row, below, strict=True) if text]
    return bool(given) and all(
        len(text) <= 12 and not _NO_UNIT.search(text) and is_figure(value) for text, value in given
    )


def _header(grid: Sequence[Row], start: int, stop: int) -> int:
    """The fullest row above the figures. An empty corner counts as filled."""
    widest = max(map(_filled, grid[start:stop]))
    full = [index for index in range(start, stop) if _filled(grid[index]) * 2 > widest]
    data = next((index for index in full if _has_figures(grid[index])), None)
    if data is None:
        usual = max(multimode(_filled(grid[index]) for index in full))
        return next(index for index in full if _filled(grid[index]) + (not grid[index][0] and widest > 2) >= usual)
    labels = [index for index in range(start, data) if _filled(grid[index]) >= min(2, widest)]
    best = max(labels, key=lambda index: _filled(grid[index]), default=data)
    return best if _filled(grid[best]) * 2 >= _filled(grid[data]) else data


def _end(grid: Sequence[Row], header: int, stop: int) -> int:
    """Sparse rows of words at the foot of a table of figures are notes."""
    width, figures = _filled(grid[header]), any(map(_has_figures, grid[header + 1 : header + 6]))
    while stop > header + 1 and (
        not any(row := grid[stop - 1]) or (figures and _filled(row) * 2 < width and not _has_figures(row))
    ):
        stop -= 1
    return stop


def pick(row: Row, columns: Sequence[int]) -> list[str]:
    return [row[column] if column < len(row) else "" for column in columns]
