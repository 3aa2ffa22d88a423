"""Giving stored chunks the notes that they lack.

It comes after their documents are stored, and commits as it goes, so an annotator that fails costs neither a document
nor a note that was paid for.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import select

from cragline.core.errors import UsageError
from cragline.core.record import digest, storable
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Entry
from cragline.knowledge.edit import editing
from cragline.knowledge.embedding import Cut, embed
from cragline.knowledge.notes import Annotator, Note
from cragline.knowledge.store import Store
from cragline.storage.database import batches
from cragline.storage.tables.catalogue import chunks, documents

#: Notes are committed for this many chunks at a time, which is the most that a killed process loses.
CHUNKS_AT_ONCE = 64
DOCUMENTS_AT_ONCE = 32

#: Notes by their annotator's name and what it read.
_Written = dict[tuple[str, str], Note]


class _Lacking(NamedTuple):
    entry: Entry
    kept: list[Note]
    #: For each annotator whose note is missing or stale, what it is to read.
    readings: dict[str, str]


def annotate(store: Store, keys: Sequence[int] | None = None, *, prune: bool = False) -> None:
    """The documents with these keys, or all. `prune` removes the notes of annotators that the store was not given."""
    if not (store.annotators or prune):
        return
    if keys is None:
        with store.database.read() as connection:
            keys = connection.scalars(select(documents.c.key).order_by(documents.c.key)).all()
    lacking = (one for some in batches(keys, DOCUMENTS_AT_ONCE) for one in _lacking(store, some, prune))
    try:
        while batch := list(islice(lacking, CHUNKS_AT_ONCE)):
            _complete(store, batch)
    except Exception as error:
        error.add_note("The documents are stored, with the notes written so far. The same call again writes the rest.")
        raise


def _lacking(store: Store, keys: Sequence[int], prune: bool) -> Iterator[_Lacking]:
    with store.database.read() as connection:
        entries = catalogue.live_entries(connection, keys)
        wholes = {key: catalogue.document(connection, key) for key in {entry.document for entry in entries}}
    for entry in entries:
        readings = {name: one.reads(wholes[entry.document], entry.chunk) for name, one in store.annotators.items()}
        due = {name: (one.version, digest(readings[name]), one.use) for name, one in store.annotators.items()}
        kept = [n for n in entry.notes if (due[n.by] == (n.version, n.read, n.use) if n.by in due else not prune)]
        missing = {name: text for name, text in readings.items() if text and all(n.by != name for n in kept)}
        if missing or len(kept) < len(entry.notes):
            yield _Lacking(entry, kept, missing)


def _complete(store: Store, batch: Sequence[_Lacking]) -> None:
    written: _Written = {}
    try:
        for name, annotator in store.annotators.items():
            _write(name, annotator, dict.fromkeys(one.readings[name] for one in batch if name in one.readings), written)
    finally:
        _save(store, batch, written)


def _write(name: str, annotator: Annotator, readings: Iterable[str], written: _Written) -> None:
    def write(text: str) -> None:
        texts = _tidied(name, annotator.write(text))
        written[name, text] = Note(name, annotator.version, digest(text), annotator.use, texts)

    if annotator.concurrency <= 1:
        for text in readings:
            write(text)
        return
    pool = ThreadPoolExecutor(annotator.concurrency, thread_name_prefix="cragline-notes")
    try:
        for call in wait([pool.submit(write, text) for text in readings], return_when=FIRST_EXCEPTION).done:
            call.result()
    finally:
        pool.shutdown(cancel_futures=True)  # the calls in flight are paid for, so they are waited for


def _tidied(name: str, given: object) -> list[str]:
    listed: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(text, str) for text in listed):
        raise UsageError(f"{name}.write returned {given!r:.60}; return a string, or a list of them that may be empty.")
    return list(dict.fromkeys(filter(None, (storable(text).strip() for text in listed))))


def _save(store: Store, batch: Sequence[_Lacking], written: _Written) -> None:
    """A note that is due to be written again stays until it has been."""
    cuts: dict[Entry, Cut] = {}
    for entry, kept, readings in batch:
        notes = {note.by: note for note in entry.notes if note in kept or note.by in readings}
        notes |= {name: written[name, text] for name, text in readings.items() if (name, text) in written}
        if (ordered := tuple(sorted(notes.values()))) != entry.notes:
            cuts[entry] = Cut(entry.chunk, entry.passage.title, ordered)
    if not cuts or not (state := store.state()).live:
        return
    with store.database.read() as connection:
        known = catalogue.vectors(connection, state.live, chunks.c.id.in_([entry.id for entry in cuts]))
    embedded = embed(list(cuts.values()), store.models(state).embedder, state.live, known)
    with editing(store.database) as edit:
        edit.set_notes(dict(zip(cuts, embedded, strict=True)))
