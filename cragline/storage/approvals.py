"""The queries on approvals.

A run that waits has a row, and both change in one transaction. A run that asks for a write which already waits joins
that approval: its row has the same `Pending.id`. The run through which the decision comes is then their leader. It goes
on first, and the others stay paused until it has stopped, and find its write in the ledger.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, insert, select, update

from cragline.core.answer import Pending
from cragline.core.principal import Principal
from cragline.core.tools import Arguments, Ruling
from cragline.policies.effects import call_id
from cragline.storage.database import REQUEST_WAIT_SECONDS, Database, retried
from cragline.storage.tables.effects import approvals
from cragline.storage.tables.runs import runs

_WAITS = approvals.c.state == "waiting"
_ROWS = select(approvals, runs.c.started_at).join(runs)
_DECISION = ("state", "decided_by", "decided_at", "reason", "leader")

#: An approval, and its ruling unless it waits.
Asked = tuple[Pending, Ruling | None]


@dataclass(frozen=True)
class ApprovalStore:
    database: Database

    def waiting(self, tenant: str | None = None) -> list[Pending]:
        """Those that can still be given, each once, the soonest to expire first."""
        whose = [runs.c.tenant == tenant] if tenant else []
        return [pending for pending, _ in _each_once(self._select(_can_be_given(), *whose))]

    def waiting_for(self, asker: Principal, tool: str, arguments: Arguments) -> Pending | None:
        """The approval that this asker's very call already waits for, in any conversation."""
        found = self._select(_can_be_given(), approvals.c.call == call_id(tool, arguments), *_of(asker))
        return found[0][0] if found else None

    def of_run(self, run_id: str) -> list[Pending]:
        """Decided or not."""
        return [pending for pending, _ in self._select(approvals.c.run_id == run_id)]

    def get(self, approval_id: str, run_id: str | None = None) -> Asked | None:
        """As this run has it, or by default as the latest run that asked has it."""
        whose = [approvals.c.run_id == run_id] if run_id else []
        return next(reversed(self._select(_named(approval_id), *whose)), None)

    def ruling(self, approval_id: str, run_id: str | None = None) -> Ruling | None:
        """None while it waits."""
        found = self.get(approval_id, run_id)
        return found[1] if found else None

    def rulings(self, run_id: str) -> tuple[Ruling, ...]:
        """In the order in which they were made."""
        rulings = (ruling for _, ruling in self._select(approvals.c.run_id == run_id) if ruling)
        return tuple(sorted(rulings, key=lambda ruling: ruling.at))

    def asked_by(self, asker: Principal, since: float) -> list[Asked]:
        """The approvals of the asker's runs that began after a time."""
        return _each_once(self._select(runs.c.started_at >= since, *_of(asker)))

    @retried
    def decided(self, *, tenant: str | None, by: str | None, limit: int) -> list[Asked]:
        """Those that a person approved or refused, the latest first."""
        whose = [column == one for column, one in ((runs.c.tenant, tenant), (approvals.c.decided_by, by)) if one]
        is_leader = approvals.c.leader.is_(None) | (approvals.c.leader == approvals.c.run_id)
        query = _ROWS.where(approvals.c.decided_by.is_not(None), is_leader, *whose)
        with self.database.read() as connection:
            return [*map(_asked, connection.execute(query.order_by(approvals.c.decided_at.desc()).limit(limit)))]

    @retried
    def sharing(self, approval_id: str, run_id: str) -> list[str]:
        """The runs that share this run's decision, itself among them. Their leader is first."""
        with self.database.read() as connection:
            own = connection.execute(_ROWS.where(_named(approval_id), approvals.c.run_id == run_id)).first()
            if own is None or own.leader is None:
                return [run_id]
            same = select(approvals.c.run_id).join(runs).where(approvals.c.call == own.call)
            found = connection.scalars(same.where(approvals.c.leader == own.leader).order_by(runs.c.started_at))
            return sorted(dict.fromkeys(found), key=lambda other: other != own.leader)

    @retried
    def decide(
        self, approval_id: str, *, approve: bool, by: Principal, reason: str | None = None, leader: str | None = None
    ) -> None:
        """Only the first decision counts, and none that comes too late.

        A write's decision names its `leader`. It holds for every wait of that asker's for the same write, even one that
        began too soon to join this one.
        """
        if (found := self.get(approval_id, leader)) is None:
            return
        pending = found[0]
        own = _named(pending.id), approvals.c.run_id == pending.run_id
        same_call = approvals.c.call == call_id(pending.tool, pending.arguments)
        shared = same_call, approvals.c.run_id.in_(select(runs.c.id).where(*_of(pending.asker)))
        decision = {"decided_by": by.id, "reason": reason, "leader": leader}
        with self.database.write(wait=REQUEST_WAIT_SECONDS) as connection:
            if connection.scalar(select(exists().where(_can_be_given(), *own))):
                state = "approved" if approve else "refused"
                _rule(connection, state, _can_be_given(), *(shared if leader else own), **decision)

    @retried
    def expire(self, run_id: str | None = None) -> None:
        """Wake the runs, or this one, whose approval has waited too long or whose leader has stopped."""
        with self.database.write(wait=REQUEST_WAIT_SECONDS) as connection:
            whose = [approvals.c.run_id == run_id] if run_id else []
            _rule(connection, "expired", approvals.c.expires_at <= time.time(), *whose)
            _wake(connection, *([runs.c.id == run_id] if run_id else []))

    @retried
    def _select(self, *conditions: ColumnElement[bool]) -> list[Asked]:
        query = _ROWS.where(*conditions).order_by(approvals.c.expires_at, runs.c.started_at)
        with self.database.read() as connection:
            return [*map(_asked, connection.execute(query))]


def await_approval(connection: Connection, pending: Pending) -> None:
    """Add a run's wait. If the approval that it joins has been decided meanwhile, it shares that decision."""
    row = {"id": pending.id, "state": "waiting"}
    if others := connection.execute(select(approvals).where(_named(pending.id)).with_for_update()).all():
        row |= {"id": f"{pending.id}:{pending.run_id}", "joins": pending.id}
        if decided := next((other._mapping for other in others if other.decided_by), None):
            row |= {name: decided[name] for name in _DECISION}
    about = {"run_id": pending.run_id, "call": call_id(pending.tool, pending.arguments)}
    stored = {"pending": pending.model_dump(mode="json"), "expires_at": pending.expires_at}
    connection.execute(insert(approvals).values(**row, **about, **stored))


def withdraw(connection: Connection, run_ids: Collection[str]) -> None:
    """End these runs' waits as if they had run out, so that the next recovery finishes and settles them."""
    _rule(connection, "expired", approvals.c.run_id.in_(run_ids))


def _rule(connection: Connection, state: str, *conditions: ColumnElement[bool], **decision: str | None) -> None:
    """End the wait of these approvals, and wake their runs."""
    ruled = update(approvals).where(_WAITS, *conditions).values(state=state, decided_at=time.time(), **decision)
    rows = connection.execute(ruled.returning(approvals.c.run_id, approvals.c.leader)).all()
    if rows:
        _wake(connection, runs.c.id.in_([row.run_id for row in rows if row.leader in (None, row.run_id)]))


def _wake(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    """Make the paused runs that wait for nothing more unfinished and unheld, for any worker to take."""
    leader = runs.alias()
    is_led = exists().where(leader.c.id == approvals.c.leader, leader.c.state == "running")
    waits = exists().where(approvals.c.run_id == runs.c.id, _WAITS)
    follows = exists().where(approvals.c.run_id == runs.c.id, approvals.c.state == "approved", is_led)
    paused = update(runs).where(runs.c.state == "paused", ~waits, ~follows, *conditions)
    connection.execute(paused.values(state="running", answer=None))


def _named(approval_id: str) -> ColumnElement[bool]:
    return (approvals.c.id == approval_id) | (approvals.c.joins == approval_id)


def _of(asker: Principal) -> tuple[ColumnElement[bool], ...]:
    return runs.c.tenant == asker.tenant, runs.c.user_id == asker.id


def _can_be_given() -> ColumnElement[bool]:
    return _WAITS & (approvals.c.expires_at > time.time())


def _each_once(asked: list[Asked]) -> list[Asked]:
    """Of the runs that share an approval, the latest stands for them all."""
    return list({pending.id: (pending, ruling) for pending, ruling in asked}.values())


def _asked(row: Row[Any]) -> Asked:
    pending = Pending.model_validate({"asked_at": row.started_at, **row.pending})  # release 0.1 kept no time
    if row.state == "waiting":
        return pending, None
    decision = {"state": row.state, "by": row.decided_by, "at": row.decided_at, "reason": row.reason}
    leader = None if row.leader == row.run_id else row.leader
    return pending, Ruling(**decision, approval_id=pending.id, shared_with=leader)
