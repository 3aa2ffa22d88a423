"""The three grades, and the part of the evidence that a chat model is given."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from cragline.core.documents import Passage
from cragline.core.evidence import Extract, Grade
from cragline.core.record import Record
from cragline.policies.calibration import Calibration, Signals, differing, log_odds, sigmoid
from cragline.policies.weights import MODELS
from cragline.text.overlap import asked, covers, pieces, share, shortfalls, whole

#: Reranker logits by which a passage may trail the best one and still count beside it.
TRAILING = 8.0
#: The same, to keep half of `Grading.sentences` and not a quarter.
TRAILING_TO_READ = 3.5
PLAINLY_RELEVANT = 2.0
#: The reranker's logit and the embedder's cosine under which, together, a passage has nothing to do with a query.
UNRELATED_LOGIT, UNRELATED_COSINE = -10.0, 0.3
#: Until it is calibrated, a section needs these log-odds on top of `Grading.confident`: 0.6 in place of 0.4. A wrong
#: one passes for advice, and refusing costs the asker little, since the same section is then offered.
SECTION_ODDS = 0.81

Chance = Annotated[float, Field(ge=0, le=1)]


class Grading(Record):
    #: The chance that the passages are about the question. Below `incorrect` they are dropped, if the application
    #: has set it. From `correct` on, a chat model writes from them without searching further.
    incorrect: float = Field(default=0.25, ge=0, le=1)
    correct: float = Field(default=0.4, ge=0, le=1)
    #: The chance that a quoted answer is right, from which it is given.
    confident: float = Field(default=0.4, ge=0, le=1)
    #: The chance, before any calibration, from which nothing more is read or searched for.
    settled: float = Field(default=0.7, ge=0, le=1)
    #: The reader first glances at a passage's best sentences. Between these two chances, it then reads all of it.
    doubtful: tuple[Chance, Chance] = (0.1, 0.8)
    #: The most passages in a prompt, and the most sentences of the best one. The others get half, or if poor a quarter.
    #: The defaults cut nothing.
    passages: int = Field(default=1000, ge=1)
    sentences: int = Field(default=100_000, ge=1)
    calibration: Calibration | None = None

    def calibrated(self, stored: Calibration | None, models: Mapping[str, str]) -> "Grading":
        """With a store's calibration, unless the application brings its own. Its own `confident` stands too."""
        calibration = self.calibration or stored
        if calibration and calibration.fits(models) and self.confident == Grading().confident:
            return self.replace(calibration=calibration, confident=calibration.threshold)
        return self.replace(calibration=calibration)

    def gives(self, extract: Extract) -> bool:
        """Whether a quotation is sure enough to be the answer."""
        if extract.method != "section" or self.calibration or not self.confident:
            return extract.confidence >= self.confident
        return extract.confidence >= sigmoid(log_odds(self.confident) + SECTION_ODDS)

    def confidence(self, shipped: float, models: Mapping[str, str]) -> float:
        return self.calibration.apply(shipped) if self.calibration and self.calibration.fits(models) else shipped

    def notice(self, models: Mapping[str, str]) -> str | None:
        """What to tell the user when the thresholds were fitted for other models than these."""
        fitted_for = self.calibration.models if self.calibration else MODELS
        if not (jobs := differing(fitted_for, models)):
            return None
        changes = " and ".join(f"the {job} {fitted_for.get(job)}, not {models.get(job)}" for job in jobs)
        what = "The store's calibration is not used: it was" if self.calibration else "Confidence was"
        return f"{what} fitted for {changes}; run `cragline calibrate` with these models."


def relevance(passage: Passage) -> float:
    """The reranker's logit against the question, or 0 where it does not read the language."""
    return passage.scores.get("relevance", 0.0)


def with_relevance(hits: Sequence[Passage]) -> Sequence[Passage]:
    """A hit that the reranker did not get to counts as the worst that it read, and as too poor for the reader."""
    if not (logits := [hit.scores["rerank"] for hit in hits if "rerank" in hit.scores]):
        return hits
    stand_in = dict.fromkeys(("relevance", "stand_in"), min(*logits, max(logits) - TRAILING / 2))
    added = ({"relevance": hit.scores["rerank"]} if "rerank" in hit.scores else stand_in for hit in hits)
    return [hit.replace(scores={**hit.scores, **more}) for hit, more in zip(hits, added, strict=True)]


def is_unjudged(passage: Passage) -> bool:
    return "stand_in" in passage.scores


def answers_other_words(passage: Passage) -> bool:
    """Whether it plainly fits a query that a chat model wrote."""
    return passage.scores.get("reworded", 0.0) >= PLAINLY_RELEVANT


def is_unrelated(passage: Passage) -> bool:
    """Whether both local models find that it has nothing to do with the query that it was found for."""
    is_scored = "relevance" in passage.scores and "lifted" not in passage.scores
    return is_scored and best_logit(passage) < UNRELATED_LOGIT and passage.scores.get("dense", 0.0) < UNRELATED_COSINE


def best_logit(passage: Passage) -> float:
    """What a later hop finds answers its own query, and may have little to do with the question's words."""
    return max(relevance(passage), passage.scores.get("hop", relevance(passage)))


def standing(passage: Passage) -> float:
    """`lifted` is a place that a technique gave it. That is no judgement of its text, so quoting goes by the logit."""
    return max(best_logit(passage), passage.scores.get("lifted", best_logit(passage)))


def in_order(found: Sequence[Passage]) -> list[Passage]:
    """Best first. The search's own first hit comes next, since the reranker is blind to codes and poor at tables."""
    best = max(found, key=relevance)
    return sorted(found, key=lambda passage: (passage is best, passage is found[0], standing(passage)), reverse=True)


def sentences_of(passage: Passage, best: Passage, grading: Grading) -> int:
    """The most that a prompt holds of it."""
    if passage is best:
        return grading.sentences
    return max(grading.sentences // (2 if standing(passage) >= relevance(best) - TRAILING_TO_READ else 4), 1)


def topic(question: str, found: Sequence[Passage]) -> tuple[str, Signals]:
    """The method and signals for the chance that the passages are about what is asked. It costs no model call."""
    best = sorted(found, key=relevance, reverse=True)[:3]
    if "relevance" not in best[0].scores:
        return "topic_by_words", {"passage_covers": max(share(pieces(question), pieces(whole(p))) for p in best)}
    texts = [whole(passage) for passage in (*best, found[0])]
    closest = max(texts, key=lambda text: covers(question, text))
    signals = shortfalls(question, closest, "\n".join(texts))
    return "topic", {
        "relevance": relevance(best[0]),
        **signals,
        "lead": min(relevance(best[0]) - relevance(best[-1]), 8),
        "words": min(len(asked(question)), 12),
    }


def refusal(grade: Grade | None, best: Extract | None, on_topic: float, grading: Grading) -> str:
    """`insufficient_context` when the documents are on the subject and still nothing in them comes near an answer."""
    is_near = best is not None and best.confidence >= 0.75 * grading.confident
    is_on_subject = grade != "incorrect" and on_topic >= grading.correct
    return "insufficient_context" if is_on_subject and not is_near else "low_confidence"
