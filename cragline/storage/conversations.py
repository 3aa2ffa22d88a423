"""One asker's runs, read as conversations. Every query here is bound to that asker."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, RowMapping, case, delete, exists, func, select, update

from cragline.core.principal import Principal
from cragline.storage import runs as stored
from cragline.storage.approvals import withdraw
from cragline.storage.database import Database
from cragline.storage.tables.answers import answers
from cragline.storage.tables.effects import effects
from cragline.storage.tables.feedback import feedback
from cragline.storage.tables.runs import runs

_QUESTION = runs.c.opening["question"].as_string()


@dataclass(frozen=True)
class ConversationStore:
    database: Database
    asker: Principal

    def latest(self, limit: int, before: float | None = None) -> list[RowMapping]:
        """The most recently used first, each with its first question for a title."""
        updated_at = func.max(runs.c.started_at).label("updated_at")
        counts = func.count().label("turns"), func.count(case((runs.c.state == "paused", 1))).label("waiting")
        threads = (
            select(runs.c.thread_id, updated_at, *counts, func.min(runs.c.turn).label("first"))
            .where(self._theirs, runs.c.thread_id.is_not(None))
            .group_by(runs.c.thread_id)
            .having(*([] if before is None else [updated_at < before]))
            .order_by(updated_at.desc())
            .limit(limit)
            .subquery()
        )
        title = func.substr(_QUESTION, 1, 120).label("title")
        query = (
            select(*threads.c["thread_id", "updated_at", "turns", "waiting"], title)
            .join(runs, (runs.c.thread_id == threads.c.thread_id) & (runs.c.turn == threads.c.first))
            .order_by(threads.c.updated_at.desc())
        )
        return self._rows(query)

    def turns(self, thread_id: str, limit: int, before: int | None = None) -> list[RowMapping]:
        """The latest, oldest first."""
        earlier = [] if before is None else [runs.c.turn < before]
        return self._turns(runs.c.thread_id == thread_id, *earlier, limit=limit)[::-1]

    def turn(self, run_id: str) -> RowMapping | None:
        return next(iter(self._turns(runs.c.id == run_id, limit=1)), None)

    def delete(self, thread_id: str) -> bool:
        """Whether there was one. A turn that sent a write only leaves it: who approved that must stay on record."""
        turns = select(runs.c.id).where(self._theirs, runs.c.thread_id == thread_id)
        cached = delete(answers).where(answers.c.tenant == self.asker.tenant)
        with self.database.write() as connection:
            # Locked first, so that none of them can send a write between the look at the ledger and its erasure.
            if not (found := connection.scalars(turns.with_for_update()).all()):
                return False
            wrote = runs.c.id.in_(turns.correlate(None)), exists().where(effects.c.run_id == runs.c.id)
            leaving = update(runs).where(*wrote).values(thread_id=None, turn=None)
            kept = set(connection.scalars(leaving.returning(runs.c.id)))
            withdraw(connection, kept)
            connection.execute(cached.where(answers.c.entry["run_id"].as_string().in_(turns)))
            stored.erase_runs(connection, set(found) - kept)
        return True

    def latest_request(self, first: str, last: str) -> RowMapping | None:
        """The run with the highest request id from `first` to `last`, erased or not."""
        may_have_happened = exists().where(effects.c.run_id == runs.c.id, effects.c.outcome != "failed")
        query = (
            select(*runs.c["request_id", "state", "started_at"], may_have_happened.label("wrote"))
            .filter_by(tenant=self.asker.tenant, user_id=self.asker.id)
            .where(runs.c.request_id.between(first, last))
        )
        with self.database.read() as connection:
            return connection.execute(query.order_by(runs.c.request_id.desc()).limit(1)).mappings().first()

    @property
    def _theirs(self) -> ColumnElement[bool]:
        return (runs.c.tenant == self.asker.tenant) & (runs.c.user_id == self.asker.id) & (runs.c.state != "erased")

    def _turns(self, *conditions: ColumnElement[bool], limit: int) -> list[RowMapping]:
        named = runs.c.id.label("run_id"), _QUESTION.label("question"), runs.c.started_at.label("asked_at")
        under_way = ((runs.c.state == "running") & stored.will_finish()).label("under_way")
        query = select(*named, *runs.c["turn", "request_id", "answer"], under_way, *feedback.c["helpful", "comment"])
        return self._rows(query.outerjoin(feedback).where(*conditions).order_by(runs.c.turn.desc()).limit(limit))

    def _rows(self, query: Any) -> list[RowMapping]:
        with self.database.read() as connection:
            return list(connection.execute(query.where(self._theirs)).mappings())
