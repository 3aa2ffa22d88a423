"""Answering "which of the two" and "do both": the verdict, then one sentence on each. Undecided, there is no answer."""

from typing import NamedTuple

from cragline.core.documents import Excerpt
from cragline.core.evidence import Extract
from cragline.extractive import pairs
from cragline.extractive.pairs import Comparison, Side
from cragline.extractive.signals import Inquiry, entailment, scored
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text import overlap
from cragline.text.excerpts import excerpts


class _Case(NamedTuple):
    """What one side's passage says about the predicate."""

    excerpt: Excerpt
    covers: float
    entails: float
    contradicts: float


async def compared(inquiry: Inquiry, step: Step, asking: Comparison) -> Extract | None:
    if not all(excerpts(side.passage) for side in asking.sides):
        return None
    if asking.kind == "choice" and pairs.is_ordering(asking.about):
        if not (decided := pairs.ordered(asking)):
            return None
        return _chosen(inquiry, asking, *decided)
    if asking.kind in ("same", "common"):
        return await _matched(inquiry, step, asking)
    cases = [await _case(step, side, pairs.predicate(asking.about)) for side in asking.sides]
    quoted = [case.excerpt for case in cases]
    if asking.kind == "choice":
        one, other = (case.covers + case.entails - case.contradicts for case in cases)
        is_clear = abs(one - other) >= 0.3 and max(case.covers for case in cases) >= 0.5
        return _chosen(inquiry, asking, int(other > one), quoted) if is_clear else None
    if all(case.entails >= 0.5 or (case.covers == 1 and case.contradicts < 0.5) for case in cases):
        return scored(inquiry, "comparison", quoted, {}, inquiry.yes)
    if any(case.contradicts >= 0.9 and case.covers < 1 for case in cases):
        return scored(inquiry, "comparison", quoted, {}, inquiry.no)
    return None


def _chosen(inquiry: Inquiry, asking: Comparison, winner: int, quoted: list[Excerpt]) -> Extract:
    name = asking.sides[winner].name
    return scored(
        inquiry, "comparison", [quoted[winner], quoted[1 - winner]], {}, f"{name[:1].upper()}{name[1:].rstrip('.')}."
    )


async def _case(step: Step, side: Side, predicate: str) -> _Case:
    best = max(excerpts(side.passage), key=lambda part: overlap.covers(predicate, part.shown))
    view = await entailment(step, overlap.in_place(best), f"{side.name} {predicate}.")
    return _Case(best, overlap.covers(predicate, best.shown), view.entails, view.contradicts)


async def _matched(inquiry: Inquiry, step: Step, asking: Comparison) -> Extract | None:
    """What two things have in common is in the sentences that share most; whether they agree is up to the reader."""
    left, right = (excerpts(side.passage) for side in asking.sides)
    if asking.kind == "common":
        return (
            scored(inquiry, "comparison", [left[0], right[0]], {})
            if overlap.said(left[0].shown) & overlap.said(right[0].shown)
            else None
        )
    found = []
    for side, parts in zip(asking.sides, (left, right), strict=True):
        question = f"What {asking.about.partition(' same ')[2].rstrip('? ')} is {side.name}?"
        readings = await step.call(calls.read(question, [side.passage.text]))
        if not readings or readings[0].margin < 0:
            return None
        start, end = readings[0].start, readings[0].end
        found.append(
            (
                next((p for p in parts if p.end > start), parts[-1]),
                overlap.said(side.passage.text[start:end]) - overlap.said(question),
            )
        )
    (one, ours), (other, theirs) = found
    agree = bool(ours & theirs)
    return scored(inquiry, "comparison", [one, other], {}, inquiry.yes if agree else inquiry.no)
