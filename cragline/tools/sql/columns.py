"""A document's table as SQL columns: plain names, and numbers and dates in place of their text."""

import re
from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from cragline.knowledge.blocks import TableBlock
from cragline.knowledge.readers.grids import pick
from cragline.knowledge.readers.sheets import SheetTable, is_total
from cragline.knowledge.readers.tables import is_figure
from cragline.knowledge.readers.values import Value, typed_column, use_decimal_points
from cragline.text.rows import cells
from cragline.tools.sql.sources import column_type, distinct_names, plain_name

Column = tuple[str, Sequence[Value]]

_EMPHASIS = re.compile(r"(\*\*|__|`)(.+)\1")
_SHEET_ROWS = re.compile(r"\brows \d")


def headings(table: TableBlock) -> list[str]:
    return cells(table.regions[0].table_head.rpartition("\n")[2]) or [""]


def typed_table(name: str, table: TableBlock, lines: Sequence[str]) -> SheetTable:
    """These lines of the table, without its rows of totals, which every sum would count twice."""
    names = headings(table)
    grid = [[_plain(cell) for cell in pick(cells(line), range(len(names)))] for line in lines]
    if not _SHEET_ROWS.search(table.regions[0].location or ""):  # a sheet's reader has done so
        use_decimal_points(grid)
    grid = [row for row in grid if not (any(row) and is_total(row))] or grid
    columns: list[Column] = []
    for heading, texts in zip(names, zip(*grid, strict=True), strict=True):
        columns += _columns(plain_name(heading, "column"), texts)
    rows = list(zip(*(values for _, values in columns), strict=True))
    return SheetTable(name, tuple(distinct_names(name for name, _ in columns)), rows)


def types(table: SheetTable) -> dict[str, str]:
    return {name: column_type(row[n] for row in table.rows).lower() for n, name in enumerate(table.columns)}


def described(table: SheetTable) -> str:
    """Such as `invoices(invoice text, "order" integer)`."""
    columns = (f"{_as_written(name)} {kind}".strip() for name, kind in types(table).items())
    return f"{_as_written(table.name)}({', '.join(columns)})"


def _columns(name: str, texts: Sequence[str]) -> Iterator[Column]:
    """One column, or two where words such as "to be agreed" stand among numbers or dates."""
    values, unit = typed_column(texts)
    if _is_converted(texts, values):
        is_percent = any(text.endswith("%") for text in texts)
        yield "_".join(filter(None, [name, unit.lower() if unit.isalpha() else "", "fraction" * is_percent])), values
        return
    figures = [text if is_figure(text) or text.isdigit() else "" for text in texts]
    converted, _ = typed_column(figures)
    if 2 * sum(map(bool, figures)) > sum(map(bool, texts)) and _is_converted(figures, converted):
        yield f"{name}_as_written", values
        yield f"{name}_as_{'date' if column_type(converted) == 'TEXT' else 'number'}", converted
    else:
        yield name, values


def _is_converted(texts: Sequence[str], values: Sequence[Value]) -> bool:
    return any(value not in (None, text) for text, value in zip(texts, values, strict=True))


def _plain(cell: str) -> str:
    return emphasised[2] if (emphasised := _EMPHASIS.fullmatch(cell)) else cell


def _as_written(name: str) -> str:
    """A name as a query must write it, which for a keyword is in quotes."""
    try:
        selected = sqlglot.parse_one(f"SELECT {name}, 1 FROM {name} WHERE {name} = 1", "sqlite").expressions[0]
    except SqlglotError:
        return f'"{name}"'
    return name if isinstance(selected, exp.Column) else f'"{name}"'
