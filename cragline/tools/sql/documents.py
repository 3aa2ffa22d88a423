"""SQL over the tables of a stored document, for the sums and lists that need more rows than a prompt holds."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from cragline.core.errors import Forbidden, InvalidArguments
from cragline.core.rows import cells, labelled
from cragline.knowledge.blocks import Table
from cragline.knowledge.readers.grids import Area
from cragline.knowledge.readers.sheets import SheetTable, _typed_table
from cragline.tools.sql import MAX_QUERY_CHARACTERS
from cragline.tools.sql.engines import Rows
from cragline.tools.sql.guard import confine, quote
from cragline.tools.sql.sources import column_type, distinct_names, in_memory, plain_name

MAX_CELLS = 1_000_000
MAX_ROWS = 200
MAX_SECONDS = 5
#: How many rows are read to tell a table's types before any query is made.
SAMPLE_ROWS = 500


def schema(table: Table, tables: Sequence[Table]) -> str | None:
    """Describe one of a document's tables, as `invoices(invoice text, amount real)`. None if it is too large."""
    lines = table.lines()
    if len(lines) * len(_headings(table)) > MAX_CELLS:
        return None
    sample = lines[:: len(lines) // SAMPLE_ROWS + 1]
    return _described(_typed(_names(tables)[tables.index(table)], table, sample))


def run_query(query: str, table: Table, tables: Sequence[Table], max_bytes: int) -> str:
    """Run one SELECT over `table` and those of its document's `tables` that it names, and write up the result."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InvalidArguments(f"The query is over {MAX_QUERY_CHARACTERS:,} characters long; write a shorter one.")
    words = set(re.findall(r"\w+", query.lower()))
    wanted = {name: one for name, one in zip(_names(tables), tables, strict=True) if one is table or name in words}
    lines = {name: one.lines() for name, one in wanted.items()}
    if (size := sum(len(lines[name]) * len(_headings(one)) for name, one in wanted.items())) > MAX_CELLS:
        raise InvalidArguments(
            f"The table has {size:,} cells, and {MAX_CELLS:,} can be queried; say that it is too large to work out."
        )
    typed = [_typed(name, one, lines[name]) for name, one in wanted.items()]
    try:
        confined = confine(query, "sqlite", {name: quote(name, "sqlite") for name in wanted})
        found = in_memory(typed).run(confined, MAX_ROWS + 1, MAX_SECONDS)
    except (InvalidArguments, Forbidden) as error:
        raise InvalidArguments(f"{error} Write one SELECT over: {'; '.join(map(_described, typed))}") from error
    sizes = [f"The table {one.name} has {_rows(len(one.rows))}." for one in typed]
    return _written([f"Query: {' '.join(query.split())}", *sizes], found, max_bytes)


def _names(tables: Sequence[Table]) -> list[str]:
    """A document's only table is named after its file. Several are named after their sheets or headings."""
    stem = PurePosixPath(tables[0].document.id).stem
    titles = [(stem, *table.regions[0].headings)[-1] for table in tables] if len(tables) > 1 else [stem]
    return distinct_names(plain_name(title, "sheet") for title in titles)


def _headings(table: Table) -> list[str]:
    return cells(table.regions[0].table_head.rpartition("\n")[2]) or [""]


def _typed(name: str, table: Table, lines: Sequence[str]) -> SheetTable:
    grid, headings = [cells(line) for line in lines], _headings(table)
    typed = _typed_table(name, grid, Area(range(0), range(len(grid)), range(0), list(range(len(headings))), headings))
    return typed._replace(columns=tuple(distinct_names(plain_name(column, "column") for column in typed.columns)))


def _described(table: SheetTable) -> str:
    columns = (f"{name} {column_type(row[n] for row in table.rows).lower()}" for n, name in enumerate(table.columns))
    return f"{table.name}({', '.join(column.strip() for column in columns)})"


def _written(above: list[str], found: Rows, max_bytes: int) -> str:
    """The lines `above`, the number of rows in the result, and as many of them as fit."""
    rows = [labelled(found.columns, [_shown(value) for value in row]) for row in found.rows[:MAX_ROWS]]
    total = f"more than {MAX_ROWS} rows" if len(found.rows) > MAX_ROWS else _rows(len(rows))
    for count in range(len(rows), 0, -1) if rows else [0]:
        left_out = "" if count == len(found.rows) else f" Only the first {count} are shown, and the rest are left out."
        text = "\n\n".join([*above, f"The result has {total}.{left_out}", *rows[:count]])
        if len(text.encode()) <= max_bytes:
            return text
    raise InvalidArguments(f"The result does not fit {max_bytes:,} bytes; select fewer columns, or a count or a sum.")


def _shown(value: object) -> str:
    """Fifteen digits hide the error of binary fractions, so that 0.1 + 0.2 is 0.3."""
    if value is None:
        return "(empty)"
    return f"{value:.15g}" if isinstance(value, float) else " ".join(str(value).split())


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
