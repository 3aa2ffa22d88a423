"""Documents into the catalogue. Only what changed is embedded, and each document is replaced in one transaction."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from cragline.core.documents import Document
from cragline.core.errors import UsageError
from cragline.core.metadata import PASSAGE_METADATA_BYTES, split_metadata
from cragline.core.record import digest, storable
from cragline.knowledge import catalogue
from cragline.knowledge.annotating import annotate
from cragline.knowledge.catalogue import Generation, Listing, Vector, storable_json
from cragline.knowledge.chunking import STRATEGIES
from cragline.knowledge.edit import Edit, Embedded, editing
from cragline.knowledge.embedding import embed_documents
from cragline.knowledge.notes import Earlier
from cragline.knowledge.rights import tenant_of
from cragline.knowledge.store import Store
from cragline.models.encoders.provided import ProvidedEmbedder
from cragline.policies.access import Access
from cragline.storage.tables.catalogue import chunks

DEFAULT_CHUNKING = "structure"
#: Documents are embedded and committed together until they reach this many characters.
BATCH_CHARACTERS = 50_000
#: In bytes. PostgreSQL cannot index much more.
LONGEST_ID = 2000
#: In characters. Every passage carries both, so a longer title is cut and a longer link is left out.
LONGEST_TITLE, LONGEST_URI = 4000, 8000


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
    #: One sentence for each thing that a person sees in a file and that was not read, with its place.
    omissions: list[str] = field(default_factory=list)
    #: Files in the folders that are no documents, such as logos and fonts.
    skipped: int = 0
    #: One sentence for each document or folder that has fewer readers than the rules give, until a command widens it.
    held: list[str] = field(default_factory=list)
    #: One sentence for each document whose existing text gained readers, as the command said.
    widened: list[str] = field(default_factory=list)


class Incoming(NamedTuple):
    document: Document
    #: None keeps the source that the document has.
    source: str | None
    #: Gives its rights from the document that it replaces, in the transaction that writes it.
    rights: Callable[[Edit | None, Listing | None], Access]
    #: Whether it may replace a document of the same id from another source, as a row that moved between files does.
    takes_over: Callable[[Listing], bool] = lambda old: not old.source

    def conflict(self, old: Listing | None) -> str | None:
        doc_id = self.document.id
        if not doc_id or len(doc_id.encode()) > LONGEST_ID:
            return f"The id {doc_id[:60]!r} cannot be stored; give one of 1 to {LONGEST_ID:,} bytes."
        if old and self.source not in (None, old.source) and not self.takes_over(old):
            return id_taken(old)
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
        self._met: set[str] = set()
        self._waiting: dict[str, Incoming] = {}
        self._characters = 0
        self._begun: _Begun | None = None
        #: One batch is cut while the other has the cores.
        self._ahead = ThreadPoolExecutor(2, thread_name_prefix="cragline-ingestion")

    def add(self, incoming: Incoming) -> None:
        document = _storable(incoming.document)
        self.report.omissions += _too_large(document)
        uri = document.uri if len(document.uri or "") <= LONGEST_URI else None
        document = document.replace(title=document.title[:LONGEST_TITLE], uri=uri)
        if document.id in self._waiting or (self._begun and document.id in self._begun.batch):
            self.flush()
        self._waiting[document.id] = incoming._replace(document=document)
        self._characters += len(document.text) + 100
        if self._characters >= BATCH_CHARACTERS:
            self._advance()

    def flush(self) -> None:
        while self._waiting or self._begun:
            self._advance()

    def finish(self, *, wait: bool) -> Report:
        """Annotate every document that was met, changed or not, and bring the index up to date."""
        try:
            if self.store.annotators:
                with self.store.database.read() as connection:
                    met = catalogue.named(connection, self.tenant, self._met)
                annotate(self.store, [stored.key for stored in met.values()])
        finally:
            self.store.settle(wait=wait)
        return self.report

    def remove(self, stored: Sequence[Listing]) -> None:
        """Remove documents, except those that another source has taken over since they were listed."""
        if stored:
            with editing(self.store.database) as edit:
                now = catalogue.named(edit.connection, self.tenant, [old.id for old in stored])
                leaving = [now[old.id] for old in stored if old.id in now and now[old.id].source == old.source]
                edit.remove(self.tenant, leaving)
            self.report.removed += len(leaving)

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
        cuts, known = self._reusable(changed, old, generation)
        if (state := self.store.state()).live != generation:
            return self._begin(batch)
        embedder = self.store.models(state).embedder
        work = partial(embed_documents, cuts, embedder, generation, known)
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
        access, source = new.rights(edit, old), new.source or (old.source if old else "")
        if old and new.document.id not in parts:
            if old.source != source:
                edit.move(self.tenant, old, source)
            if edit.set_access(self.tenant, [old], access) and access.readers != old.access.readers:
                self.regranted.add(old.id)
            self.count_kept([old.id])
            return None
        about = {"source": source, "digest": _digest(new.document), "chunking": self._strategy(old)}
        key = edit.put(self.tenant, new.document, old, access=access.model_dump(), **about)
        edit.add_chunks(key, live, parts[new.document.id])
        self._met.add(new.document.id)
        self.report.added += old is None
        self.report.updated += old is not None
        return key

    def count_kept(self, doc_ids: Collection[str]) -> None:
        self._met.update(doc_ids)
        regranted = len(self.regranted.intersection(doc_ids))
        self.report.updated += regranted
        self.report.unchanged += len(doc_ids) - regranted

    def _differs(self, document: Document, old: Listing | None) -> bool:
        return old is None or (old.digest, old.chunking) != (_digest(document), self._strategy(old))

    def _strategy(self, old: Listing | None) -> str:
        return self.chunking or (old.chunking if old else DEFAULT_CHUNKING)

    def _reusable(
        self, changed: Sequence[Document], old: Mapping[str, Listing], generation: Generation
    ) -> tuple[list[tuple[Document, str, Earlier]], dict[str, Vector]]:
        """Each document with its strategy and the notes that it has, and the vectors that they have."""
        keys = {document.id: old[document.id].key for document in changed if document.id in old}
        recut = {keys[one.id] for one in changed if one.id in old and old[one.id].digest == _digest(one)}
        with self.store.database.read() as connection:
            notes = catalogue.earlier_notes(connection, [*keys.values()], self.store.annotators, unchanged=recut)
            known = catalogue.vectors(connection, generation, chunks.c.document.in_(keys.values()))
        return [(one, self._strategy(old.get(one.id)), notes[keys.get(one.id)]) for one in changed], known


class Rehearsal(Ingestion):
    """Counts what an ingestion would do, and writes nothing."""

    #: The documents as they would be once the rules were applied.
    stored: Mapping[str, Listing]

    def add(self, incoming: Incoming) -> None:
        document = _storable(incoming.document)
        old = self.stored.get(document.id)
        access = incoming.rights(None, old)
        if old and not self._differs(document, old):
            self.regranted.update([old.id] if access.readers != old.access.readers else [])
            self.count_kept([old.id])
        else:
            self.report.added += old is None
            self.report.updated += old is not None

    def remove(self, stored: Sequence[Listing]) -> None:
        self.report.removed += len(stored)

    def finish(self, *, wait: bool) -> Report:
        return self.report


def id_taken(old: Listing) -> str:
    owner = old.source or "a document with other readers"
    return f"The id {old.id!r} already belongs to {owner}; give this document another, or delete that one."


def strategy_of(chunking: str | None) -> str | None:
    if chunking not in (None, *STRATEGIES):
        raise UsageError(f"There is no chunking strategy {chunking!r}; choose one of {', '.join(STRATEGIES)}.")
    return chunking


def _storable(document: Document) -> Document:
    about = storable_json(document.model_dump(exclude={"id", "text", "title", "uri"}))
    named = {name: storable(value) for name in ("id", "text", "title", "uri") if (value := getattr(document, name))}
    return Document(**{"id": "", "text": ""} | about | named)


def _too_large(document: Document) -> Iterator[str]:
    name = f"{document.id:.200}"
    if len(document.title) > LONGEST_TITLE:
        yield f"{name}: its title was cut to {LONGEST_TITLE:,} characters."
    if len(document.uri or "") > LONGEST_URI:
        yield f"{name}: its link has more than {LONGEST_URI:,} characters, and was left out."
    if bulky := split_metadata(document.metadata)[1]:
        yield (
            f"{name}: its metadata has more than {PASSAGE_METADATA_BYTES:,} bytes, so filters and agents do not see "
            f"{', '.join(bulky):.200}."
        )


def _digest(document: Document) -> str:
    return digest(document.model_dump(mode="json"))
