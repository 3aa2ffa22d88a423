"""Counting spending and reservations against a budget."""

import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cragline.core.budget import Budget, Spend
from cragline.core.errors import CallError, OutOfBudget
from cragline.policies.budget import broken_limit
from cragline.runtime.call import Call

T = TypeVar("T")


class Balance:
    """What all of a run's calls have spent, and what is reserved for those in flight."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.spent = Spend()
        self._held: list[Spend] = []

    def broken_limit(self, more: Spend) -> str | None:
        """Return the name of the limit that spending `more` would break, if any."""
        return broken_limit(self.budget, sum(self._held, self.spent), more)

    def reserve(self, worst: Spend) -> OutOfBudget | None:
        """Reserve `worst`, or return the error that says which limit it does not fit."""
        if limit := self.broken_limit(worst):
            return OutOfBudget(f"The next step does not fit {limit}={getattr(self.budget, limit)}.", code=limit)
        self._held.append(worst)
        return None

    def settle(self, held: Spend, spent: Spend) -> None:
        """Release a reservation, and count what was really spent."""
        self._held.remove(held)
        self.spent += spent


class StandingBudget(Balance):
    """A thread-safe balance for the chat calls that `spender` makes outside any run. None is no limit."""

    def __init__(self, spender: str, tokens: int | None, usd: float | None) -> None:
        super().__init__(Budget().model_copy(update={"max_tokens": tokens, "max_cost_usd": usd}))
        self._spender, self._lock = spender, threading.Lock()

    async def within(self, call: Call[T], make: Callable[[], Awaitable[T]]) -> T:
        """Reserve the call's worst case, await `make`, and settle at what it cost."""
        with self._lock:
            self._hold(spent := call.worst)
        try:
            result = await make()
            spent = call.cost(result) if call.cost else spent
            return result
        except CallError as error:
            spent = spent if error.billable else Spend()
            raise
        finally:
            with self._lock:
                self.settle(call.worst, spent)

    def _hold(self, worst: Spend) -> None:
        if refusal := self.reserve(worst):
            limit = f"{refusal.code}={getattr(self.budget, refusal.code):,}"
            raise OutOfBudget(f"{self._spender} has reached {limit}; make one with more to go on.", code=refusal.code)
