"""What is left of a run's budget."""

from cragline.core.budget import Budget, Spend
from cragline.core.errors import OutOfBudget
from cragline.policies.budget import broken_limit


class Balance:
    """One balance for all of a run's calls: what has been spent, and what is held for calls in flight."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.spent = Spend()
        self._held: list[Spend] = []

    def broken_limit(self, more: Spend) -> str | None:
        return broken_limit(self.budget, sum(self._held, self.spent), more)

    def reserve(self, worst: Spend) -> OutOfBudget | None:
        """Hold `worst`, or return the refusal."""
        if limit := self.broken_limit(worst):
            return OutOfBudget(f"The next step does not fit {limit}={getattr(self.budget, limit)}.", code=limit)
        self._held.append(worst)
        return None

    def settle(self, held: Spend, spent: Spend) -> None:
        self._held.remove(held)
        self.spent += spent
