"""The queries on the answer cache."""

import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, select

from cragline.storage.database import upsert
from cragline.storage.tables.answers import answers

#: How many of a scope's newest questions a match by meaning looks through.
RECENT = 2000


def find(connection: Connection, scope: str, effort: str | None, asked: str) -> dict[str, Any] | None:
    query = select(answers.c.entry).where(*_live(scope, effort), answers.c.asked == asked)
    entry: dict[str, Any] | None = connection.scalar(query.limit(1))
    return entry


def recent(connection: Connection, scope: str, effort: str | None) -> dict[str, list[str]]:
    """Questions, with their stems."""
    query = select(answers.c.question, answers.c.words).where(*_live(scope, effort), answers.c.question.is_not(None))
    rows = connection.execute(query.order_by(answers.c.expires_at.desc()).limit(RECENT))
    return {row.question: row.words.split() for row in rows}


def keep(connection: Connection, row: dict[str, Any], *, most: int) -> None:
    """Store an entry, and drop those that have expired and the tenant's oldest beyond `most`."""
    mine = answers.c.tenant == row["tenant"]
    last = select(answers.c.expires_at).where(mine).order_by(answers.c.expires_at.desc()).offset(most).limit(1)
    connection.execute(delete(answers).where(answers.c.expires_at <= time.time()))
    connection.execute(upsert(connection, answers).values(row).on_conflict_do_nothing())
    connection.execute(delete(answers).where(mine, answers.c.expires_at <= last.scalar_subquery()))


def empty(connection: Connection, tenant: str) -> None:
    connection.execute(delete(answers).where(answers.c.tenant == tenant))


def _live(scope: str, effort: str | None) -> list[ColumnElement[bool]]:
    same_effort = [answers.c.effort == effort] if effort else []
    return [answers.c.scope == scope, answers.c.expires_at > time.time(), *same_effort]
