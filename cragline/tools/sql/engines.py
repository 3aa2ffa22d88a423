"""Read-only connections that stop a query at its time limit, with each driver's errors translated."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, Protocol

from cragline.core.errors import Forbidden, InvalidArguments, ToolError, Unavailable, UsageError

MAX_VALUE_BYTES = 10_000_000
STEPS_BETWEEN_CLOCK_READS = 1000
#: SQLITE_SCHEMA is what a new connection calls a mistake that it finds before it has read any table.
MENDABLE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_SCHEMA, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH)


class Rows(NamedTuple):
    columns: list[str]
    rows: list[Any]


class Engine(Protocol):
    dialect: str
    title: str

    def run(self, sql: str, limit: int, seconds: float) -> Rows: ...

    def types(self, table: str, seconds: float) -> dict[str, str]:
        """The type of each column of what stands after FROM."""


class SQLite:
    dialect, title = "sqlite", "SQLite"

    def __init__(self, connect: Callable[[float], sqlite3.Connection]) -> None:
        self._connect = connect

    def run(self, sql: str, limit: int, seconds: float) -> Rows:
        with self._session(seconds) as connection:
            connection.execute("PRAGMA query_only = ON")
            cursor = connection.execute(sql)
            return Rows([column[0] for column in cursor.description], cursor.fetchmany(limit))

    def types(self, table: str, seconds: float) -> dict[str, str]:
        with self._session(seconds) as connection:
            connection.execute(f"CREATE TEMP VIEW cragline_probe AS SELECT * FROM {table}")
            return dict(connection.execute("SELECT name, type FROM pragma_table_info('cragline_probe')").fetchall())

    @contextmanager
    def _session(self, seconds: float) -> Iterator[sqlite3.Connection]:
        deadline = time.monotonic() + seconds
        try:
            with closing(self._connect(seconds)) as connection:
                connection.text_factory = lambda data: data.decode(errors="replace")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, STEPS_BETWEEN_CLOCK_READS)
                yield connection
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code == sqlite3.SQLITE_INTERRUPT:
                raise _too_slow(seconds) from error
            if code == sqlite3.SQLITE_READONLY:
                raise Forbidden("This tool only reads.") from error
            raise (InvalidArguments if code in MENDABLE else Unavailable)(f"The database said: {error}.") from error


class PostgreSQL:
    dialect, title = "postgres", "PostgreSQL"

    def __init__(self, url: str) -> None:
        try:
            import psycopg  # noqa: F401
        except ImportError as error:
            raise UsageError("A PostgreSQL tool needs its driver; install cragline's `postgres` extra.") from error
        self._url = "postgresql://" + url.partition("://")[2]

    def run(self, sql: str, limit: int, seconds: float) -> Rows:
        with self._cursor(sql, seconds) as cursor:
            return Rows([column.name for column in cursor.description], cursor.fetchmany(limit))

    def types(self, table: str, seconds: float) -> dict[str, str]:
        with self._cursor(f"SELECT * FROM {table} AS probe", seconds) as cursor:
            return {column.name: column.type_display for column in cursor.description}

    @contextmanager
    def _cursor(self, sql: str, seconds: float) -> Iterator[Any]:
        import psycopg

        try:
            connection = psycopg.connect(self._url, connect_timeout=max(2, round(seconds)))
        except psycopg.Error:
            # The driver's message can quote the URL, password included.
            raise Unavailable("The database cannot be reached, or refused the connection.") from None
        try:
            with closing(connection):
                connection.read_only = True
                connection.execute(f"SET LOCAL statement_timeout = {max(1, round(seconds * 1000))}")
                connection.execute("SET LOCAL standard_conforming_strings = on")  # as sqlglot quotes them
                # A named cursor holds one query, and leaves on the server the rows that are not fetched.
                with connection.cursor("cragline") as cursor:
                    yield cursor.execute(sql.encode(connection.info.encoding))
        except psycopg.Error as error:
            raise _translated(error.sqlstate or "08", error.diag.message_primary, seconds) from error


def _translated(state: str, message: str | None, seconds: float) -> ToolError:
    if state == "57014":
        return _too_slow(seconds)
    if state in ("25006", "42501"):  # a write; a missing privilege
        return Forbidden(f"The database said: {message}.")
    if state[:2] in ("08", "40", "53", "55", "57", "58"):  # connection, conflict, resources, locks, shutdown, system
        return Unavailable("The database could not answer just now.")
    return InvalidArguments(f"The database said: {message}.")


def _too_slow(seconds: float) -> ToolError:
    """Not Unavailable: the same query would be as slow again."""
    return InvalidArguments(f"The query was stopped after {seconds:g} s; make it narrower.")
