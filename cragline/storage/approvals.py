"""The queries on approvals. One waits exactly while its run is paused: both change in one transaction."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, and_, insert, select, update

from cragline.core.answer import Pending
from cragline.core.principal import Principal
from cragline.core.tools import Ruling
from cragline.policies.effects import call_id
from cragline.storage.database import REQUEST_WAIT_SECONDS, Database, retried
from cragline.storage.tables.effects import approvals
from cragline.storage.tables.runs import runs

_WAITS = approvals.c.state == "waiting"


@dataclass(frozen=True)
class Approvals:
    database: Database

    def waiting(self, tenant: str | None = None) -> list[Pending]:
        """Those that can still be given, the soonest to expire first."""
        whose = [runs.c.tenant == tenant] if tenant else []
        return self._select(_WAITS, approvals.c.expires_at > time.time(), *whose)

    def of_run(self, run_id: str) -> list[Pending]:
        """Decided or not."""
        return self._select(approvals.c.run_id == run_id)

    @retried
    def ruling(self, approval_id: str) -> Ruling | None:
        query = select(approvals.c.state, approvals.c.decided_by, approvals.c.decided_at)
        with self.database.read() as connection:
            found = connection.execute(query.where(approvals.c.id == approval_id, ~_WAITS)).first()
        return Ruling(state=found.state, by=found.decided_by, at=found.decided_at) if found else None

    @retried
    def decide(self, approval_id: str, *, approve: bool, by: Principal) -> None:
        """Only the first decision counts, and none that comes too late."""
        with self.database.write(wait=REQUEST_WAIT_SECONDS) as connection:
            in_time = approvals.c.id == approval_id, approvals.c.expires_at > time.time()
            _rule(connection, "approved" if approve else "refused", *in_time, by=by.id)

    @retried
    def expire(self, run_id: str | None = None) -> bool:
        """Wake the runs, or this one, whose approval has waited too long. Whether there were any."""
        with self.database.write(wait=REQUEST_WAIT_SECONDS) as connection:
            whose = [approvals.c.run_id == run_id] if run_id else []
            return _rule(connection, "expired", approvals.c.expires_at <= time.time(), *whose)

    @retried
    def _select(self, *conditions: ColumnElement[bool]) -> list[Pending]:
        query = select(approvals.c.pending).join(runs).where(*conditions).order_by(approvals.c.expires_at)
        with self.database.read() as connection:
            return [Pending.model_validate(pending) for pending in connection.scalars(query)]


def await_approval(connection: Connection, pending: Pending) -> None:
    """It takes the place of the same call from an earlier turn: a customer who asks twice wants one refund."""
    call, this = call_id(pending.tool, pending.arguments), runs.alias()
    same_thread = and_(*(this.c[name] == runs.c[name] for name in ("tenant", "user_id", "thread_id")))
    conversation = select(runs.c.id).join(this, same_thread).where(this.c.id == pending.run_id)
    _rule(connection, "superseded", approvals.c.call == call, approvals.c.run_id.in_(conversation))
    row = {"id": pending.id, "run_id": pending.run_id, "expires_at": pending.expires_at, "call": call}
    connection.execute(insert(approvals).values(**row, pending=pending.model_dump(mode="json"), state="waiting"))


def withdraw(connection: Connection, run_ids: Collection[str]) -> None:
    """End these runs' waits as if they had run out, so that the next recovery finishes and settles them."""
    _rule(connection, "expired", approvals.c.run_id.in_(run_ids))


def _rule(connection: Connection, state: str, *conditions: ColumnElement[bool], by: str | None = None) -> bool:
    """End the wait of these approvals. Their runs are then unfinished and unheld, for any worker to take."""
    ruled = update(approvals).where(_WAITS, *conditions).values(state=state, decided_by=by, decided_at=time.time())
    woken = connection.scalars(ruled.returning(approvals.c.run_id)).all()
    for run_id in woken:
        paused = update(runs).where(runs.c.id == run_id, runs.c.state == "paused")
        connection.execute(paused.values(state="running", answer=None))
    return bool(woken)
