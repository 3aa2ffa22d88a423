"""From a grid of cells to a table with one heading for each column."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from cragline.knowledge.readers import limits

Row = Sequence[str]

_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\s.,:/%T–-]*+\W{0,3}")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-–/]\d\d(?:\d\d)?)?")
_WIDEST_SPAN = 1000


class Table(NamedTuple):
    headings: Row
    rows: Sequence[Row]
    caption: str = ""


class Cell(NamedTuple):
    text: str
    across: int = 1
    down: int = 1


def is_figure(text: str) -> bool:
    """Whether a cell holds an amount or a date. A year does not count, since years often head columns."""
    return bool(_FIGURE.fullmatch(text)) and not _PERIOD.fullmatch(text)


def spread(rows: Iterable[Iterable[Cell]]) -> list[list[str]]:
    """A grid in which a merged cell stands in every place that it covers."""
    grid: list[list[str]] = []
    hanging: dict[int, tuple[str, int]] = {}
    size = 0
    for cells in rows:
        row = {column: text for column, (text, _) in hanging.items()}
        hanging = {column: (text, left - 1) for column, (text, left) in hanging.items() if left > 1}
        column = 0
        for cell in cells:
            text = " ".join(cell.text.split())
            for _ in range(min(cell.across, _WIDEST_SPAN)):
                while column in row:
                    column += 1
                row[column] = text
                if cell.down > 1:
                    hanging[column] = (text, cell.down - 1)
            limits.at_most(size + column, limits.CELLS, "cells in a table")
        grid.append([row.get(column, "") for column in range(max(row, default=-1) + 1)])
        size += sum(1 + len(text) // 20 for text in grid[-1])
    return [row for row in grid if any(row)]


def table_of(grid: Sequence[Row], *, heading_rows: int | None = None, caption: str = "") -> Table:
    """Rows that span the table's width are its caption at the top, and further down name the rows below them."""
    top = 0
    while top < len(grid) - 1 and _is_banner(grid[top]):
        top += 1
    body = _first_data_row(grid, top) if heading_rows is None else max(heading_rows, top)
    headings = stacked(grid[top:body]) or [""] * max(map(len, grid), default=0)
    title = " ".join([caption, *(row[0] for row in grid[:top])]).strip()
    return Table(headings, list(_under_banners(grid[body:])), title)


def stacked(rows: Sequence[Row]) -> list[str]:
    """Several rows of headings as one: "2010" above "Percent" becomes "2010 Percent"."""
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip_longest(*rows, fillvalue="")]


def _is_banner(row: Row) -> bool:
    return len(row) > 1 and len(set(row)) == 1


def _first_data_row(grid: Sequence[Row], top: int) -> int:
    if not grid or (len(grid[top]) == 2 and (grid[top][0].endswith(":") or is_figure(grid[top][1]))):
        return top
    last = top
    while last + 2 < len(grid) and _has_merges(grid[last]) and not any(map(is_figure, grid[last + 1])):
        last += 1
    return last + 1


def _has_merges(row: Row) -> bool:
    return any(left and left == right for left, right in pairwise(row))


def _under_banners(rows: Sequence[Row]) -> Iterable[Row]:
    group = ""
    for row in rows:
        if _is_banner(row) and len(row) > 2:
            group = row[0] if len(row[0]) <= 60 else ""
            yield row[:1]
        else:
            yield [f"{group}, {row[0]}", *row[1:]] if group else row
