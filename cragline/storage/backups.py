"""Backing up and restoring a store that is a folder. SQLite copies the database, so its log is never left out."""

import sqlite3
from contextlib import closing
from pathlib import Path

from cragline.core.errors import StoreError
from cragline.storage.database import FILE_NAME, LOCK_WAIT_SECONDS, Database
from cragline.storage.ledger import Ledger
from cragline.storage.migrations import REVISIONS, VERSION_TABLE


def back_up(store: str, file: Path) -> None:
    """Write one consistent, checked copy to a new file. The store may be in use, and is not migrated."""
    database = _folder(store, "pg_dump --format=custom --file FILE URL") / FILE_NAME
    if not database.is_file():
        raise StoreError(f"There is no store at {store}; name one with --store.")
    if file.exists():
        raise StoreError(f"{file} exists already; name a new file.")
    draft = file.with_name(f"{file.name}.partial")
    try:
        draft.touch(0o600)  # it holds every tenant's text
        with closing(_open(database, "rw")) as source, closing(_open(draft, "rw")) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            _check(copy)
        draft.replace(file)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"The store {store} could not be backed up to {file} ({error}).") from error
    finally:
        draft.unlink(missing_ok=True)


def restore(file: Path, store: str, *, replace: bool, by: str) -> None:
    """Make the store what it was, with its writes stopped: the ledger has lost those that were sent since."""
    folder = _folder(store, "pg_restore --clean --if-exists --single-transaction --dbname URL FILE")
    database = folder / FILE_NAME
    if database.exists() and not replace:
        raise StoreError(f"There is a store at {store}; add --replace to lose what it holds, or name another.")
    try:
        with closing(_open(file, "ro")) as backup:
            _check(backup)
            folder.mkdir(parents=True, exist_ok=True)
            _set_aside_if_damaged(database)
            with closing(_open(database, "rwc")) as target:
                backup.backup(target)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"{file} could not be restored ({error}); give a file that `cragline backup` wrote."
        ) from error
    with closing(Database(folder)) as restored:
        Ledger(restored).stop_writes(by=by)


def _folder(store: str, instead: str) -> Path:
    if "://" in store:
        raise StoreError(f"A PostgreSQL store has its own tools; run `{instead}`.")
    return Path(store).expanduser()


def _open(file: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode={mode}", uri=True, timeout=LOCK_WAIT_SECONDS)


def _check(connection: sqlite3.Connection) -> None:
    if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(f"it is damaged: {' '.join(verdict.split())}")
    if connection.execute(f"SELECT max(version_num) FROM {VERSION_TABLE}").fetchone()[0] not in REVISIONS:
        raise sqlite3.DatabaseError("a later release of cragline wrote it")


def _set_aside_if_damaged(database: Path) -> None:
    """SQLite copies nothing into a file whose header it cannot read."""
    try:
        with closing(_open(database, "rwc")) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        for part in (Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm")):
            if part.exists():
                part.replace(f"{part}.damaged")
