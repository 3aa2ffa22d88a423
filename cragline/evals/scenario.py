"""What is asked of an agent, and what should come of it."""

from typing import Annotated, Any, TypeVar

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
    """Of nodes or of tool calls. A bare list means `in_order`."""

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
    ask: Annotated[Text, Field(max_length=MAX_QUESTION_CHARACTERS)]
    #: The decision on each approval that the turn asks for. With none, the turn ends at the first.
    approve: bool | None = None
    expect: Expect = Expect()


class Scenario(_Written):
    """One conversation. With a single turn, its keys may stand in the scenario itself."""

    name: Text
    turns: tuple[Turn, ...] = Field(min_length=1)
    principal: Principal = Principal()
    #: What was said before the first turn.
    history: tuple[Message, ...] = ()
    where: dict[str, JsonValue] | None = None
    faults: Some[Fault] = ()
    #: By tool, a reply to give in place of calling it.
    stubs: dict[str, str] = {}
    #: Who or what wrote it, such as `model-written`.
    origin: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_one_turn(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "turns" in given:
            return given
        turn = {key: value for key, value in given.items() if key in Turn.model_fields}
        return {key: value for key, value in given.items() if key not in turn} | {"turns": [turn]}
