"""The knowledge base, as its users see it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cragline.core.documents import Document, Passage, SearchResult
from cragline.core.errors import UsageError
from cragline.core.findings import Finding
from cragline.core.principal import DEFAULT_TENANT, Principal
from cragline.core.record import storable
from cragline.knowledge import catalogue, erasure, external, reindexing, search
from cragline.knowledge.annotating import annotate
from cragline.knowledge.catalogue import Listing
from cragline.knowledge.checkup import checkup
from cragline.knowledge.edit import editing
from cragline.knowledge.erasure import Forgotten
from cragline.knowledge.everything import everything
from cragline.knowledge.external import Given
from cragline.knowledge.faq import Faq
from cragline.knowledge.files import Folders, Progress
from cragline.knowledge.hops import search_in_hops
from cragline.knowledge.ingestion import Ingestion, Rehearsal, Report, strategy_of
from cragline.knowledge.notes import Annotator, by_name
from cragline.knowledge.readers.own import Reader, by_suffix
from cragline.knowledge.reranking import own_reranker, reranked
from cragline.knowledge.rights import Names, access_of, listed
from cragline.knowledge.rights.plan import IngestOrder
from cragline.knowledge.scope import Where, scope_of
from cragline.knowledge.search import Mode
from cragline.knowledge.spelling import mendings
from cragline.knowledge.store import Store, View
from cragline.knowledge.widening import Widen
from cragline.models.encoders.provided import ProvidedEmbedder
from cragline.models.local import MULTILINGUAL, Models
from cragline.policies.access import Access
from cragline.policies.searching import RANKING, Searching
from cragline.storage.database import DEFAULT_STORE, Database

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

    from cragline.knowledge.store import EmbedderSpec

PathLike = str | os.PathLike[str]


class Knowledge:
    """Stores documents and who may read them, and searches them. Threads and processes may share a store.

    `store` is a folder or a postgresql:// URL. `qdrant` is a server's URL or a client; without one the index is
    embedded. A store remembers its models and that URL, so they need naming only when it is first filled.
    `reranker` is a technique such as `ColBERT`, or a hosted one: a LangChain compressor, or a function from a query
    and texts to their scores.
    `annotators` write notes, which are indexed and never quoted, on every document that is taken in or reindexed.
    `readers` are the application's own, by extension: each takes a path and gives Markdown or a `Document`.
    """

    def __init__(
        self,
        store: str | Path = DEFAULT_STORE,
        *,
        qdrant: str | QdrantClient | None = None,
        models: Models | None = None,
        embedder: EmbedderSpec | None = None,
        reranker: Any = None,
        annotators: Iterable[Annotator] = (),
        readers: Mapping[str, Reader] | None = None,
        multilingual: bool = False,
        create: bool = True,
    ) -> None:
        changes = _chosen(embedder, multilingual, models)
        chosen = models if models and embedder is None and not multilingual else Models(**changes)
        self._reranker, named_annotators = own_reranker(reranker), by_name(annotators)
        self._readers = by_suffix(readers)
        self.database = Database(store, create=create)
        self._store = Store(self.database, chosen, qdrant, named_annotators)
        server = qdrant or self._store.state().settings.get("qdrant")
        is_hosted = self._reranker and self._reranker.may_hang
        #: Whether a search waits for someone else's code or server.
        self.may_hang = bool(server or is_hosted or isinstance(chosen.embedder, ProvidedEmbedder))
        self.may_skip_reranker = self._reranker is None

    @property
    def models(self) -> Models:
        """The local models that this store embeds, reranks and checks with."""
        return self._store.models(self._store.state())

    @property
    def faq(self) -> Faq:
        """Curated answers, which are given as they stand."""
        return Faq(self.database, self.upsert, self.sync)

    def ingest(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        tenant: str = DEFAULT_TENANT,
        roles: Names | None = None,
        users: Names | None = None,
        prune: bool = False,
        source: str | None = None,
        widen: bool = False,
        dry_run: bool = False,
        chunking: str | None = None,
        progress: Progress | None = None,
    ) -> Report:
        """Take in files and folders. One that cannot be read is named in the report's `failures`, and the rest go in.

        `roles` and `users` become the rule for these paths, and the nearest rule above a file says who may read it.
        Existing text that would gain readers is held back and named in the report's `held`, unless `widen` is given.
        `source` names the folder, so that it keeps its documents and rules wherever it is next time.
        `prune` removes the documents under these paths whose file or row is gone. A `dry_run` only reports.
        """
        given = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        if source is not None and (len(given) != 1 or not isinstance(source, str) or not storable(source).strip()):
            raise UsageError("A source is one folder and its name; give one path, and a name that is not empty.")
        ingestion = (Rehearsal if dry_run else Ingestion)(self._store, tenant, chunking)
        order = IngestOrder(given, access_of(roles, users), source and storable(source), widen)
        folders = Folders(ingestion, order, self._readers)
        folders.ingest(prune=prune, progress=progress or (lambda *_: None))
        return ingestion.finish(wait=True)

    def upsert(
        self,
        documents: Given | Iterable[Given],
        *,
        source: str | None = None,
        tenant: str = DEFAULT_TENANT,
        roles: Names | None = None,
        users: Names | None = None,
        chunking: str | None = None,
    ) -> Report:
        """Add or replace documents by id. `roles` and `users` in a document's metadata win over those given here.

        Consecutive pages of a source that have no id are joined. An id that belongs to another source is refused, in
        `report.failures`. A title is cut at 4,000 characters and a link of more than 8,000 is left out, as
        `report.omissions` says.
        """
        ingestion = Ingestion(self._store, tenant, chunking)
        external.upsert(ingestion, documents, source, access_of(roles, users))
        return ingestion.finish(wait=False)

    def sync(
        self,
        source: str,
        documents: Iterable[Given],
        *,
        tenant: str = DEFAULT_TENANT,
        roles: Names | None = None,
        users: Names | None = None,
        chunking: str | None = None,
    ) -> Report:
        """Upsert all of a source's documents, then remove its others. If `documents` raises, nothing is removed."""
        ingestion = Ingestion(self._store, tenant, chunking)
        external.sync(ingestion, documents, source, access_of(roles, users))
        return ingestion.finish(wait=True)

    def delete(self, doc_ids: Names, *, tenant: str = DEFAULT_TENANT) -> int:
        """Take documents out of every search, and give the number that there were."""
        with editing(self.database) as edit:
            stored = catalogue.named(edit.connection, tenant, listed(doc_ids))
            edit.remove(tenant, list(stored.values()))
        self._store.settle()
        return len(stored)

    def forget(self, doc_ids: Names = (), *, user: str | None = None, tenant: str = DEFAULT_TENANT) -> Forgotten:
        """Erase documents, or a user, from the store's files, with every run that was made from them."""
        return erasure.forget(self._store, tenant, listed(doc_ids), user)

    def reindex(
        self,
        *,
        embedder: EmbedderSpec | None = None,
        multilingual: bool = False,
        chunking: str | None = None,
        prune_notes: bool = False,
        progress: Progress | None = None,
    ) -> None:
        """Switch models or chunking while searches go on; an interrupted switch is resumed by the same call.

        With no arguments, rebuild the index from the stored vectors. Either way, the annotators then write the notes
        that are missing. `prune_notes` removes those that were written by any other.
        """
        if self._store.state().live:
            self._store.generation()  # remembers a `qdrant` that is new to the store
        if embedder is None and not multilingual and chunking is None:
            reindexing.rebuild(self._store)
        else:
            changes = _chosen(embedder, multilingual)
            reindexing.Reindex(self._store, changes, strategy_of(chunking)).run(progress or (lambda *_: None))
        annotate(self._store, prune=prune_notes)
        self._store.settle(wait=True)

    def set_access(self, doc_ids: Names, *, tenant: str = DEFAULT_TENANT, roles: Names = (), users: Names = ()) -> None:
        """Replace the documents' rights, from the next search on. With no roles or users, the whole tenant may read."""
        wanted = listed(doc_ids)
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
        mode: Mode = "hybrid",
        rerank: bool = True,
        widen: Widen | None = None,
        hops: int = 1,
        history: Sequence[Any] = (),
    ) -> list[Passage]:
        """Return the `k` best passages that the principal may read.

        A follow-up is completed from `history`. Each of `hops` after the first searches on from what the last found.

        Example:
            for passage in knowledge.search("refund window", k=3, where={"team": "billing"}):
                print(passage.title, passage.text)
        """
        options = {"where": where, "mode": mode, "rerank": rerank, "widen": widen}
        found = search_in_hops(self, query, k=k, principal=principal, hops=hops, history=history, **options)
        with self.database.read() as connection:
            return catalogue.with_whole_metadata(
                connection, Principal.model_validate(principal or {}).tenant, found.hits
            )

    def retrieve(
        self,
        query: str,
        *,
        k: int = 10,
        principal: Principal | None = None,
        where: Where | None = None,
        mode: Mode = "hybrid",
        rerank: bool = True,
        widen: Widen | None = None,
        topic: str = "",
        effort: Searching | None = None,
    ) -> SearchResult:
        """One search for the query as it stands, with every stage's scores for every chunk that it considered."""
        search.check(query, k, mode, widen)
        query, scope = storable(query), scope_of(Principal.model_validate(principal or {}), where)
        effort, own = effort or RANKING, self._reranker if rerank else None

        def look(view: View) -> SearchResult:
            one = search.Search(view, query, scope, topic, effort)
            if own is None:
                return one.run(k, mode, rerank=rerank, widen=widen)
            found = one.run(max(k, effort.rerank_depth), mode, rerank=False, widen=widen)
            return reranked(query, found, k, view.models.reranker, own)

        return self._store.look(look, SearchResult())

    def mendings(self, query: str, *, principal: Principal | None = None) -> dict[str, str]:
        """Each misspelt word of the query, and the word of the principal's documents that it was meant as."""
        scope = scope_of(Principal.model_validate(principal or {}))
        return self._store.look(lambda view: mendings(view, query, scope), {})

    def _everything(self, principal: Principal, where: Where | None, max_bytes: int) -> tuple[Passage, ...]:
        scope = scope_of(principal, where)
        return self._store.look(lambda view: everything(view, scope, max_bytes), ())

    def may_read(self, principal: Principal | None, doc_ids: Iterable[str]) -> set[str]:
        """Those of the documents that exist, and that the principal may read now."""
        with self.database.read() as connection:
            return set(catalogue.readable(connection, Principal.model_validate(principal or {}), doc_ids))

    def still_says(self, principal: Principal | None, quotes: Iterable[tuple[str, str]]) -> bool:
        """Whether the principal can still find each `(doc_id, quote)`, however a later reader spaced its words."""
        now = cache(partial(self.document, principal=principal))
        return all((document := now(doc_id)) and _spaced(quote) in _spaced(document.text) for doc_id, quote in quotes)

    def document(self, doc_id: str, *, principal: Principal | None = None) -> Document | None:
        """Return a whole document, or None if it does not exist or the principal may not read it."""
        with self.database.read() as connection:
            stored = catalogue.readable(connection, Principal.model_validate(principal or {}), [doc_id]).get(doc_id)
            return catalogue.document(connection, stored.key) if stored else None

    def passages(self, doc_id: str, *, principal: Principal | None = None) -> list[Passage]:
        """Return a document's chunks in order, or none if the principal may not read it."""
        with self.database.read() as connection:
            stored = catalogue.readable(connection, Principal.model_validate(principal or {}), [doc_id]).get(doc_id)
            found = catalogue.live_entries(connection, [stored.key]) if stored else []
        return [entry.passage for entry in sorted(found, key=lambda entry: entry.position)]

    def documents(self, *, tenant: str = DEFAULT_TENANT) -> list[Listing]:
        """List every document of a tenant, whoever may read it, without its text. This is for operators, not askers."""
        with self.database.read() as connection:
            return list(catalogue.listings(connection, tenant).values())

    def check(self) -> list[Finding]:
        """Check that the catalogue is whole and that the index agrees with it, and return the findings."""
        return list(checkup(self._store))

    def lag(self) -> int | None:
        """The changes that this process's index has yet to take in, or None while it has no index open."""
        return self._store.lag()

    def warm(self) -> None:
        """Load what a search needs, so that the first one is no slower than the rest."""
        self._store.look(View.warm, None)
        if self._reranker:
            self._reranker.warm()

    def close(self) -> None:
        """Close the index and the database's connections."""
        self._store.close_index()
        self.database.close()

    def __enter__(self) -> Self:
        """Return the knowledge base, which is closed at the end of the `with` block."""
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _chosen(embedder: EmbedderSpec | None, multilingual: bool, models: Models | None = None) -> dict[str, Any]:
    named = (MULTILINGUAL if multilingual else {}) | (models.named if models else {})
    return named if embedder is None else named | {"embedder": embedder}
