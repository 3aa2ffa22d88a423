"""The budget, running down."""

from collections.abc import Callable, Sequence
from typing import Any

from cragline.core.budget import Spend
from cragline.runtime.entries import Called, Reserved
from cragline.runtime.trace import Trace
from cragline.traces.viewer import story
from cragline.traces.viewer.markup import Markup, tag

_WIDTH, _HEIGHT = 200, 56

#: By limit: its name, how an amount is written, and what a call draws on it.
_LIMITS: dict[str, tuple[str, str, Callable[[Spend], float]]] = {
    "max_tokens": ("Tokens", "{:,.0f}", lambda spend: spend.tokens + spend.margin_tokens),
    "max_cost_usd": ("Money", "${:.4f}", lambda spend: spend.cost_usd + spend.margin_usd),
    "max_tool_calls": ("Tool calls", "{:.0f}", lambda spend: spend.tool_calls),
    "max_bytes": ("Bytes read", "{:,.0f}", lambda spend: spend.bytes),
}


def budget(trace: Trace, visits: Sequence[story.NodeVisit]) -> Markup:
    limits: Any = trace.opening.settings["budget"]
    seconds = story.usage(trace).seconds
    spends: list[Called | Reserved] = [*trace.calls, *(lost for visit in visits for lost in visit.lost)]
    spends.sort(key=lambda entry: entry.at)
    rounds = [
        (min((c.started for c in v.calls), default=v.at), 1.0) for v in visits if v.node == "retrieve" and v.calls
    ]
    drawn = {
        "max_iterations": ("Rounds of search", "{:.0f}", rounds),
        **{
            limit: (name, shape, [(one.at, draw(one.spend)) for one in spends if draw(one.spend)])
            for limit, (name, shape, draw) in _LIMITS.items()
        },
        "max_seconds": ("Seconds", "{:.1f}", [(seconds * n / 50, seconds / 50) for n in range(1, 51)]),
    }
    reason = trace.answer and trace.answer.reason
    charts = [_chart(*drawn[name], limits[name], seconds, name == reason) for name in drawn if limits[name] is not None]
    return tag("div", charts, class_="budget")


def _chart(
    name: str, shape: str, draws: Sequence[tuple[float, float]], limit: float, seconds: float, ended_it: bool
) -> Markup:
    def height(left: float) -> float:
        return 2 + (_HEIGHT - 3) * (1 - max(left, 0) / limit if limit else 1)

    left, line = limit, f"M0 {height(limit):.1f}"
    for at, amount in draws:
        left -= amount
        line += f" H{_WIDTH * at / (seconds * 1.04 or 1):.1f} V{height(left):.1f}"
    line += f" H{_WIDTH}"
    shapes = tag("path", d=f"{line} V{_HEIGHT} H0 z", class_="area"), tag("path", d=line, class_="line")
    figures = tag("b", shape.format(max(left, 0))), f" of {shape.format(limit)} left"
    return tag(
        "figure",
        tag("figcaption", tag("span", name, class_="label"), tag("span", figures)),
        tag("svg", shapes, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", preserveAspectRatio="none", aria_hidden="true"),
        class_="spent" if ended_it else None,
    )
