"""The knowledge base, as its users see it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cragline.core.documents import Document, Passage, SearchResult
from cragline.core.errors import UsageError
from cragline.core.principal import DEFAULT_TENANT, Principal
from cragline.knowledge import catalogue, search
from cragline.knowledge.edit import editing
from cragline.knowledge.files import Folders, Progress
from cragline.knowledge.ingestion import Ingestion, Report
from cragline.knowledge.scope import Where, scope_of
from cragline.knowledge.store import Store, with_embedder
from cragline.models.local import Models
from cragline.policies.access import Access
from cragline.storage.database import DEFAULT_STORE, Database
from cragline.storage.tables.catalogue import chunks

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

    from cragline.knowledge.store import EmbedderSpec

PathLike = str | os.PathLike[str]
#: One name, or several.
Names = str | Iterable[str]


class Knowledge:
    """Documents, who may read them, and search over them. Threads and processes may share a store.

    `store` is a folder or a postgresql:// URL. `qdrant` is a server's URL or a client; without one the index is
    embedded. A store remembers its embedder, its reranker and the URL, so they are named only when it is first filled.
    """

    def __init__(
        self,
        store: str | Path = DEFAULT_STORE,
        *,
        qdrant: str | QdrantClient | None = None,
        models: Models | None = None,
        embedder: EmbedderSpec | None = None,
        create: bool = True,
    ) -> None:
        chosen = with_embedder(models, embedder)
        self.database = Database(store, create=create)
        self._store = Store(self.database, chosen, qdrant)

    @property
    def models(self) -> Models:
        return self._store.known_models

    def ingest(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        tenant: str = DEFAULT_TENANT,
        roles: Names | None = None,
        users: Names | None = None,
        prune: bool = False,
        chunking: str | None = None,
        progress: Progress | None = None,
    ) -> Report:
        """Take in files and folders. One that cannot be read is named in the report's `failures`, and the rest go in.

        Without `roles` and `users`, documents keep their rights, and new ones take those last given to their folder.
        `prune` removes the documents under these paths whose file or row is gone.
        """
        given = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        ingestion = Ingestion(self._store, tenant, chunking)
        Folders(ingestion, given, access_of(roles, users)).ingest(prune=prune, progress=progress or (lambda *_: None))
        self._store.settle(wait=True)
        return ingestion.report

    def set_access(self, doc_ids: Names, *, tenant: str = DEFAULT_TENANT, roles: Names = (), users: Names = ()) -> None:
        """Replace the documents' rights, from the next search on. With no roles or users, the whole tenant may read."""
        wanted = _names(doc_ids)
        with editing(self.database) as edit:
            stored = catalogue.named(edit.connection, tenant, wanted)
            if missing := [doc_id for doc_id in wanted if doc_id not in stored]:
                raise UsageError(f"The tenant {tenant} has no document {missing[0]!r}; `cragline docs` lists the ids.")
            edit.set_access(tenant, list(stored.values()), access_of(roles, users) or Access())
        self._store.settle()

    def search(
        self,
        query: str,
        k: int = 10,
        principal: Principal | None = None,
        *,
        where: Where | None = None,
        mode: search.Mode = "hybrid",
        rerank: bool = True,
    ) -> list[Passage]:
        """The best passages that the principal may read."""
        return list(self.retrieve(query, k=k, principal=principal, where=where, mode=mode, rerank=rerank).hits)

    def retrieve(
        self,
        query: str,
        *,
        k: int = 10,
        principal: Principal | None = None,
        where: Where | None = None,
        mode: search.Mode = "hybrid",
        rerank: bool = True,
    ) -> SearchResult:
        """One search, with every stage's scores for every chunk that it considered."""
        search.check(query, k, mode)
        scope = scope_of(principal or Principal(), where)
        if not (view := self._store.view()):
            return SearchResult()
        return search.Search(view, catalogue.storable(query), scope).run(k, mode, rerank=rerank)

    def may_read(self, principal: Principal | None, doc_ids: Iterable[str]) -> set[str]:
        """Those of the documents that exist, and that the principal may read now."""
        with self.database.read() as connection:
            return set(catalogue.readable(connection, principal or Principal(), doc_ids))

    def document(self, doc_id: str, *, principal: Principal | None = None) -> Document | None:
        """A whole document. One that the principal may not read is None, like one that does not exist."""
        with self.database.read() as connection:
            stored = catalogue.readable(connection, principal or Principal(), [doc_id]).get(doc_id)
            return catalogue.document(connection, stored.key) if stored else None

    def passages(self, doc_id: str, *, principal: Principal | None = None) -> list[Passage]:
        """A document's chunks in order, or none if the principal may not read it."""
        with self.database.read() as connection:
            stored = catalogue.readable(connection, principal or Principal(), [doc_id]).get(doc_id)
            if not stored or not (live := catalogue.state(connection).live):
                return []
            found = catalogue.entries(connection, chunks.c.document == stored.key, chunks.c.generation == live.id)
        return [entry.passage for entry in sorted(found, key=lambda entry: entry.position)]

    def warm(self) -> None:
        """Load what a search needs, so that the first one is no slower than the rest."""
        if view := self._store.view():
            view.models.embedder.warm()
            view.models.reranker.warm()

    def close(self) -> None:
        self._store.close_index()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def access_of(roles: Names | None, users: Names | None) -> Access | None:
    if roles is None and users is None:
        return None
    return Access(roles=_names(roles or ()), users=_names(users or ()))


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(sorted(set(names)))
