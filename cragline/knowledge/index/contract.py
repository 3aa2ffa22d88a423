"""What the embedded index and a Qdrant server both do, and how either follows the change log."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from sqlalchemy import Connection, select

from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Entry, Generation, Vector
from cragline.knowledge.keywords import Terms, key_terms, passage_terms
from cragline.knowledge.notes import texts
from cragline.knowledge.scope import Scope
from cragline.storage.database import Database, batches
from cragline.storage.tables.catalogue import chunks

#: Part of an index's name, so that one of another format is rebuilt and never misread.
FORMAT = 1
#: Edge holds the GIL while it writes, so a batch is kept to some tens of milliseconds.
POINTS_AT_ONCE = 128
DOCUMENTS_AT_ONCE = 500


class Point(NamedTuple):
    id: int
    vector: list[float]
    terms: Terms
    payload: dict[str, Any]


class Cursor(NamedTuple):
    """How far an index has followed the catalogue."""

    #: The number of the last change that is safely in the index.
    change: int = 0
    #: The catalogue's mark when that change was read.
    mark: str = ""


class LostHistory(Exception):
    """The index followed changes that the catalogue does not have, as after a restore from a backup."""


class Index(Protocol):
    def writing(self) -> AbstractContextManager[object]:
        """Keeps other followers out. One that had read older rows could otherwise write them last."""

    def cursor(self) -> Cursor: ...

    def save(self, cursor: Cursor) -> None: ...

    def add(self, points: Sequence[Point]) -> None: ...

    def remove(self, documents: Sequence[int], *, keep: Collection[int]) -> None:
        """Remove the documents' points, except those with the ids in `keep`."""

    def search(
        self,
        query: Vector | Terms,
        scope: Scope,
        limit: int,
        among: Collection[int] | None = None,
        ef: int | None = None,
    ) -> dict[int, float]:
        """The best scores by chunk id. IDF counts only the chunks that the asker may read."""

    def count(self) -> int: ...

    def close(self) -> None: ...


def index_name(generation: Generation) -> str:
    return f"cragline-{FORMAT}-{generation.id}"


def follow(index: Index, database: Database, generation: Generation) -> None:
    """Apply the changes that the index lacks. Applying one twice does no harm, so a crash costs only time."""
    while _advance(index, database, generation):
        pass


def is_in_history(connection: Connection, cursor: Cursor) -> bool:
    return catalogue.has_passed(connection, cursor.mark, cursor.change)


def _advance(index: Index, database: Database, generation: Generation) -> bool:
    with index.writing(), database.read() as connection:
        cursor = index.cursor()
        if not is_in_history(connection, cursor):
            raise LostHistory
        changed = catalogue.changed(connection, after=cursor.change, limit=DOCUMENTS_AT_ONCE)
        current: set[int] = set()
        for entries in _pages(connection, list(changed), generation):
            index.add(list(_points(entries)))
            current.update(entry.id for entry in entries)
        if changed:
            index.remove(list(changed), keep=current)
            index.save(Cursor(max(changed.values()), catalogue.state(connection).mark))
    return len(changed) == DOCUMENTS_AT_ONCE


def _pages(connection: Connection, documents: list[int], generation: Generation) -> Iterator[list[Entry]]:
    query = select(chunks.c.id)
    ids = connection.scalars(query.where(chunks.c.document.in_(documents), chunks.c.generation == generation.id)).all()
    for page in batches(ids, POINTS_AT_ONCE):
        yield catalogue.entries(connection, chunks.c.id.in_(page))


def _points(entries: list[Entry]) -> Iterator[Point]:
    labels = {document: entry.labels for document, entry in {entry.document: entry for entry in entries}.items()}
    for entry in entries:
        tenant, names, numbers = labels[entry.document]
        terms = passage_terms(entry.wording, english=entry.english) | key_terms(texts(entry.notes, "keys"))
        payload = {"document": entry.document, "tenant": tenant, "labels": names, "numbers": numbers}
        yield Point(entry.id, entry.vector.tolist(), terms, payload)
