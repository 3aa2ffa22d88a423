"""The limits on a run and on a tenant's day, and the spending that is counted against them."""

from pydantic import Field

from cragline.core.record import Chosen, Record


class Budget(Chosen):
    """Hard limits on one run. No call starts unless its worst case fits what is left.

    Example:
        agent = Agent(knowledge, model, budget=Budget(max_tokens=8_000, max_seconds=20))
    """

    #: Rounds of retrieval: the first, and one more for each rewrite.
    max_iterations: int = Field(default=3, ge=1)
    #: Input and output tokens of every chat call, retries included.
    max_tokens: int = Field(default=20_000, ge=0)
    #: Needs a model whose price is known.
    max_cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    #: Active time. Waiting for a person, or for a local model to load, does not count.
    max_seconds: float = Field(default=120, gt=0, allow_inf_nan=False)
    max_tool_calls: int = Field(default=8, ge=0)
    #: Text taken in from searches and tools, in UTF-8.
    max_bytes: int = Field(default=2_000_000, ge=0)
    #: Calls in flight at once.
    max_concurrency: int = Field(default=4, ge=1)


class Cap(Record):
    """The most that one tenant's runs may spend in a UTC day, over every worker that shares the store."""

    tokens: int | None = Field(default=None, ge=0)
    #: Needs models whose prices are known.
    cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class Spend(Record):
    """An amount of calls, tokens, money and bytes: what a call may cost, or did."""

    iterations: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    bytes: int = 0
    #: True when some of the tokens were counted by us, and not by the provider.
    estimated: bool = False
    #: By how much an estimate may be too low. It is not reported as spent, and it does count against the limits.
    margin_tokens: int = 0
    margin_usd: float = 0.0

    @property
    def tokens(self) -> int:
        """Input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            iterations=self.iterations + other.iterations,
            model_calls=self.model_calls + other.model_calls,
            tool_calls=self.tool_calls + other.tool_calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=_add_money(self.cost_usd, other.cost_usd),
            bytes=self.bytes + other.bytes,
            estimated=self.estimated or other.estimated,
            margin_tokens=self.margin_tokens + other.margin_tokens,
            margin_usd=_add_money(self.margin_usd, other.margin_usd),
        )


def _add_money(one: float, other: float) -> float:
    """Add dollars, rounded so that a total does not depend on the order in which parallel calls ended."""
    return round(round(one, 12) + round(other, 12), 12)
