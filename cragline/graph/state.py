"""LangGraph's view of a turn: small, typed and JSON-safe. It holds no text of a passage or a draft."""

from collections import Counter
from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from cragline.core.answer import Answer, Label
from cragline.core.budget import Spend
from cragline.core.evidence import Grade
from cragline.core.principal import Principal
from cragline.graph.turn import Turn


class AnswerData(dict[str, Any]):
    """An `Answer` as plain data, which any checkpointer can save. Its fields can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in Answer.model_fields:
            raise AttributeError(name)
        return getattr(Answer.model_validate(self), name)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, __: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.dict_schema())

    @classmethod
    def __get_pydantic_json_schema__(cls, _: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return handler(Answer.__pydantic_core_schema__)


class Input(TypedDict):
    #: The last is the question. Any before it are the history, in place of the stored one.
    messages: Annotated[list[AnyMessage], add_messages]


class Output(Input, total=False):
    #: On a thread of LangGraph's server, None from the start of a later turn until it is answered.
    answer: AnswerData | None


class Spent(TypedDict):
    model_calls: int
    tool_calls: int
    tokens: int
    cost_usd: float


class NodeUpdate(TypedDict, total=False):
    """How the run stands after a node."""

    grade: Grade | None
    #: The rounds of retrieval so far.
    iteration: int
    #: How many passages have been found, and how many are kept as evidence.
    found: int
    kept: int
    #: How many sentences of the draft that was last checked got each verdict.
    verdicts: dict[Label, int]
    spent: Spent


class State(Output, NodeUpdate, total=False):
    #: Refers to the turn's passages and drafts, which stay in this process.
    execution: str


#: Clears what a thread's checkpoint holds of its last turn.
AFRESH: dict[str, Any] = {
    "answer": None,
    **NodeUpdate(grade=None, iteration=0, found=0, kept=0, verdicts={}),
    "spent": Spent(model_calls=0, tool_calls=0, tokens=0, cost_usd=0),
}


class Context(TypedDict, total=False):
    """Given by the application with each call, and never saved."""

    #: Not on LangGraph's server, where the asker is the authenticated user.
    principal: Principal
    request_id: str
    thread_id: str
    where: dict[str, Any]


def progress(turn: Turn, spend: Spend) -> NodeUpdate:
    """The update that a node makes to the state."""
    spent = Spent(
        model_calls=spend.model_calls, tool_calls=spend.tool_calls, tokens=spend.tokens, cost_usd=spend.cost_usd
    )
    claims: Any = turn.outcome.notes.get("claims", ())
    update = NodeUpdate(
        grade=turn.grade, iteration=spend.iterations, found=len(turn.found), kept=len(turn.evidence), spent=spent
    )
    return {**update, "verdicts": dict(Counter(claim["verdict"] for claim in claims))} if claims else update
