"""The SQL database under a store: SQLite in a folder, or PostgreSQL."""

import os
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from cragline.core.errors import StoreError
from cragline.storage.migrations import migrate

T = TypeVar("T")

DEFAULT_STORE = ".cragline"
FILE_NAME = "cragline.db"
LOCK_WAIT_SECONDS = 60

_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


class Database:
    """Opens a store, and brings its schema up to date. Threads and processes may share one store."""

    def __init__(self, location: str | Path = DEFAULT_STORE, *, create: bool = True) -> None:
        #: The store's folder, or None when it is a server.
        self.folder = None if "://" in str(location) else Path(location).expanduser().absolute()
        self.engine = _sqlite(self.folder, create) if self.folder else _postgresql(str(location))
        self.name = str(location) if self.folder else self.engine.url.render_as_string(hide_password=True)
        weakref.finalize(self, self.engine.dispose)
        _engines.add(self.engine)
        try:
            migrate(self)
        except DBAPIError as error:
            cause = str(error.orig).splitlines()[0]
            raise StoreError(f"The store {self.name} cannot be opened ({cause}); check it, or name another.") from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view. It never waits for a writer."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.folder else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, on disk when the block ends."""
        with self.engine.begin() as connection:
            if self.folder:
                # SQLite fails at once, without waiting, when a reading transaction turns into a writing one.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def _sqlite(folder: Path, create: bool) -> Engine:
    file = folder / FILE_NAME
    if not create and not file.exists():
        raise StoreError(f"There is no store at {folder}; run `cragline ingest PATH` first, or name one with --store.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Two processes that switch a new file to WAL at once fail without waiting for each other.
        with FileLock(folder / "open.lock"):
            first = sqlite3.connect(file, timeout=LOCK_WAIT_SECONDS)
            try:
                first.execute("PRAGMA journal_mode = WAL")
            finally:
                first.close()
    except (OSError, sqlite3.OperationalError) as error:
        raise StoreError(f"{folder} cannot be used as a store ({error}); name a folder that you can write.") from error
    except sqlite3.Error as error:
        raise StoreError(f"{file} is damaged ({error}); restore it from a backup, or name another store.") from error
    engine = create_engine(
        URL.create("sqlite", database=str(file)),
        connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")

    return engine


def _postgresql(url: str) -> Engine:
    scheme = url.partition("://")[0]
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise StoreError(f"A store is a folder or a postgresql:// URL, not {scheme}://.")
    try:
        return create_engine(
            make_url(url).set(drivername="postgresql+psycopg"), pool_pre_ping=True, hide_parameters=True
        )
    except ImportError as error:
        raise StoreError("A PostgreSQL store needs its driver; install cragline's `postgres` extra.") from error
    except (ArgumentError, ValueError):  # whose words may hold the password
        raise StoreError("The store's URL cannot be read; write it like postgresql://user@host:5432/name.") from None


def _close_idle_connections() -> None:
    """Two processes on one PostgreSQL socket get each other's replies, and SQLite's locks do not pass to a child."""
    for engine in list(_engines):
        engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_idle_connections)


def batches(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """The default keeps an IN list under every database's limit on parameters."""
    return (items[start : start + size] for start in range(0, len(items), size))
