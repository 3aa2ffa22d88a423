"""Documents into the catalogue. Only what changed is embedded, and each document is replaced in one transaction."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from cragline.core.documents import Chunk, Document
from cragline.core.errors import UsageError
from cragline.core.record import digest, storable
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import VECTOR_TYPE, Generation, Listing, Vector, storable_json
from cragline.knowledge.chunking import STRATEGIES, chunk, indexed_text
from cragline.knowledge.edit import Edit, Embedded, editing
from cragline.knowledge.rights import tenant_of
from cragline.knowledge.store import Store, checked
from cragline.models.encoders.provided import ProvidedEmbedder
from cragline.models.local import Embedder
from cragline.policies.access import Access
from cragline.policies.language import is_english
from cragline.storage.database import batches
from cragline.storage.tables.catalogue import chunks

DEFAULT_CHUNKING = "structure"
#: Documents are embedded and committed together until they reach this many characters.
BATCH_CHARACTERS = 50_000
#: In bytes. PostgreSQL cannot index much more.
LONGEST_ID = 2000


@dataclass
class Report:
    """What an ingestion did. `embedded` counts chunks, and the other numbers count documents."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    embedded: int = 0
    #: One sentence for each file or row that could not be taken in.
    failures: list[str] = field(default_factory=list)


class Incoming(NamedTuple):
    document: Document
    #: None keeps the source that the document has.
    source: str | None
    #: None keeps the rights that the document was given before. One that was given none gets its folder's.
    access: Access | None = None
    folder_access: Access | None = None
    #: Whether it may replace a document of the same id from another source, as a row that moved between files does.
    takes_over: Callable[[str], bool] = lambda _: False

    def rights(self, old: Listing | None) -> Access:
        if self.access or not old:
            return self.access or self.folder_access or Access()
        if not self.folder_access or old.access == self.folder_access:
            return old.access
        # A row that came from another file keeps its restriction, and takes its new folder's only if it had none.
        follows = old.access.inherited if old.source == self.source else old.access.is_open
        return self.folder_access if follows else old.access.replace(inherited=False)

    def conflict(self, old: Listing | None) -> str | None:
        doc_id = self.document.id
        if not doc_id or len(doc_id.encode()) > LONGEST_ID:
            return f"The id {doc_id[:60]!r} cannot be stored; give one of 1 to {LONGEST_ID:,} bytes."
        if old and old.source and self.source not in (None, old.source) and not self.takes_over(old.source):
            return f"The id {doc_id!r} already belongs to {old.source}; give this document another, or delete that one."
        return None


class _Begun(NamedTuple):
    """A batch whose embedding has started, and what the catalogue said about it then."""

    batch: dict[str, Incoming]
    generation: Generation
    old: dict[str, Listing]
    refusals: dict[str, str | None]
    changed: list[Document]
    embedded: Callable[[], tuple[list[list[Embedded]], int]]


class Ingestion:
    """Takes documents one by one and writes them in batches, in order. Later batches are embedded meanwhile."""

    def __init__(self, store: Store, tenant: str, chunking: str | None = None) -> None:
        self.store, self.tenant, self.chunking = store, tenant_of(tenant), strategy_of(chunking)
        self.report = Report()
        #: Documents whose rights changed, which count as updated though their text did not.
        self.regranted: set[str] = set()
        self._waiting: dict[str, Incoming] = {}
        self._characters = 0
        self._begun: _Begun | None = None
        #: One batch is cut while the other has the cores.
        self._ahead = ThreadPoolExecutor(2, thread_name_prefix="cragline-ingestion")

    def add(self, incoming: Incoming) -> None:
        document = _storable(incoming.document)
        if document.id in self._waiting or (self._begun and document.id in self._begun.batch):
            self.flush()
        self._waiting[document.id] = incoming._replace(document=document)
        self._characters += len(document.text) + 100
        if self._characters >= BATCH_CHARACTERS:
            self._advance()

    def flush(self) -> None:
        while self._waiting or self._begun:
            self._advance()

    def remove(self, stored: Sequence[Listing]) -> None:
        if stored:
            with editing(self.store.database) as edit:
                edit.remove(self.tenant, stored)
            self.report.removed += len(stored)

    def _advance(self) -> None:
        """Begin the waiting batch, and write the one before it."""
        earlier, self._begun = self._begun, self._begin(self._waiting) if self._waiting else None
        self._waiting, self._characters = {}, 0
        while earlier and not self._write(earlier):
            earlier = self._begin(earlier.batch)

    def _begin(self, batch: dict[str, Incoming]) -> _Begun:
        generation = self.store.generation()
        with self.store.database.read() as connection:
            old = catalogue.named(connection, self.tenant, batch)
        refusals = {doc_id: new.conflict(old.get(doc_id)) for doc_id, new in batch.items()}
        accepted = (new.document for doc_id, new in batch.items() if not refusals[doc_id])
        changed = [document for document in accepted if self._differs(document, old.get(document.id))]
        cuts = [(document, self._strategy(old.get(document.id))) for document in changed]
        known = self._vectors([old[document.id].key for document in changed if document.id in old], generation)
        if (state := self.store.state()).live != generation:
            return self._begin(batch)
        embedder = self.store.models(state).embedder
        work = partial(embed, cuts, embedder, generation, known)
        # An application's own embedder may be paid for, or not safe in threads, so it waits for the batch's turn.
        embedded = work if isinstance(embedder, ProvidedEmbedder) else self._ahead.submit(work).result
        return _Begun(batch, generation, old, refusals, changed, embedded)

    def _write(self, begun: _Begun) -> bool:
        """Embedding is outside the transaction, so this gives up if another writer got to these documents meanwhile."""
        batch, generation, old, refusals, changed, _ = begun
        embedded, fresh = begun.embedded()
        parts = {document.id: part for document, part in zip(changed, embedded, strict=True)}
        with editing(self.store.database) as edit:
            if edit.state.live != generation or catalogue.named(edit.connection, self.tenant, batch) != old:
                return False
            accepted = (new for doc_id, new in batch.items() if not refusals[doc_id])
            written = [self._put(edit, new, old.get(new.document.id), parts, generation) for new in accepted]
            edit.log(self.tenant, [key for key in written if key is not None])
        self.report.embedded += fresh
        self.report.failures += filter(None, refusals.values())
        return True

    def _put(
        self, edit: Edit, new: Incoming, old: Listing | None, parts: Mapping[str, list[Embedded]], live: Generation
    ) -> int | None:
        """The document's key, if it was written anew."""
        access, source = new.rights(old), new.source or (old.source if old else "")
        if old and new.document.id not in parts:
            if old.source != source:
                edit.move(self.tenant, old, source)
            if edit.set_access(self.tenant, [old], access):
                self.regranted.add(old.id)
            self.count_kept([old.id])
            return None
        about = {"source": source, "digest": _digest(new.document), "chunking": self._strategy(old)}
        key = edit.put(self.tenant, new.document, old, access=dict(access), **about)
        edit.add_chunks(key, live, parts[new.document.id])
        self.report.added += old is None
        self.report.updated += old is not None
        return key

    def count_kept(self, doc_ids: Collection[str]) -> None:
        regranted = len(self.regranted.intersection(doc_ids))
        self.report.updated += regranted
        self.report.unchanged += len(doc_ids) - regranted

    def _differs(self, document: Document, old: Listing | None) -> bool:
        return old is None or (old.digest, old.chunking) != (_digest(document), self._strategy(old))

    def _strategy(self, old: Listing | None) -> str:
        return self.chunking or (old.chunking if old else DEFAULT_CHUNKING)

    def _vectors(self, keys: list[int], generation: Generation) -> dict[str, Vector]:
        query = select(chunks.c.digest, chunks.c.vector).where(chunks.c.generation == generation.id)
        with self.store.database.read() as connection:
            rows = connection.execute(query.where(chunks.c.document.in_(keys)))
            return {row.digest: np.frombuffer(row.vector, VECTOR_TYPE) for row in rows}


def embed(
    documents: Iterable[tuple[Document, str]], embedder: Embedder, generation: Generation, known: Mapping[str, Vector]
) -> tuple[list[list[Embedded]], int]:
    """Each document's chunks, cut by its strategy, and how many of them were not among the `known` vectors."""
    cuts = [_cut(document, strategy, embedder) for document, strategy in documents]
    fresh = {key: text for cut in cuts for _, text in cut if (key := digest(text)) not in known}
    vectors = dict(known)
    for keys in batches(list(fresh)):
        made = embedder.embed_passages([fresh[key] for key in keys])
        vectors.update(zip(keys, checked(made, generation), strict=True))
    return [[_embedded(part, text, vectors) for part, text in cut] for cut in cuts], len(fresh)


def _cut(document: Document, strategy: str, embedder: Embedder) -> list[tuple[Chunk, str]]:
    count, window = embedder.count_tokens, embedder.window
    parts = chunk(document, count_tokens=count, window=window, strategy=strategy, embed=embedder.embed_passages)
    return [(part, indexed_text(document.title, part)) for part in parts]


def _embedded(part: Chunk, text: str, vectors: Mapping[str, Vector]) -> Embedded:
    return Embedded(part, digest(text), is_english(text), vectors[digest(text)])


def strategy_of(chunking: str | None) -> str | None:
    if chunking not in (None, *STRATEGIES):
        raise UsageError(f"There is no chunking strategy {chunking!r}; choose one of {', '.join(STRATEGIES)}.")
    return chunking


def _storable(document: Document) -> Document:
    about = storable_json(document.model_dump(exclude={"id", "text", "title", "uri"}))
    named = {name: storable(value) for name in ("id", "text", "title", "uri") if (value := getattr(document, name))}
    return Document(**{"id": "", "text": ""} | about | named)


def _digest(document: Document) -> str:
    return digest(document.model_dump(mode="json"))
