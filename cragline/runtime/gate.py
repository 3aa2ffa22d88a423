"""The gate. Every call that a node makes to the outside world takes the same steps, in the same order:

    reserve budget → in the journal already? → call, with retries → record → settle budget

A live result is read back from its record like a replayed one, so a node cannot tell the two apart.
"""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, TypeVar, cast

from cragline.core.budget import Budget, Spend
from cragline.core.errors import CallError, CraglineError, OutOfBudget
from cragline.core.record import digest
from cragline.runtime.balance import Balance
from cragline.runtime.call import Call
from cragline.runtime.counts import ChatCall, Counts
from cragline.runtime.entries import Called, Place
from cragline.runtime.journal import Journal

T = TypeVar("T")

#: Makes a call that the journal does not hold, starting from a reservation of its worst case.
Outside = Callable[["Gate", Place, Call[Any]], Awaitable[Called]]


class Diverged(CraglineError):
    """The code asks for something other than what the journal holds at this place."""

    def __init__(self, place: Place, asked: Call[Any], recorded: Called | None) -> None:
        found = f"another {recorded.kind} request" if recorded else "no call"
        super().__init__(f"{place} asks for a {asked.kind} call, where the journal has {found}.")
        self.place, self.asked, self.recorded = place, asked, recorded


class Gate:
    """Passes each call of one run through its budget and its journal, and makes those that the journal lacks."""

    def __init__(self, budget: Budget, journal: Journal, outside: Outside, counts: Counts | None = None) -> None:
        self.balance = Balance(budget)
        self.journal = journal
        #: Active seconds when the latest call ended: the time that nodes may decide by, since a replay has it too.
        self.seconds = 0.0
        self._outside, self._counts = outside, counts or Counts()

    def bounded(self, place: Place, call: Call[T]) -> Call[T]:
        """Return the call with the tightest known worst case, or with the one that the journal holds for it."""
        if not isinstance(call, ChatCall):
            return call
        key = digest([str(place), call.job, call.request_hash])[:16]
        if key not in self.journal.bounds:
            self.journal.add_bound(key, self._counts.most_input_tokens(call))
        return cast(Call[T], call.within(self.journal.bounds[key]))

    async def gather(self, calls: Sequence[tuple[Place, Call[T]]]) -> list[T | CallError]:
        """Make calls in parallel. All reserve, in order, before any starts, so timing cannot decide who is refused."""
        refusals = [self.balance.reserve(call.worst) for _, call in calls]
        passes = [self._pass(place, call, refusal) for (place, call), refusal in zip(calls, refusals, strict=True)]
        if len(passes) == 1:
            return [await passes[0]]
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(one) for one in passes]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [task.result() for task in tasks]

    def play_back(self, call: Call[Any], record: Called) -> Called:
        """Charge a reserved call at its recorded cost, stream the recorded text, and return the record."""
        self.balance.settle(call.worst, record.spend)
        if call.on_text and record.streamed:
            call.on_text(record.streamed)
        return record

    async def _pass(self, place: Place, call: Call[T], refusal: OutOfBudget | None) -> T | CallError:
        if refusal:
            return refusal
        record = self.journal.find(place)
        if not isinstance(record, Called) or self._is_stale(record, call):
            record = await self._outside(self, place, call)
            self.journal.add(record)
            if call.is_paid:
                await self.journal.commit()
        elif not call.matches(record):
            raise Diverged(place, call, record)
        else:
            self.play_back(call, record)
        self.seconds = max(self.seconds, record.at)
        if record.failure:
            return record.failure.exception()
        if isinstance(call, ChatCall):
            self._counts.learn(call, call.read(record.result))
        return call.read(record.result)

    def _is_stale(self, record: Called, call: Call[T]) -> bool:
        if call.ask_again is None or self.journal.lease is None or not call.matches(record):
            return False
        return record.failure is not None or call.ask_again(call.read(record.result))


class Step:
    """A node's access to the gate and the budget during one visit. It numbers the node's calls."""

    def __init__(self, gate: Gate, node: str, visit: int, branch: str = "") -> None:
        self._gate, self.node, self.visit, self._branch = gate, node, visit, branch
        self._calls = self._sparing = 0

    async def call(self, call: Call[T]) -> T:
        """Make one call and return its result, or raise its `CallError`."""
        [outcome] = await self.gather([call])
        if isinstance(outcome, CallError):
            raise outcome
        return outcome

    async def gather(self, calls: Sequence[Call[T]]) -> list[T | CallError]:
        """Make calls in parallel, and return the result or the error of each."""
        if self._sparing:
            calls = [replace(call, spare_seconds=max(call.spare_seconds, self._half_time)) for call in calls]
        calls = [self._bounded(call) for call in calls]
        first, self._calls = self._calls + 1, self._calls + len(calls)
        return await self._gate.gather([(self._place(ordinal), call) for ordinal, call in enumerate(calls, first)])

    def branch(self, name: str) -> Self:
        """Return a step that numbers its calls separately, for free calls that run beside this step's."""
        branch = copy.copy(self)
        branch._branch, branch._calls = f"{self._branch}/{name}" if self._branch else name, 0
        return branch

    def aside(self) -> Self:
        """Return a branch with a name of its own, for work that may be done twice in the same way."""
        self._calls += 1
        return self.branch(f"aside-{self._calls}")

    @contextmanager
    def sparing(self) -> Iterator[None]:
        """Mark the calls in this block as optional. They are cancelled at half of `max_seconds`."""
        self._sparing += 1
        try:
            yield
        finally:
            self._sparing -= 1

    def worst(self, call: Call[Any]) -> Spend:
        """Return what making this call would reserve now."""
        return self._bounded(call).worst

    def fits_window(self, call: Call[Any]) -> bool:
        """Return whether a chat call's prompt and output cap fit its model's context window."""
        bounded = self._bounded(call)
        return not isinstance(bounded, ChatCall) or bounded.fits_window

    def broken_limit(self, more: Spend) -> str | None:
        """Return the name of the limit that spending `more` would break, if any."""
        return self._gate.balance.broken_limit(more)

    def charge(self, spend: Spend) -> None:
        """Spend on something that is not a call, such as an iteration."""
        if refusal := self._gate.balance.reserve(spend):
            raise refusal
        self._gate.balance.settle(spend, spend)

    @property
    def spent(self) -> Spend:
        """What the run has spent so far."""
        return self._gate.balance.spent

    @property
    def iterations_left(self) -> int:
        """How many more rounds of retrieval the budget allows."""
        return self._gate.balance.budget.max_iterations - self.spent.iterations

    @property
    def bytes_left(self) -> int:
        """How many more bytes the run may take in."""
        return self._gate.balance.budget.max_bytes - self.spent.bytes

    @property
    def seconds_left(self) -> float:
        """The active seconds that were left when the latest call ended. A replay sees the same number."""
        return self._gate.balance.budget.max_seconds - self._gate.seconds

    @property
    def has_time_to_spare(self) -> bool:
        """Whether more than half of `max_seconds` is left."""
        return self.seconds_left > self._half_time

    @property
    def _half_time(self) -> float:
        return self._gate.balance.budget.max_seconds / 2

    def _bounded(self, call: Call[T]) -> Call[T]:
        return self._gate.bounded(self._place(self._calls + 1), call)

    def _place(self, ordinal: int) -> Place:
        return Place(node=self.node, visit=self.visit, branch=self._branch, ordinal=ordinal)
