"""A tool as the runtime uses it. Each method makes one attempt: retries, budgets and the journal are the gate's."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypedDict

from pydantic import ValidationError

from cragline.core.errors import Forbidden, OutcomeUnknown, ToolError, Unavailable, UsageError
from cragline.core.record import storable
from cragline.core.tools import ApprovalTerms, Arguments, EffectKind, Reconciliation, ToolCard, ToolResult
from cragline.tools.attempt import attempt
from cragline.tools.parameters import Parameters, check_json
from cragline.tools.results import cut, to_result
from cragline.tools.rules import Approval, Reconciled, Rule, ToolContext, bind_rule, check_rule

MAX_ERROR_CHARACTERS = 1000

#: Given a call's values and context, the sync or async work that makes the call.
Binder = Callable[[dict[str, Any], ToolContext], Callable[[], Any]]


class Options(TypedDict, total=False):
    """What any tool can be given. docs/tools.md describes each."""

    name: str
    description: str
    label: str
    effect: EffectKind
    idempotent: bool
    key_lifetime: float
    reconcile: Rule | None
    approval: bool | Approval | Rule
    roles: Iterable[str]
    allow: Rule | None
    timeout: float
    max_output: int


class Tool(ABC):
    """A function that an agent may call, with its rules. `tool` makes one."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The name by which a model calls it."""

    @abstractmethod
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function that it was made from, with no validation, rights, approval or ledger."""


class Contract(Tool):
    """Every `Tool` is one of these. What it adds is for the runtime alone."""

    def __init__(self, function: Callable[..., Any], bind: Binder, parameters: Parameters, options: Options) -> None:
        self._function, self._bind, self._parameters = function, bind, parameters
        self._allow, self._reconcile = options.get("allow"), options.get("reconcile")
        approval = _approval(options)
        self._when = approval.when if approval else None
        try:
            self.terms = _terms(approval) if approval else None
            self.card = _card(options, parameters, approval=approval is not None)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UsageError(
                f"A tool's `{problem['loc'][0]}` cannot be {problem['input']!r}: {problem['msg'].lower()}."
            ) from error
        for option, rule in [("allow", self._allow), ("reconcile", self._reconcile), ("approval", self._when)]:
            if rule is not None:
                check_rule(option, rule, parameters.schema.get("properties", ()))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<{self.card.effect} tool {self.name}>"

    @property
    def name(self) -> str:
        return self.card.name

    def validate(self, arguments: object) -> Arguments:
        """A model's arguments in their canonical form, which the other methods take. Raises InvalidArguments."""
        return self._parameters.canonical(check_json(arguments))

    async def authorize(self, arguments: Arguments, ctx: ToolContext) -> None:
        """Raises Forbidden unless the asker may make this very call."""
        self._check_roles(ctx)
        if self._allow and not await self._ask(self._allow, arguments, ctx):
            raise Forbidden(f"The asker may not use {self.name} with these arguments.")

    async def approval(self, arguments: Arguments, ctx: ToolContext) -> ApprovalTerms | None:
        """The approval that this call needs, if any. A rule that forgets to answer waives nothing."""
        needed = await self._ask(self._when, arguments, ctx) if self._when else True
        return self.terms if needed or needed is None else None

    async def call(self, arguments: Arguments, ctx: ToolContext) -> ToolResult:
        """Raises a ToolError. Any other exception is a bug in the tool, after which a write's outcome is unknown."""
        self._check_roles(ctx)
        late = OutcomeUnknown(f"{self.name} gave no reply in {self.card.timeout:g} s.")
        try:
            value = await attempt(self._bind(self._parameters.values(arguments), ctx), self.card.timeout, late)
        except ToolError as error:
            error.args = (cut(storable(str(error)), MAX_ERROR_CHARACTERS),)
            if isinstance(error, OutcomeUnknown) and self.card.effect == "read":
                raise Unavailable(str(error), retry_after=error.retry_after) from error
            raise
        return await self._result(value)

    async def reconcile(self, arguments: Arguments, ctx: ToolContext) -> Reconciliation:
        """Ask the backend what became of a write. Silence, a typed error and "not found" are all unknown."""
        try:
            said = await self._ask(self._reconcile, arguments, ctx) if self._reconcile else None
        except ToolError:
            said = None
        if said is None:
            return Reconciliation(state="unknown")
        if not isinstance(said, Reconciled):
            raise UsageError(f"`reconcile` of {self.name} must return Reconciled.happened(), .never() or .unknown().")
        result = await self._result(said.result) if said.state == "happened" else None
        return Reconciliation(state=said.state, result=result)

    def _check_roles(self, ctx: ToolContext) -> None:
        if not self.card.open_to(ctx.principal):
            raise Forbidden(f"The asker may not use {self.name}.")

    async def _ask(self, rule: Rule, arguments: Arguments, ctx: ToolContext) -> Any:
        late = Unavailable(f"A rule of {self.name} gave no reply in {self.card.timeout:g} s.")
        try:
            return await attempt(bind_rule(rule, self._parameters.values(arguments), ctx), self.card.timeout, late)
        except OutcomeUnknown as error:  # a rule only looks, so its silence leaves no write in doubt
            raise Unavailable(str(error)) from error

    async def _result(self, value: object) -> ToolResult:
        """Off the event loop, since a value's `__str__` and properties are someone else's code too."""
        render = partial(to_result, effect=self.card.effect, limit=self.card.max_output)
        if value is None:
            return render(None)
        late = Unavailable(f"What {self.name} returned could not be read in {self.card.timeout:g} s.")
        try:
            result: ToolResult = await attempt(partial(render, value), self.card.timeout, late)
        except Unavailable:
            if self.card.effect == "read":
                raise
            return render(None)
        return result


def _card(options: Options, parameters: Parameters, *, approval: bool) -> ToolCard:
    if unknown := sorted(options.keys() - Options.__annotations__):
        raise UsageError(f"A tool has no option `{unknown[0]}`; it has: {', '.join(Options.__annotations__)}.")
    fields = parameters.schema.get("properties", ())
    if missing := [name for name in re.findall(r"\{(\w+)\}", str(options.get("label", ""))) if name not in fields]:
        raise UsageError(f"A tool's `label` names {{{missing[0]}}}, and its arguments are: {', '.join(fields)}.")
    reconciles = options.get("reconcile") is not None
    if reconciles and options.get("effect") == "read":
        raise UsageError('A read has nothing to reconcile; declare effect="write", or drop `reconcile`.')
    plain = {key: value for key, value in options.items() if key not in ("allow", "reconcile")}
    derived = {"approval": approval, "reconciles": reconciles, "roles": _roles(options.get("roles", ()))}
    return ToolCard.model_validate(plain | derived | {"parameters": parameters.schema})


def _approval(options: Options) -> Approval | None:
    match options.get("approval", options.get("effect") != "read"):
        case bool() as always:
            return Approval() if always else None
        case Approval() as approval:
            return approval
        case rule if callable(rule):
            return Approval(when=rule)
        case other:
            raise UsageError(f"`approval` is True, False, an Approval or a function, not {other!r}.")


def _terms(approval: Approval) -> ApprovalTerms:
    return ApprovalTerms(roles=_roles(approval.roles), expires_after=approval.expires_after)


def _roles(roles: Iterable[str]) -> tuple[str, ...]:
    return (roles,) if isinstance(roles, str) else tuple(sorted(set(roles)))
