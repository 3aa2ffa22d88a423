"""The records that describe tools, their results and their approvals."""

from typing import Literal

from pydantic import Field, JsonValue

from cragline.core.chat import ToolSchema
from cragline.core.documents import Passage
from cragline.core.principal import Principal
from cragline.core.record import Record

Arguments = dict[str, JsonValue]
EffectKind = Literal["read", "write"]

DAY = 24 * 60 * 60.0
#: The result of a write that returned nothing.
DONE = "Done."


class ToolCard(Record):
    """A tool's name, parameters and rules. A trace holds it, so a replay needs no tool."""

    #: The strictest providers' rule for a function's name.
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: str
    #: The JSON Schema of the arguments.
    parameters: dict[str, JsonValue]
    effect: EffectKind = "write"
    #: Whether the backend acts once on an idempotency key, for `key_lifetime` seconds from its first use.
    idempotent: bool = False
    key_lifetime: float = Field(default=DAY, gt=0, allow_inf_nan=False)
    reconciles: bool = False
    #: Whether any of its calls may need approval.
    approval: bool = True
    #: The asker needs one of these. With none, anyone may use it.
    roles: tuple[str, ...] = ()
    timeout: float = Field(default=10.0, gt=0, allow_inf_nan=False)
    #: Characters of a result that are kept.
    max_output: int = Field(default=4000, ge=100)
    #: A search for when the documents have nothing. It gets `{"query": question}` and is never shown to a model,
    #: which could put the text of a passage into the query.
    fallback: bool = False
    #: It passes a conversation to a person. The runtime calls it, and never a model.
    hands_off: bool = False
    #: What a customer is told that a call is, with arguments in braces: "the refund of order {order_id}".
    label: str = Field(default="", exclude_if=lambda label: not label)

    @property
    def tool_schema(self) -> ToolSchema:
        """The part of the card that a chat model is shown."""
        return ToolSchema(name=self.name, description=self.description, parameters=self.parameters)

    def open_to(self, principal: Principal) -> bool:
        """Return whether `principal` has a role that may use the tool."""
        return not self.roles or not set(self.roles).isdisjoint(principal.roles)


class ToolResult(Record):
    """What a tool returned, as text and sources."""

    #: What a model and the checker read. It is never longer than the card's `max_output`.
    text: str
    #: The sources behind `text`, when the tool returned any. Cite these in its place.
    passages: tuple[Passage, ...] = ()
    truncated: bool = False


class ApprovalTerms(Record):
    """The approval that one call needs."""

    #: The approver needs one of these. It is empty when the rule names none.
    roles: tuple[str, ...] = ()
    #: Seconds for which the request may wait.
    expires_after: float = Field(default=DAY, gt=0, allow_inf_nan=False)


class Ruling(Record):
    """The decision on an approval, or its expiry. Only release 0.1 `superseded` one, when a later turn asked again."""

    state: Literal["approved", "refused", "expired", "superseded"]
    #: The id of the principal who decided, in the asker's tenant.
    by: str | None
    #: Seconds since 1970.
    at: float
    approval_id: str = ""
    #: The approver's words. Those for a refusal are told to the asker.
    reason: str | None = None
    #: The run that went on first, when this one had asked for the same write.
    shared_with: str | None = None


class Reconciliation(Record):
    """A backend's answer on a write whose outcome was unknown. `never`: it did not happen, and no longer can."""

    state: Literal["happened", "never", "unknown"]
    result: ToolResult | None = None
