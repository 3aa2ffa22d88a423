"""The queries on runs. A conversation is the runs of one asker that share a thread id."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from cragline.core.principal import Principal
from cragline.storage import leases
from cragline.storage.database import Database, batches
from cragline.storage.tables.effects import approvals, effects, parent_tasks
from cragline.storage.tables.runs import journal, run_sources, runs


@dataclass(frozen=True)
class StoredRun:
    id: str
    tenant: str
    user_id: str
    #: `running`, `paused`, `finished`, or `erased` once nothing but its ids is left.
    state: str
    opening: dict[str, Any]
    answer: dict[str, Any] | None


@dataclass(frozen=True)
class Runs:
    database: Database

    def begin(
        self, run_id: str, asker: Principal, request_id: str | None, thread_id: str | None, opening: dict[str, Any]
    ) -> leases.Lease | StoredRun:
        """A lease on a new run, or the run that already has this request id."""
        while True:
            if request_id and (known := self._select(_of(asker), runs.c.request_id == request_id)):
                return known[0]
            last_turn = select(func.coalesce(func.max(runs.c.turn), 0)).where(_of(asker), runs.c.thread_id == thread_id)
            row = insert(runs).values(
                id=run_id,
                tenant=asker.tenant,
                user_id=asker.id,
                request_id=request_id,
                thread_id=thread_id,
                turn=last_turn.scalar_subquery() + 1 if thread_id else None,
                state="running",
                opening=opening,
                started_at=time.time(),
                epoch=1,
                leased_until=time.time() + leases.LEASE_SECONDS,
            )
            try:
                with self.database.write() as connection:
                    connection.execute(row)
            except IntegrityError:
                if not request_id and not thread_id:
                    raise
                continue  # another worker took this request id, or this turn, first
            return leases.Lease(self.database, run_id, 1)

    def get(self, run_id: str) -> StoredRun | None:
        return next(iter(self._select(runs.c.id == run_id)), None)

    def latest(self, tenant: str, *, user: str | None = None, limit: int) -> list[StoredRun]:
        whose = [runs.c.user_id == user] if user else []
        return self._select(runs.c.tenant == tenant, runs.c.state != "erased", *whose, limit=limit)

    def starting_with(self, tenant: str, prefix: str, *, limit: int) -> list[StoredRun]:
        matches = runs.c.id.startswith(prefix, autoescape=True)
        return self._select(runs.c.tenant == tenant, runs.c.state != "erased", matches, limit=limit)

    def earlier_turns(self, run_id: str, limit: int) -> list[StoredRun]:
        """The answered turns of this run's conversation, oldest first."""
        return self._select(_before(run_id), runs.c.answer.is_not(None), newest=runs.c.turn, limit=limit)[::-1]

    def has_turn_ahead(self, run_id: str) -> bool:
        """Whether a live worker is still on an earlier turn of this run's conversation."""
        return bool(self._select(_before(run_id), runs.c.leased_until > time.time()))

    def unfinished(self) -> dict[str, float]:
        """When the lease of each unfinished run ends. One whose caller hung up is left out, unless it has acted."""
        acted = exists().where(effects.c.run_id == runs.c.id) | exists().where(approvals.c.run_id == runs.c.id)
        query = select(runs.c.id, runs.c.leased_until).where(runs.c.state == "running")
        with self.database.read() as connection:
            return {
                run.id: run.leased_until for run in connection.execute(query.where((runs.c.leased_until > 0) | acted))
            }

    def of_task(self, task_id: str) -> str | None:
        """The run that a parent graph's task began."""
        with self.database.read() as connection:
            found: str | None = connection.scalar(select(parent_tasks.c.run_id).where(parent_tasks.c.id == task_id))
        return found

    def tie(self, task_id: str, run_id: str) -> None:
        with self.database.write() as connection:
            connection.execute(insert(parent_tasks).values(id=task_id, run_id=run_id))

    def entries(self, run_id: str) -> list[dict[str, Any]]:
        with self.database.read() as connection:
            query = select(journal.c.entry).where(journal.c.run_id == run_id).order_by(journal.c.position)
            return list(connection.scalars(query))

    def sources(self, run_id: str) -> set[str]:
        with self.database.read() as connection:
            return set(connection.scalars(select(run_sources.c.doc_id).where(run_sources.c.run_id == run_id)))

    def _select(
        self, *conditions: ColumnElement[bool], newest: ColumnElement[Any] = runs.c.started_at, limit: int = 1
    ) -> list[StoredRun]:
        query = select(*runs.c["id", "tenant", "user_id", "state", "opening", "answer"]).where(*conditions)
        with self.database.read() as connection:
            return [StoredRun(*row) for row in connection.execute(query.order_by(newest.desc()).limit(limit))]


def append_entries(
    connection: Connection, run_id: str, position: int, entries: Sequence[dict[str, Any]], new_sources: Collection[str]
) -> None:
    if entries:
        rows = [{"run_id": run_id, "position": at, "entry": entry} for at, entry in enumerate(entries, position)]
        connection.execute(insert(journal), rows)
    if new_sources:
        connection.execute(insert(run_sources), [{"run_id": run_id, "doc_id": doc_id} for doc_id in new_sources])


def forget_runs(connection: Connection, *, tenant: str, doc_ids: Collection[str] = (), user: str | None = None) -> int:
    """Erase every run made from these documents, or asked by this user, and return how many there were.

    The row keeps its ids, and the ledger its keys and outcomes. Without them a retry could repeat an effect.
    """
    mine = select(runs.c.id).where(runs.c.tenant == tenant, runs.c.state != "erased")
    found = set(connection.scalars(mine.where(runs.c.user_id == user))) if user else set()
    for some in batches(list(doc_ids)):
        found.update(connection.scalars(mine.join(run_sources).where(run_sources.c.doc_id.in_(some))))
    blank = update(runs).values(state="erased", opening={}, answer=None, epoch=runs.c.epoch + 1, leased_until=0.0)
    for some in batches(list(found)):
        connection.execute(blank.where(runs.c.id.in_(some)))
        connection.execute(delete(journal).where(journal.c.run_id.in_(some)))
        connection.execute(delete(run_sources).where(run_sources.c.run_id.in_(some)))
        connection.execute(delete(approvals).where(approvals.c.run_id.in_(some)))
        connection.execute(update(effects).where(effects.c.run_id.in_(some)).values(reply=None))
    if user:
        connection.execute(
            update(effects)
            .where(effects.c.tenant == tenant, effects.c.user_id == user)
            .values(arguments={}, reply=None)
        )
    return len(found)


def _of(asker: Principal) -> ColumnElement[bool]:
    return (runs.c.tenant == asker.tenant) & (runs.c.user_id == asker.id)


def _before(run_id: str) -> ColumnElement[bool]:
    this = runs.alias()
    same_thread = (this.c[name] == runs.c[name] for name in ("tenant", "user_id", "thread_id"))
    return (this.c.id == run_id) & (runs.c.turn < this.c.turn) & and_(*same_thread)
