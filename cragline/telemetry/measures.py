"""What is measured of a run. Metrics, spans and reports all read it here, so they cannot disagree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cragline.core.budget import Spend
from cragline.knowledge.search import BEHIND
from cragline.runtime.entries import Called, Opening
from cragline.runtime.trace import Trace
from cragline.traces.viewer.story import NodeVisit, visits

#: The judge was believed, misjudged a canary, gave no usable rulings, could not be reached, or did not fit.
VERIFYING_RESULTS = ("trusted", "canary", "nonsense", "failed", "no_room")


class Stage(NamedTuple):
    """One visit of a node, in the run's active seconds."""

    visit: NodeVisit
    start: float
    end: float


@dataclass(frozen=True)
class Work:
    """What some stretch of a run did. Those of a run's stretches add up to the whole."""

    #: Seconds in each node that made a call, over all its visits.
    stages: dict[str, float]
    spend: Spend
    #: The verdict on each sentence that a chat model drafted, whether or not it was shown.
    verdicts: tuple[str, ...]
    #: What became of each verifying call that was due: one of `VERIFYING_RESULTS`.
    verifying: tuple[str, ...]
    searches: int
    #: Searches of an index that lacked some of the catalogue's changes.
    stale_searches: int


@dataclass(frozen=True)
class RunOutcome:
    """How a run ended."""

    status: str
    #: Why there was no answer, when there was none.
    refusal: str | None
    seconds: float
    #: `hit`, `faq` or `miss`; None when the cache is off, or is not for such a question.
    cache: str | None
    unknown_outcomes: int
    stepped_down: bool


def variant(opening: Opening) -> str:
    return str(opening.settings.get("variant") or "default")


def outcome(trace: Trace) -> RunOutcome | None:
    """None while the run waits for approval, or is unfinished."""
    if (answer := trace.answer) is None or answer.pending:
        return None
    return RunOutcome(
        status=answer.status,
        refusal=None if answer.status == "answered" else answer.reason or answer.status,
        seconds=answer.usage.seconds,
        cache=_cache(trace),
        unknown_outcomes=sum(effect.outcome == "unknown" for effect in answer.effects),
        stepped_down=bool(trace.opening.settings.get("cuts")),
    )


def work(trace: Trace, *, since: int = 0) -> Work:
    """Of the journal's entries from number `since` on."""
    seconds: dict[str, float] = defaultdict(float)
    spend = Spend()
    verdicts: dict[str, str] = {}
    verifying: list[str] = []
    searches: list[Any] = []
    for visit, start, end in stages(trace, since=since):
        if visit.calls:
            seconds[visit.node] += end - start
        spend = sum([one.spend for one in visit.calls] + [one.spend for one in visit.lost], spend)
        # By their text, since a repaired draft lists the first one's sentences again.
        verdicts |= {claim["text"]: claim["verdict"] for claim in visit.claims}
        if visit.decision and "verifier" in visit.decision.notes:
            verifying.append(str(visit.decision.notes["verifier"]))
        searches += [call.result for call in visit.calls if is_search(call) and call.result]
    stale = sum(BEHIND in found.get("notes", ()) for found in searches)
    return Work(dict(seconds), spend, tuple(verdicts.values()), tuple(verifying), len(searches), stale)


def is_search(call: Called) -> bool:
    """Reading more of a document that was found is recorded with the same kind, and asks nothing of the index."""
    return call.kind == "search" and not call.request.keys() & {"wholes", "document"}


def stages(trace: Trace, *, since: int = 0) -> Iterator[Stage]:
    """Each runs from the end of the one before it to the end of its own last call."""
    start = max((entry.at for entry in trace.entries[:since]), default=0.0)
    for visit in visits(replace(trace, entries=trace.entries[since:])):
        end = max(start, visit.at)
        yield Stage(visit, start, end)
        start = end


def resumed_at(trace: Trace) -> int:
    """How many of the journal's entries an observer has had already, when the run last paused.

    The journal itself tells, so it does not matter which worker saw the pause.
    """
    pauses = {one.place: n for n, one in enumerate(trace.entries, 1) if isinstance(one, Called) and _waits(one)}
    ends = sorted(pauses.values())
    if trace.answer and trace.answer.pending:
        ends = ends[:-1]
    return max(ends, default=0)


def _waits(call: Called) -> bool:
    return call.kind == "approval" and call.result is None and not call.failure


def _cache(trace: Trace) -> str | None:
    if trace.answer and trace.answer.basis == "faq":
        return "faq"
    if trace.answer and trace.answer.cached:
        return "hit"
    return "miss" if any(call.kind == "cache" for call in trace.calls) else None
