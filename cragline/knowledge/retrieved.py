"""What someone else's retriever gave, as passages that can be graded and quoted."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cragline.core.documents import Document, Passage
from cragline.core.errors import CallError, UsageError
from cragline.core.metadata import split_metadata
from cragline.core.record import digest, storable
from cragline.knowledge.catalogue import storable_json
from cragline.knowledge.chunking import chunk, indexed_text
from cragline.knowledge.external import first_of
from cragline.knowledge.readers.own import page_of
from cragline.knowledge.rights import own_access
from cragline.knowledge.scope import Scope, labels_of
from cragline.policies.access import Access
from cragline.policies.fusion import RRF_K
from cragline.text.overlap import pieces

#: The most characters of one search's documents that are read.
MOST_TEXT = 1_000_000
#: Longer values, such as vectors, would be copied into the journal with every passage.
LONGEST_METADATA = 1000
#: In bytes: about the 256 tokens that the store's own chunks have.
PASSAGE_SIZE = 1200
TOO_LONG = f"The retriever gave more than {MOST_TEXT:,} characters, and the rest were not read."


class Retrieved(NamedTuple):
    document: Document
    #: Where its text begins in the whole that it is a part of.
    offset: int


def admitted(given: Any, scope: Scope, tenant: str, *, trusted: bool) -> list[Retrieved]:
    """Those whose metadata does not keep them from the asker. With `trusted`, one that names no tenant is theirs."""
    if not isinstance(given, list | tuple):
        raise _unusable(f"a {type(given).__name__}; give a list of documents")
    kept = []
    for item in given:
        try:
            document, access = own_access(_document(item))
        except UsageError as error:
            raise _unusable("`roles` or `users` that are not names; give them as lists of strings") from error
        if (owner := first_of(document.metadata, "tenant")) is None and not trusted:
            raise _unusable("a document of no `tenant`, and was not told who asks; wrap it in a function that is")
        if scope.admits(labels_of(owner or tenant, document.id, access or Access(), document.metadata)):
            offset = document.metadata.get("start_index")
            kept.append(Retrieved(document, max(offset, 0) if isinstance(offset, int) else 0))
    return kept


def shortlist(query: str, documents: Sequence[Retrieved], most: int) -> tuple[list[Passage], tuple[str, ...]]:
    """At most `most` passages in the retriever's order, and notes. Every document's closest passage goes in first."""
    wanted, room = pieces(query), MOST_TEXT
    placed: dict[str, tuple[int, int, Passage]] = {}
    for rank, (document, offset) in enumerate(documents[:most], 1):
        fitting = document if len(document.text) <= room else document.replace(text=document.text[:room], regions=())
        passages = _passages(fitting, offset, rank)
        closest = sorted(passages, key=lambda one: -len(wanted & pieces(indexed_text(one.title, one))))
        for place, passage in enumerate(closest):
            placed.setdefault(passage.id, (place, rank, passage))
        if (room := room - len(document.text)) < 0:
            break
    chosen = sorted(placed.values(), key=lambda one: one[:2])[:most]
    return [passage for *_, passage in sorted(chosen, key=lambda one: one[1])], (TOO_LONG,) if room < 0 else ()


def _document(item: Any) -> Document:
    """A vector store's `id` names a chunk, so the id of the whole is looked for first."""
    if isinstance(item, Document):
        text, title, metadata = storable(item.text), storable(item.title), storable_json(item.metadata)
        return item.replace(id=storable(item.id), text=text, title=title, metadata=metadata)
    if not isinstance(getattr(item, "page_content", None), str):
        raise _unusable(f"a {type(item).__name__} among its documents; give LangChain's Document or cragline's")
    text, metadata = storable(item.page_content), storable_json(item.metadata)
    link = first_of(metadata, "url", "uri", "link", "source")
    doc_id = first_of(metadata, "doc_id") or link or item.id or first_of(metadata, "id", "_id") or digest(text)
    return Document(
        id=storable(doc_id), text=text, title=first_of(metadata, "title") or "", uri=link, metadata=metadata
    )


def _passages(document: Document, offset: int, rank: int) -> Iterator[Passage]:
    metadata = {key: value for key, value in document.metadata.items() if len(json.dumps(value)) <= LONGEST_METADATA}
    metadata, _ = split_metadata(metadata)
    about = {"doc_id": document.id, "title": document.title, "uri": document.uri, "metadata": metadata}
    score = 1 / (RRF_K + rank)
    for part in chunk(document, count_tokens=lambda text: len(text.encode()), window=PASSAGE_SIZE):
        place = {"start": offset + part.start, "end": offset + part.end, "page": part.page or page_of(document)}
        named = {"id": digest([document.id, part.text])[:16], "score": score, "scores": {"retriever": score}}
        yield Passage.model_validate(dict(part) | place | about | named)


def _unusable(what: str) -> CallError:
    return CallError(f"The retriever gave {what}.", code="retriever_error")
