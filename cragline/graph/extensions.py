"""An application's own nodes, policies and techniques, as it declares them."""

import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

from pydantic import ConfigDict, JsonValue
from pydantic_core import PydanticSerializationError

from cragline.core.documents import Passage
from cragline.core.errors import UsageError
from cragline.core.evidence import Grade
from cragline.core.record import Chosen
from cragline.graph.turn import FINISH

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


class Technique(Chosen):
    """Its fields are its options, and its methods that `node` or `policy` decorate join the graph.

    A trace records the options, so they must hold nothing that an asker may not see.
    """

    model_config = ConfigDict(ignored_types=(Extension,), allow_inf_nan=False)


def extensions_of(technique: Technique) -> list[Extension]:
    members = {name: member for kind in reversed(type(technique).__mro__) for name, member in vars(kind).items()}
    unbound = (member for member in members.values() if isinstance(member, Extension))
    return [replace(one, function=partial(one.function, technique)) for one in unbound]


def name_of(technique: Technique) -> str:
    """Only ours have a bare name, so that a replay never takes an application's class for one of them."""
    kind = type(technique)
    return kind.__name__ if kind.__module__.startswith("cragline.") else f"{kind.__module__}.{kind.__qualname__}"


def listed(given: Iterable[Extension | Technique]) -> tuple[Extension | Technique, ...]:
    """A technique is iterable too, over its options."""
    if isinstance(given, Technique | str) or not isinstance(given, Iterable):
        raise UsageError(f"`extensions` is a {type(given).__name__}; give a list, as in extensions=[HyDE()].")
    return tuple(given)


def options_of(techniques: Sequence[Technique]) -> dict[str, dict[str, JsonValue]]:
    options: dict[str, dict[str, JsonValue]] = {}
    for one in techniques:
        if (name := name_of(one)) in options:
            raise UsageError(f"The technique {name} is given twice; give it once.")
        if not extensions_of(one):
            raise UsageError(f"The technique {name} would do nothing; decorate a method with `node` or `policy`.")
        try:
            options[name] = one.model_dump(mode="json", exclude_defaults=True)
        except PydanticSerializationError as error:
            raise UsageError(f"A trace cannot hold an option of {name}; give it Field(exclude=True).") from error
    return options


def check(ours: Collection[str], extensions: Sequence[Extension]) -> None:
    taken = {*ours, "begin", FINISH}
    for one in extensions:
        if isinstance(one, type) and issubclass(one, Technique):
            raise UsageError(f"{one.__name__} is a class; give one of them, as in extensions=[{one.__name__}()].")
        if not isinstance(one, Extension):
            raise UsageError(
                f"{one!r:.60} is no extension; make it with cragline.extending's `node` or `policy`, or give a "
                "technique for the agent, as in extensions=[HyDE()]."
            )
        if one.how == "decides":
            continue
        if unknown := next((name for name in (one.target, *one.exits) if name not in ours), None):
            raise UsageError(f"{one.name} names the node {unknown!r}, and the graph has only {', '.join(ours)}.")
        claim = one.name if one.how == "before" else f"replaces {one.target}"
        if claim in taken or not (one.name.isidentifier() or one.how == "replaces"):
            raise UsageError(f"`{one}` clashes with another node; give each its own name= and replace none twice.")
        taken.add(claim)


def kept_by(policies: Iterable[Extension], question: str, found: Sequence[Passage]) -> tuple[Passage, ...]:
    """The passages that the application's evidence policies keep."""
    for one in (one for one in policies if (one.how, one.target) == ("decides", "evidence")):
        found = _among(found, one.function(question, found), one)
    return tuple(found)


def graded_by(policies: Iterable[Extension], question: str, found: Sequence[Passage]) -> Grade | None:
    """The first grade that one of the application's policies gives."""
    grades = (_as_grade(one.function(question, found), one) for one in policies if one.target == "grade")
    return next(filter(None, grades), None)


def _among(offered: Sequence[Passage], kept: Iterable[Passage], policy: Extension) -> tuple[Passage, ...]:
    """A passage from anywhere else would have had no check of the asker's rights."""
    kept, texts = tuple(kept), {(passage.id, passage.text) for passage in offered}
    if not all(isinstance(passage, Passage) and (passage.id, passage.text) in texts for passage in kept):
        raise ValueError(f"The policy {policy.name} may return only passages that it was given.")
    return kept


def _as_grade(grade: Any, policy: Extension) -> Grade | None:
    if grade not in (None, *get_args(Grade)):
        raise ValueError(f"The policy {policy.name} returned {grade!r:.40}; return one of {get_args(Grade)} or None.")
    valid: Grade | None = grade
    return valid
