"""Curated answers. Each is a document, so it has rights, is cited, and is found by searches like any other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, select

from cragline.core.documents import Document, Passage
from cragline.core.errors import UsageError
from cragline.core.principal import DEFAULT_TENANT, Principal
from cragline.core.record import digest
from cragline.knowledge.editions import LAST_CHANGE, change_number
from cragline.knowledge.external import SYNC
from cragline.knowledge.faq_file import FaqEntry, entry_of, read_entries
from cragline.knowledge.rights import Names
from cragline.knowledge.scope import Where, labels_of, scope_of
from cragline.policies.access import Access
from cragline.storage.database import Database
from cragline.storage.tables.catalogue import documents
from cragline.text.paraphrases import closest, plain, words

if TYPE_CHECKING:
    from cragline.knowledge.ingestion import Report

#: Not "faq", which is what an application would call its own sync of help articles.
SOURCE = "cragline-faq"


class Faq:
    """The curated answers of a knowledge base, as `knowledge.faq`.

    An entry is known by its question and roles, so adding those again replaces it.
    """

    def __init__(self, database: Database, upsert: Callable[..., Report], sync: Callable[..., Report]) -> None:
        self._database, self._upsert, self._sync = database, upsert, sync

    def add(
        self,
        question: str,
        answer: str,
        *,
        also: Iterable[str] = (),
        roles: Names = (),
        metadata: Mapping[str, Any] | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> str:
        """Add or replace an entry, and return its id for `Knowledge.delete`. `also` are other wordings."""
        new = entry_of({"question": question, "answer": answer, "also": also, "roles": roles, "metadata": metadata})
        _refuse_repeats([*(old for doc_id, old in self.entries(tenant=tenant).items() if doc_id != _id(new)), new])
        self._upsert(_document(new), source=SOURCE, tenant=tenant)
        return _id(new)

    def load(self, path: str | Path, *, tenant: str = DEFAULT_TENANT) -> Report:
        """Make the tenant's entries those of a CSV, YAML, JSON or JSON Lines file. A faulty file changes nothing."""
        entries = read_entries(Path(path).expanduser())
        _refuse_repeats(entries)
        return self._sync(SOURCE, map(_document, entries), tenant=tenant)

    def entries(self, *, tenant: str = DEFAULT_TENANT) -> dict[str, FaqEntry]:
        """Every entry by its document's id, whoever may read it. This is for operators, not askers."""
        with self._database.read() as connection:
            return {one.passage.doc_id: one.entry for one in _stored(connection, tenant)}


def _id(entry: FaqEntry) -> str:
    return f"faq-{digest([plain(entry.question), entry.roles])[:12]}"


def _document(entry: FaqEntry) -> Document:
    about = {**entry.metadata, "also": list(entry.also), "roles": list(entry.roles)}
    return Document(id=_id(entry), title=entry.question, text=entry.answer, metadata=about)


def _refuse_repeats(entries: Iterable[FaqEntry]) -> None:
    seen: set[tuple[str, tuple[str, ...]]] = set()
    for entry in entries:
        wordings = {(plain(question), entry.roles): question for question in (entry.question, *entry.also)}
        if repeated := [question for key, question in wordings.items() if key in seen]:
            raise UsageError(f"Two FAQ entries for the same roles answer {repeated[0]!r}; keep one of them.")
        seen.update(wordings)


class _Stored(NamedTuple):
    passage: Passage
    access: Access

    @property
    def entry(self) -> FaqEntry:
        about: dict[str, Any] = dict(self.passage.metadata)
        also = about.pop("also", None)  # anything at all, once the entry has been replaced as a plain document
        wordings = tuple(map(str, also)) if isinstance(also, list) else ()
        return FaqEntry(self.passage.title, self.passage.text, wordings, self.access.roles, about)


def _stored(connection: Connection, tenant: str) -> list[_Stored]:
    query = select(*documents.c["id", "version", "title", "text", "metadata", "bulky_metadata", "access"])
    query = query.where(documents.c.tenant == tenant, documents.c.source == SYNC + SOURCE).order_by(documents.c.key)
    return [
        _Stored(
            Passage(
                id=row.id,
                doc_id=row.id,
                version=row.version,
                title=row.title,
                text=row.text,
                start=0,
                end=len(row.text),
                metadata=row.metadata | (row.bulky_metadata or {}),
            ),
            Access(**row.access),
        )
        for row in connection.execute(query)
    ]


class Questions:
    """A tenant's entries by their wordings, as they are at one change number."""

    def __init__(self, change: int, stored: Iterable[_Stored]) -> None:
        self.change = change
        self._entries: dict[str, list[_Stored]] = {}
        self._wordings: list[str] = []
        for one in sorted(stored, key=lambda one: one.access.is_open):  # an entry for a role comes before everyone's
            for wording in filter(plain, (one.entry.question, *one.entry.also)):
                self._entries.setdefault(plain(wording), []).append(one)
                self._wordings.append(wording)

    def answer(self, question: str, principal: Principal, where: Where | None) -> Passage | None:
        scope = scope_of(principal, where)
        for passage, access in self._entries.get(plain(question), ()):
            if scope.admits(labels_of(principal.tenant, passage.doc_id, access, passage.metadata)):
                return passage
        return None

    def near(self, question: str, count: int) -> list[str]:
        return closest(question, self._words, count) if self._wordings else []

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        return {wording: words(wording) for wording in self._wordings}


_questions: WeakKeyDictionary[Database, dict[str, Questions]] = WeakKeyDictionary()


def questions(database: Database, tenant: str) -> Questions:
    """Read again only after the tenant's documents have changed."""
    tenants = _questions.setdefault(database, {})
    if (known := tenants.get(tenant)) and known.change == database.rows(LAST_CHANGE, {"tenant": tenant})[0][0]:
        return known
    with database.read() as connection:
        known = Questions(change_number(connection, tenant), _stored(connection, tenant))
    if known.change:  # a name that has no documents takes no memory
        tenants[tenant] = known
    return known
