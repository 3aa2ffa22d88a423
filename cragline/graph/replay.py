"""Replay: today's graph and policies, with the gate answering from a trace."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from cragline.core.answer import Answer
from cragline.core.loop import run_sync
from cragline.graph.bridge import Bridge
from cragline.graph.execution import Execution
from cragline.graph.settings import Settings
from cragline.graph.wiring import Graph, build
from cragline.runtime.call import Call
from cragline.runtime.entries import Place
from cragline.runtime.gate import Diverged, Gate
from cragline.runtime.journal import Journal
from cragline.runtime.run import Run
from cragline.runtime.trace import Trace


@dataclass(frozen=True)
class Replay:
    #: None when the replay stopped before its end.
    answer: Answer | None
    #: Where and how it left the recorded run, or None when it did not.
    difference: str | None

    @property
    def same(self) -> bool:
        return self.difference is None


def replay(trace: Trace | str | Path, *, settings: Settings | None = None) -> Replay:
    """Run a recorded run again, with no store, model, tool or network.

    The settings are today's defaults with the recorded application's choices on top, unless others are given.
    """
    return run_sync(_replay(trace if isinstance(trace, Trace) else Trace.load(trace), settings))


async def _replay(trace: Trace, settings: Settings | None) -> Replay:
    run = Run(trace.opening, Journal(trace.entries))
    execution = Execution(run, settings or Settings.model_validate(trace.opening.chosen), _unrecorded)
    try:
        output = await _graph().ainvoke({"messages": []}, context={"execution": execution})  # type: ignore[call-overload]
    except Diverged as diverged:
        crashed_here = trace.answer is None and diverged.recorded is None
        return Replay(None, None if crashed_here else str(diverged))
    answer = Answer.model_validate(output["answer"])
    changed = [name for name, value in answer if trace.answer and value != getattr(trace.answer, name)]
    return Replay(answer, f"The answer differs in {', '.join(changed)}." if changed else None)


async def _unrecorded(gate: Gate, place: Place, call: Call[Any]) -> NoReturn:
    raise Diverged(place, call, None)


@cache
def _graph() -> Graph:
    async def never(_: object) -> NoReturn:
        raise AssertionError("a replay brings its own execution")

    return build(Bridge(never))
