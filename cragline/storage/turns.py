"""Reading the calls of a conversation's earlier turns."""

from typing import Any

from sqlalchemy import select

from cragline.storage.database import Database, retried
from cragline.storage.tables.runs import journal


@retried
def calls_of(database: Database, run_id: str, kind: str) -> list[dict[str, Any]]:
    """A run's recorded calls of one kind, in order. The rest of its journal, which is most of it, is not read."""
    query = select(journal.c.entry).where(journal.c.run_id == run_id, journal.c.entry["kind"].as_string() == kind)
    with database.read() as connection:
        return list(connection.scalars(query.order_by(journal.c.position)))
