"""Prometheus metrics, counted from each trace that an agent hands its observers."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy.exc import SQLAlchemyError

from cragline.core.budget import Spend
from cragline.core.errors import CraglineError
from cragline.runtime.entries import Opening
from cragline.runtime.trace import Trace
from cragline.telemetry import health, measures

if TYPE_CHECKING:
    from cragline.knowledge import Knowledge

#: Of each label. Applications name their own variants, nodes and errors, and every value is a series for good.
MAX_VALUES = 50

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)
_COUNTERS = {
    "runs": ("Runs that ended.", "status"),
    "refusals": ("Runs that ended without an answer.", "reason"),
    "pauses": ("Times that a run stopped to wait for approval.",),
    "claims": ("Sentences that a chat model drafted, shown or not.", "verdict"),
    "verifying_calls": ("Verifying calls that were due, by whether the judge was believed.", "result"),
    "tokens": ("Tokens of chat calls.", "model", "type"),
    "cost_usd": ("US dollars spent on chat models whose price is known.", "model"),
    "cache": ("Look-ups in the FAQ and the answer cache.", "result"),
    "unknown_outcomes": ("Writes that may or may not have happened when their run ended.",),
    "searches": ("Searches, by whether the index had every change.", "index"),
    "stepped_down": ("Runs made with cheaper settings, as under overload.",),
}


class Metrics:
    """An observer: `agent.observers.append(Metrics(knowledge))`. With `knowledge`, it reports on the store too.

    It keeps a registry of its own, unless it is given one such as `prometheus_client.REGISTRY`.

    After 50 values of a label, new values count as `other`. A chat call that was cut off counts as its worst case.
    """

    def __init__(self, knowledge: "Knowledge | None" = None, *, registry: CollectorRegistry | None = None) -> None:
        self.registry = registry = CollectorRegistry() if registry is None else registry
        self._counters = {
            name: Counter(f"cragline_{name}", about, ["variant", *labels], registry=registry)
            for name, (about, *labels) in _COUNTERS.items()
        }
        self._shed = Counter("cragline_shed", "Requests turned away before a run began.", ["reason"], registry=registry)
        self._run_seconds = Histogram(
            "cragline_run_seconds", "Active time of a run.", ["variant"], buckets=_SECONDS, registry=registry
        )
        self._stage_seconds = Histogram(
            "cragline_stage_seconds",
            "A run's time in a node.",
            ["variant", "stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._values: dict[str, set[str]] = defaultdict(set)
        self._naming = threading.Lock()
        if knowledge is not None:
            registry.register(_Store(knowledge))

    def __call__(self, trace: Trace) -> None:
        """Count a run that has ended or paused."""
        variant = measures.variant(trace.opening)
        self._count_work(variant, measures.work(trace, since=measures.resumed_at(trace)))
        if outcome := measures.outcome(trace):
            self._count_outcome(variant, outcome)
            for stage, seconds in measures.work(trace).stages.items():
                self._stage_seconds.labels(**self._bounded(variant=variant, stage=stage)).observe(seconds)
        else:
            self._add("pauses", variant=variant)

    def __cragline_spent__(self, opening: Opening, model: str, spend: Spend) -> None:
        """The agent calls this after each attempt at a chat call, whatever becomes of its run."""
        variant = measures.variant(opening)
        self._add("tokens", spend.input_tokens, variant=variant, model=model, type="input")
        self._add("tokens", spend.output_tokens, variant=variant, model=model, type="output")
        self._add("cost_usd", spend.cost_usd, variant=variant, model=model)

    def shed(self, reason: str) -> None:
        """Count a request that was turned away, and so has no trace."""
        self._shed.labels(**self._bounded(reason=reason)).inc()

    def exposition(self) -> tuple[bytes, str]:
        """The body and the content type of a reply to a scrape. It reads the store, so it blocks."""
        return generate_latest(self.registry), CONTENT_TYPE_PLAIN_0_0_4

    def _count_work(self, variant: str, work: measures.Work) -> None:
        # Adding nothing still starts a series, without which Prometheus would not see its first rise.
        for verdict in ("supported", "doubtful", "unsupported"):
            self._add("claims", work.verdicts.count(verdict), variant=variant, verdict=verdict)
        for result in measures.VERIFYING_RESULTS:
            self._add("verifying_calls", work.verifying.count(result), variant=variant, result=result)
        self._add("searches", work.searches - work.stale_searches, variant=variant, index="current")
        self._add("searches", work.stale_searches, variant=variant, index="stale")

    def _count_outcome(self, variant: str, outcome: measures.RunOutcome) -> None:
        self._run_seconds.labels(**self._bounded(variant=variant)).observe(outcome.seconds)
        self._add("runs", variant=variant, status=outcome.status)
        self._add("unknown_outcomes", outcome.unknown_outcomes, variant=variant)
        self._add("stepped_down", outcome.stepped_down, variant=variant)
        if outcome.refusal:
            self._add("refusals", variant=variant, reason=outcome.refusal)
        if outcome.cache:
            self._add("cache", variant=variant, result=outcome.cache)

    def _add(self, counter: str, amount: float = 1, /, **labels: str) -> None:
        self._counters[counter].labels(**self._bounded(**labels)).inc(amount)

    def _bounded(self, **labels: str) -> dict[str, str]:
        with self._naming:
            for label, value in labels.items():
                if len(self._values[label]) < MAX_VALUES:
                    self._values[label].add(value)
            return {label: value if value in self._values[label] else "other" for label, value in labels.items()}


class _Store(Collector):
    """Read at each scrape. A store that is down must not take the other metrics with it."""

    def __init__(self, knowledge: "Knowledge") -> None:
        self._knowledge = knowledge

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            readings = health.readings(self._knowledge)
        except (CraglineError, SQLAlchemyError):
            readings = []
        yield GaugeMetricFamily("cragline_store_up", "Whether the store and its index answered.", bool(readings))
        for name, about, value in readings:
            if value is not None:
                yield GaugeMetricFamily(f"cragline_{name}", about, value)
