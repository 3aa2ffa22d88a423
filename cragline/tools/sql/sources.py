"""Where the tables are: a server, a SQLite file, or a sheet loaded into memory."""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from cragline.core.errors import UsageError
from cragline.tools.sql.engines import Engine, PostgreSQL, SQLite
from cragline.tools.sql.guard import quote

if TYPE_CHECKING:
    from cragline.knowledge.readers.sheets import SheetTable

SQLITE_MAGIC = b"SQLite format 3\0"
SHEETS = (".csv", ".tsv", ".xlsx", ".xls", ".ods")


def open_source(source: str | Path) -> tuple[Engine, list[str]]:
    """The engine, and the names of the tables that were made from sheets."""
    scheme, is_url, _ = str(source).partition("://")
    if is_url and scheme.partition("+")[0] in ("postgresql", "postgres"):
        return PostgreSQL(str(source)), []
    if is_url and not str(source).startswith("sqlite:///"):
        raise UsageError(f"A SQL tool reads a postgresql:// URL, a SQLite file or a sheet, not {scheme}://.")
    path = Path(str(source).removeprefix("sqlite:///")).expanduser().absolute()
    try:
        with path.open("rb") as file:
            is_database = file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC
    except OSError as error:
        raise UsageError(f"{path.name} cannot be read ({error.strerror}); name a SQLite file or a sheet.") from error
    if is_database:
        return SQLite(lambda seconds: sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=seconds)), []
    if path.suffix.lower() not in SHEETS:
        raise UsageError(f"{path.name} is not a SQLite database; name one, or a sheet: {', '.join(SHEETS)}.")
    return _sheet(path)


def _sheet(path: Path) -> tuple[Engine, list[str]]:
    from cragline.knowledge.readers.sheets import read_tables

    if not (tables := read_tables(path)):
        raise UsageError(f"{path.name} holds no table; give it a row of headings.")
    names = distinct_names(plain_name(table.name, "sheet") for table in tables)
    try:
        return in_memory(table._replace(name=name) for name, table in zip(names, tables, strict=True)), names
    except sqlite3.Error as error:
        raise UsageError(f"{path.name} does not fit a SQL table ({error}); split it.") from error


def in_memory(tables: "Iterable[SheetTable]", *, collation: str = "BINARY") -> Engine:
    """An engine over a copy of the tables, which compares text by SQLite's `collation`."""
    with closing(sqlite3.connect(":memory:")) as connection:
        for table in tables:
            _fill(connection, table, collation)
        connection.commit()
        image = connection.serialize()

    def connect(_: float) -> sqlite3.Connection:
        """A copy for each query, so that queries run side by side."""
        connection = sqlite3.connect(":memory:")
        connection.deserialize(image)
        return connection

    return SQLite(connect)


def _fill(connection: sqlite3.Connection, table: "SheetTable", collation: str) -> None:
    name = quote(table.name, "sqlite")
    stored = [[str(v) if isinstance(v, int) and abs(v) >= 2**63 else v for v in row] for row in table.rows]
    columns = (
        f"{quote(column, 'sqlite')} {column_type(row[n] for row in stored)} COLLATE {collation}"
        for n, column in enumerate(table.columns)
    )
    connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
    connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(table.columns))})", stored)


def column_type(values: Iterable[object]) -> str:
    """A column of numbers and text has no type, so that SQLite turns neither into the other."""
    kinds = {type(value) for value in values if value is not None}
    named: dict[str, set[type]] = {"TEXT": {str}, "BOOLEAN": {bool}, "INTEGER": {int}, "REAL": {int, float}}
    return next((name for name, members in named.items() if kinds <= members), "")


def plain_name(title: str, prefix: str) -> str:
    """A name that needs no quotes: "Q3 Sales" is q3_sales. `prefix` goes before one that cannot stand alone."""
    name = "_".join(re.findall(r"\w+", title.lower()))
    return name if re.match(r"(?!sqlite_)[^\W\d]", name) else f"{prefix}_{name}".rstrip("_")


def distinct_names(names: Iterable[str]) -> list[str]:
    """SQLite does not tell names apart by case."""
    kept: dict[str, str] = {}
    for name in names:
        while name.lower() in kept:
            name += "_2"
        kept[name.lower()] = name
    return list(kept.values())
