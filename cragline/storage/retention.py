"""Dropping the journals of old runs."""

import time

from sqlalchemy import ColumnElement, delete, exists, func, select, update

from cragline.storage.database import Database
from cragline.storage.runs import ERASED, PARTS
from cragline.storage.tables.effects import effects, parent_tasks
from cragline.storage.tables.limits import rates
from cragline.storage.tables.runs import runs

#: Each transaction is short, so that workers can go on committing.
_RUNS_AT_ONCE = 200


def prunable(database: Database, before: float, tenant: str | None) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(runs).where(*_old(before, tenant))) or 0


def prune(database: Database, before: float, tenant: str | None) -> int:
    """Drop the finished runs that began before a time, in one tenant or in all, and return how many there were.

    A run that can be asked for again keeps a row of ids, or a retried request would start afresh and act twice.
    """
    can_be_retried = runs.c.request_id.is_not(None) | exists().where(parent_tasks.c.run_id == runs.c.id)
    blank = update(runs).values(**ERASED)
    with database.write() as connection:  # a full bucket is as good as none
        connection.execute(delete(rates).where(rates.c.full_at < time.time()))
    count = 0
    while True:
        with database.write() as connection:
            ids = connection.scalars(select(runs.c.id).where(*_old(before, tenant)).limit(_RUNS_AT_ONCE)).all()
            connection.execute(delete(runs).where(runs.c.id.in_(ids), ~can_be_retried))
            connection.execute(blank.where(runs.c.id.in_(ids)))
            for table in PARTS:
                connection.execute(delete(table).where(table.c.run_id.in_(ids)))
        if not ids:
            return count
        count += len(ids)


def _old(before: float, tenant: str | None) -> list[ColumnElement[bool]]:
    """Whoever settles a write of unknown outcome needs its trace."""
    is_in_doubt = exists().where(effects.c.run_id == runs.c.id, effects.c.outcome == "unknown")
    whose = [runs.c.tenant == tenant] if tenant else []
    return [runs.c.state == "finished", runs.c.started_at < before, ~is_in_doubt, *whose]
