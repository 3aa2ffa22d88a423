"""Reading the store: one small row for each run, so that no more than one trace is held at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.runtime.trace import Trace, stored_trace
from cragline.storage.database import Database
from cragline.storage.runs import Runs
from cragline.storage.tables.feedback import feedback
from cragline.storage.tables.runs import runs
from cragline.telemetry import measures


@dataclass(frozen=True)
class RunRow:
    run_id: str
    at: float
    variant: str
    asker: Principal
    #: As it was searched for, so a follow-up stands alone. Empty for small talk and for requests to tools.
    question: str
    work: measures.Work
    outcome: measures.RunOutcome | None
    scores: dict[str, float]
    helpful: bool | None
    comment: str


def rows(database: Database, since: float, tenant: str | None) -> Iterator[RunRow]:
    """Oldest first."""
    whose = [runs.c.tenant == tenant] if tenant else []
    query = select(runs.c.id, runs.c.started_at, feedback.c.helpful, feedback.c.comment).outerjoin(feedback)
    query = query.where(runs.c.started_at >= since, runs.c.state != "erased", *whose).order_by(runs.c.started_at)
    with database.read() as connection:
        found = connection.execute(query).all()
    for run_id, at, helpful, comment in found:
        try:
            trace = stored_trace(Runs(database), run_id)
        except UsageError:
            continue  # erased since it was listed, or of a newer format
        yield RunRow(
            run_id=run_id,
            at=at,
            variant=measures.variant(trace.opening),
            asker=trace.opening.principal,
            question=_question(trace),
            work=measures.work(trace),
            outcome=measures.outcome(trace),
            scores=_scores(trace),
            helpful=helpful,
            comment=comment or "",
        )


def _question(trace: Trace) -> str:
    searched = (str(call.request["query"]) for call in trace.calls if measures.is_search(call))
    is_looked_up = (outcome := measures.outcome(trace)) and outcome.cache in ("hit", "faq")
    return " ".join(next(searched, trace.opening.question if is_looked_up else "").split())[:500]


def _scores(trace: Trace) -> dict[str, float]:
    """A cached answer has none, or its scores would count once for each time that it was served."""
    topics: list[Any] = [decision.notes["topic"] for decision in trace.decisions if "topic" in decision.notes]
    if not topics or trace.answer is None:
        return {}
    scores = {
        "relevance": topics[-1]["chance"],
        "confidence": trace.answer.confidence,
        "support": min((claim.support for claim in trace.answer.claims), default=None),
    }
    return {name: score for name, score in scores.items() if score is not None}
