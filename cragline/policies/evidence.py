"""Grading evidence, and cutting it down."""

import math
from collections.abc import Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Evidence, Grade
from cragline.core.record import Record


class Grading(Record):
    #: Reranker logits of the best passage, for a run with a chat model.
    correct: float = 0.0
    incorrect: float = -3.0
    #: The reader's confidence, for a run without one.
    confident: float = 0.5
    hopeless: float = 0.05
    passages: int = 4
    sentences: int = 4


def relevance(passage: Passage) -> float:
    return passage.scores.get("relevance", 0.0)


def three_way(score: float, incorrect: float, correct: float) -> Grade:
    return "correct" if score >= correct else "ambiguous" if score >= incorrect else "incorrect"


def confidence(relevance: float, margin: float) -> float:
    return 1 / (1 + math.exp(-(0.25 * min(relevance, 4) + 0.4 * margin - 1.5)))


def cut_down(passage: Passage, excerpts: Sequence[Excerpt], scores: Sequence[float], grading: Grading) -> Evidence:
    ranked = sorted(zip(scores, excerpts, strict=True), key=lambda pair: -pair[0])
    return Evidence(passage=passage, excerpts=tuple(excerpt for _, excerpt in ranked[: grading.sentences]))
