"""Running a suite: every scenario, several times, several at once."""

import inspect
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from cragline.agent import Agent
from cragline.core.errors import UsageError
from cragline.core.record import digest
from cragline.evals import judging, scoring
from cragline.evals.causes import first_cause
from cragline.evals.expectations import unmet
from cragline.evals.loading import check_names, load
from cragline.evals.observed import Observed
from cragline.evals.report import Report
from cragline.evals.sandbox import Cap, CapReached, apart
from cragline.evals.scenario import Scenario
from cragline.evals.trial import State, Trial, played
from cragline.models.chat import ChatModel
from cragline.storage.database import Database
from cragline.testing import Fault, FaultSchedule


def evaluate(
    agent: Agent | Callable[[], Any],
    suite: str | Path | Iterable[Scenario],
    *,
    trials: int = 1,
    seed: int = 0,
    faults: Sequence[Fault] = (),
    allow_writes: bool = False,
    concurrency: int = 4,
    cap_tokens: int | None = None,
    cap_usd: float | None = None,
    judge: Any = None,
    scorers: Mapping[str, scoring.Scorer] | None = None,
    cutoff: int = 10,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Report:
    """Play each scenario `trials` times, with the seeds from `seed` up.

    Args:
        agent: An agent; or a function, called for each trial, that returns or yields one or `(agent, state)`.
        faults: Added to each scenario's own.
        allow_writes: Call the real write tools. Otherwise each replies "Done.", or with the scenario's stub.
        cap_tokens, cap_usd: For all the suite's chat calls together. Without `cap_usd`, the cap is $5.
        judge: A chat model that rules on support, in place of the agent's own checker.
        cutoff: The `k` of the retrieval scores.
        out: A folder for the traces.
    """
    if min(trials, concurrency, cutoff) < 1:
        raise UsageError("trials, concurrency and cutoff must each be at least 1.")
    if stray := [name for name, scorer in (scorers or {}).items() if not callable(scorer)]:
        raise UsageError(f"The scorer {stray[0]} cannot be called; give a function of a trace and what was expected.")
    scenarios = load(suite) if isinstance(suite, str | Path) else [Scenario.model_validate(one) for one in suite]
    check_names(scenarios)
    cap, judge = Cap(cap_tokens, cap_usd), judge if isinstance(judge, ChatModel | None) else ChatModel(judge)
    runner = _Runner(agent, faults, allow_writes, cap, judge, scorers or {}, cutoff, Path(out) if out else None)
    # Round by round, so that a suite which meets its cap has tried every scenario about as often.
    plan = [(scenario, seed + number) for number in range(trials) for scenario in scenarios]
    done = []
    with _stores(min(concurrency, len(plan))) as stores, ThreadPoolExecutor(concurrency) as pool:
        for count, trial in enumerate(pool.map(lambda job: runner.trial(stores, *job), plan), 1):
            done += [trial] if trial else []
            progress(count, len(plan))
    notes = runner.notes | {f"Scenarios are {one.origin}." for one in scenarios if one.origin == "model-written"}
    if cap.reached:
        notes.add(f"The suite stopped at its cap of {cap.reached}, after {len(done)} of {len(plan)} trials.")
    else:
        notes.update(runner.idle_faults(scenarios))
    spent: dict[str, Any] = {"tokens": cap.spent.tokens, "cost_usd": cap.spent.cost_usd}
    return Report(trials=tuple(done), planned=len(plan), notes=tuple(sorted(notes)), **spent)


@dataclass(frozen=True)
class _Runner:
    source: Agent | Callable[[], Any]
    faults: Sequence[Fault]
    allow_writes: bool
    cap: Cap
    judge: ChatModel | None
    scorers: Mapping[str, scoring.Scorer]
    cutoff: int
    out: Path | None
    notes: set[str] = field(default_factory=set)
    #: Each fault that struck, after its scenario's name.
    struck: set[tuple[str, Fault]] = field(default_factory=set)

    def trial(self, stores: SimpleQueue[Database], scenario: Scenario, seed: int) -> Trial | None:
        if self.cap.reached:
            return None
        store = stores.get()
        try:
            with staged(self.source) as (agent, state):
                return self._judged(scenario, seed, apart(agent, store), state)
        except CapReached:
            return None
        finally:
            stores.put(store)

    def _judged(self, scenario: Scenario, seed: int, agent: Agent, state: State | None) -> Trial:
        for model in agent._world.chat.values():
            self.cap.check_priced(model.card.name, model.card.price)
        models, faults = agent._world.models, (*scenario.faults, *self.faults)
        supports = judging.by_judge(self.judge, self.cap) if self.judge else judging.by_checker(models.checker)
        schedule = FaultSchedule(faults, seed=f"{scenario.name} {seed}")
        turns, scores, verdict = [], dict[str, tuple[float, ...]](), dict[str, Any]()
        for seen in played(scenario, agent, state, schedule, self.cap, allow_writes=self.allow_writes):
            turns.append(seen)
            marks = scoring.scored(seen, models, supports, self.scorers, self.cutoff)
            scores |= {name: (*scores.get(name, ()), mark) for name, mark in marks.items()}
            self.notes.update(self._notes(seen, marks))
            if missed := unmet(seen, marks):
                where = f"Turn {len(turns)}: " * (len(scenario.turns) > 1)
                failures = tuple(where + sentence for sentences in missed.values() for sentence in sentences)
                verdict = {"failures": failures, "cause": first_cause(seen, missed, agent.knowledge)}
                break
        self.struck.update((scenario.name, fault) for fault in schedule.struck)
        traces = tuple(self._save(scenario.name, seed, turns))
        return Trial.of(turns, scenario=scenario.name, seed=seed, scores=scores, traces=traces, **verdict)

    def idle_faults(self, scenarios: Sequence[Scenario]) -> Iterator[str]:
        """A pass says nothing about a fault that never came."""
        anywhere = {fault for _, fault in self.struck}
        idle = [(fault, "any scenario") for fault in self.faults if fault not in anywhere]
        idle += [(own, repr(one.name)) for one in scenarios for own in one.faults if (one.name, own) not in self.struck]
        for fault, where in idle:
            yield f"The fault {fault.kind}{f' at {fault.at}' * bool(fault.at)} never struck in {where}."

    def _notes(self, seen: Observed, marks: Mapping[str, float]) -> Iterator[str]:
        setup = seen.trace.opening.setup
        if not marks.keys().isdisjoint(scoring.BY_CHECKER):
            if self.judge is None:
                whose = "the same checker that the agent uses, so they cannot show its mistakes"
            elif self.judge.card.name in [card.name for card in (setup.model, setup.judge) if card]:
                whose = f"{self.judge.card.name}, which the agent uses too"
            else:
                whose = self.judge.card.name
            yield f"Faithfulness and the citation scores come from {whose}."
        if not marks.keys().isdisjoint(scoring.BY_RERANKER):
            yield "Answer and context relevance come from the same reranker that the agent uses."
        if seen.writes.landed and not self.allow_writes:
            yield "Writes were simulated: no write tool was called."

    def _save(self, name: str, seed: int, turns: Sequence[Observed]) -> Iterator[str]:
        stem = f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:60].strip('-')}-{digest(name)[:6]}-{seed}".lstrip("-")
        for number, turn in enumerate(turns, 1) if self.out else ():
            assert self.out
            turn.trace.save(self.out / (file := f"traces/{stem}-{number}.jsonl"))
            yield file


@contextmanager
def staged(source: Any) -> Iterator[tuple[Agent, State | None]]:
    with ExitStack() as stack:
        made = source
        if callable(source):
            made = (contextmanager(source) if inspect.isgeneratorfunction(source) else source)()
        if isinstance(made, AbstractContextManager) and not isinstance(made, Agent):
            made = stack.enter_context(made)
        agent, state = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
        if not isinstance(agent, Agent) or not (state is None or callable(state)):
            raise UsageError(
                f"A {type(made).__name__} cannot be evaluated; give an Agent, or a function that returns one or "
                "(agent, state)."
            )
        yield agent, state


@contextmanager
def _stores(count: int) -> Iterator[SimpleQueue[Database]]:
    with tempfile.TemporaryDirectory(prefix="cragline-eval-") as folder, ExitStack() as stack:
        stores: SimpleQueue[Database] = SimpleQueue()
        for number in range(count):
            stores.put(stack.enter_context(closing(Database(Path(folder) / str(number)))))
        yield stores
