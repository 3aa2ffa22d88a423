"""LangGraph's view of a turn: small, typed and JSON-safe."""

from typing import Any, TypedDict

from langchain_core.messages import AnyMessage

from cragline.core.answer import Answer
from cragline.core.principal import Principal


class AnswerData(dict[str, Any]):
    """An `Answer` as plain data, which any checkpointer can save. Its fields can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in Answer.model_fields:
            raise AttributeError(name)
        return getattr(Answer.model_validate(self), name)


class Input(TypedDict):
    #: The last is the question. Any before it are the history, in place of the stored one.
    messages: list[AnyMessage]


class Output(Input, total=False):
    answer: AnswerData


class State(Output, total=False):
    #: Refers to the turn's passages and drafts, which stay in this process.
    execution: str


class Context(TypedDict, total=False):
    """Given by the application with each call, and never saved."""

    principal: Principal
    request_id: str
    thread_id: str
    where: dict[str, Any]
