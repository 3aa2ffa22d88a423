"""What keeps a suite from doing harm: a store of its own, stand-ins for writes, and a cap on spending."""

import inspect
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from cragline.agent import Agent, Internals
from cragline.core.budget import Spend
from cragline.core.errors import CraglineError, UsageError
from cragline.core.tools import Arguments, Reconciliation, ToolResult
from cragline.policies.effects import call_id
from cragline.runtime.balance import StandingBudget
from cragline.runtime.call import Attempt, Call
from cragline.runtime.entries import Place
from cragline.runtime.intercepting import Onward
from cragline.storage.database import Database
from cragline.storage.runs import Runs
from cragline.storage.tables import metadata
from cragline.tools.breaker import Breaker

#: US dollars, for a suite that names no cap.
DEFAULT_CAP_USD = 5.0

#: An agent; or a function that returns or yields one, or `(agent, state)`.
Subject = Agent | Callable[[], Any]
#: Describes the world that the agent's tools act on.
State = Callable[[], Any]


@contextmanager
def staged(subject: Subject) -> Iterator[tuple[Agent, State | None]]:
    with ExitStack() as stack:
        made: Any = subject
        if callable(subject):
            made = (contextmanager(subject) if inspect.isgeneratorfunction(subject) else subject)()
        if isinstance(made, AbstractContextManager) and not isinstance(made, Agent):
            made = stack.enter_context(made)
        agent, state = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
        if not isinstance(agent, Agent) or not (state is None or callable(state)):
            raise UsageError(
                f"A {type(made).__name__} cannot be evaluated; give an Agent, or a function that returns one or "
                "(agent, state)."
            )
        yield agent, state


def apart(agent: Agent, database: Database) -> Agent:
    """The agent, with its runs, approvals and ledger in `database`, which is emptied first.

    In the agent's own store a trial would leave approvals that someone could give, and unknown outcomes that block
    real writes.
    """
    with database.write() as connection:
        for table in reversed(metadata.sorted_tables):
            connection.execute(table.delete())
    retry = agent.settings.retry
    breaker = Breaker(time.monotonic, failures=retry.outages, cooldown=retry.cooldown)
    internals = Internals(agent)
    return internals.agent_with(replace(internals.world, runs=Runs(database), breaker=breaker))


class Occurrence(NamedTuple):
    """A call of a tool, or a visit to a node."""

    name: str
    arguments: Arguments


class Writes:
    """Stands in for tools, and counts the writes of one turn that reach their backend, whatever the agent is told."""

    def __init__(self, stubs: Mapping[str, str], *, are_real: bool) -> None:
        self.stubs, self.are_real = stubs, are_real
        #: A hand-off is not among them.
        self.landed: list[Occurrence] = []
        self._sent: Counter[str] = Counter()

    @property
    def duplicates(self) -> int:
        return self._sent.total() - len(self._sent)

    async def __call__(self, place: Place, call: Call[Any], onward: Onward, attempt: Attempt) -> Any:
        if call.kind not in ("tool", "reconcile"):
            return await onward(attempt)
        request: Any = call.request_data
        use = Occurrence(request["tool"], request["arguments"])
        card, key = attempt.world.tools[use.name].card, call_id(*use)
        if use.name in self.stubs or (card.effect == "write" and not self.are_real):
            result = ToolResult(text=self.stubs.get(use.name, "Done."))
            if call.kind == "reconcile":
                return (
                    Reconciliation(state="happened", result=result)
                    if self._sent[key]
                    else Reconciliation(state="never")
                )
        else:
            result = await onward(attempt)
        # A real call that timed out is seen to have landed only when the backend is asked about it.
        has_landed = call.kind == "tool" or (isinstance(result, Reconciliation) and result.state == "happened")
        is_known = self._sent[key] and (card.idempotent or call.kind == "reconcile")
        if card.effect == "write" and has_landed and not is_known:
            self._sent[key] += 1
            self.landed += [] if card.hands_off else [use]
        return result


class CapReached(CraglineError):
    """The suite may spend no more. The trial that meets this is not counted."""


class SuiteCap(StandingBudget):
    """No chat call of the suite starts unless its worst case fits, the judge's included."""

    def __init__(self, tokens: int | None = None, usd: float | None = None) -> None:
        super().__init__("The suite", tokens, DEFAULT_CAP_USD if usd is None else usd)
        self.usd = usd
        #: Which limit was met, in words.
        self.reached: str | None = None

    async def __call__(self, place: Place, call: Call[Any], onward: Onward, attempt: Attempt) -> Any:
        return await (self.within(call, lambda: onward(attempt)) if call.kind == "chat" else onward(attempt))

    def check_priced(self, name: str, price: object) -> None:
        if self.usd is not None and price is None:
            raise UsageError(f"The suite's cap is in dollars, but {name} has no known price; give one, or cap tokens.")

    def _hold(self, worst: Spend) -> None:
        if not self.reached and (refusal := self.reserve(worst)):
            tokens, usd = self.budget.max_tokens, self.budget.max_cost_usd
            self.reached = f"{tokens:,} tokens" if refusal.code == "max_tokens" else f"${usd:g}"
        if self.reached:
            raise CapReached(f"The suite reached its cap of {self.reached}.")
