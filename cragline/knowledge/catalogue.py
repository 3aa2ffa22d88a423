"""Reading the catalogue, which is the truth about every document's text and rights."""

import json
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, func, select

from cragline.core.documents import Document, Passage
from cragline.core.principal import Principal
from cragline.core.record import storable
from cragline.knowledge.scope import Labels, Scope, labels_of
from cragline.policies.access import Access, may_read
from cragline.storage.database import batches
from cragline.storage.tables.catalogue import catalogue, changes, chunks, documents

Vector = NDArray[np.float32]

#: Little-endian on every machine, so that a store can be moved.
VECTOR_TYPE = "<f4"


class Generation(NamedTuple):
    """One cutting and embedding of every document. A reindex builds a second beside the live one."""

    id: str
    embedder: str
    dimensions: int
    #: Set when a reindex cuts every document in a new way.
    chunking: str | None = None


class State(NamedTuple):
    change: int
    erased: int
    #: None until something is ingested.
    live: Generation | None
    pending: Generation | None
    #: What need not be said again, such as the reranker and the Qdrant server.
    settings: dict[str, Any]


class Entry(NamedTuple):
    """A chunk, with what the catalogue knows about it and its document."""

    passage: Passage
    document: int
    position: int
    english: bool
    labels: Labels
    vector: Vector

    @property
    def id(self) -> int:
        return int(self.passage.id)


class Listing(NamedTuple):
    """A stored document, without its text."""

    id: str
    key: int
    source: str
    version: int
    digest: str
    chunking: str
    updated: float
    title: str
    uri: str | None
    access: Access


def state(connection: Connection, *, lock: bool = False) -> State:
    row = connection.execute(select(catalogue).with_for_update() if lock else select(catalogue)).one()
    live, pending = (Generation(**fields) if fields else None for fields in (row.live, row.pending))
    return State(row.change, row.erased, live, pending, row.settings)


def changed(connection: Connection, *, after: int, limit: int | None = None) -> dict[int, int]:
    """The last change number of each document that changed after `after`, oldest first."""
    query = select(changes.c.document, changes.c.number).where(changes.c.number > after)
    return {row.document: row.number for row in connection.execute(query.order_by(changes.c.number).limit(limit))}


def entries(connection: Connection, *conditions: Any, limit: int | None = None) -> list[Entry]:
    about = documents.c["tenant", "version", "access", "title", "uri", "metadata"]
    query = select(chunks, *about, documents.c.id.label("doc_id")).join(documents).where(*conditions)
    rows = connection.execute(query.order_by(chunks.c.id).limit(limit)).all()
    owners = {row.document: row for row in rows}
    labels = {key: labels_of(row.tenant, row.doc_id, Access(**row.access), row.metadata) for key, row in owners.items()}
    return [_entry(row, labels[row.document]) for row in rows]


def chunk_count(connection: Connection, generation: Generation) -> int:
    return connection.execute(select(func.count()).where(chunks.c.generation == generation.id)).scalar_one()


def admitted(connection: Connection, ids: Collection[int], scope: Scope) -> dict[int, Entry]:
    """Those of the chunks that still exist and are in the scope now, whatever the index believes."""
    found = (entry for batch in batches(list(ids)) for entry in entries(connection, chunks.c.id.in_(batch)))
    return {entry.id: entry for entry in found if scope.admits(entry.labels)}


def listings(connection: Connection, tenant: str, *conditions: Any) -> dict[str, Listing]:
    query = select(*documents.c[Listing._fields]).where(documents.c.tenant == tenant, *conditions)
    rows = connection.execute(query.order_by(documents.c.id))
    return {row.id: Listing._make((*row[:-1], Access(**row.access))) for row in rows}


def named(connection: Connection, tenant: str, doc_ids: Iterable[str]) -> dict[str, Listing]:
    found: dict[str, Listing] = {}
    for batch in batches(sorted({storable(doc_id) for doc_id in doc_ids})):
        found |= listings(connection, tenant, documents.c.id.in_(batch))
    return found


def readable(connection: Connection, principal: Principal, doc_ids: Iterable[str]) -> dict[str, Listing]:
    found = named(connection, principal.tenant, doc_ids)
    return {doc_id: stored for doc_id, stored in found.items() if may_read(principal, principal.tenant, stored.access)}


def document(connection: Connection, key: int) -> Document:
    query = select(*documents.c[tuple(Document.model_fields)]).where(documents.c.key == key)
    return Document(**connection.execute(query).one()._asdict())


def storable_json(value: Any) -> Any:
    """`value` as plain JSON: dates and other objects become strings, and NaN becomes null."""
    text = json.dumps(value, ensure_ascii=False, skipkeys=True, default=_as_json)
    return json.loads(storable(text), parse_constant=lambda _: None)


def _as_json(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _entry(row: Row[Any], labels: Labels) -> Entry:
    about = {name: getattr(row, name) for name in ("doc_id", "version", "title", "uri", "metadata", "text")}
    passage = Passage(id=str(row.id), **row.region, **about)
    return Entry(passage, row.document, row.position, row.english, labels, np.frombuffer(row.vector, VECTOR_TYPE))
