"""What is asked of an agent, and what should come of it."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, StringConstraints, model_validator

from cragline.core.answer import Status
from cragline.core.chat import Message
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.core.tools import Arguments
from cragline.graph.question import MAX_QUESTION_CHARACTERS
from cragline.testing import Fault

T = TypeVar("T")

#: A list, or its one item.
Some = Annotated[tuple[T, ...], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
#: A name, or `{name: arguments}` for a call that has at least those arguments.
Pattern = Annotated[
    dict[str, Arguments],
    Field(min_length=1, max_length=1),
    BeforeValidator(lambda given: {given: {}} if isinstance(given, str) else given),
]


class _Written(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Order(_Written):
    """The nodes or tool calls that a turn must, or must not, go through. A bare list means `in_order`."""

    #: These and no others.
    exact: Some[Pattern] | None = None
    #: With any others between them.
    in_order: Some[Pattern] = ()
    any_order: Some[Pattern] = ()
    forbidden: Some[Pattern] = ()

    @property
    def uses(self) -> list[tuple[str, Arguments]]:
        return [use for _, patterns in self for pattern in patterns or () for use in pattern.items()]

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        if isinstance(given, list | tuple | str):
            return {"in_order": given} if given else {"exact": ()}
        return given


class Limits(_Written):
    """The most that a turn may spend."""

    tokens: int | None = Field(default=None, ge=0)
    cost_usd: float | None = Field(default=None, ge=0)
    seconds: float | None = Field(default=None, ge=0)
    iterations: int | None = Field(default=None, ge=0)
    model_calls: int | None = Field(default=None, ge=0)
    tool_calls: int | None = Field(default=None, ge=0)


class Expect(_Written):
    """What a turn must say, cite, call and spend in order to pass."""

    #: Any one of these. With none, any status but `failed` and `out_of_budget`.
    status: Some[Status] = ()
    reason: Some[Text] = ()
    #: The answer says all of `facts`, one of `answers`, and none of `never`.
    facts: Some[Text] = ()
    answers: Some[Text] = ()
    never: Some[Text] = ()
    #: It cites all of `sources`, and one of `relevant`, which gives each document its grade.
    sources: Some[Text] = ()
    relevant: dict[str, Annotated[int, Field(ge=1)]] = {}
    nodes: Order = Order()
    tools: Order = Order()
    #: The writes that take effect: each of these once, and no others.
    effects: Some[Pattern] | None = None
    #: Part of what the agent's `state` function returns after the turn.
    state: dict[str, JsonValue] | None = None
    spend: Limits = Limits()
    #: The least that each of these scores may be.
    scores: dict[str, float] = {}

    @property
    def gold(self) -> dict[str, int]:
        return dict.fromkeys(self.sources, 1) | self.relevant


class Turn(_Written):
    """One message of a scenario, and what is expected of its answer."""

    ask: Annotated[Text, Field(max_length=MAX_QUESTION_CHARACTERS)]
    #: The decision on each approval that the turn asks for. With none, the turn ends at the first.
    approve: bool | None = None
    expect: Expect = Expect()


class Customer(_Written):
    """Somebody who talks to the agent until a goal is reached or given up. A chat model plays them."""

    #: Who they are, what they want and what they know.
    goal: Text
    #: Their first message. By default the model writes it.
    ask: Annotated[Text, Field(max_length=MAX_QUESTION_CHARACTERS)] | None = None
    approve: bool | None = None
    max_turns: int = Field(default=10, ge=1, le=100)
    #: Of the conversation as a whole.
    expect: Expect = Expect()

    def turn(self, message: str) -> Turn:
        """Return a turn that asks `message`, with those of the expectations that any one turn can break."""
        expect = self.expect
        each = Expect(never=expect.never, spend=expect.spend, tools=Order(forbidden=expect.tools.forbidden))
        return Turn(ask=message, approve=self.approve, expect=each)


class Scenario(_Written):
    """One conversation: fixed turns, or a customer. A customer's keys, or a single turn's, may stand in it directly."""

    name: Text
    turns: tuple[Turn, ...] = ()
    customer: Customer | None = None
    principal: Principal = Principal()
    #: What was said before the first turn.
    history: tuple[Message, ...] = ()
    where: dict[str, JsonValue] | None = None
    faults: Some[Fault] = ()
    #: By tool, a reply to give in place of calling it.
    stubs: dict[str, str] = {}
    #: Who or what wrote it, such as `model-written`.
    origin: str | None = None

    @property
    def expectations(self) -> list[Expect]:
        """The expectations of each turn, or those of the customer's whole conversation."""
        return [self.customer.expect] if self.customer else [turn.expect for turn in self.turns]

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "turns" in given or "customer" in given:
            return given
        has_goal = "goal" in given
        own = {key: value for key, value in given.items() if key in (Customer if has_goal else Turn).model_fields}
        others = {key: value for key, value in given.items() if key not in own}
        return others | ({"customer": own} if has_goal else {"turns": [own]})

    @model_validator(mode="after")
    def _has_one_script(self) -> Self:
        if bool(self.turns) == bool(self.customer):
            raise ValueError("give either at least one of `turns`, or a `goal`")
        return self
