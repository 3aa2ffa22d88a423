"""Changing the catalogue. Each edit is one transaction, and logs the documents that it touched."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection, Text, delete, func, insert, update

from cragline.core.documents import Chunk, Document
from cragline.core.metadata import split_metadata
from cragline.knowledge.catalogue import VECTOR_TYPE, Entry, Generation, Listing, Vector, state
from cragline.knowledge.notes import Notes
from cragline.knowledge.rights import fingerprints, places
from cragline.policies.access import Access
from cragline.storage.database import Database, batches
from cragline.storage.tables.catalogue import catalogue, changes, chunks, documents, former_texts, history, stamps

#: An index that is more changes behind than this is rebuilt, since its mark is no longer known.
CHANGES_REMEMBERED = 100_000


class Embedded(NamedTuple):
    chunk: Chunk
    digest: str
    english: bool
    vector: Vector
    notes: Notes = ()


class Edit:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        #: Read under the lock that makes writers take turns.
        self.state = state(connection, lock=True)

    def set(self, **fields: Any) -> None:
        """Change the catalogue's own row."""
        stored = {name: value._asdict() if isinstance(value, Generation) else value for name, value in fields.items()}
        self.connection.execute(update(catalogue).values(stored))
        self.state = self.state._replace(**fields)

    def put(self, tenant: str, document: Document, old: Listing | None, **fields: Any) -> int:
        """Store a document in place of `old`, with no chunks yet, and give its key."""
        row = document.model_dump(mode="json")
        row["metadata"], bulky = split_metadata(row["metadata"])
        row |= fields | {"tenant": tenant, "updated": time.time(), "bulky_metadata": bulky or None}
        if old is None:
            added = self.connection.execute(insert(documents).returning(documents.c.key), row | {"version": 1})
            return int(added.scalar_one())
        fingerprints.retire(self.connection, tenant, [old])
        self._unstamp(tenant, [old])
        self.connection.execute(delete(chunks).where(chunks.c.document == old.key))
        self.connection.execute(update(documents).where(documents.c.key == old.key), row | {"version": old.version + 1})
        return old.key

    def add_chunks(self, key: int, generation: Generation, embedded: Sequence[Embedded]) -> None:
        owner = {"document": key, "generation": generation.id}
        for batch in batches(list(enumerate(embedded))):
            self.connection.execute(insert(chunks), [owner | _chunk_row(*numbered) for numbered in batch])

    def set_notes(self, annotated: Mapping[Entry, Embedded]) -> None:
        """A chunk that has gone meanwhile stays gone. A reindex that has copied one must take its document again."""
        changed: dict[str, set[int]] = {}
        for entry, embedded in annotated.items():
            row = _chunk_row(entry.position, embedded)
            if self.connection.execute(update(chunks).where(chunks.c.id == entry.id), row).rowcount:
                changed.setdefault(entry.tenant, set()).add(entry.document)
        for tenant, keys in changed.items():
            if pending := self.state.pending:
                self.connection.execute(
                    delete(chunks).where(chunks.c.document.in_(keys), chunks.c.generation == pending.id)
                )
            self.log(tenant, sorted(keys))

    def set_access(self, tenant: str, stored: Sequence[Listing], access: Access) -> int:
        """Gives the number of documents whose rights were different."""
        keys = [listing.key for listing in stored if listing.access != access]
        for batch in batches(keys):
            self.connection.execute(
                update(documents).where(documents.c.key.in_(batch)), {"access": access.model_dump()}
            )
        self.log(tenant, keys)
        return len(keys)

    def move(self, tenant: str, stored: Listing, source: str) -> None:
        self._unstamp(tenant, [stored])
        self.connection.execute(update(documents).where(documents.c.key == stored.key), {"source": source})

    def relocate(self, tenant: str, old: str, new: str, *, reread: bool) -> None:
        """A folder is now at another place. With `reread`, its files are read again, which renews their links."""
        self.connection.execute(delete(stamps).where(stamps.c.tenant == tenant, places.under(stamps.c.source, new)))
        for table in documents, stamps, former_texts:
            moving = [table.c.tenant == tenant, places.under(table.c.source, old)]
            if places.is_under(new, old):
                moving.append(~places.under(table.c.source, new))
            moved = new + func.substr(table.c.source, len(old) + 1, type_=Text)
            self.connection.execute(update(table).where(*moving).values(source=moved))
        if reread:
            here = stamps.c.tenant == tenant, places.under(stamps.c.source, new)
            self.connection.execute(update(stamps).where(*here).values(stamp=stamps.c.stamp + " moved"))

    def remove(self, tenant: str, stored: Sequence[Listing]) -> None:
        keys = [listing.key for listing in stored]
        fingerprints.retire(self.connection, tenant, stored)
        for batch in batches(keys):
            self.connection.execute(delete(documents).where(documents.c.key.in_(batch)))
        self._unstamp(tenant, stored)
        self.log(tenant, keys)

    def log(self, tenant: str, keys: Sequence[int]) -> None:
        for batch in batches(keys):
            numbered = enumerate(batch, self.state.change + 1)
            self.connection.execute(delete(changes).where(changes.c.document.in_(batch)))
            self.connection.execute(
                insert(changes), [{"document": key, "number": number, "tenant": tenant} for number, key in numbered]
            )
            self.set(change=self.state.change + len(batch), mark=uuid.uuid4().hex)
        if keys:
            forgotten = self.state.change - len(keys) - CHANGES_REMEMBERED
            self.connection.execute(delete(history).where(history.c.change < forgotten))
            self.connection.execute(insert(history), {"mark": self.state.mark, "change": self.state.change})

    def _unstamp(self, tenant: str, stored: Sequence[Listing]) -> None:
        """Their files no longer match what is stored, so the next ingestion must read them."""
        for batch in batches(list({listing.source for listing in stored})):
            self.connection.execute(delete(stamps).where(stamps.c.tenant == tenant, stamps.c.source.in_(batch)))


@contextmanager
def editing(database: Database) -> Iterator[Edit]:
    with database.write() as connection:
        yield Edit(connection)


def _chunk_row(position: int, embedded: Embedded) -> dict[str, Any]:
    return {
        "position": position,
        "digest": embedded.digest,
        "english": embedded.english,
        "region": embedded.chunk.model_dump(mode="json", exclude={"text"}, exclude_defaults=True),
        "text": embedded.chunk.text,
        "vector": embedded.vector.astype(VECTOR_TYPE).tobytes(),
        "notes": [note._asdict() for note in embedded.notes] or None,
    }
