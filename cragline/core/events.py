"""The events that `Agent.stream` yields."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal

from pydantic import Field

from cragline.core.answer import Answer, Citation
from cragline.core.record import Record


class Progress(Record):
    """The event that says that a node is starting."""

    type: Literal["progress"] = "progress"
    run_id: str
    node: str


class Checked(Record):
    """The event that adds checked text to the answer. Joined in order, these texts are the answer's `text`."""

    type: Literal["sentence"] = "sentence"
    text: str
    citations: tuple[Citation, ...] = ()


class Done(Record):
    """The last event, which holds the whole answer."""

    type: Literal["answer"] = "answer"
    answer: Answer


Event = Annotated[Progress | Checked | Done, Field(discriminator="type")]


async def answer_of(events: AsyncIterator[Event]) -> Answer:
    """Read a run's events to the end, and return its answer."""
    [answer] = [event.answer async for event in events if isinstance(event, Done)]
    return answer
