"""What a tenant's documents are at one moment, as far as giving an answer again depends on it."""

import json
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Text, bindparam, cast, func, select

from cragline.core.record import digest
from cragline.storage.database import Database
from cragline.storage.tables.catalogue import catalogue, changes, documents

# Every turn runs these, and building a statement costs more than running it.
LAST_CHANGE = select(func.max(changes.c.number)).where(changes.c.tenant == bindparam("tenant"))
_STATE = select(catalogue.c.erased, catalogue.c.live)


class _Named(NamedTuple):
    change: int = 0
    users: frozenset[str] = frozenset()


_named: WeakKeyDictionary[Database, dict[str, _Named]] = WeakKeyDictionary()


def change_number(connection: Connection, tenant: str) -> int:
    """It rises with every change to the tenant's documents or their rights."""
    return connection.scalar(LAST_CHANGE, {"tenant": tenant}) or 0


def edition(connection: Connection, tenant: str) -> str:
    """Differs after a change, an erasure or a reindex."""
    state = connection.execute(_STATE).first()
    return digest([tenant, change_number(connection, tenant), *(state or ())])


def named_users(database: Database, connection: Connection, tenant: str) -> frozenset[str]:
    """Every user whom a document's rights name, and perhaps some whom they once did. Only the changes are read."""
    tenants = _named.setdefault(database, {})
    known, change = tenants.get(tenant, _Named()), change_number(connection, tenant)
    if change > known.change:
        changed = select(cast(documents.c.access["users"], Text)).join(changes, changes.c.document == documents.c.key)
        lists = connection.scalars(
            changed.where(changes.c.tenant == tenant, changes.c.number > known.change).distinct()
        )
        known = tenants[tenant] = _Named(change, known.users.union(*map(json.loads, lists)))
    return known.users
