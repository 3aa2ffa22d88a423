"""Replay: today's nodes and policies, with the gate answering from a trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from cragline.core.answer import Answer
from cragline.core.budget import Budget
from cragline.core.loop import run_sync
from cragline.core.record import salvaged
from cragline.graph.extensions import Extension, Technique
from cragline.graph.runner import Execution
from cragline.graph.settings import Settings
from cragline.graph.turn import FINISH
from cragline.graph.wiring import NodeTable
from cragline.policies.retry import Retry
from cragline.runtime.entries import FORMAT, RESUME, Decided, Entry, Reserved, Setup, is_of_this_release, release
from cragline.runtime.gate import Diverged
from cragline.runtime.journal import Journal, bounds
from cragline.runtime.run import Run
from cragline.runtime.trace import Trace
from cragline.traces import differences
from cragline.traces.differences import Difference
from cragline.traces.recorded import Departure, Recorded, only_reads
from cragline.traces.stand_in import StandIn
from cragline.traces.whatif import WhatIf, chosen, settings_as_data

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
    """How a replay ended, and how it differs from the recorded run."""

    #: `same_answer`: the asker would see no change. `stopped`: at a call that the trace does not hold.
    outcome: Outcome
    #: None when the replay stopped before its end.
    answer: Answer | None
    #: Where and how it left the recorded run, or None when it did not.
    difference: str | None = None
    node: str | None = None
    live_calls: int = 0
    #: The other release of cragline that recorded the run, or None when this one did.
    release: str | None = None
    #: The run as it went this time, to save in place of the recorded one. None when it stopped.
    trace: Trace | None = field(default=None, repr=False, compare=False)
    _only_cragline_changed: bool = field(default=False, repr=False)

    @property
    def same(self) -> bool:
        """Whether it passes as a test: nothing differs, or only cragline has changed and the answer has not."""
        return self.outcome == "same" or (self.outcome == "same_answer" and self._only_cragline_changed)


def replay(trace: Trace | str | Path, **changes: Unpack[Changes]) -> Replay:
    """Run a recorded run again, with no store, chat model, tool or network.

    A trace of this release must be followed call by call. One of another release stands in for the world, so that
    today's graph reaches an answer however its calls have changed.
    """
    trace = _as_far_as_it_went(trace if isinstance(trace, Trace) else Trace.load(trace))
    return run_sync(_Replaying(trace, changes).result())


def accept(result: Replay, path: Path) -> bool:
    """Write the replayed run over its trace, unless it stopped or nothing differs. Returns whether it did."""
    if result.trace is None or result.difference is None:
        return False
    result.trace.save(path)
    return True


class _Replaying:
    def __init__(self, trace: Trace, changes: Changes) -> None:
        was, what_if = trace.opening, WhatIf(**changes)
        self.trace, self.what_if = trace, what_if
        self.settings, self.table = what_if.settings_for(was), what_if.table_for(was)
        self.opening = was.replace(setup=what_if.setup_for(was, self.settings))
        self.is_what_if = any(changes.values()) or what_if.extensions is not None
        #: Whether the application's own choices are as recorded, so that any difference is cragline's.
        self.is_as_chosen = (
            differences.is_same_choice(was, _data(chosen(was)), _data(self.settings))
            and differences.is_same_setup(was.setup, self.opening.setup)
            and not differences.other_extensions(was.setup, self.table)
        )

    async def result(self) -> Replay:
        was = self.trace.opening
        has_other_defaults = not was.redacted and differences.other_settings(was.settings, _data(chosen(was)))
        was_changed_midway = any(decision.node == RESUME for decision in self.trace.decisions)
        if has_other_defaults or was_changed_midway or not is_of_this_release(was):
            return await self._standing_in()
        exact = await self._exactly()
        # With nothing else to blame, the code has changed and its version has not, as between two commits.
        given = self.what_if
        has_own_parts = given.extensions is not None or given.agent or given.knowledge or given.live
        if not exact.same and self.is_as_chosen and not (was.redacted or has_own_parts):
            return await self._standing_in()
        return exact

    async def _exactly(self) -> Replay:
        anywhere = self.is_what_if or self.opening.redacted
        recorded = Recorded(*self._parts, anywhere=anywhere, live=self.what_if.outside(self.opening, self.settings))
        execution = self._execution(recorded)
        try:
            answer, stop = await _walk(execution, self.table), None
        except Diverged as diverged:
            answer, stop = None, next(one for one in recorded.departures if one.place == diverged.place)
        again = self._recorded_again(execution.run.journal.entries, answer)
        if (found := self._first_difference(recorded, execution, answer)) is None:
            return Replay("same", answer, live_calls=recorded.live_calls, trace=again)
        why = _why_it_stopped(stop, self.what_if, execution) if stop else None
        text = "\n".join(filter(None, (found.text, *self._notes(), why)))
        outcome = _outcome(self.trace.answer, answer)
        return Replay(outcome, answer, text, found.node, recorded.live_calls, trace=again if answer else None)

    async def _standing_in(self) -> Replay:
        was, live = self.trace.opening, self.what_if.outside(self.opening, self.settings)
        world = StandIn(*self._parts, live=live, local_models=self.what_if.local_models)
        execution = self._execution(world)
        answer, entries = await _walk(execution, self.table), execution.run.journal.entries
        # A run that had not ended has no answer to compare, and is recorded again as far as the trace answers.
        if self.trace.answer is None and world.answered is not None:
            again = self._recorded_again(entries[: world.answered], None)
        else:
            again = self._recorded_again(entries, answer)
        other = None if is_of_this_release(was) else was.version
        result = Replay("same", answer, live_calls=world.live_calls, release=other, trace=again)
        if (found := self._first_difference(world, execution, answer)) is None:
            return result
        outcome = _outcome(self.trace.answer or answer, answer)
        lines = (*differences.across_releases(self.trace, world, answer), *self._notes())
        result = replace(result, difference="\n".join(filter(None, lines)), node=found.node)
        return replace(result, outcome=outcome, _only_cragline_changed=self.is_as_chosen)

    @property
    def _parts(self) -> tuple[Trace, Setup, Budget, Retry]:
        return self.trace, self.opening.setup, self.settings.budget, self.settings.retry

    def _execution(self, recorded: Recorded) -> Execution:
        run = Run(self.opening, Journal(_never_settled(self.trace)))
        run.journal.bounds |= bounds(self.trace.entries)
        run.counts.recall(self.trace.entries, self.opening.setup)  # for the prompts that the recorded run did not make
        return Execution(run, self.settings, recorded, self.table)

    def _first_difference(self, recorded: Recorded, execution: Execution, answer: Answer | None) -> Difference | None:
        trace = self.trace
        departure = next((one for one in recorded.departures if _counts(one, trace)), None)
        ending = differences.other_answer(trace.answer, answer) if answer and trace.answer else None
        unused = list(recorded.unused.values())
        return differences.first_difference(trace.decisions, execution.decisions, departure, unused, ending)

    def _notes(self) -> tuple[str | None, ...]:
        was = self.trace.opening
        _, dropped = salvaged(Settings, was.chosen)
        return (
            differences.other_settings(was.settings, _data(self.settings)),
            f"Chosen then, and no longer possible: {', '.join(dropped)}." if dropped else None,
            differences.other_extensions(was.setup, self.table),
            _REDACTED if was.redacted else None,
        )

    def _recorded_again(self, entries: Sequence[Entry], answer: Answer | None) -> Trace:
        was = self.opening
        opening = was.replace(
            format=FORMAT,
            version=release(),
            first_version=was.first_version or was.version,
            setup=was.setup.replace(extensions=self.table.names, techniques=self.table.techniques),
            **settings_as_data(self.settings),
        )
        known = bounds([*self.trace.entries, *entries])
        kept = (entry.replace(bounds={} if number else known) for number, entry in enumerate(entries))
        return Trace(opening, tuple(kept), answer)


def _data(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json")


async def _walk(execution: Execution, table: NodeTable) -> Answer:
    """The graph's own table, without LangGraph, which would send the run to LangSmith where that is switched on."""
    name = table.first
    while name != FINISH:
        name = await execution.visit(name)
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
    if trace.opening.redacted and any(map(departure.asked.matches, trace.calls)):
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
    return "same_answer" if was and differences.told(was) == differences.told(now) else "changed"
