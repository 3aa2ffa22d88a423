"""What a tool's author writes beside the function: who may call it, who approves, and how to learn what happened."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.core.tools import DAY

CONTEXT = "ctx"

#: A sync or async function that takes, by name, any of the tool's arguments and `ctx`.
Rule = Callable[..., Any]


class ToolContext(Record):
    """What the runtime tells a tool. No model sees or sets it."""

    principal: Principal = Principal()
    run_id: str = ""
    #: The same for every attempt at one write. Pass it to the backend.
    idempotency_key: str = ""


@dataclass(frozen=True, kw_only=True)
class Approval:
    """Which calls wait for a person (all, unless `when` says no), who may approve, and for how many seconds."""

    when: Rule | None = None
    roles: Iterable[str] = ()
    expires_after: float = DAY


@dataclass(frozen=True)
class Reconciled:
    """What a `reconcile` function returns."""

    state: Literal["happened", "never", "unknown"]
    result: object = None

    @classmethod
    def happened(cls, result: object = None) -> Self:
        """The write took effect. `result` is what the tool would have returned."""
        return cls("happened", result)

    @classmethod
    def never(cls) -> Self:
        """The write did not take effect, and the backend will refuse it if it still arrives."""
        return cls("never")

    @classmethod
    def unknown(cls) -> Self:
        """Anything else. "Not found" belongs here, because the first request may still land."""
        return cls("unknown")


def check_rule(option: str, rule: Rule, names: Collection[str]) -> None:
    """Refuse a rule that could not be called, now and not in the middle of a refund."""
    if not callable(rule):
        raise UsageError(f"`{option}` must be a function, not {rule!r}.")
    offered = [*names, CONTEXT]
    for p in inspect.signature(rule).parameters.values():
        by_name = p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        if not (p.kind is p.VAR_KEYWORD or (by_name and p.name in offered) or p.default is not p.empty):
            raise UsageError(f"`{option}` asks for `{p.name}`; it can take, by name, any of: {', '.join(offered)}.")


def bind_rule(rule: Rule, values: Mapping[str, object], ctx: ToolContext) -> Callable[[], Any]:
    """The rule with what it asks for. An argument that the call left out is None, unless the rule has a default."""
    wanted = inspect.signature(rule).parameters.values()
    offered = {**values, CONTEXT: ctx}
    if not any(p.kind is p.VAR_KEYWORD for p in wanted):
        offered = {p.name: offered[p.name] for p in wanted if p.name in offered}
    absent = {p.name: None for p in wanted if p.kind is not p.VAR_KEYWORD and p.default is p.empty}
    return partial(rule, **(absent | offered))
