"""From a grid of cells to a table with one heading for each column."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from cragline.knowledge.readers import limits
from cragline.text.rows import labelled

Row = Sequence[str]

_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\s.,:/%T–-]*+\W{0,3}")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-–/]\d\d(?:\d\d)?)?")
_WIDEST_SPAN = 1000

#: The start of a caption such as "Table 3. Prices", and not of a sentence such as "Table 3 shows".
LABELLED_CAPTION = re.compile(
    r"(?:table|tab\.|tabelle|tableau|tabla|exhibit|schedule|表)"
    r"\s*[A-Z]?[-.]?[\dIVX]+(?:[.\-–]\d+)*+\b(?-i:(?!,? [a-z]))",
    re.IGNORECASE,
)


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
    while last + 2 < len(grid) and is_next_tier(*grid[last : last + 3]):
        last += 1
    return last + 1


def is_next_tier(upper: Row, lower: Row, following: Row) -> bool:
    """Whether `lower` holds the headings that divide the merged ones of `upper`, and is no row of data.

    A heading that is not merged has nothing new below it in a second tier. Where that proves nothing, the tier's
    headings repeat from group to group, or stand over figures.
    """
    merged = {
        column + side
        for column, (left, right) in enumerate(pairwise(upper))
        if left and left == right
        for side in (0, 1)
    }
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    below = [pairs[column][1] for column in sorted(merged)]
    if not any(below) or any(map(is_figure, lower)):
        return False
    if all(under in ("", over) for column, (over, under) in enumerate(pairs) if column not in merged):
        return True
    groups = [
        tuple(under for over, under in pairs if over == heading) for heading in {upper[column] for column in merged}
    ]
    repeats = len(set(groups)) < len(groups) and all(len(set(group)) == len(group) for group in groups)
    heads_figures = all(column < len(following) and is_figure(following[column]) for column in merged)
    return repeats or (
        heads_figures and all(below) and not any(re.search(r"\d|^n/?a$", text.lower()) for text in below)
    )


def in_one_cell(grid: Sequence[Row]) -> str:
    """A table that lies within another's cell: "Weekdays: 8 to 20; Saturday: 9 to 13"."""
    if len(grid) > 1 and max(map(len, grid)) > 2:
        table = table_of(grid)
        return "; ".join(
            filter(None, [table.caption, *(labelled(table.headings, row).replace("; ", ", ") for row in table.rows)])
        )
    return "; ".join(": ".join(dict.fromkeys(text.rstrip(":") for text in row if text)) for row in grid)


def _under_banners(rows: Sequence[Row]) -> Iterable[Row]:
    group = ""
    for row in rows:
        if _is_banner(row) and len(row) > 2:
            group = row[0] if len(row[0]) <= 60 else ""
            yield row[:1]
        else:
            yield [f"{group}, {row[0]}", *row[1:]] if group else row
