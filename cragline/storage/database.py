"""The SQL database under a store: SQLite in a folder, or PostgreSQL."""

import math
import os
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, Executable, Row, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from cragline.core.errors import StoreError, StoreUnavailable
from cragline.storage.migrations import migrate

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_STORE = ".cragline"
FILE_NAME = "cragline.db"
LOCK_WAIT_SECONDS = 60
#: The same for a request's small writes outside its run, such as a decision on an approval.
REQUEST_WAIT_SECONDS = 5
#: How long work waits for a server that has gone away. After that it fails at once, until the server is back.
OUTAGE_SECONDS = 20.0

_RECONNECT_SECONDS = 0.2
_TRIES = 3
#: Without these, libpq waits for minutes on a machine that has vanished. The URL may set others.
_LIBPQ = {"connect_timeout": "5", "keepalives_idle": "5", "keepalives_interval": "2", "tcp_user_timeout": "15000"}
#: A worker that froze in such a transaction would otherwise hold up its whole tenant.
_BEGIN_BRIEF = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'"
_DEADLOCK = "40P01"
#: The starts of the SQLSTATEs of a lost connection, and of a server that is stopping or starting.
_UNREACHABLE = ("08", "57P")
#: By SQLite's primary result code, and by the start of PostgreSQL's SQLSTATE.
_LOCKED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED), ("55P03",)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB), ("XX001", "XX002")
_FAILING = (
    (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOMEM),
    ("08", "25006", "42501", "53", "57", "58"),
)

_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


class StoreLocked(StoreUnavailable):
    """Another writer held the lock for as long as this one could wait."""


class Database:
    """Opens a store, and brings its schema up to date. Threads and processes may share one store."""

    def __init__(self, location: str | Path = DEFAULT_STORE, *, create: bool = True) -> None:
        #: The store's folder, or None when it is a server.
        self.folder = None if "://" in str(location) else Path(location).expanduser().absolute()
        self.engine = _sqlite(self.folder, create) if self.folder else _postgresql(str(location))
        self.name = str(location if self.folder else self.engine.url.difference_update_query(["password"]))
        weakref.finalize(self, self.engine.dispose)
        _engines.add(self.engine)
        #: When the server was last found unreachable, by the monotonic clock.
        self.down_at = -math.inf
        self._wait_until: float | None = -math.inf  # a store that was never reached is not waited for
        try:
            migrate(self)
        except (DBAPIError, StoreUnavailable) as error:
            cause = _cause(error.__cause__ if isinstance(error, StoreUnavailable) else error)
            raise StoreError(f"The store {self.name} cannot be opened ({cause}); check it, or name another.") from error

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent view. It never waits for a writer."""
        return self._transaction("BEGIN" if self.folder else "BEGIN ISOLATION LEVEL REPEATABLE READ")

    def rows(self, query: Executable, values: Mapping[str, object] | None = None) -> Sequence[Row[*tuple[Any, ...]]]:
        """The result of one SELECT, which needs no transaction around it."""
        with self.explained():
            connection, found = self._begun(lambda connection: connection.execute(query, values).all(), None)
            connection.close()
        return found

    def write(self, *, brief: bool = False, wait: float | None = None) -> AbstractContextManager[Connection]:
        """One transaction, on disk when the block ends. A `brief` one does nothing slow between its statements.

        `wait` is the most seconds to wait for another writer's lock, or for a server that has gone away.
        """
        if self.folder:  # SQLite fails at once, without waiting, when a reading transaction turns into a writing one
            return self._transaction("BEGIN IMMEDIATE", wait)
        limit = "" if wait is None else f"; SET LOCAL lock_timeout = {_milliseconds(wait)}"
        return self._transaction((_BEGIN_BRIEF if brief else "BEGIN") + limit, wait)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Raise the database's failures as ours, with their cause. An error in a statement is a bug, and passes."""
        try:
            yield
        except DBAPIError as error:
            cause = _cause(error)
            if error.connection_invalidated or getattr(error.orig, "sqlstate", None) == _DEADLOCK:
                raise StoreUnavailable("The store broke off a transaction; try again.") from error
            if _is_one_of(error, *_LOCKED):
                raise StoreLocked(f"Another writer keeps the store busy ({cause}); try again.") from error
            if _is_one_of(error, *_DAMAGED):
                raise StoreError(f"The store {self.name} is damaged ({cause}); restore it from a backup.") from error
            if cause.startswith("no such table") or _is_one_of(error, (), ("42P01",)):
                raise StoreUnavailable(f"The store failed ({cause}); `cragline doctor` checks it.") from error
            if _is_one_of(error, *_FAILING):
                raise StoreUnavailable(f"The store failed ({cause}); mend that and try again.") from error
            raise
        except PoolTimeout as error:
            raise StoreUnavailable("All the connections to the store are in use; try again.") from error

    def is_up(self) -> bool:
        """Whether it answers now. This does not wait for a restart."""
        for _ in range(2):  # the first try may only find that the pool's connections are dead
            with suppress(DBAPIError, PoolTimeout), self.engine.connect() as connection:
                return bool(connection.exec_driver_sql("SELECT 1").scalar())
        return False

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, begin: str, wait: float | None = None) -> Iterator[Connection]:
        with self.explained(), self._begun(lambda new: new.exec_driver_sql(begin), wait)[0] as connection:
            yield connection
            connection.commit()

    def _begun(self, begin: Callable[[Connection], T], wait: float | None) -> tuple[Connection, T]:
        """The first statement also tests a pooled connection. It changes nothing, so it is safe to try again."""
        deadline = math.inf if wait is None else time.monotonic() + wait
        is_first_try = True
        while True:
            connection = None
            try:
                connection = self.engine.connect()
                with _busy_timeout(connection, wait if self.folder else None):
                    first = begin(connection)
            except BaseException as error:
                if connection:
                    connection.close()
                if self.folder or not isinstance(error, DBAPIError) or not _is_outage(error, connection):
                    raise
                # One dead connection is no outage. But a pooler accepts new ones while its server is down.
                if not (connection and is_first_try):
                    self._await_server(error, deadline)
                is_first_try = False
            else:
                self._wait_until = None
                return connection, first

    def _await_server(self, error: DBAPIError, deadline: float) -> None:
        self.down_at = now = time.monotonic()
        self._wait_until = until = self._wait_until or now + OUTAGE_SECONDS
        if now >= min(until, deadline):
            raise StoreUnavailable("The store cannot be reached; try again.") from error
        time.sleep(_RECONNECT_SECONDS)


def retried(work: Callable[P, T]) -> Callable[P, T]:
    """For work that is safe to repeat, whether or not a transaction that was broken off had committed."""

    @wraps(work)
    def trying(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_TRIES - 1):
            try:
                return work(*args, **kwargs)
            except StoreLocked:
                raise  # it has waited as long as it may
            except StoreUnavailable:
                continue
        return work(*args, **kwargs)

    return trying


def upsert(connection: Connection, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return _upsert(connection.dialect.name, table)


def upserting(table: Table, finish: Callable[[Any], Executable]) -> Callable[[Connection], Executable]:
    """For a statement that every turn runs: `finish` is given an `upsert` once for each dialect, and not each time."""
    built = cache(lambda dialect: finish(_upsert(dialect, table)))
    return lambda connection: built(connection.dialect.name)


def _upsert(dialect: str, table: Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


def _cause(error: BaseException | None) -> str:
    return str(getattr(error, "orig", error)).splitlines()[0]


def _is_outage(error: DBAPIError, connection: Connection | None) -> bool:
    """A statement that a server has failed, as at a time-out, shows that the server is there."""
    is_answered = connection and getattr(error.orig, "sqlstate", None) and not _is_one_of(error, (), _UNREACHABLE)
    return error.connection_invalidated or (isinstance(error, OperationalError) and not is_answered)


def _is_one_of(error: DBAPIError, result_codes: tuple[int, ...], states: tuple[str, ...]) -> bool:
    code, state = getattr(error.orig, "sqlite_errorcode", 0), getattr(error.orig, "sqlstate", None) or ""
    return code & 0xFF in result_codes or state.startswith(states)


def _milliseconds(seconds: float) -> int:
    return max(math.ceil(1000 * min(seconds, LOCK_WAIT_SECONDS)), 1)


@contextmanager
def _busy_timeout(connection: Connection, seconds: float | None) -> Iterator[None]:
    """Shorten SQLite's wait for its lock, for one block."""
    if seconds is None:
        yield
        return
    driver: Any = connection.connection.driver_connection
    driver.execute(f"PRAGMA busy_timeout = {_milliseconds(seconds)}")
    try:
        yield
    finally:
        driver.execute(f"PRAGMA busy_timeout = {_milliseconds(LOCK_WAIT_SECONDS)}")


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
        advice = "name a folder that you can write, on a disk that has room"
        raise StoreError(f"{folder} cannot be used as a store ({error}); {advice}.") from error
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
        parsed = make_url(url).set(drivername="postgresql+psycopg")
        defaults = {name: value for name, value in _LIBPQ.items() if name not in parsed.query}
        return create_engine(
            parsed,
            # `read` and `write` begin their own transactions. A pooler may give each one another session, in which a
            # prepared statement would be missing or taken.
            connect_args={**defaults, "autocommit": True, "prepare_threshold": None},
            pool_size=10,
            max_overflow=10,
            pool_timeout=OUTAGE_SECONDS,
            hide_parameters=True,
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
