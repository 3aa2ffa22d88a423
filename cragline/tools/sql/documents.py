"""SQL over the tables of a stored document, for the sums and lists that need more rows than a prompt holds."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

import sqlglot
from sqlglot import exp

from cragline.core.errors import Forbidden, InvalidArguments
from cragline.knowledge.blocks import TableBlock
from cragline.knowledge.readers.sheets import SheetTable
from cragline.text.rows import labelled
from cragline.tools.sql import MAX_QUERY_CHARACTERS
from cragline.tools.sql.columns import described, headings, typed_table, types
from cragline.tools.sql.engines import Rows
from cragline.tools.sql.guard import confine, quote
from cragline.tools.sql.sources import distinct_names, in_memory, plain_name

MAX_CELLS = 1_000_000
MAX_ROWS = 200
MAX_SECONDS = 5
#: SQLite allows 2,000, and a column of mixed values becomes two.
MAX_COLUMNS = 1000
#: How many rows are read to tell a table's types before any query is made.
SAMPLE_ROWS = 2000


def schema(table: TableBlock, tables: Sequence[TableBlock]) -> str | None:
    """Describe one of a document's tables, as `invoices(invoice text, amount real)`. None if it is too large."""
    lines = table.lines()
    if _is_too_large(table, lines):
        return None
    sample = lines[:: len(lines) // SAMPLE_ROWS + 1]
    return described(typed_table(_names(tables)[tables.index(table)], table, sample))


def run_query(query: str, table: TableBlock, tables: Sequence[TableBlock], max_bytes: int) -> str:
    """Run one SELECT over `table` and those of its document's `tables` that it names, and write up the result."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InvalidArguments(f"The query is over {MAX_QUERY_CHARACTERS:,} characters long; write a shorter one.")
    words = _words(query)
    wanted = {name: one for name, one in zip(_names(tables), tables, strict=True) if one is table or name in words}
    lines = {name: one.lines() for name, one in wanted.items()}
    if large := [name for name, one in wanted.items() if _is_too_large(one, lines[name])]:
        raise InvalidArguments(
            f"The table {large[0]} has over {MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns, and cannot be queried."
        )
    typed = [typed_table(name, one, lines[name]) for name, one in wanted.items()]
    try:
        confined = confine(query, "sqlite", {name: quote(name, "sqlite") for name in wanted})
        _refuse_sums_of_text(query, typed)
        found = in_memory(typed, collation="NOCASE").run(confined, MAX_ROWS + 1, MAX_SECONDS)
    except (InvalidArguments, Forbidden) as error:
        raise InvalidArguments(f"{error} Write one SELECT over: {'; '.join(map(described, typed))}") from error
    sizes = [_extent(one, len(lines[one.name]), query) for one in typed]
    return _written([f"Query: {' '.join(query.split())}", *sizes], found, max_bytes)


def _is_too_large(table: TableBlock, lines: Sequence[str]) -> bool:
    columns = len(headings(table))
    return columns > MAX_COLUMNS or columns * len(lines) > MAX_CELLS


def _names(tables: Sequence[TableBlock]) -> list[str]:
    """A document's only table is named after its file. Several are named after their sheets or headings."""
    stem = PurePosixPath(tables[0].document.id).stem
    titles = [(stem, *table.regions[0].headings)[-1] for table in tables] if len(tables) > 1 else [stem]
    return distinct_names(plain_name(title, "sheet") for title in titles)


def _refuse_sums_of_text(query: str, tables: Sequence[SheetTable]) -> None:
    """SQLite would add up "$5" and "€7" to 0 without a word."""
    kinds = [pair for table in tables for pair in types(table).items()]
    texts = {name for name, kind in kinds if kind == "text"} - {name for name, kind in kinds if kind != "text"}
    for total in sqlglot.parse_one(query, "sqlite").find_all(exp.Sum, exp.Avg):
        if isinstance(total.this, exp.Column) and total.this.name.lower() in texts:
            raise InvalidArguments(f"{total.this.name} holds text or mixed units, so it cannot be added up as it is.")


def _extent(table: SheetTable, lines: int, query: str) -> str:
    """How many rows were read, and which of them a sum or a comparison passes over."""
    said = f"The table {table.name} has {_rows(len(table.rows))}"
    said += f", not counting {_rows(lines - len(table.rows))} of totals." if lines > len(table.rows) else "."
    for n, name in enumerate(table.columns):
        if name in _words(query) and (empty := sum(row[n] is None for row in table.rows)):
            said += f" Its column {name} has no value in {_rows(empty)}."
    return said


def _words(query: str) -> set[str]:
    return set(re.findall(r"\w+", query.lower()))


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
