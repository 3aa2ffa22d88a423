"""Documents that live elsewhere, such as in a wiki, given as LangChain's `Document`s or as ours."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any, TypeAlias

from cragline.core.documents import Document, Region
from cragline.core.errors import UsageError
from cragline.core.record import storable
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Listing, storable_json
from cragline.knowledge.ingestion import Incoming, Ingestion
from cragline.knowledge.readers.own import page_of
from cragline.knowledge.rights import own_access
from cragline.policies.access import Access, narrowest
from cragline.storage.tables.catalogue import documents

if TYPE_CHECKING:
    from langchain_core.documents import Document as LangChainDocument

Given: TypeAlias = "Document | LangChainDocument"

SYNC = "sync:"


def upsert(
    ingestion: Ingestion, given: "Given | Iterable[Given]", source: str | None, access: Access | None
) -> set[str]:
    """Gives the ids that it met."""
    met = set()
    for parts in _grouped(given):
        pages, rights = zip(*map(own_access, parts), strict=True)
        document = _joined(pages)
        if document.id in met:
            ingestion.report.failures.append(f"The id {document.id!r} is repeated; give each document its own.")
            continue
        met.add(document.id)
        # A document's empty list of readers says that it has no restriction of its own, not that the call has none.
        restricted = [own for own in rights if own and not own.is_open]
        chosen = reduce(narrowest, restricted) if restricted else access or rights[0]
        ingestion.add(Incoming(document, None if source is None else SYNC + source, partial(_rights, chosen)))
    ingestion.flush()
    return met


def sync(ingestion: Ingestion, given: Iterable[Given], source: str, access: Access | None) -> None:
    """A fetch that raises never reaches the pruning, and what another writer adds meanwhile is not pruned."""
    if not isinstance(source, str) or not source:
        raise UsageError('A sync needs the name of its source first, as in sync("wiki", documents).')
    with ingestion.store.database.read() as connection:
        before = catalogue.listings(connection, ingestion.tenant, documents.c.source == SYNC + source)
    met = upsert(ingestion, given, source, access)
    ingestion.remove([stored for stored in before.values() if stored.id not in met])


def _rights(chosen: Access | None, _edit: object, old: Listing | None) -> Access:
    """A document that is given no rights keeps those that it has."""
    return chosen or (old.access if old else Access())


def _grouped(given: Any) -> Iterator[list[Document]]:
    """A loader gives the pages or rows of one source one after another, with no `id`. They are one document."""
    items = ((_converted(item), bool(item.id)) for item in ([given] if _is_document(given) else given))
    for (_, has_id), group in groupby(items, lambda item: (item[0].id, item[1])):
        parts = [document for document, _ in group]
        yield from ([part] for part in parts) if has_id else [parts]


def _is_document(item: object) -> bool:
    return isinstance(item, Document) or hasattr(item, "page_content")


def _converted(item: Any) -> Document:
    if not _is_document(item):
        raise UsageError(f"A {type(item).__name__} is not a document; give LangChain's Document or cragline's.")
    if isinstance(item, Document):
        return item.replace(id=storable(item.id))
    metadata = storable_json(item.metadata)
    link = first_of(metadata, "url", "uri", "link", "source")
    if not (doc_id := item.id or first_of(metadata, "id", "doc_id") or link):
        raise UsageError('A document has no id; set its `id`, or "id" or "source" in its metadata.')
    title = first_of(metadata, "title") or ""
    return Document(id=storable(doc_id), text=storable(item.page_content), title=title, uri=link, metadata=metadata)


def first_of(metadata: Mapping[str, Any], *keys: str) -> str | None:
    return next((str(metadata[key]) for key in keys if metadata.get(key) not in (None, "")), None)


def _joined(pages: Sequence[Document]) -> Document:
    """It keeps the metadata that all its pages share."""
    if len(pages) == 1:
        return pages[0]
    starts = accumulate((len(page.text) + 2 for page in pages), initial=0)
    regions = (
        Region(start=at, end=at + len(page.text), page=page_of(page)) for page, at in zip(pages, starts, strict=False)
    )
    shared = {
        key: value for key, value in pages[0].metadata.items() if all(p.metadata.get(key) == value for p in pages)
    }
    return pages[0].replace(text="\n\n".join(page.text for page in pages), regions=tuple(regions), metadata=shared)
