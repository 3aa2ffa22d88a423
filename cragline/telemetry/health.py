"""What is true of the store now, whichever worker did it."""

import time
from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, select

from cragline.storage.tables.catalogue import changes, documents
from cragline.storage.tables.effects import effects

if TYPE_CHECKING:
    from cragline.knowledge import Knowledge


def readings(knowledge: "Knowledge") -> list[tuple[str, str, float | None]]:
    """Each gauge's name, meaning and value. None at all while the store is down, since a read would wait for it."""
    if not knowledge.database.is_up():
        return []
    with knowledge.database.read() as connection:
        updated, unsettled = documents_updated(connection), unsettled_writes(connection)
    return [
        ("index_lag_changes", "Changes that this process's index has yet to take in.", knowledge.lag()),
        ("documents_updated_timestamp_seconds", "When the document that changed last was written.", updated),
        ("unsettled_writes", "Writes of unknown outcome that wait for an operator.", unsettled),
    ]


def documents_updated(connection: Connection, tenant: str | None = None) -> float | None:
    """By way of the change log, whose index spares a pass over every document."""
    whose = [changes.c.tenant == tenant] if tenant else []
    logged = select(documents.c.updated).join(changes, changes.c.document == documents.c.key).where(*whose)
    updated: float | None = connection.scalar(logged.order_by(changes.c.number.desc()).limit(1))
    return updated


def unsettled_writes(connection: Connection, tenant: str | None = None) -> int:
    whose = [effects.c.tenant == tenant] if tenant else []
    overdue = effects.c.outcome == "unknown", effects.c.in_flight_until < time.time()
    return connection.scalar(select(func.count()).select_from(effects).where(*overdue, *whose)) or 0
