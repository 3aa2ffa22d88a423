"""The measures of many runs, added up."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cragline.core.record import Record
from cragline.reports.rows import RunRow


class Latency(Record):
    p50: float
    p95: float


class Totals(Record):
    """Counts, not shares, so that they can be added and held against the metrics."""

    runs: int
    #: Those that wait for approval, are still going, or were left by their caller. Only their work is counted.
    unfinished: int
    statuses: dict[str, int]
    refusals: dict[str, int]
    claims: dict[str, int]
    verifying_calls: dict[str, int]
    seconds: Latency | None
    stage_seconds: dict[str, Latency]
    input_tokens: int
    output_tokens: int
    cost_usd: float
    cache: dict[str, int]
    unknown_outcomes: int
    searches: int
    stale_searches: int
    stepped_down: int
    helpful: int
    unhelpful: int


def totals(rows: Sequence[RunRow]) -> Totals:
    ended = [row.outcome for row in rows if row.outcome]
    spends = [row.work.spend for row in rows]
    stages: dict[str, list[float]] = {}
    for stage, seconds in (stage for row in rows if row.outcome for stage in row.work.stages.items()):
        stages.setdefault(stage, []).append(seconds)
    return Totals(
        runs=len(rows),
        unfinished=len(rows) - len(ended),
        statuses=_counted([outcome.status for outcome in ended]),
        refusals=_counted([outcome.refusal for outcome in ended]),
        claims=_counted([verdict for row in rows for verdict in row.work.verdicts]),
        verifying_calls=_counted([result for row in rows for result in row.work.verifying]),
        seconds=_latency([outcome.seconds for outcome in ended]) if ended else None,
        stage_seconds={stage: _latency(seconds) for stage, seconds in stages.items()},
        input_tokens=sum(spend.input_tokens for spend in spends),
        output_tokens=sum(spend.output_tokens for spend in spends),
        cost_usd=round(sum(spend.cost_usd for spend in spends), 9),
        cache=_counted([outcome.cache for outcome in ended]),
        unknown_outcomes=sum(outcome.unknown_outcomes for outcome in ended),
        searches=sum(row.work.searches for row in rows),
        stale_searches=sum(row.work.stale_searches for row in rows),
        stepped_down=sum(outcome.stepped_down for outcome in ended),
        helpful=sum(row.helpful is True for row in rows),
        unhelpful=sum(row.helpful is False for row in rows),
    )


def _counted(names: Sequence[str | None]) -> dict[str, int]:
    return dict(Counter(filter(None, names)).most_common())


def _latency(seconds: Sequence[float]) -> Latency:
    p50, p95 = np.percentile(seconds, [50, 95]).round(4)
    return Latency(p50=p50, p95=p95)
