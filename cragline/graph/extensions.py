"""An application's own nodes and policies, as it declares them."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from cragline.core.errors import UsageError

#: The others keep a promise, or hand on what only ours can make.
REPLACEABLE = ("route", "retrieve", "rewrite", "generate")

PolicyName = Literal["evidence", "grade"]


@dataclass(frozen=True)
class Extension:
    """What `node` and `policy` make."""

    function: Callable[..., Any]
    name: str
    how: Literal["before", "replaces", "decides"]
    target: str
    exits: tuple[str, ...] = ()
    order: int = 0

    def __str__(self) -> str:
        return f"{self.name} {self.how} {self.target}"


def node(
    *,
    before: str | None = None,
    replaces: str | None = None,
    exits: Iterable[str] = (),
    name: str | None = None,
    order: int = 0,
) -> Callable[[Callable[..., Any]], Extension]:
    """Makes a node of `async (Turn, Step) -> Move`. One that goes `before` another may return a `Turn`, to go on.

    `exits` names where else it may send a run. Any node may end one. Those before the same node run from the lowest
    `order` to the highest, and otherwise as they were listed.
    """
    if (before is None) == (replaces is None):
        raise UsageError('A node needs one of `before` and `replaces`, as in @node(before="generate").')
    if replaces not in (None, *REPLACEABLE):
        raise UsageError(
            f"The node {replaces!r} cannot be replaced; name one of {', '.join(REPLACEABLE)}, "
            'or use `before` or @policy("grade").'
        )

    def declare(function: Callable[..., Any]) -> Extension:
        if not inspect.iscoroutinefunction(function):
            raise UsageError(f"The node {name or _name(function)} must be an `async def`.")
        how: Any = "replaces" if before is None else "before"
        return Extension(function, name or _name(function), how, before or replaces or "", tuple(exits), order)

    return declare


def policy(decides: PolicyName) -> Callable[[Callable[..., Any]], Extension]:
    """Makes a policy of a pure function of the question and the passages found so far.

    An `evidence` policy returns the passages that count. A `grade` policy returns a grade, or None to leave it to ours.
    """
    if decides not in get_args(PolicyName):
        raise UsageError(f'There is no policy {decides!r}; write @policy("evidence") or @policy("grade").')

    def declare(function: Callable[..., Any]) -> Extension:
        if inspect.iscoroutinefunction(function):
            raise UsageError(f"The policy {_name(function)} must be a plain function; one that waits is a node.")
        return Extension(function, _name(function), "decides", decides)

    return declare


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
