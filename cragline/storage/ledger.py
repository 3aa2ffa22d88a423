"""The ledger: what was sent, and what became of it.

A row is written as `unknown` before its write is sent, so a crash at any moment leaves the truth behind.
"""

import time
from dataclasses import asdict, dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, insert, select, update

from cragline.core.answer import Effect, Outcome
from cragline.core.errors import StoreUnavailable, UsageError
from cragline.core.principal import Principal
from cragline.core.tools import Arguments
from cragline.storage.database import Database, StoreLocked, retried
from cragline.storage.leases import Lease
from cragline.storage.tables.effects import approvals, effects, write_stops
from cragline.storage.tables.runs import runs

#: `in_flight` passes: another run is sending the same call, or this row has just changed.
Obstacle = Literal["writes_stopped", "earlier_outcome_unknown", "in_flight"]

_EVERY_TENANT = ""


@dataclass(frozen=True)
class Intent:
    key: str
    run_id: str
    tenant: str
    user_id: str
    tool: str
    arguments: Arguments
    #: Equal for the same call in any run.
    call: str


@dataclass(frozen=True)
class Row(Intent):
    outcome: Outcome
    #: The tool's result, or its last failure.
    reply: dict[str, Any] | None
    attempts: int
    first_sent_at: float
    in_flight_until: float
    settled_by: str | None


class Write(Effect):
    """A write, as an operator sees it."""

    run_id: str
    tenant: str
    user_id: str
    attempts: int
    #: Seconds since 1970.
    first_sent_at: float
    #: Who gave its outcome, when that was not the tool.
    settled_by: str | None


class Ledger:
    """For an operator: the writes that were sent, and the switch that stops them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self, *, tenant: str | None = None, outcome: Outcome | None = None, limit: int = 100) -> list[Write]:
        """Newest first."""
        wanted = {"tenant": tenant, "outcome": outcome}
        rows = _rows(self._database, *(effects.c[name] == one for name, one in wanted.items() if one), limit=limit)
        return [Write(**{name: getattr(row, name) for name in Write.model_fields}) for row in rows]

    def settle(self, key: str, outcome: Literal["succeeded", "failed"], *, by: str) -> None:
        """An operator's word on a write whose outcome is unknown. It lifts the block on that call."""
        if outcome not in ("succeeded", "failed"):
            raise UsageError(f"A write is settled as 'succeeded' or 'failed', not as {outcome!r}.")
        is_held = exists().where(runs.c.id == effects.c.run_id, runs.c.leased_until > time.time())
        unsettled = update(effects).where(effects.c.key == key, effects.c.outcome == "unknown", ~is_held)
        with self._database.write() as connection:
            if connection.execute(unsettled.values(outcome=outcome, reply=None, settled_by=by)).rowcount:
                return
        if (row := row_of(self._database, key)) is None:
            raise UsageError(f"The ledger has no write {key}; `cragline effects list` shows those that it has.")
        if row.outcome == "unknown":
            raise UsageError(f"A worker is still on write {key}; wait until its run has ended.")
        if row.outcome != outcome:
            raise UsageError(f"Write {key} has {row.outcome} already; only an unknown outcome can be settled.")

    def stop_writes(self, *, tenant: str | None = None, by: str) -> None:
        """From now on no worker starts a write, in this tenant or in any."""
        with self._database.write() as connection:
            whose = tenant or _EVERY_TENANT
            connection.execute(delete(write_stops).where(write_stops.c.tenant == whose))
            connection.execute(insert(write_stops).values(tenant=whose, stopped_by=by, stopped_at=time.time()))

    def allow_writes(self, *, tenant: str | None = None) -> None:
        """Undo the `stop_writes` that named this tenant, or the one that named none."""
        with self._database.write() as connection:
            connection.execute(delete(write_stops).where(write_stops.c.tenant == (tenant or _EVERY_TENANT)))

    def stops(self) -> dict[str | None, str]:
        """Who stopped writes, by tenant. None stands for every tenant."""
        with self._database.read() as connection:
            return {row.tenant or None: row.stopped_by for row in connection.execute(select(write_stops))}


def row_of(database: Database, key: str) -> Row | None:
    return next(iter(_rows(database, effects.c.key == key)), None)


_SHARED = (
    select(effects.c.key)
    .join(approvals, approvals.c.leader == effects.c.run_id)
    .where(approvals.c.run_id == bindparam("run"), approvals.c.call == effects.c.call)
)
_OWN = select(effects.c.key).where(effects.c.run_id == bindparam("run"))
_OF_RUN = select(effects).where(effects.c.key.in_(_SHARED.union(_OWN))).order_by(effects.c.first_sent_at.desc())


@retried
def effects_of(database: Database, run_id: str) -> tuple[Effect, ...]:
    """In the order in which they were sent, with those whose approval the run shared with another."""
    rows = reversed(database.rows(_OF_RUN, {"run": run_id}))
    return tuple(Effect(key=row.key, tool=row.tool, arguments=row.arguments, outcome=row.outcome) for row in rows)


def writes_of(database: Database, asker: Principal, tool: str, since: float) -> list[Row]:
    """An asker's writes with one tool, newest first."""
    theirs = effects.c.tenant == asker.tenant, effects.c.user_id == asker.id
    return _rows(database, *theirs, effects.c.tool == tool, effects.c.first_sent_at >= since)


@retried
def _rows(database: Database, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Row]:
    query = select(effects).where(*conditions).order_by(effects.c.first_sent_at.desc()).limit(limit)
    with database.read() as connection:
        return [Row(**row) for row in connection.execute(query).mappings()]


def intend(lease: Lease, intent: Intent, seen: Row | None, timeout: float, *, urgent: bool) -> Obstacle | None:
    """Commit the intent to send, provided that the row is still as it was `seen`. Only on None may the caller send."""
    found = _intend_surely(lease, intent, seen, timeout, urgent)
    if found is None:
        effect = Effect(key=intent.key, tool=intent.tool, arguments=intent.arguments, outcome="unknown")
        lease.effects[intent.key] = effect
    return found


def _intend_surely(lease: Lease, intent: Intent, seen: Row | None, timeout: float, urgent: bool) -> Obstacle | None:
    try:
        return _intend(lease, intent, seen, timeout, urgent)
    except StoreLocked:
        raise
    except StoreUnavailable:
        # If it did commit, the row says `unknown` of a write that only this worker knows to be unsent.
        row = row_of(lease.database, intent.key)
        if row is None or row.attempts == (seen.attempts if seen else 0):
            return _intend(lease, intent, seen, timeout, urgent)
        lease.renew()  # still ours, so no other worker can have made that attempt
        return None


def _intend(lease: Lease, intent: Intent, seen: Row | None, timeout: float, urgent: bool) -> Obstacle | None:
    with lease.write() as connection:
        if found := obstacle(connection, intent, urgent=urgent):
            return found
        now = time.time()
        sending = {"outcome": "unknown", "in_flight_until": now + timeout}
        if seen is None:
            connection.execute(insert(effects).values(**asdict(intent), **sending, attempts=1, first_sent_at=now))
            return None
        unchanged = effects.c.key == seen.key, effects.c.attempts == seen.attempts, effects.c.outcome == seen.outcome
        won = connection.execute(update(effects).where(*unchanged).values(**sending, attempts=seen.attempts + 1))
        return None if won.rowcount else "in_flight"


@retried
def conclude(lease: Lease, key: str, outcome: Outcome, reply: dict[str, Any] | None) -> None:
    """Record an outcome. The lease keeps one that the store does not take, to be told now and recorded later."""
    row = update(effects).where(effects.c.key == key)
    concluded = row.values(outcome=outcome, reply=reply, in_flight_until=0.0, settled_by=None)
    if key in lease.effects:
        lease.effects[key] = lease.effects[key].replace(outcome=outcome)
    try:
        with lease.write() as connection:
            connection.execute(concluded)
    except StoreUnavailable:
        # A success stays true whoever has the run by then. Its reply is left out, since the run may be erased.
        if outcome == "succeeded":
            lease.unsaved[key] = concluded.where(effects.c.outcome == "unknown").values(reply=None)
        raise
    lease.unsaved.pop(key, None)


def obstacle(connection: Connection, intent: Intent, *, urgent: bool = False) -> Obstacle | None:
    """What keeps this write from starting. An `urgent` one, which fetches a person, waits for no unknown outcome."""
    if connection.scalar(select(exists().where(write_stops.c.tenant.in_([_EVERY_TENANT, intent.tenant])))):
        return "writes_stopped"
    if urgent:
        return None
    same_call = (effects.c.tenant == intent.tenant) & (effects.c.user_id == intent.user_id)
    same_call &= effects.c.call == intent.call
    others = effects.c.outcome == "unknown", effects.c.key != intent.key
    query = select(effects.c.in_flight_until).where(*others, same_call | (effects.c.run_id == intent.run_id))
    if not (due := connection.scalars(query).all()):
        return None
    return "in_flight" if min(due) > time.time() else "earlier_outcome_unknown"
