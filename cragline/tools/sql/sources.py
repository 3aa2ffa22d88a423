"""Where the tables are: a server, a SQLite file, or a sheet loaded into memory."""

import sqlite3
from pathlib import Path

from cragline.core.errors import UsageError
from cragline.tools.sql.engines import Engine, PostgreSQL, SQLite

SQLITE_MAGIC = b"SQLite format 3\0"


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
        raise UsageError(f"{source} cannot be read ({error.strerror}); name a SQLite file or a sheet.") from error
    if not is_database:
        raise UsageError(f"{source} is not a SQLite file; name one.")
    return SQLite(lambda seconds: sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=seconds)), []
