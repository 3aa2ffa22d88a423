"""Documents that live elsewhere, such as in a wiki, given as LangChain's `Document`s or as ours."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from cragline.core.documents import Document
from cragline.core.errors import UsageError
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import storable, storable_json
from cragline.knowledge.ingestion import Incoming, Ingestion
from cragline.knowledge.rights import access_of
from cragline.policies.access import Access
from cragline.storage.tables.catalogue import documents

if TYPE_CHECKING:
    from langchain_core.documents import Document as LangChainDocument

Given: TypeAlias = "Document | LangChainDocument"

SYNC = "sync:"
_RIGHTS = {"roles": ("roles", "allowed_roles"), "users": ("users", "allowed_users")}


def upsert(
    ingestion: Ingestion, given: "Given | Iterable[Given]", source: str | None, access: Access | None
) -> set[str]:
    """Gives the ids that it met."""
    met = set()
    for document in _converted(given):
        rights, metadata = _split(document.metadata)
        origin = None if source is None else SYNC + source
        ingestion.add(Incoming(document.replace(metadata=metadata), origin, rights or access, takes_over=False))
        met.add(storable(document.id))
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


def _converted(given: Any) -> Iterator[Document]:
    parts: Counter[str] = Counter()
    for item in [given] if _is_document(given) else given:
        if not _is_document(item):
            raise UsageError(f"A {type(item).__name__} is not a document; give LangChain's Document or cragline's.")
        yield item if isinstance(item, Document) else _from_langchain(item, parts)


def _is_document(item: object) -> bool:
    return isinstance(item, Document) or hasattr(item, "page_content")


def _from_langchain(item: Any, parts: Counter[str]) -> Document:
    metadata = storable_json(item.metadata)
    link = _first(metadata, "url", "uri", "link", "source")
    doc_id = item.id or _first(metadata, "id", "doc_id") or link
    if not doc_id:
        raise UsageError('A document has no id; set its `id`, or "id" or "source" in its metadata.')
    if not item.id:  # a loader gives each page or row of one source as a document of its own
        parts[doc_id] += 1
        doc_id += f"#{parts[doc_id]}" if parts[doc_id] > 1 else ""
    title = _first(metadata, "title") or ""
    return Document(id=storable(doc_id), text=storable(item.page_content), title=title, uri=link, metadata=metadata)


def _first(metadata: Mapping[str, Any], *keys: str) -> str | None:
    return next((str(metadata[key]) for key in keys if metadata.get(key) not in (None, "")), None)


def _split(metadata: Mapping[str, Any]) -> tuple[Access | None, dict[str, Any]]:
    """The rights leave the metadata, which every reader of the document is shown."""
    rest = dict(metadata)
    found = {kind: [rest.pop(key) for key in keys if key in rest] for kind, keys in _RIGHTS.items()}
    return access_of(*(next((names for names in found[kind] if names is not None), None) for kind in _RIGHTS)), rest
