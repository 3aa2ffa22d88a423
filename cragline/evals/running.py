"""Running a suite: every scenario, several times, several at once, against one agent or several in turn."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from statistics import fmean
from typing import Any, TypedDict, Unpack

from cragline.agent import Agent, Internals
from cragline.core.errors import UsageError
from cragline.evals import judging, scoring
from cragline.evals.causes import cause_at_the_end, first_cause
from cragline.evals.customer import next_message
from cragline.evals.expectations import unmet, unmet_at_the_end
from cragline.evals.files import file_name
from cragline.evals.loading import check_names, load
from cragline.evals.observed import Observed
from cragline.evals.report import Report
from cragline.evals.sandbox import CapReached, State, Subject, SuiteCap, apart, staged
from cragline.evals.scenario import Customer, Scenario
from cragline.evals.trial import Playthrough, Trial, check_fit
from cragline.models.chat import ChatModel
from cragline.runtime.credentials import mask
from cragline.storage.database import Database
from cragline.testing import Fault, FaultSchedule

Suite = str | Path | Iterable[Scenario]


class SuiteOptions(TypedDict, total=False):
    """How a suite is played."""

    #: Of each scenario, by default one, with the seeds from `seed` up.
    trials: int
    seed: int
    #: Added to each scenario's own.
    faults: Sequence[Fault]
    #: Call the real write tools. Otherwise each replies "Done.", or with the scenario's stub.
    allow_writes: bool
    #: Trials at once, by default four.
    concurrency: int
    #: For all the suite's chat calls together. Without `cap_usd`, the cap is $5.
    cap_tokens: int | None
    cap_usd: float | None
    #: A chat model that rules on support, in place of the local checker.
    judge: Any
    #: A chat model that plays the customer of each scenario with a goal.
    customer: Any
    scorers: Mapping[str, scoring.Scorer] | None
    #: The `k` of the retrieval scores, by default 10.
    cutoff: int
    #: A folder for the traces.
    out: str | Path | None
    #: Is given the number of trials that are done, and of all.
    progress: Callable[[int, int], None]


def evaluate(agent: Subject, suite: Suite, **options: Unpack[SuiteOptions]) -> Report:
    """Play a suite of scenarios against an agent, and return the report.

    `agent` may be a function, called for each trial, that returns or yields an agent or `(agent, state)`.

    Example:
        report = evaluate(agent, "scenarios.yaml", trials=3)
        assert not report.failures
    """
    return reports({"": agent}, suite, **options)[""]


def reports(
    subjects: Mapping[str, Subject],
    suite: Suite,
    *,
    trials: int = 1,
    seed: int = 0,
    faults: Sequence[Fault] = (),
    allow_writes: bool = False,
    concurrency: int = 4,
    cap_tokens: int | None = None,
    cap_usd: float | None = None,
    judge: Any = None,
    customer: Any = None,
    scorers: Mapping[str, scoring.Scorer] | None = None,
    cutoff: int = 10,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> dict[str, Report]:
    """One for each subject, all of the same trials. With `out`, each one's traces go under its `file_name`."""
    if min(trials, concurrency, cutoff) < 1:
        raise UsageError("trials, concurrency and cutoff must each be at least 1.")
    if stray := [name for name, scorer in (scorers or {}).items() if not callable(scorer)]:
        raise UsageError(f"The scorer {stray[0]} cannot be called; give a function of a trace and what was expected.")
    scenarios = load(suite) if isinstance(suite, str | Path) else [Scenario.model_validate(one) for one in suite]
    check_names(scenarios)
    cap = SuiteCap(cap_tokens, cap_usd)
    judge, customer = (
        model if isinstance(model, ChatModel | None) else ChatModel(model) for model in (judge, customer)
    )
    runners = {
        name: _Runner(subject, faults, allow_writes, cap, judge, customer, scorers or {}, cutoff, _folder(name, out))
        for name, subject in subjects.items()
    }
    for runner in runners.values():
        runner.check(scenarios)
    plan = _plan(scenarios, range(seed, seed + trials), list(runners))
    done, fault = _play(runners, plan, concurrency, progress)
    notes = {f"Scenarios are {one.origin}." for one in scenarios if one.origin == "model-written"}
    if len(runners) > 1 and (at_once := min(concurrency, len(plan))) > 1:
        notes.add(f"Seconds were taken with {at_once} trials at once.")
    if why := fault or (cap.reached and f"at its cap of {cap.reached}"):
        notes.add(f"The suite stopped {why}, after {len(done)} of {len(plan)} trials.")
    return {
        name: Report(
            trials=tuple(each[name] for each in done),
            planned=len(plan),
            tokens=cap.spent.tokens,
            cost_usd=cap.spent.cost_usd,
            notes=tuple(sorted({*notes, *runner.notes, *(() if why else runner.idle_faults(scenarios))})),
        )
        for name, runner in runners.items()
    }


def _folder(name: str, out: str | Path | None) -> Path | None:
    return Path(out) / (name and file_name(name)) if out else None


def _plan(scenarios: Sequence[Scenario], seeds: range, names: list[str]) -> list[tuple[Scenario, int, list[str]]]:
    """Round by round, so that a suite which meets its cap has tried every scenario about as often."""
    return [(one, seed, in_turn(names, index + seed)) for seed in seeds for index, one in enumerate(scenarios)]


def in_turn(names: Sequence[str], number: int) -> list[str]:
    """An order and then its reverse, rotating: whoever comes later finds the caches warm, ours and the provider's."""
    first = number // 2 % len(names)
    return [*names[first:], *names[:first]][:: -1 if number % 2 else 1]


def _play(
    runners: Mapping[str, "_Runner"],
    plan: Sequence[tuple[Scenario, int, list[str]]],
    concurrency: int,
    progress: Callable[[int, int], None],
) -> tuple[list[dict[str, Trial]], str | None]:
    """The trials that every runner finished, and what error ended the suite. One that comes first is raised."""
    done, errors = [], list[tuple[Scenario, Exception]]()

    def each(scenario: Scenario, seed: int, order: list[str]) -> dict[str, Trial] | None:
        try:
            return None if errors else {name: runners[name].trial(stores, scenario, seed) for name in order}
        except CapReached:
            return None
        except Exception as error:  # what has been paid for is still reported
            errors.append((scenario, error))
            return None

    with _stores(min(concurrency, len(plan))) as stores, ThreadPoolExecutor(concurrency) as pool:
        for runner in runners.values() if len(runners) > 1 and plan else ():
            runner.warm_up(stores, plan[-1][0])
        for count, trials in enumerate(pool.map(lambda job: each(*job), plan), 1):
            done += [trials] if trials else []
            progress(count * len(runners), len(plan) * len(runners))
    for scenario, error in errors:
        if not done:
            raise error
        return done, mask(f"on {type(error).__name__} in {scenario.name!r} ({str(error).rstrip('.'):.200})")
    return done, None


@dataclass(frozen=True)
class _Runner:
    subject: Subject
    faults: Sequence[Fault]
    allow_writes: bool
    cap: SuiteCap
    judge: ChatModel | None
    customer: ChatModel | None
    scorers: Mapping[str, scoring.Scorer]
    cutoff: int
    out: Path | None
    notes: set[str] = field(default_factory=set)
    #: Each fault that struck, after its scenario's name.
    struck: set[tuple[str, Fault]] = field(default_factory=set)

    def check(self, scenarios: Sequence[Scenario]) -> None:
        for scenario in (scenario for scenario in scenarios if scenario.customer):
            if self.customer is None:
                raise UsageError(
                    f"Scenario {scenario.name!r} has a goal; name a chat model to play its customer, "
                    "with customer= or --customer."
                )
            self.cap.check_priced(self.customer.card.name, self.customer.card.price)
            self.notes.add(f"Customers were played by {self.customer.card.name}.")
        with staged(self.subject) as (agent, state):
            world = Internals(agent).world
            for model in world.chat.values():
                self.cap.check_priced(model.card.name, model.card.price)
            cards = {name: tool.card for name, tool in world.tools.items()}
            for scenario in scenarios:
                check_fit(scenario, (*scenario.faults, *self.faults), agent, cards, state)

    def warm_up(self, stores: SimpleQueue[Database], scenario: Scenario) -> None:
        """A trial that is not counted, for what only a first run pays: imports, connections, a server's loading."""
        with suppress(CapReached):
            unseen = replace(self, faults=(), allow_writes=False, judge=None, out=None, notes=set(), struck=set())
            unseen.trial(stores, scenario.replace(faults=()), 0)

    def trial(self, stores: SimpleQueue[Database], scenario: Scenario, seed: int) -> Trial:
        if self.cap.reached:
            raise CapReached
        store = stores.get()
        try:
            with staged(self.subject) as (agent, state):
                return self._judged(scenario, seed, apart(agent, store), state)
        finally:
            stores.put(store)

    def _judged(self, scenario: Scenario, seed: int, agent: Agent, state: State | None) -> Trial:
        models, faults = Internals(agent).world.models, (*scenario.faults, *self.faults)
        supports = judging.by_judge(self.judge, self.cap) if self.judge else judging.by_checker(models.draft_checker)
        schedule = FaultSchedule(faults, seed=f"{scenario.name} {seed}")
        turns, scores, verdict = [], dict[str, tuple[float, ...]](), dict[str, Any]()
        speaker = partial(next_message, self.customer, self.cap) if self.customer else None
        conversation = Playthrough(scenario, agent, state, schedule, self.cap, speaker, allow_writes=self.allow_writes)
        for seen in conversation:
            turns.append(seen)
            marks = scoring.scored(seen, models, supports, self.scorers, self.cutoff)
            scores |= {name: (*scores.get(name, ()), mark) for name, mark in marks.items()}
            self.notes.update(self._notes(seen, marks))
            missed = unmet(seen, marks)
            if scenario.customer:
                missed.pop("status", None)  # after a turn that failed, a customer can ask again
            if missed:
                where = f"Turn {len(turns)}: " * (len(scenario.turns) != 1)
                failures = tuple(where + sentence for sentences in missed.values() for sentence in sentences)
                verdict = {"failures": failures, "cause": first_cause(seen, missed, agent.knowledge)}
                break
        if scenario.customer and not verdict:
            verdict = _at_the_end(scenario.customer, conversation, turns, scores)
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
                whose = "the same checker that the agent uses locally, so they cannot show its mistakes"
            elif self.judge.card.name in [card.name for card in setup.chat_models.values()]:
                whose = f"{self.judge.card.name}, which the agent uses too"
            else:
                whose = self.judge.card.name
            yield f"Faithfulness and the citation scores come from {whose}."
        if not marks.keys().isdisjoint(scoring.BY_RERANKER):
            yield "Answer and context relevance come from the same reranker that the agent uses."
        if setup.techniques and setup.model is None:
            yield "An agent has techniques and no chat model, so any that need one did nothing."
        if seen.writes.landed and not self.allow_writes:
            yield "Writes were simulated: no write tool was called."

    def _save(self, name: str, seed: int, turns: Sequence[Observed]) -> Iterator[str]:
        for number, turn in enumerate(turns, 1) if self.out else ():
            assert self.out
            turn.trace.save(self.out / (file := f"traces/{file_name(name)}-{seed}-{number}.jsonl"))
            yield file


def _at_the_end(
    customer: Customer, conversation: Playthrough, turns: Sequence[Observed], scores: Mapping[str, Sequence[float]]
) -> dict[str, Any]:
    """The failures of a customer's whole conversation and their cause, if there are any."""
    means = {name: fmean(marks) for name, marks in scores.items()}
    missed = unmet_at_the_end(customer.expect, turns, conversation.state(customer.expect), means)
    if conversation.was_cut_short:
        missed["turns"] = [f"The customer had not finished after max_turns={customer.max_turns}."]
    failures = tuple(sentence for sentences in missed.values() for sentence in sentences)
    return {"failures": failures, "cause": cause_at_the_end(turns, missed)} if missed else {}


@contextmanager
def _stores(count: int) -> Iterator[SimpleQueue[Database]]:
    with tempfile.TemporaryDirectory(prefix="cragline-eval-") as folder, ExitStack() as stack:
        stores: SimpleQueue[Database] = SimpleQueue()
        for number in range(count):
            stores.put(stack.enter_context(closing(Database(Path(folder) / str(number)))))
        yield stores
