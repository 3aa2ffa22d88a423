"""Whether a spend fits a budget."""

from cragline.core.budget import Budget, Spend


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
