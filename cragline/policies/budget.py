"""Whether a spend fits a budget."""

from collections.abc import Sequence

from cragline.core.budget import Budget, Cap, Spend
from cragline.core.chat import ModelCard
from cragline.core.errors import UsageError


def broken_limit(budget: Budget, total: Spend, more: Spend) -> str | None:
    """The name of a limit that `more` would break on top of `total`.

    Only what `more` draws on counts, so a free call may go on after a provider has overrun its cap.
    """
    after = total + more
    limits = (
        ("max_iterations", more.iterations, after.iterations, budget.max_iterations),
        ("max_tokens", more.tokens, after.tokens + after.margin_tokens, budget.max_tokens),
        ("max_cost_usd", more.cost_usd, after.cost_usd + after.margin_usd, budget.max_cost_usd),
        ("max_tool_calls", more.tool_calls, after.tool_calls, budget.max_tool_calls),
        ("max_bytes", more.bytes, after.bytes, budget.max_bytes),
    )
    return next((name for name, drawn, used, limit in limits if drawn and limit is not None and used > limit), None)


def worst_case(budget: Budget, models: Sequence[ModelCard], cap: Cap) -> Spend | None:
    """The most that a run with these models can take from a daily cap, or None when there is nothing to count."""
    if not models or cap == Cap():
        return None
    if cap.tokens is None and (unpriced := next((card.name for card in models if card.price is None), None)):
        raise UsageError(
            f"The daily cap is in dollars, but the price of {unpriced} is not known; cap tokens too, or give its price."
        )
    prices = (rate or 0.0 for card in models if card.price for _, rate in card.price)
    cost = budget.max_tokens * max(prices, default=0.0) / 1e6
    cost = cost if budget.max_cost_usd is None else min(cost, budget.max_cost_usd)
    return Spend(input_tokens=budget.max_tokens, cost_usd=cost)
