"""Fingerprints: a sample of the hashes of a text's three-word phrases, by which it is known after a move or an edit."""

import time
import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, delete, insert, select

from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Listing
from cragline.knowledge.rights.places import FILE
from cragline.policies.access import Access
from cragline.storage.database import batches, upsert
from cragline.storage.tables.catalogue import documents, fingerprints, former_texts, stamps

Hashes = NDArray[np.uint64]

#: How long restricted text is known after it has left the catalogue.
REMEMBERED_DAYS = 90
#: A fingerprint has the smallest hashes: one in eight, or this many if that is more.
LEAST_SAMPLED = 32

_TYPE = "<u8"
#: Scripts without spaces count by the character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def phrases(text: str) -> Hashes:
    """The hash of every run of three words, in order of size. A shorter text is one phrase."""
    words = [zlib.crc32(word.encode(errors="replace")) for word in _WORD.findall(text.casefold()) or text.split()]
    if not words:
        return np.empty(0, np.uint64)
    runs = np.lib.stride_tricks.sliding_window_view(np.array(words + [0] * (3 - len(words)), np.uint64), 3)
    mixed = runs @ _MIXERS
    return np.unique((mixed ^ (mixed >> np.uint64(31))) * _MIXERS[0])


def sample(hashes: Hashes) -> Hashes:
    return hashes[: max(LEAST_SAMPLED, len(hashes) // 8)]


def fingerprint(text: str) -> bytes:
    return sample(phrases(text)).astype(_TYPE).tobytes()


def unpacked(stored: bytes) -> Hashes:
    return np.frombuffer(stored, _TYPE)


def of_documents(connection: Connection, keys: Sequence[int]) -> tuple[dict[int, bytes], dict[int, bytes]]:
    """By document key: the fingerprints that were stored, and those that had to be made."""
    stored: dict[int, bytes] = {}
    made: dict[int, bytes] = {}
    for batch in batches(keys):
        rows = connection.execute(select(fingerprints).where(fingerprints.c.document.in_(batch)))
        stored |= {row.document: row.hashes for row in rows}
        for key in [key for key in batch if key not in stored]:
            made[key] = fingerprint(catalogue.text(connection, key))
    return stored, made


def keep(connection: Connection, made: Mapping[int, bytes], versions: Mapping[int, int]) -> None:
    """Store fingerprints, except those of documents that have changed since they were at these versions."""
    for batch in batches(list(made)):
        now = connection.execute(select(*documents.c["key", "version"]).where(documents.c.key.in_(batch))).all()
        if rows := [{"document": key, "hashes": made[key]} for key, version in now if version == versions[key]]:
            connection.execute(upsert(connection, fingerprints).on_conflict_do_nothing(), rows)


def retire(connection: Connection, tenant: str, leaving: Sequence[Listing]) -> None:
    """These documents' text is about to be removed or replaced. What was restricted stays known for a time."""
    restricted = [old for old in leaving if old.source.startswith(FILE) and not old.access.is_open]
    for batch in batches(restricted):
        stored, made = of_documents(connection, [old.key for old in batch])
        hashes = stored | made
        files = file_hashes(connection, tenant, stamps.c.source.in_({old.source for old in batch}))
        rows = [
            _former(tenant, old.source, old.access, files.get(old.source), old.id, hashes[old.key]) for old in batch
        ]
        connection.execute(insert(former_texts), rows)
    for keys in batches([old.key for old in leaving]):
        connection.execute(delete(fingerprints).where(fingerprints.c.document.in_(keys)))


def note_unread(connection: Connection, tenant: str, files: Mapping[str, tuple[Access, str | None]]) -> None:
    """Note restricted files and their hashes before they are read, so that an interruption loses no restriction."""
    too_old = former_texts.c.noted_at < time.time() - REMEMBERED_DAYS * 86_400
    connection.execute(delete(former_texts).where(former_texts.c.tenant == tenant, too_old))
    note_read(connection, tenant, files)
    for batch in batches(list(files)):
        connection.execute(insert(former_texts), [_former(tenant, place, *files[place]) for place in batch])


def note_read(connection: Connection, tenant: str, files: Collection[str]) -> None:
    for batch in batches(list(files)):
        noted = former_texts.c.tenant == tenant, former_texts.c.source.in_(batch), former_texts.c.doc_id.is_(None)
        connection.execute(delete(former_texts).where(*noted))


def file_hashes(connection: Connection, tenant: str, *conditions: ColumnElement[bool]) -> dict[str, str]:
    """By place, the hash of each file when it was last read. A stamp begins with it."""
    rows = connection.execute(select(stamps).where(stamps.c.tenant == tenant, *conditions))
    return {row.source: row.stamp.partition(" ")[0] for row in rows}


def _former(
    tenant: str, place: str, access: Access, file_hash: str | None, doc_id: str | None = None, hashes: bytes = b""
) -> dict[str, Any]:
    about = {"source": place, "doc_id": doc_id, "access": access.model_dump(), "file_hash": file_hash}
    return {"tenant": tenant, **about, "noted_at": time.time(), "hashes": hashes}
