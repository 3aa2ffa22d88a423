"""Cutting and embedding every document again, beside the live generation, and switching to it in one transaction."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import Connection, delete, exists, select

from cragline.core.errors import StoreError
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Generation
from cragline.knowledge.edit import Edit, Embedded, editing
from cragline.knowledge.embedding import embed_documents
from cragline.knowledge.files import Progress
from cragline.knowledge.index.follower import open_follower
from cragline.knowledge.store import Store, new_generation
from cragline.storage.database import batches
from cragline.storage.tables.catalogue import changes, chunks, documents

#: Documents are committed this many at a time, which is the most work that an interruption loses.
DOCUMENTS_AT_ONCE = 16


class Reindex:
    def __init__(self, store: Store, new_models: dict[str, Any], chunking: str | None) -> None:
        self._store, self._database, self._new_models = store, store.database, new_models
        self._models = store.choose(store.state(), **new_models)
        self._generation = self._begin(new_generation(self._models.embedder, chunking))

    def run(self, progress: Progress) -> None:
        # A second pass takes what changed during the first, so that little is left to do under the lock.
        self._embed_missing(progress)
        since = self._store.state().change
        self._embed_missing(lambda *_: None)
        state = self._store.state()
        with closing(open_follower(self._database, self._generation, state, self._store.client(state))) as follower:
            follower.catch_up()
        with editing(self._database) as edit:
            self._switch(edit, since)
        self._store.switched(self._new_models, retired=state.live)

    def _begin(self, wanted: Generation) -> Generation:
        """An unfinished reindex to the same embedder and chunking is resumed. Any other is thrown away."""
        with editing(self._database) as edit:
            pending = edit.state.pending
            if pending and pending._replace(id=wanted.id) == wanted:
                return pending
            if pending:
                edit.connection.execute(delete(chunks).where(chunks.c.generation == pending.id))
            edit.set(pending=wanted)
        self._store.drop_collection(pending)
        return wanted

    def _embed_missing(self, progress: Progress) -> None:
        with self._database.read() as connection:
            keys = self._missing(connection)
        for number, batch in enumerate(batches(keys, DOCUMENTS_AT_ONCE)):
            progress(number * DOCUMENTS_AT_ONCE, len(keys), number * DOCUMENTS_AT_ONCE)
            with self._database.read() as connection:
                embedded = self._embedded(connection, batch)
            with editing(self._database) as edit:
                self._add(edit, embedded)

    def _switch(self, edit: Edit, since: int) -> None:
        for batch in batches(self._missing(edit.connection), DOCUMENTS_AT_ONCE):
            self._add(edit, self._embedded(edit.connection, batch))
        self._check(edit)
        # The new index may have passed these changes before their chunks existed.
        for late in edit.connection.execute(select(changes).where(changes.c.number > since)).all():
            edit.log(late.tenant, [late.document])
        edit.connection.execute(delete(chunks).where(chunks.c.generation != self._generation.id))
        if self._generation.chunking:
            edit.connection.execute(documents.update().values(chunking=self._generation.chunking))
        edit.set(live=self._generation, pending=None, settings=self._store.settings(edit.state, self._models))

    def _missing(self, connection: Connection, *keys: int) -> list[int]:
        done = exists().where(chunks.c.document == documents.c.key, chunks.c.generation == self._generation.id)
        among = [documents.c.key.in_(keys)] if keys else []
        return list(connection.scalars(select(documents.c.key).where(~done, *among).order_by(documents.c.key)))

    def _embedded(self, connection: Connection, keys: Sequence[int]) -> dict[tuple[int, int], list[Embedded]]:
        """Chunks by their document's key and version."""
        rows = connection.execute(select(*documents.c["key", "version", "chunking"]).where(documents.c.key.in_(keys)))
        found = {(row.key, row.version): self._generation.chunking or row.chunking for row in rows}
        notes = catalogue.earlier_notes(connection, keys, self._store.annotators, unchanged=keys)
        cuts = [(catalogue.document(connection, key), strategy, notes[key]) for (key, _), strategy in found.items()]
        return dict(zip(found, embed_documents(cuts, self._models.embedder, self._generation, {})[0], strict=True))

    def _add(self, edit: Edit, embedded: dict[tuple[int, int], list[Embedded]]) -> None:
        """A document that was replaced while it was being embedded is left for the next pass."""
        self._check(edit)
        lacking = self._missing(edit.connection, *(key for key, _ in embedded)) if embedded else []
        for row in edit.connection.execute(
            select(*documents.c["key", "version"]).where(documents.c.key.in_(lacking))
        ).all():
            edit.add_chunks(row.key, self._generation, embedded.get((row.key, row.version), []))

    def _check(self, edit: Edit) -> None:
        if edit.state.pending != self._generation:
            raise StoreError("Another reindex of this store took over from this one; let it finish.")


def rebuild(store: Store) -> None:
    """Every replica is rebuilt after an erasure, so this counts as one."""
    with editing(store.database) as edit:
        edit.set(erased=edit.state.erased + 1)
    store.drop_collection(edit.state.live)
    store.renew_index()
