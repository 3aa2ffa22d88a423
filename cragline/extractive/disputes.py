"""With no chat model, two answers where there should be one: sources that conflict, or a question with two readings."""

from collections.abc import Sequence
from typing import NamedTuple

from cragline.checker import defuse
from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Extract, Statement
from cragline.extractive.rivals import Rival, rivals
from cragline.extractive.signals import Inquiry, rank
from cragline.policies.editing import quotation
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text.excerpts import excerpts
from cragline.text.overlap import covers, in_place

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
    passages = {passage.id: passage for passage in among}
    found = rivals(inquiry.question, best, [part for one in passages.values() for part in excerpts(one)])[: SIDES * 2]
    if not found:
        return None
    order = await rank(inquiry.question, step, [best, *(rival.excerpt for rival in found)])
    for rival in found:
        is_close = order.score(rival.excerpt) >= order.score(best) - BEHIND_IN_CONFLICT
        if rival.readings is None and is_close and await _contradict(step, best, rival.excerpt):
            sides = [quotation(best), quotation(rival.excerpt, "\n")]
            return Dispute(sides, [])
    others = [r for r in found if r.readings and order.score(r.excerpt) >= order.score(best) - BEHIND_AS_READING]
    return _clarifying(best, others[: SIDES - 1]) if others else None


def _best(inquiry: Inquiry, extract: Extract) -> Excerpt | None:
    """The sentence that the answer would rest on."""
    if extract.method in ("chain", "comparison", "clause"):
        return None
    quoted = [excerpt for statement in extract.statements for excerpt in statement.excerpts]
    return max(quoted, key=lambda excerpt: covers(inquiry.question, in_place(excerpt)))


async def _contradict(step: Step, one: Excerpt, other: Excerpt) -> bool:
    """Where the checker does not read the language, the words alone have decided."""
    views = await step.call(calls.entail([(one.shown, other.shown), (other.shown, one.shown)]))
    return views is None or max(view.contradicts for view in views) >= 0.5


def _clarifying(best: Excerpt, others: list[Rival]) -> Dispute:
    names = dict.fromkeys(name for rival in others for name in rival.readings or ())
    sides = [quotation(excerpt, "\n") for excerpt in (best, *(rival.excerpt for rival in others))]
    return Dispute(sides, [*map(defuse, names)])
