"""Erasing a document or a user from the store's files, and not only from its searches."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import delete, select, update

from cragline.core.errors import StoreError, UsageError
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Listing
from cragline.knowledge.edit import Edit, editing
from cragline.knowledge.rights import fingerprints
from cragline.knowledge.rights.rules import Rules
from cragline.knowledge.store import Store
from cragline.policies.access import NOBODY, Access
from cragline.storage import answers, keys
from cragline.storage.database import Database, batches
from cragline.storage.forgetting import warn_runs
from cragline.storage.runs import forget_runs
from cragline.storage.tables.catalogue import former_texts


class Forgotten(NamedTuple):
    """How many documents and runs `Knowledge.forget` erased."""

    documents: int
    runs: int
    #: Replicas that other running processes hold. Each is rebuilt when its process next searches.
    replicas_in_use: int


def forget(store: Store, tenant: str, doc_ids: Collection[str], user: str | None) -> Forgotten:
    """Documents that were deleted earlier still have their runs and their traces on disk erased."""
    documents, runs = _erase(store.database, tenant, doc_ids, user, are_ours=True)
    return Forgotten(documents, runs, store.renew_index())


def forget_retrieved(database: Database, tenant: str, doc_ids: Collection[str], user: str | None) -> Forgotten:
    """For a retriever's documents. One of the same id in this store's catalogue is another document, and stays."""
    return Forgotten(*_erase(database, tenant, doc_ids, user, are_ours=False), 0)


def _erase(
    database: Database, tenant: str, doc_ids: Collection[str], user: str | None, *, are_ours: bool
) -> tuple[int, int]:
    if not (doc_ids or user):
        raise UsageError("There is nothing to forget; give a document's id or a user.")
    with editing(database) as edit:
        stored = catalogue.named(edit.connection, tenant, doc_ids) if are_ours else {}
        edit.remove(tenant, list(stored.values()))
        if are_ours and doc_ids:
            _unname(edit, tenant, doc_ids, stored.values())
        if user:
            _strike(edit, tenant, user)
            keys.revoke_all(edit.connection, tenant, user)
        edit.set(erased=edit.state.erased + 1)
    # Only now that no new run can read the documents is it known which runs may have.
    with database.write() as connection:
        warn_runs(connection, tenant, doc_ids, edit.state.erased)
        runs = forget_runs(connection, tenant=tenant, doc_ids=doc_ids, user=user)
        answers.empty(connection, tenant)
    _scrub(database)
    return len(stored), runs


def _unname(edit: Edit, tenant: str, doc_ids: Collection[str], stored: Iterable[Listing]) -> None:
    """Erase the documents' fingerprints, and their names from rules and holds. A file's own rule stays in force."""
    files = {listing.source for listing in stored}
    mine = former_texts.c.tenant == tenant
    for batch in batches(list(doc_ids)):
        erased = delete(former_texts).where(mine, former_texts.c.doc_id.in_(batch))
        files.update(edit.connection.scalars(erased.returning(former_texts.c.source)))
    fingerprints.note_read(edit.connection, tenant, files)
    remaining, rules = catalogue.listings(edit.connection, tenant).values(), Rules(edit.connection, tenant)
    for place in files - {listing.source for listing in remaining}:
        rules.hide(place)
    rules.save(edit.connection)
    for listing in remaining:
        if (hold := listing.access.held) and hold.text_of in doc_ids:
            edit.set_access(tenant, [listing], listing.access.replace(held=hold.replace(text_of="")))


def _strike(edit: Edit, tenant: str, user: str) -> None:
    for stored in catalogue.listings(edit.connection, tenant).values():
        if user in stored.access.users:
            edit.set_access(tenant, [stored], _without(stored.access, user))
    rules = Rules(edit.connection, tenant)
    rules.by_place = {
        place: rule._replace(access=_without(rule.access, user)) for place, rule in rules.by_place.items()
    }
    rules.by_hash = {path: _without(access, user) for path, access in rules.by_hash.items()}
    rules.save(edit.connection)
    mine = former_texts.c.tenant == tenant
    for row in edit.connection.execute(select(*former_texts.c["source", "noted_at", "access"]).where(mine)).all():
        if user in row.access["users"]:
            this = mine, former_texts.c.source == row.source, former_texts.c.noted_at == row.noted_at
            access = _without(Access(**row.access), user).model_dump()
            edit.connection.execute(update(former_texts).where(*this), {"access": access})


def _without(access: Access, user: str) -> Access:
    if user not in access.users:
        return access
    return access.replace(users=tuple(name for name in access.users if name != user) or (NOBODY,))


def _scrub(database: Database) -> None:
    """Rewrite SQLite's file and empty its write-ahead log, both of which keep old pages."""
    if not database.folder:
        return
    with database.explained(), database.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM")
        busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
    if busy:
        raise StoreError("Another process is reading the store, so its log still holds old pages; run forget again.")
