"""With no chat model, two answers where there should be one: sources that conflict, or a question with two readings."""

from collections.abc import Sequence
from typing import NamedTuple

from cragline.checker import defuse
from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Extract, Statement
from cragline.extractive.quotes import is_code, parts_of
from cragline.extractive.rivals import Rival, rivals
from cragline.extractive.signals import Inquiry, rank
from cragline.policies.editing import quotation
from cragline.policies.grading import PLAINLY_RELEVANT, relevance
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text.messages import wordings
from cragline.text.overlap import covers, in_place, pieces, share, whole

#: The most sides that are shown, and the reranker logits by which one may trail the best and still be a side.
SIDES = 4
BEHIND_IN_CONFLICT, BEHIND_AS_READING = 5.0, 2.5


class Dispute(NamedTuple):
    sides: list[Statement]
    #: What each side is about, when the question has several readings. Empty when the sources conflict.
    readings: list[str]


async def dispute(inquiry: Inquiry, step: Step, extract: Extract, among: Sequence[Passage]) -> Dispute | None:
    """The rivals of a quotation. It costs no model call unless the words already show one."""
    if (best := _best(inquiry, extract)) is None:
        return None
    if best.passage.layout != "table" and relevance(best.passage) < PLAINLY_RELEVANT:
        return None
    near = {passage.id: passage for passage in among if covers(inquiry.question, whole(passage)) >= 0.5}
    alike = (other for other in near.values() if other.layout == best.passage.layout)
    parts = [part for other in alike for part in parts_of(other) if not is_code(part)]
    if is_code(best) or not (found := rivals(inquiry.question, best, parts)[: SIDES * 2]):
        return None
    order = await rank(inquiry.question, step, [best, *(rival.excerpt for rival in found)])
    if not _is_about(inquiry.question, best, order.score(best)):
        return None
    for rival in found:
        is_close = order.score(rival.excerpt) >= order.score(best) - BEHIND_IN_CONFLICT
        if rival.readings is None and is_close and await _contradict(step, best, rival.excerpt):
            sides = [quotation(best), quotation(rival.excerpt, "\n")]
            return Dispute(sides, [])
    others = [r for r in found if r.readings and order.score(r.excerpt) >= order.score(best) - BEHIND_AS_READING]
    return _clarifying(best, others[: SIDES - 1]) if others else None


def _best(inquiry: Inquiry, extract: Extract) -> Excerpt | None:
    """The sentence that the answer would rest on."""
    if (
        extract.method in ("chain", "comparison", "clause", "mention", "questions")
        or len(wordings(inquiry.question)) > 1
    ):
        return None
    quoted = [excerpt for statement in extract.statements for excerpt in statement.excerpts]
    return max(quoted, key=lambda excerpt: share(pieces(inquiry.question), pieces(in_place(excerpt))))


def _is_about(question: str, best: Excerpt, logit: float) -> bool:
    """Whether the sentence plainly answers the question. The reranker is poor at rows, so those go by their words."""
    if best.passage.layout == "table":
        return covers(question, f"{in_place(best)}\n{best.passage.table_head}") >= 0.66
    return logit >= PLAINLY_RELEVANT


async def _contradict(step: Step, one: Excerpt, other: Excerpt) -> bool:
    """Where the checker does not read the language, the words alone have decided."""
    views = await step.call(calls.entail([(one.shown, other.shown), (other.shown, one.shown)]))
    return views is None or max(view.contradicts for view in views) >= 0.5


def _clarifying(best: Excerpt, others: list[Rival]) -> Dispute:
    names = dict.fromkeys(name for rival in others for name in rival.readings or ())
    sides = [quotation(excerpt, "\n") for excerpt in (best, *(rival.excerpt for rival in others))]
    return Dispute(sides, [*map(defuse, names)])
