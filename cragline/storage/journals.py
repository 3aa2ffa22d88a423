"""A run's journal as rows. Its entries are one Zstandard stream, so a passage that comes again costs a few bytes."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import zstandard
from sqlalchemy import Connection, Row, bindparam, func, select

from cragline.core.errors import StoreError
from cragline.storage.database import upserting
from cragline.storage.tables.runs import journal, run_sources

#: The window reaches back half a megabyte, which is all of most runs. A running run holds about that much memory.
_STREAM = zstandard.ZstdCompressionParameters.from_level(6, window_log=19, hash_log=15, chain_log=15)

_ADD_ENTRIES = upserting(journal, lambda insert: insert.on_conflict_do_nothing())
_ADD_SOURCES = upserting(run_sources, lambda insert: insert.on_conflict_do_nothing())
_OF_RUN = journal.c.run_id == bindparam("run")
_ROWS = select(journal.c.entry, journal.c.packed).where(_OF_RUN).order_by(journal.c.position)
_LAST_OF_KIND = select(func.max(journal.c.position)).where(
    _OF_RUN, journal.c.entry["kind"].as_string() == bindparam("kind")
)
_ROWS_UP_TO_KIND = _ROWS.where(journal.c.position <= _LAST_OF_KIND.correlate(None).scalar_subquery())


class Packed(NamedTuple):
    """One entry, ready to be stored."""

    #: Of a call. It is stored in plain, so that a query can find it.
    kind: str | None
    data: bytes


class Packer:
    """Compresses the entries that one worker adds to a run. Each can be read only after all those before it."""

    def __init__(self) -> None:
        self._stream = zstandard.ZstdCompressor(compression_params=_STREAM).compressobj()

    def pack(self, entry: dict[str, Any]) -> Packed:
        data = self._stream.compress(_encoded(entry)) + self._stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        return Packed(entry.get("kind"), data)


def pack(value: object) -> bytes:
    """Compress JSON data that is read alone."""
    return zstandard.compress(_encoded(value))


def unpack(data: bytes) -> Any:
    return json.loads(_decompressed(zstandard.ZstdDecompressor().decompressobj(), data))


def append_entries(
    connection: Connection, run_id: str, position: int, entries: Sequence[Packed], new_sources: Collection[str]
) -> None:
    """Rows that are there already come from an earlier try of this same write."""
    numbered = [
        {"run_id": run_id, "position": at, "entry": {"kind": kind} if kind else {}, "packed": data}
        for at, (kind, data) in enumerate(entries, position)
    ]
    listed = [{"run_id": run_id, "doc_id": doc_id} for doc_id in new_sources]
    for adding, rows in (_ADD_ENTRIES, numbered), (_ADD_SOURCES, listed):
        if rows:
            connection.execute(adding(connection), rows)


def entries_of(connection: Connection, run_id: str, kind: str | None = None) -> list[dict[str, Any]]:
    """A run's entries in order, or only its calls of one kind. Nothing after the last of those is read."""
    query, names = (_ROWS_UP_TO_KIND, {"run": run_id, "kind": kind}) if kind else (_ROWS, {"run": run_id})
    rows = _unpacked(connection.execute(query, names).all())
    return [json.loads(text) if text else entry for entry, text in rows if kind in (None, entry.get("kind"))]


def _unpacked(rows: Iterable[Row[Any, Any]]) -> Iterator[tuple[dict[str, Any], bytes | None]]:
    """Each worker that has had the run began a new stream. Release 0.1 stored whole entries, with no packed part."""
    stream = zstandard.ZstdDecompressor().decompressobj()
    for entry, packed in rows:
        if packed and packed.startswith(zstandard.FRAME_HEADER):  # no block can begin so: it would be too long
            stream = zstandard.ZstdDecompressor().decompressobj()
        yield entry, packed and _decompressed(stream, packed)


def _decompressed(stream: Any, data: bytes) -> bytes:
    try:
        text: bytes = stream.decompress(data)
    except zstandard.ZstdError as error:
        raise StoreError(f"A stored run is damaged ({error}); restore the store from a backup.") from error
    return text


def _encoded(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
