"""Copying a local store into PostgreSQL. The tables are read from the store itself, so none can be left out."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, Boolean, Column, Connection, Integer, MetaData, Table, Text, func, select, text
from sqlalchemy.exc import DBAPIError

from cragline.core.errors import StoreError
from cragline.storage.database import Database
from cragline.storage.migrations import VERSION_TABLE
from cragline.storage.tables.catalogue import catalogue
from cragline.storage.tables.runs import runs


def move(folder: str | Path, url: str) -> dict[str, int]:
    """Gives the rows of each table. The target gets all of them, read back and compared, or none."""
    if "://" in str(folder) or "://" not in url:
        raise StoreError("A store moves from a folder to a postgresql:// URL; name the folder with --store.")
    with closing(Database(folder, create=False)) as source, closing(Database(url)) as target:
        import psycopg

        try:
            # The source's write lock keeps it still. Nothing is written under it.
            with source.write() as old, target.write() as new:
                tables = _tables(old)
                _require_idle(old)
                _require_unused(new, tables, target.name)
                new.execute(catalogue.delete())
                return {table.name: _copy(table, old, new) for table in tables}
        except (psycopg.Error, DBAPIError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(
                f"The move failed ({cause}), and nothing was copied; mend that and run it again."
            ) from error


def _tables(connection: Connection) -> list[Table]:
    """Each after those that it refers to."""
    found = MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != VERSION_TABLE]


def _require_idle(source: Connection) -> None:
    """A run that went on in both stores could send one write twice."""
    if source.scalar(select(runs.c.id).where(runs.c.state == "running", runs.c.leased_until > time.time()).limit(1)):
        raise StoreError("The store is answering a question now; stop whatever uses it, and move it then.")


def _require_unused(target: Connection, tables: list[Table], name: str) -> None:
    quoted = (target.dialect.identifier_preparer.format_table(table) for table in tables)
    target.exec_driver_sql(f"LOCK TABLE {', '.join(quoted)} IN EXCLUSIVE MODE")
    others = (table for table in tables if table.name != catalogue.name)
    if used := next((t.name for t in others if target.scalar(select(1).select_from(t).limit(1))), None):
        raise StoreError(f"{name} is in use (its table {used} has rows); name a new database. Stores are not merged.")


def _copy(table: Table, source: Connection, target: Connection) -> int:
    preparer = target.dialect.identifier_preparer
    columns = ", ".join(preparer.quote(column.name) for column in table.columns)
    driver: Any = target.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {preparer.format_table(table)} ({columns}) FROM STDIN") as copy:
        for row in _rows(source, table):
            copy.write_row(row)
    if (summary := _summary(_rows(source, table))) != _summary(_rows(target, table)):
        raise StoreError(f"The table {table.name} differs after copying, so nothing was kept; report this as a bug.")
    _continue_numbering(table, source, target)
    target.exec_driver_sql(f"ANALYZE {preparer.format_table(table)}")
    return summary[0]


def _rows(connection: Connection, table: Table) -> Iterator[tuple[Any, ...]]:
    query = select(*map(_as_stored, table.columns)).execution_options(yield_per=200)
    with connection.execute(query) as rows:
        yield from map(tuple, rows)


def _as_stored(column: Column[Any]) -> Any:
    """In a form that both databases give alike. Parsed JSON would confuse its null with SQL's."""
    if isinstance(column.type, JSON):
        return column.cast(Text)
    return column.cast(Integer) if isinstance(column.type, Boolean) else column


def _summary(rows: Iterable[tuple[Any, ...]]) -> tuple[int, int]:
    """A count and a hash that does not depend on their order."""
    count = total = 0
    for row in rows:
        count, total = count + 1, total + int.from_bytes(hashlib.sha256(repr(row).encode()).digest())
    return count, total


def _continue_numbering(table: Table, source: Connection, target: Connection) -> None:
    """From the highest id ever given, which may be a deleted row's: an index may still hold it."""
    if (column := table.autoincrement_column) is None:
        return
    given = source.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
    if highest := given or source.scalar(select(func.max(column))):
        target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), highest)))
