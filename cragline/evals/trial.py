"""One playing of one scenario, and its record."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from cragline.agent import Agent
from cragline.core.answer import Answer
from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.evals.causes import Cause
from cragline.evals.observed import Observed
from cragline.evals.sandbox import State, SuiteCap, Writes
from cragline.evals.scenario import Customer, Expect, Scenario, Turn
from cragline.graph.prompts import Prompts
from cragline.graph.turn import FINISH
from cragline.graph.verifier import PURPOSE as VERIFY
from cragline.runtime.intercepting import intercepting
from cragline.storage.leases import LeaseLost
from cragline.testing import Fault, FaultSchedule
from cragline.testing.faults import REMOTE

#: Nodes of the graph that are in no answer's path.
_NO_STEPS = ("__start__", "begin", FINISH)


class Trial(Record):
    """The result of playing one scenario once."""

    scenario: str
    seed: int
    #: What was not as expected. A trial ends with its first turn that fails.
    failures: tuple[str, ...] = ()
    cause: Cause | None = None
    #: The last turn's.
    question: str = ""
    answer: str = ""
    #: Each score's value in every turn that it applies to.
    scores: dict[str, tuple[float, ...]] = {}
    faults: tuple[str, ...] = ()
    #: Chat calls, searches and tool calls; and those of them that did not go right the first time.
    steps: int = 0
    stumbles: int = 0
    #: What the run needed in order to go on: `retrying`, `checking`, `resuming`.
    helped_by: tuple[str, ...] = ()
    duplicates: int = 0
    overruns: int = 0
    model_calls: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    #: Files, one a turn, from the report's folder.
    traces: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every expectation was met."""
        return not self.failures

    @classmethod
    def of(cls, turns: Sequence[Observed], **fields: Any) -> "Trial":
        costs = [turn.answer.usage.cost_usd for turn in turns]
        helps = {
            "retrying": any(call.retried or call.kind == "reconcile" for turn in turns for call in turn.steps),
            "checking": any(turn.was_corrected for turn in turns),
            "resuming": any(fault.kind == "crash" for turn in turns for fault in turn.injected),
        }
        return cls(
            question=turns[-1].trace.opening.question,
            answer=turns[-1].answer.text,
            faults=tuple(f"{fault.kind} at {fault.place}" for turn in turns for fault in turn.injected),
            steps=sum(len(turn.steps) for turn in turns),
            stumbles=sum(len(turn.stumbles) for turn in turns),
            helped_by=tuple(name for name, helped in helps.items() if helped),
            duplicates=sum(turn.writes.duplicates for turn in turns),
            overruns=sum(bool(turn.overruns()) for turn in turns),
            model_calls=sum(turn.answer.usage.model_calls for turn in turns),
            tokens=sum(int(turn.spent("tokens") or 0) for turn in turns),
            cost_usd=None if None in costs else sum(filter(None, costs)),
            seconds=sum(turn.answer.usage.seconds for turn in turns),
            **fields,
        )


#: Gives a customer's next message from the goal and the conversation so far, or nothing to end it.
Speaker = Callable[[str, Sequence[tuple[str, str]]], str]


class Playthrough:
    """One playing of a scenario. Iterating asks each turn, only when the one before has been taken."""

    def __init__(
        self,
        scenario: Scenario,
        agent: Agent,
        state: State | None,
        faults: FaultSchedule,
        cap: SuiteCap,
        speaker: Speaker | None,
        *,
        allow_writes: bool,
    ) -> None:
        self._scenario, self._agent, self._state, self._faults, self._cap = scenario, agent, state, faults, cap
        self._speaker, self._allow_writes = speaker, allow_writes
        self._said: list[tuple[str, str]] = []
        #: True when the customer had more to say after the last turn that was allowed.
        self.was_cut_short = False

    def __iter__(self) -> Iterator[Observed]:
        scenario, faults = self._scenario, self._faults
        for turn in self._customers_turns(scenario.customer) if scenario.customer else scenario.turns:
            writes, earlier = Writes(scenario.stubs, are_real=self._allow_writes), len(faults.injected)
            history = [*scenario.history, *self._said] if scenario.history else None
            with faults, intercepting(self._cap, writes):
                answer = _answered(turn, scenario, self._agent, history)
            self._said += [("user", turn.ask), ("assistant", answer.text)]
            trace, state = self._agent.trace(answer.run_id), self.state(turn.expect)
            yield Observed(turn.expect, trace, answer, writes, faults.injected[earlier:], state)

    def state(self, expect: Expect) -> JsonValue:
        """The world as it is now, if `expect` asks about it."""
        if expect.state is None:
            return None
        world = to_jsonable_python(self._state()) if self._state else None
        if not isinstance(world, dict):
            raise UsageError(f"The agent's state function gave a {type(world).__name__}; have it return a dict.")
        return world

    def _customers_turns(self, customer: Customer) -> Iterator[Turn]:
        assert self._speaker
        before = [(message.role, message.content) for message in self._scenario.history]
        if not (message := customer.ask or self._speaker(customer.goal, before)):
            raise UsageError(f"The customer of {self._scenario.name!r} said nothing; give a first message as `ask`.")
        for _ in range(customer.max_turns):
            yield customer.turn(message)
            if not (message := self._speaker(customer.goal, [*before, *self._said])):
                return
        self.was_cut_short = True


def _answered(turn: Turn, scenario: Scenario, agent: Agent, history: list[Any] | None) -> Answer:
    asking: Any = {"principal": scenario.principal, "where": scenario.where, "history": history}
    request_id = uuid.uuid4().hex
    while True:
        with suppress(LeaseLost):  # the worker has crashed, and the same request takes its run over
            answer = agent.ask(turn.ask, thread_id="trial", request_id=request_id, **asking)
            while (pending := answer.pending) and turn.approve is not None:
                approver = Principal(id="approver", tenant=pending.asker.tenant, roles=pending.roles or ["approver"])
                answer = agent.resume(answer.run_id, approval_id=pending.id, approve=turn.approve, principal=approver)
            return answer


def check_fit(
    scenario: Scenario, faults: Sequence[Fault], agent: Agent, cards: Mapping[str, Any], state: State | None
) -> None:
    """Raise `UsageError` if the scenario names a node, tool or argument that the agent lacks. `cards` are its tools.

    A misspelt name would make a fault that never strikes, or forbid what can never happen.
    """

    def check(what: str, named: Any, known: Sequence[str]) -> None:
        if (stray := next((name for name in named if name not in known), None)) is not None:
            choice = f"use one of {', '.join(known)}" if known else "the agent has none"
            raise UsageError(f"Scenario {scenario.name!r} names the {what} {stray!r}; {choice}.")

    places = {kind: kind for kind in REMOTE} | dict.fromkeys((*Prompts.model_fields, VERIFY), "chat")
    for fault in faults:
        anywhere, tools = fault.replace(at=None), dict.fromkeys(cards, "tool")
        known = [name for name, kind in (*places.items(), *tools.items()) if anywhere.can_strike(kind, name)]
        check("place", [fault.at] if fault.at else [], known)
    check("tool", scenario.stubs, list(cards))
    for expect in scenario.expectations:
        check("node", dict(expect.nodes.uses), [node for node in agent.graph.nodes if node not in _NO_STEPS])
        for name, arguments in (*expect.tools.uses, *(use for one in expect.effects or () for use in one.items())):
            check("tool", [name], [card.name for card in cards.values() if not card.hands_off])
            if not cards[name].parameters.get("additionalProperties"):
                check(f"{name} argument", arguments, list(cards[name].parameters.get("properties") or arguments))
        if expect.state is not None and state is None:
            raise UsageError(f"Scenario {scenario.name!r} expects a state; name a function that gives (agent, state).")
