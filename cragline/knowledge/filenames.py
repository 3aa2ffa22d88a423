"""The documents that a question names by their file name."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from threading import Lock
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, select

from cragline.knowledge.editions import change_number
from cragline.knowledge.scope import Scope, labels_of
from cragline.policies.access import Access
from cragline.storage.database import Database, batches
from cragline.storage.tables.catalogue import changes, documents

#: A name that more documents share, as they do README.md, does not say which is meant.
MOST_NAMESAKES = 3
LONGEST_NAME = 255

_EXTENSION = re.compile(r"(?<=\S)\.[a-z0-9]*[a-z][a-z0-9]*+(?![_-]|\.[a-z0-9])")
#: Scripts that put no space between words may begin a name anywhere.
_NAME_START = re.compile(r"(?:(?<![\w.-])|(?<=[\u0e00-\u0e7f\u3040-\u9fff]))\S")


@dataclass
class _Index:
    """One tenant's document keys by the hash of a file name, so that no erased name stays in memory."""

    change: int = 0
    keys: dict[int, set[int]] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)


_indexes: WeakKeyDictionary[Database, dict[str, _Index]] = WeakKeyDictionary()


def named_in(
    question: str, database: Database, connection: Connection, tenant: str, scope: Scope, found: Collection[str]
) -> list[str]:
    """The ids of the documents in `scope` that the question names, in its order.

    The longest name wins. Among documents of one name, so does the one whose folders the question gives, and then
    those that a search has `found`.
    """
    text, named = _folded(question), []
    for extension in _EXTENSION.finditer(text):
        index = _caught_up(database, connection, tenant)
        before = text[max(0, extension.end() - LONGEST_NAME) : extension.end()]
        for name in (before[start.start() :] for start in _NAME_START.finditer(before)):
            with index.lock:
                keys = sorted(index.keys.get(hash(name), ()))
            if namesakes := list(_readable(connection, keys, name, scope)):
                named += _meant(namesakes, before, found)
                break
    return list(dict.fromkeys(named))


def _meant(namesakes: list[str], written: str, found: Collection[str]) -> list[str]:
    def folders_given(doc_id: str) -> int:
        steps = _folded(doc_id).split("/")
        return sum(written.endswith("/".join(steps[first:])) for first in range(len(steps) - 1))

    most = max(map(folders_given, namesakes))
    meant = sorted(doc_id for doc_id in namesakes if folders_given(doc_id) == most)
    return meant if len(meant) <= MOST_NAMESAKES else [doc_id for doc_id in found if doc_id in meant][:MOST_NAMESAKES]


def _readable(connection: Connection, keys: list[int], name: str, scope: Scope) -> Iterator[str]:
    """The index only grows, so the catalogue says which of the keys still have the name."""
    for batch in batches(keys):
        query = select(*documents.c["tenant", "id", "uri", "access", "metadata"]).where(documents.c.key.in_(batch))
        for row in connection.execute(query).all():
            labels = labels_of(row.tenant, row.id, Access(**row.access), row.metadata)
            if name in _names(row.id, row.uri) and scope.admits(labels):
                yield row.id


def _caught_up(database: Database, connection: Connection, tenant: str) -> _Index:
    """The tenant's index. After the first time, only the documents that have changed are read."""
    index = _indexes.setdefault(database, {}).setdefault(tenant, _Index())
    with index.lock:
        if (change := change_number(connection, tenant)) > index.change:
            changed = select(*documents.c["key", "id", "uri"]).join(changes, changes.c.document == documents.c.key)
            for row in connection.execute(changed.where(changes.c.tenant == tenant, changes.c.number > index.change)):
                for name in _names(row.id, row.uri):
                    index.keys.setdefault(hash(name), set()).add(row.key)
            index.change = change
    return index


def _names(doc_id: str, uri: str | None) -> set[str]:
    names = (path.rpartition("/")[2] for path in (doc_id, unquote(uri or "")))
    return {_folded(name) for name in names if "." in name}


def _folded(text: str) -> str:
    """macOS writes a file name's accents apart from their letters, and a keyboard does not."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
