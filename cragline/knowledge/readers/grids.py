"""Finding the tables in a sheet, among the titles, empty rows and notes that people put around them."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import multimode
from typing import NamedTuple

from cragline.knowledge.readers.tables import Row, is_figure, stacked

_MOST_ROWS_ABOVE = 40
_NO_UNIT = re.compile(r"^\d|^n/?a$", re.IGNORECASE)


class Area(NamedTuple):
    """Row numbers of one table and what surrounds it."""

    above: range
    rows: range
    below: range
    columns: list[int]
    headings: list[str]


def areas(grid: Sequence[Row]) -> Iterator[Area]:
    starts = list(_table_starts(grid))
    for start, stop in pairwise([*starts, len(grid)]):
        yield _area(grid, start, stop)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _has_figures(row: Row) -> bool:
    return any(map(is_figure, row))


def _table_starts(grid: Sequence[Row]) -> Iterator[int]:
    """An empty row ends a table only if new headings follow, over columns that held figures."""
    figures: set[int] | None = None
    for index, row in enumerate(grid):
        follows_gap = any(row) and not any(grid[index - 1])
        if any(row) if figures is None else figures and follows_gap and _opens_table(grid[index : index + 6], figures):
            figures = set()
            yield index
        if figures is not None and not figures and _filled(row) > 1 and _filled(grid[max(index - 1, 0)]) > 1:
            figures = {column for column, text in enumerate(row) if is_figure(text)}


def _opens_table(rows: Sequence[Row], figures: set[int]) -> bool:
    wide = [row for row in rows if _filled(row) > 1]
    if len(wide) < 2 or _has_figures(wide[0]):
        return False
    has_words_there = any(len(text) > 1 and column in figures for column, text in enumerate(wide[0]))
    return (has_words_there or len(wide[0]) <= min(figures)) and _filled(wide[0]) >= _filled(wide[1]) - 1


def _area(grid: Sequence[Row], start: int, stop: int) -> Area:
    header = _header(grid, start, min(stop, start + _MOST_ROWS_ABOVE))
    end = _end(grid, header, stop)
    columns = sorted({column for row in grid[header:end] for column, text in enumerate(row) if text})
    names, top = pick(grid[header], columns), header
    if sum(map(is_figure, names)) * 2 >= len(names) and names[0] and is_figure(names[0]):
        return Area(range(start, header), range(header, end), range(end, stop), columns, [""] * len(columns))
    if header > start and any(grid[header - 1]) and len(set(filter(None, names))) < _filled(names):
        top -= 1
        spanning: list[str] = list(accumulate(pick(grid[top], columns), _filled_from_left))
        names = stacked([spanning, names])
    if header + 2 < end and _are_units(units := pick(grid[header + 1], columns), pick(grid[header + 2], columns)):
        header += 1
        names = [
            f"{name} ({unit.strip('()[]')})" if unit.strip("-") else name
            for name, unit in zip(names, units, strict=True)
        ]
    return Area(range(start, top), range(header + 1, end), range(end, stop), columns, names)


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
