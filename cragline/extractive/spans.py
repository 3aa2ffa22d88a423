"""The reader's answer to a question: the sentences that hold it, and how sure it is."""

from collections.abc import Sequence
from typing import NamedTuple

from cragline.core.documents import Excerpt
from cragline.policies.calibration import clamp
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text import overlap, question_forms

WIDEST_MARGIN = 12.0


class MarkedSpan(NamedTuple):
    """The excerpts that the reader's span touches, and its margin over "no answer"."""

    chosen: list[Excerpt]
    margin: float


async def read(question: str, step: Step, *groups: Sequence[Excerpt]) -> MarkedSpan | None:
    """Reads the excerpts as one text. A group is one passage's. None where the reader is of no use."""
    if not groups or not question_forms.suits_reader(question):
        return None
    text, spans = "", []
    for parts in groups:
        text += overlap.heading_for_reader(question, parts)
        for part in parts:
            spans.append((len(text), len(text) + len(part.shown), part))
            text += part.shown + ("\n" if part is parts[-1] else " ")
    if not (readings := await step.call(calls.read(question_forms.tidied(question), [text.rstrip()]))):
        return None
    [reading] = readings
    onwards = [(start, part) for start, end, part in spans if reading.start < end]
    touched = [part for start, part in onwards if start < reading.end] or [onwards[0][1]]
    chosen = [part for part in touched[:2] if part.passage is touched[0].passage]
    # "Laptops" does not answer "Which brand of laptops…?", however sure the reader is. A choice is answered so.
    answer = overlap.said(text[reading.start : reading.end])
    is_echo = bool(answer) and answer <= overlap.said(question) and " or " not in question
    return MarkedSpan(chosen, -WIDEST_MARGIN if is_echo else clamp(reading.margin, -WIDEST_MARGIN, WIDEST_MARGIN))
