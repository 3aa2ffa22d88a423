"""Reading the catalogue, which is the truth about every document's text and rights."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, Text, bindparam, cast, func, select

from cragline.core.documents import Chunk, Document, Passage
from cragline.core.principal import Principal
from cragline.core.record import storable, storable_data
from cragline.knowledge.chunking import indexed_text
from cragline.knowledge.notes import Annotator, Earlier, Note, Notes, texts
from cragline.knowledge.scope import Labels, Scope, labels_of, rights_of
from cragline.policies.access import Access, may_read
from cragline.storage.database import Database, batches
from cragline.storage.tables.catalogue import catalogue, changes, chunks, documents, history

Vector = NDArray[np.float32]

#: Little-endian on every machine, so that a store can be moved.
VECTOR_TYPE = "<f4"

_JSON = (*chunks.c["region", "notes"], *documents.c["access", "metadata"])
# Every search runs these, and building a statement takes longer than running it.
_STATE = select(catalogue)
_ENTRIES = (
    select(
        *chunks.c["id", "document", "position", "english", "text", "vector"],
        *documents.c["tenant", "version", "title", "uri"],
        documents.c.id.label("doc_id"),
        *(cast(column, Text).label(column.name) for column in _JSON),
    )
    .join_from(chunks, documents)
    .order_by(chunks.c.id)
)
_BY_ID = _ENTRIES.where(chunks.c.id.in_(bindparam("ids", expanding=True)))
_DOCUMENTS = select(*documents.c["key", "bulky_metadata", *Document.model_fields]).where(
    documents.c.key.in_(bindparam("keys", expanding=True))
)


class Generation(NamedTuple):
    """One cutting and embedding of every document. A reindex builds a second beside the live one."""

    id: str
    embedder: str
    dimensions: int
    #: Set when a reindex cuts every document in a new way.
    chunking: str | None = None


class CatalogueState(NamedTuple):
    change: int
    erased: int
    #: None until something is ingested.
    live: Generation | None
    pending: Generation | None
    #: What need not be said again, such as the reranker and the Qdrant server.
    settings: dict[str, Any]
    #: Names this moment of the catalogue's history.
    mark: str


class Entry:
    """A chunk, with what the catalogue knows about it and its document.

    A search reads a hundred of them and looks into few, so each part is decoded on first need.
    """

    def __init__(self, row: Row[*tuple[Any, ...]]) -> None:
        self._row = row
        self.id: int = row.id
        self.tenant: str = row.tenant
        self.doc_id: str = row.doc_id
        self.document: int = row.document
        self.position: int = row.position
        self.english: bool = row.english

    @cached_property
    def passage(self) -> Passage:
        row = self._row
        about = {"doc_id": row.doc_id, "version": row.version, "title": row.title, "uri": row.uri, "text": row.text}
        about |= {"metadata": json.loads(row.metadata), "context": "\n".join(texts(self.notes, "context"))}
        return Passage(id=str(row.id), **json.loads(row.region), **about)

    @property
    def chunk(self) -> Chunk:
        return Chunk(text=self._row.text, **json.loads(self._row.region))

    @cached_property
    def notes(self) -> Notes:
        return tuple(Note(**fields) for fields in json.loads(self._row.notes)) if self._row.notes else ()

    @property
    def wording(self) -> str:
        """Every word that a keyword search finds it by."""
        return "\n".join([indexed_text(self._row.title, self.passage), *texts(self.notes, "context", "search")])

    @property
    def labels(self) -> Labels:
        return labels_of(self._row.tenant, self.doc_id, _access(self._row.access), json.loads(self._row.metadata))

    @property
    def vector(self) -> Vector:
        return np.frombuffer(self._row.vector, VECTOR_TYPE)

    def is_in(self, scope: Scope) -> bool:
        return scope.admits(self.labels if scope.is_filtered else _rights(self._row.tenant, self._row.access))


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


_LISTINGS = (
    select(*documents.c[Listing._fields[:-1]], cast(documents.c.access, Text).label("stored_access"))
    .where(documents.c.tenant == bindparam("owner"))
    .order_by(documents.c.id)
)
_NAMED = _LISTINGS.where(documents.c.id.in_(bindparam("ids", expanding=True)))


def state(connection: Connection, *, lock: bool = False) -> CatalogueState:
    return _state(connection.execute(_STATE.with_for_update() if lock else _STATE).one())


def state_now(database: Database) -> CatalogueState:
    [row] = database.rows(_STATE)
    return _state(row)


def _state(row: Row[*tuple[Any, ...]]) -> CatalogueState:
    live, pending = (Generation(**fields) if fields else None for fields in (row.live, row.pending))
    return CatalogueState(row.change, row.erased, live, pending, row.settings, row.mark)


def has_passed(connection: Connection, mark: str, change: int) -> bool:
    """Whether the catalogue's history holds this mark, made at this change or later."""
    return change <= (connection.scalar(select(history.c.change).where(history.c.mark == mark)) or 0)


def changed(connection: Connection, *, after: int, limit: int | None = None) -> dict[int, int]:
    """The last change number of each document that changed after `after`, oldest first."""
    query = select(changes.c.document, changes.c.number).where(changes.c.number > after)
    return {row.document: row.number for row in connection.execute(query.order_by(changes.c.number).limit(limit))}


def entries(connection: Connection, *conditions: Any, limit: int | None = None) -> list[Entry]:
    return list(map(Entry, connection.execute(_ENTRIES.where(*conditions).limit(limit)).all()))


def live_entries(connection: Connection, keys: Collection[int], *conditions: Any) -> list[Entry]:
    """The chunks that these documents are searched by."""
    if not (live := state(connection).live):
        return []
    return entries(connection, chunks.c.document.in_(keys), chunks.c.generation == live.id, *conditions)


def vectors(connection: Connection, generation: Generation, *conditions: Any) -> dict[str, Vector]:
    """By the digest of what was embedded."""
    query = select(chunks.c.digest, chunks.c.vector).where(chunks.c.generation == generation.id, *conditions)
    return {row.digest: np.frombuffer(row.vector, VECTOR_TYPE) for row in connection.execute(query)}


def earlier_notes(
    connection: Connection, keys: Collection[int], annotators: dict[str, Annotator], unchanged: Collection[int]
) -> defaultdict[int | None, Earlier]:
    """By document key."""
    found: defaultdict[int | None, Earlier] = defaultdict(lambda: Earlier(annotators))
    for entry in live_entries(connection, keys, chunks.c.notes.is_not(None)):
        found[entry.document].add(entry.chunk, entry.notes, is_unchanged=entry.document in unchanged)
    return found


def chunk_count(connection: Connection, generation: Generation) -> int:
    return connection.execute(select(func.count()).where(chunks.c.generation == generation.id)).scalar_one()


def admitted(connection: Connection, ids: Collection[int], scope: Scope) -> dict[int, Entry]:
    """Those of the chunks that still exist and are in the scope now, whatever the index believes."""
    rows = (row for batch in batches(list(ids)) for row in connection.execute(_BY_ID, {"ids": batch}).all())
    return {entry.id: entry for entry in map(Entry, rows) if entry.is_in(scope)}


def listings(connection: Connection, tenant: str, *conditions: Any) -> dict[str, Listing]:
    return _listed(connection.execute(_LISTINGS.where(*conditions), {"owner": tenant}))


def _listed(rows: Iterable[Row[*tuple[Any, ...]]]) -> dict[str, Listing]:
    return {row.id: Listing._make((*row[:-1], _access(row.stored_access))) for row in rows}


def named(connection: Connection, tenant: str, doc_ids: Iterable[str]) -> dict[str, Listing]:
    found: dict[str, Listing] = {}
    for batch in batches(sorted({storable(doc_id) for doc_id in doc_ids})):
        found |= _listed(connection.execute(_NAMED, {"owner": tenant, "ids": batch}).all())
    return found


def readable(connection: Connection, principal: Principal, doc_ids: Iterable[str]) -> dict[str, Listing]:
    found = named(connection, principal.tenant, doc_ids)
    return {doc_id: stored for doc_id, stored in found.items() if may_read(principal, principal.tenant, stored.access)}


def document(connection: Connection, key: int) -> Document:
    return whole_documents(connection, [key])[key]


def whole_documents(connection: Connection, keys: Sequence[int]) -> dict[int, Document]:
    """By key, each with all of its metadata."""
    found = {}
    for row in (row for batch in batches(keys) for row in connection.execute(_DOCUMENTS, {"keys": batch}).all()):
        fields = {name: getattr(row, name) for name in Document.model_fields}
        found[row.key] = Document(**fields).replace(metadata=row.metadata | (row.bulky_metadata or {}))
    return found


def text(connection: Connection, key: int) -> str:
    return connection.scalar(select(documents.c.text).where(documents.c.key == key)) or ""


def whole_metadata(connection: Connection, key: int) -> dict[str, Any]:
    row = connection.execute(select(*documents.c["metadata", "bulky_metadata"]).where(documents.c.key == key)).first()
    return row.metadata | (row.bulky_metadata or {}) if row else {}


def with_whole_metadata(connection: Connection, tenant: str, hits: Sequence[Passage]) -> list[Passage]:
    """Give the hits their documents' bulky metadata. The hits of one document share one copy."""
    query = select(*documents.c["id", "version", "bulky_metadata"]).where(
        documents.c.tenant == tenant,
        documents.c.id.in_({hit.doc_id for hit in hits}),
        documents.c.bulky_metadata.is_not(None),
    )
    bulky = {(row.id, row.version): row.bulky_metadata for row in connection.execute(query)}
    return [hit.replace(metadata=hit.metadata | bulky.get((hit.doc_id, hit.version), {})) for hit in hits]


def storable_json(value: Any) -> Any:
    """`value` as plain JSON: dates and other objects become strings, and NaN becomes null."""
    written = json.dumps(value, ensure_ascii=False, skipkeys=True, default=_as_json)
    return storable_data(json.loads(written, parse_constant=lambda _: None))


def _as_json(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


@lru_cache(maxsize=4096)
def _access(stored: str) -> Access:
    return Access.model_validate_json(stored)


@lru_cache(maxsize=4096)
def _rights(tenant: str, stored: str) -> Labels:
    return rights_of(tenant, _access(stored))
