"""The outputs of the local reader and entailment models."""

from cragline.core.record import Record


class Reading(Record):
    """The extractive reader's best answer in one text."""

    start: int
    end: int
    #: The span's logit less the logit of "no answer": above zero, the reader prefers to answer.
    margin: float
    #: The span's own logit, start and end summed.
    logit: float


class Entailment(Record):
    """Probabilities for one premise and hypothesis. What is left of 1 is "neutral"."""

    entails: float
    contradicts: float
