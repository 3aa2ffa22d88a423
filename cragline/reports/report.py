"""The report, as data."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeVar

from cragline.core.record import Record
from cragline.knowledge import catalogue
from cragline.models.local import MULTILINGUAL, Models
from cragline.reports.drift import Drift, drift
from cragline.reports.questions import Asked, Meanings, unanswered
from cragline.reports.rows import RunRow, rows
from cragline.reports.totals import Totals, totals
from cragline.storage.database import Database
from cragline.telemetry import health

T = TypeVar("T")
Period = Literal["hour", "day", "week"]


class VariantReport(Record):
    totals: Totals
    #: By the start of each period that had runs, in UTC.
    trend: dict[datetime, Totals]
    #: The middle of the time from its first run to its last. Drift compares the two sides.
    halfway: datetime
    drift: dict[str, Drift]


class Complaint(Record):
    run_id: str
    variant: str
    question: str
    comment: str


class TrendReport(Record):
    format: int = 1
    #: None for all of them.
    tenant: str | None
    since: datetime
    by: Period
    documents_updated: datetime | None
    unsettled_writes: int
    variants: dict[str, VariantReport]
    unanswered: list[Asked]
    #: The latest thumbs down and comments, those with a comment first.
    complaints: list[Complaint]


def report(
    database: Database, *, since: float, tenant: str | None, by: Period | None = None, top: int = 10
) -> TrendReport:
    found = list(rows(database, since, tenant))
    with database.read() as connection:
        updated, unsettled = health.documents_updated(connection, tenant), health.unsettled_writes(connection, tenant)
        live = catalogue.state(connection).live
    # Never the store's own embedder: it may be a hosted one, and the cosines in use here were chosen for these two.
    models = Models.multilingual() if live and live.embedder == MULTILINGUAL["embedder"] else Models()
    meanings, by = Meanings(models.embedder.embed_query), by or _fitting(found)
    variants = sorted(_grouped(found, lambda row: row.variant).items(), key=lambda item: -len(item[1]))
    return TrendReport(
        tenant=tenant,
        since=_time(since),
        by=by,
        documents_updated=None if updated is None else _time(updated),
        unsettled_writes=unsettled,
        variants={name: _variant(own, by, meanings) for name, own in variants},
        unanswered=unanswered(found, meanings, top),
        complaints=_complaints(found)[:top],
    )


def _variant(own: Sequence[RunRow], by: Period, meanings: Meanings) -> VariantReport:
    halfway = (own[0].at + own[-1].at) / 2
    earlier, later = [row for row in own if row.at < halfway], [row for row in own if row.at >= halfway]
    return VariantReport(
        totals=totals(own),
        trend={start: totals(some) for start, some in _grouped(own, lambda row: _start(row.at, by)).items()},
        halfway=_time(halfway),
        drift=drift(earlier, later, meanings),
    )


def _complaints(found: Sequence[RunRow]) -> list[Complaint]:
    unhappy = [row for row in found if row.helpful is False or (row.helpful is None and row.comment)]
    return [
        Complaint(run_id=row.run_id, variant=row.variant, question=row.question, comment=row.comment)
        for row in sorted(unhappy, key=lambda row: (not row.comment, -row.at))
    ]


def _fitting(found: Sequence[RunRow]) -> Period:
    days = (found[-1].at - found[0].at) / 86400 if found else 0
    return "hour" if days <= 1 else "day" if days <= 31 else "week"


def _start(at: float, by: Period) -> datetime:
    hour = _time(at).replace(minute=0, second=0)
    day = hour.replace(hour=0)
    return {"hour": hour, "day": day, "week": day - timedelta(days=day.weekday())}[by]


def _grouped(found: Sequence[RunRow], key: Callable[[RunRow], T]) -> dict[T, list[RunRow]]:
    groups: dict[T, list[RunRow]] = {}
    for row in found:
        groups.setdefault(key(row), []).append(row)
    return groups


def _time(at: float) -> datetime:
    return datetime.fromtimestamp(max(int(at), 0), UTC)
