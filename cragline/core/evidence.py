"""The evidence that grading keeps, and the statements that an answer is made of."""

from typing import Literal

from pydantic import Field

from cragline.core.answer import Label
from cragline.core.documents import Excerpt, Passage
from cragline.core.record import Record

Grade = Literal["correct", "ambiguous", "incorrect"]

#: How the id begins of a source that supports claims and is never cited, such as the application's instructions.
GIVEN = "given:"


class Evidence(Record):
    """A passage for the writer, and its excerpts, best first. With all of them, or none, it is shown whole."""

    passage: Passage
    excerpts: tuple[Excerpt, ...]
    #: Where it goes in the writer's prompt, lowest first. Equals keep their order.
    place: int = 0


class Statement(Record):
    """A sentence that may be shown, without its markers, and the excerpts that it cites."""

    text: str
    #: The space, bullet or number before it.
    lead: str = " "
    excerpts: tuple[Excerpt, ...] = ()
    #: None for what is not a claim, such as a courtesy.
    verdict: Label | None = "supported"
    support: float = 1.0
    #: The ids of the writes that it tells the asker of.
    effects: tuple[str, ...] = Field(default=(), exclude_if=lambda effects: not effects)


class Extract(Record):
    """An answer made of the sources' own sentences."""

    statements: tuple[Statement, ...]
    #: The chance that it is right: as a team's own calibration has it, and as the shipped weights do.
    confidence: float
    chance: float = 0.0
    #: How it was found, which names the weights, and what they weighed.
    method: str = ""
    signals: dict[str, float] = {}
    #: For a message that was read in several ways: every quotation that they gave, and whether a question is left open.
    considered: tuple["Extract", ...] = ()
    is_partial: bool = False
