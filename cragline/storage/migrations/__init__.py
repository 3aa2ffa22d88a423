"""Alembic migrations. The newest revision's number is the store's format version."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text

from cragline.core.errors import StoreError

if TYPE_CHECKING:
    from cragline.storage.database import Database

_HERE = Path(__file__).parent
#: Not Alembic's usual name, so that a store can share a database with an application that uses Alembic too.
VERSION_TABLE = "cragline_version"
REVISIONS = sorted(file.name[:4] for file in (_HERE / "versions").glob("[0-9]*.py"))

_alembic_context = threading.Lock()  # Alembic keeps its context in a global


def migrate(database: "Database") -> None:
    with database.read() as connection:
        found = _revision(connection)
    if found == REVISIONS[-1]:
        return
    if found is not None and found not in REVISIONS:
        raise StoreError(
            f"The store {database.name} has format {found} and this cragline reads up to {REVISIONS[-1]}; "
            "upgrade cragline."
        )
    # Imported late: Alembic is slow to import, and an up-to-date store never needs it.
    from alembic import command
    from alembic.config import Config

    with _alembic_context, database.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('cragline.migrate'))"))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_HERE).replace("%", "%%"))
        command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.execute(text(f"SELECT version_num FROM {VERSION_TABLE}")).scalar()
