"""The queries on runs. A conversation is the runs of one asker that share a thread id."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, delete, exists, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import digest
from cragline.storage import leases
from cragline.storage.database import Database, batches, retried, upsert
from cragline.storage.journals import entries_of, pack, unpack
from cragline.storage.spending import Allowance, settle_erased
from cragline.storage.tables.effects import approvals, effects, parent_tasks
from cragline.storage.tables.feedback import feedback
from cragline.storage.tables.forgotten import forgotten
from cragline.storage.tables.runs import defaults, journal, run_sources, runs

#: The tables that hold what a run read and wrote.
PARTS = journal, run_sources, approvals, feedback, forgotten
#: What is left in the row of an erased run.
ERASED: dict[str, Any] = {"state": "erased", "opening": {}, "packed": None, "answer": None}
#: The fields of an opening that no query looks into.
_PACKED = "history", "setup", "prompt_versions", "settings", "chosen"

# Every turn runs these, and building a statement costs more than running it.
_THIS = runs.alias()
_SAME_THREAD = tuple(_THIS.c[name] == runs.c[name] for name in ("tenant", "user_id", "thread_id"))
_BEFORE = and_(
    _THIS.c.id == bindparam("run"),
    runs.c.turn < _THIS.c.turn,
    *_SAME_THREAD,
)
_EARLIER = (
    select(*runs.c["id", "tenant", "user_id", "state"], runs.c.opening["question"].as_string(), runs.c.answer)
    .where(_BEFORE, runs.c.answer.is_not(None))
    .order_by(runs.c.turn.desc())
    .limit(bindparam("most"))
)
_AHEAD = select(exists().where(_BEFORE, runs.c.state == "running", runs.c.leased_until > bindparam("now")))
_OF_ASKER = runs.c.tenant == bindparam("tenant"), runs.c.user_id == bindparam("user_id")
_LAST_TURN = select(func.max(runs.c.turn)).where(*_OF_ASKER, runs.c.thread_id == bindparam("thread_id"))
_STORED = select(*runs.c["id", "tenant", "user_id", "state", "opening", "answer", "packed"], defaults.c.settings)
_STORED = _STORED.outerjoin(defaults, defaults.c.id == runs.c.defaults)
_NEW = insert(runs)
_HAS_DEFAULTS = select(defaults.c.id).where(defaults.c.id == bindparam("id"))
_REQUESTED = _STORED.where(*_OF_ASKER, runs.c.request_id == bindparam("request_id"))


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

    @retried
    def begin(
        self,
        run_id: str,
        asker: Principal,
        request_id: str | None,
        thread_id: str | None,
        opening: dict[str, Any],
        allowance: Allowance | None = None,
        *,
        wait: float | None = None,
    ) -> leases.Lease | StoredRun:
        """A lease on a new run, or the run that already has this request id."""
        names = {"tenant": asker.tenant, "user_id": asker.id, "request_id": request_id, "thread_id": thread_id}
        while True:
            try:
                with self.database.write(brief=True, wait=wait) as connection:
                    known = _insert(connection, run_id, names, opening)
                    if allowance and not known:
                        allowance.reserve(connection)
            except IntegrityError:
                if not (known := self.get(run_id)):
                    continue  # another worker took this request id, or this turn, first
            # It is known by our own id when an earlier try committed, and the reply to that was lost.
            return known if known and known.id != run_id else leases.Lease(self.database, run_id, 1, allowance)

    def get(self, run_id: str) -> StoredRun | None:
        return next(iter(self._select(runs.c.id == run_id)), None)

    def latest(self, tenant: str, *, user: str | None = None, limit: int) -> list[StoredRun]:
        whose = [runs.c.user_id == user] if user else []
        return self._select(runs.c.tenant == tenant, runs.c.state != "erased", *whose, limit=limit)

    def starting_with(self, tenant: str, prefix: str, *, limit: int) -> list[StoredRun]:
        matches = runs.c.id.startswith(prefix, autoescape=True)
        return self._select(runs.c.tenant == tenant, runs.c.state != "erased", matches, limit=limit)

    @retried
    def earlier_turns(self, run_id: str, limit: int) -> list[StoredRun]:
        """The answered turns of this run's conversation, oldest first. Of each opening, only the question is read."""
        rows = self.database.rows(_EARLIER, {"run": run_id, "most": limit})
        return [
            StoredRun(turn_id, tenant, user_id, state, {"question": question}, answer)
            for turn_id, tenant, user_id, state, question, answer in reversed(rows)
        ]

    @retried
    def later_questions(self, run_id: str, limit: int) -> list[str]:
        """The last questions after this run in its conversation, oldest first."""
        query = select(runs.c.opening["question"].as_string()).order_by(runs.c.turn.desc()).limit(limit)
        with self.database.read() as connection:
            found = connection.scalars(query.where(_THIS.c.id == run_id, runs.c.turn > _THIS.c.turn, *_SAME_THREAD))
            return [question for question in reversed(found.all()) if question]

    @retried
    def has_turn_ahead(self, run_id: str) -> bool:
        """Whether a live worker is still on an earlier turn of this run's conversation."""
        [(is_ahead,)] = self.database.rows(_AHEAD, {"run": run_id, "now": time.time()})
        return bool(is_ahead)

    @retried
    def unfinished(self) -> dict[str, float]:
        """When each unfinished run's lease ends, oldest run first. One that was hung up on must have acted."""
        query = select(runs.c.id, runs.c.leased_until).where(runs.c.state == "running").order_by(runs.c.started_at)
        with self.database.read() as connection:
            found = connection.execute(query.where(will_finish()))
            return {run.id: run.leased_until for run in found}

    def of_task(self, task_id: str) -> str | None:
        """The run that a parent graph's task began."""
        with self.database.read() as connection:
            found: str | None = connection.scalar(select(parent_tasks.c.run_id).where(parent_tasks.c.id == task_id))
        return found

    def tie(self, task_id: str, run_id: str) -> None:
        with self.database.write() as connection:
            connection.execute(insert(parent_tasks).values(id=task_id, run_id=run_id))

    @retried
    def entries(self, run_id: str, kind: str | None = None) -> list[dict[str, Any]]:
        """A run's journal, or only its calls of one kind."""
        with self.database.read() as connection:
            return entries_of(connection, run_id, kind)

    @retried
    def sources(self, run_id: str) -> set[str]:
        with self.database.read() as connection:
            return set(connection.scalars(select(run_sources.c.doc_id).where(run_sources.c.run_id == run_id)))

    @retried
    def _select(self, *conditions: ColumnElement[bool], limit: int = 1) -> list[StoredRun]:
        query = _STORED.where(*conditions).order_by(runs.c.started_at.desc()).limit(limit)
        with self.database.read() as connection:
            return list(map(_stored, connection.execute(query)))


def no_run(run_id: str) -> UsageError:
    return UsageError(f"The store has no run {run_id}; `cragline trace list` shows those that it has.")


def _stored(row: Row[*tuple[Any, ...]]) -> StoredRun:
    opening = row.opening
    if row.packed:
        opening = opening | unpack(row.packed)
        opening["settings"] = row.settings | opening["settings"]
    return StoredRun(row.id, row.tenant, row.user_id, row.state, opening, row.answer)


def _insert(connection: Connection, run_id: str, names: dict[str, Any], opening: dict[str, Any]) -> StoredRun | None:
    """Add the run, unless another has its request id: then give that one."""
    if names["request_id"] and (known := connection.execute(_REQUESTED, names).first()):
        return _stored(known)
    turn = (connection.scalar(_LAST_TURN, names) or 0) + 1 if names["thread_id"] else None
    now = time.time()
    leased = {"state": "running", "started_at": now, "epoch": 1, "leased_until": now + leases.LEASE_SECONDS}
    connection.execute(_NEW, {"id": run_id, "turn": turn, **_columns(connection, opening), **names, **leased})
    return None


def _columns(connection: Connection, opening: dict[str, Any]) -> dict[str, Any]:
    """An opening as it is stored. The groups of settings in which nothing was chosen are kept once for all runs."""
    own = {name: value for name, value in opening["settings"].items() if name in opening["chosen"]}
    shared = opening["settings"] | dict.fromkeys(own)
    if not connection.scalar(_HAS_DEFAULTS, {"id": (key := digest(shared))}):
        connection.execute(upsert(connection, defaults).on_conflict_do_nothing(), {"id": key, "settings": shared})
    return {
        "opening": {name: value for name, value in opening.items() if name not in _PACKED},
        "packed": pack({name: opening[name] for name in _PACKED} | {"settings": own}),
        "defaults": key,
    }


def will_finish() -> ColumnElement[bool]:
    """Whether an unfinished run ends with no retry: a worker has it, or recovery takes it up."""
    return (runs.c.leased_until > 0) | _acted(runs.c.id)


def has_acted(connection: Connection, run_id: str) -> bool:
    """Whether it has sent a write or asked for an approval. Such a run is finished even if nobody waits for it."""
    return bool(connection.scalar(select(_acted(run_id))))


def forget_runs(connection: Connection, *, tenant: str, doc_ids: Collection[str] = (), user: str | None = None) -> int:
    """Erase every run made from these documents, or asked by this user, and return how many there were."""
    mine = select(runs.c.id).where(runs.c.tenant == tenant, runs.c.state != "erased")
    found = set(connection.scalars(mine.where(runs.c.user_id == user))) if user else set()
    for some in batches(list(doc_ids)):
        found.update(connection.scalars(mine.join(run_sources).where(run_sources.c.doc_id.in_(some))))
    erase_runs(connection, found)
    if user:
        connection.execute(
            update(effects)
            .where(effects.c.tenant == tenant, effects.c.user_id == user)
            .values(arguments={}, reply=None)
        )
    return len(found)


def erase_runs(connection: Connection, run_ids: Collection[str]) -> None:
    """The row keeps its ids, and the ledger its keys and outcomes. Without them a retry could repeat an effect."""
    blank = update(runs).values(**ERASED, epoch=runs.c.epoch + 1, leased_until=0.0)
    for some in batches(list(run_ids)):
        connection.execute(blank.where(runs.c.id.in_(some)))
        settle_erased(connection, some)
        for table in PARTS:
            connection.execute(delete(table).where(table.c.run_id.in_(some)))
        connection.execute(update(effects).where(effects.c.run_id.in_(some)).values(reply=None))


def _acted(run_id: ColumnElement[str] | str) -> ColumnElement[bool]:
    return exists().where(effects.c.run_id == run_id) | exists().where(approvals.c.run_id == run_id)
