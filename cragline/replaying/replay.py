"""Replay: today's nodes and policies, with the gate answering from a trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from cragline.core.answer import Answer
from cragline.core.loop import run_sync
from cragline.graph.execution import Execution
from cragline.graph.extensions import Extension
from cragline.graph.settings import Settings
from cragline.graph.table import Table
from cragline.graph.technique import Technique
from cragline.graph.turn import FINISH
from cragline.replaying import differences
from cragline.replaying.whatif import WhatIf
from cragline.runtime.entries import Decided, Reserved
from cragline.runtime.gate import Diverged
from cragline.runtime.journal import Journal, bounds
from cragline.runtime.recorded import Departure, Recorded, only_reads
from cragline.runtime.run import Run
from cragline.runtime.trace import Trace

if TYPE_CHECKING:
    from cragline.agent import Agent
    from cragline.knowledge import Knowledge

Outcome = Literal["same", "same_answer", "changed", "stopped"]

_REDACTED = "The trace was redacted, which may be the cause."


class Changes(TypedDict, total=False):
    """What a replay may run with, in place of what was recorded."""

    #: By default, today's defaults with the recorded application's choices on top.
    settings: Settings | None
    #: Single settings by their dotted names: `{"grading.confident": 0.7}`.
    changes: Mapping[str, object]
    #: A chat model, as `Agent` takes one.
    model: Any
    #: For its settings, models, tools and knowledge.
    agent: "Agent | None"
    knowledge: "Knowledge | None"
    #: Make the reads that the trace does not hold. A write is never made.
    live: bool
    #: All of the run's extensions, if any was your own and `agent` is not given. Our techniques need no naming.
    extensions: Sequence[Extension | Technique] | None


@dataclass(frozen=True)
class Replay:
    #: `same_answer`: the asker would see no change. `stopped`: at a call that the trace does not hold.
    outcome: Outcome
    #: None when the replay stopped before its end.
    answer: Answer | None
    #: Where and how it left the recorded run, or None when it did not.
    difference: str | None = None
    node: str | None = None
    live_calls: int = 0

    @property
    def same(self) -> bool:
        return self.outcome == "same"


def replay(trace: Trace | str | Path, **changes: Unpack[Changes]) -> Replay:
    """Run a recorded run again, with no store, model, tool or network."""
    return run_sync(_replayed(_as_far_as_it_went(trace if isinstance(trace, Trace) else Trace.load(trace)), changes))


async def _replayed(trace: Trace, changes: Changes) -> Replay:
    what_if = WhatIf(**changes)
    settings = what_if.settings_for(trace.opening)
    opening = trace.opening.replace(setup=what_if.setup_for(trace.opening, settings))
    anywhere = any(changes.values()) or what_if.extensions is not None or opening.redacted
    table, live = what_if.table_for(trace.opening), what_if.outside(opening, settings)
    recorded = Recorded(trace, opening.setup, settings.budget, settings.retry, anywhere=anywhere, live=live)
    run = Run(opening, Journal(_never_settled(trace)))
    run.journal.bounds |= bounds(trace.entries)
    run.counts.recall(trace.entries, opening.setup)  # for the prompts that the recorded run did not make
    execution = Execution(run, settings, recorded)
    try:
        answer, stop = await _walk(execution, table), None
    except Diverged as diverged:
        answer, stop = None, next(one for one in recorded.departures if one.place == diverged.place)

    departure = next((one for one in recorded.departures if _counts(one, trace)), None)
    ending = answer and trace.answer and differences.other_answer(trace.answer, answer)
    unused = list(recorded.unused.values())
    found = differences.first_difference(trace.decisions, execution.decisions, departure, unused, ending or None)
    if found is None:
        return Replay("same", answer, live_calls=recorded.live_calls)
    notes = (
        differences.other_settings(opening.settings, settings.model_dump(mode="json")),
        differences.other_extensions(trace.opening.setup, table),
        _REDACTED if opening.redacted else None,
        _why_it_stopped(stop, what_if, execution) if stop else None,
    )
    text = "\n".join((found.text, *filter(None, notes)))
    return Replay(_outcome(trace.answer, answer), answer, text, found.node, recorded.live_calls)


async def _walk(execution: Execution, table: Table) -> Answer:
    """The graph's own table, without LangGraph, which would send the run to LangSmith where that is switched on."""
    name = table.first
    while name != FINISH:
        node, exits = table.nodes[name]
        name = await execution.visit(name, node)
        assert name in (*exits, FINISH), f"the graph has no edge to {name}"
    return await execution.finish()


def _as_far_as_it_went(trace: Trace) -> Trace:
    """A run that was ended from outside, when it was taken up again, replays like one that never ended."""
    if trace.answer is None or trace.answer.reason not in ("sources_withdrawn", "diverged"):
        return trace
    entries = (one for one in trace.entries if not (isinstance(one, Decided) and one.to == FINISH))
    return replace(trace, entries=tuple(entries), answer=None)


def _never_settled(trace: Trace) -> list[Reserved]:
    """What a dead worker reserved counts as spent."""
    settled = {record.place for record in trace.calls}
    return [one for one in trace.entries if isinstance(one, Reserved) and one.place not in settled]


def _counts(departure: Departure, trace: Trace) -> bool:
    """Not the calls that an unfinished run never came to, nor those that redaction renamed."""
    if departure.recorded or departure.obstacle:
        return True
    place = departure.place
    if trace.opening.redacted and any(one.request_hash == departure.asked.request_hash for one in trace.calls):
        return False
    return bool(trace.answer) or any((one.node, one.visit) == (place.node, place.visit) for one in trace.decisions)


def _why_it_stopped(stop: Departure, what_if: WhatIf, execution: Execution) -> str:
    where = f"Stopped in {stop.place.node}, at the {differences.call_name(stop.asked.kind, stop.asked.request_data)}"
    if not only_reads(stop.asked):
        return f"{where}, which a replay never makes."
    lacking = what_if.lacks(stop.asked, execution.run.opening.setup)
    flags = [flag for flag in (None if what_if.live else "--live", lacking) if flag]
    return f"{where}. To make it, add {' and '.join(flags)}."


def _outcome(was: Answer | None, now: Answer | None) -> Outcome:
    if now is None:
        return "stopped"
    return "same_answer" if was and _told(was) == _told(now) else "changed"


def _told(answer: Answer) -> object:
    quotes = [(cited.doc_id, cited.quote) for cited in answer.citations]
    return answer.status, answer.reason, answer.text, quotes, answer.effects
