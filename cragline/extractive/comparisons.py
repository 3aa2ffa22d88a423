"""Answering "which of the two" and "do both": the verdict, then one sentence on each. Undecided, there is no answer."""

from typing import NamedTuple

from cragline.core.documents import Excerpt
from cragline.core.evidence import Extract
from cragline.extractive import pairs
from cragline.extractive.pairs import Comparison, Side
from cragline.extractive.signals import Inquiry, entailment, settled
from cragline.runtime.gate import Step
from cragline.text import overlap
from cragline.text.excerpts import excerpts

#: A comparison is made in code or not at all, so this is set and not fitted.
CHANCE = 0.85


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
    cases = [await _case(step, side, pairs.predicate(asking.about)) for side in asking.sides]
    quoted = [case.excerpt for case in cases]
    if asking.kind == "choice":
        one, other = (case.covers + case.entails - case.contradicts for case in cases)
        is_clear = abs(one - other) >= 0.3 and max(case.covers for case in cases) >= 0.5
        return _chosen(inquiry, asking, int(other > one), quoted) if is_clear else None
    if all(case.entails >= 0.5 or (case.covers == 1 and case.contradicts < 0.5) for case in cases):
        return _decided(inquiry, quoted, inquiry.yes)
    if any(case.contradicts >= 0.9 and case.covers < 1 for case in cases):
        return _decided(inquiry, quoted, inquiry.no)
    return None


def _chosen(inquiry: Inquiry, asking: Comparison, winner: int, quoted: list[Excerpt]) -> Extract:
    name = asking.sides[winner].name
    return _decided(inquiry, [quoted[winner], quoted[1 - winner]], f"{name[:1].upper()}{name[1:].rstrip('.')}.")


def _decided(inquiry: Inquiry, quoted: list[Excerpt], verdict: str) -> Extract:
    return settled(inquiry, "comparison", quoted, CHANCE, verdict)


async def _case(step: Step, side: Side, predicate: str) -> _Case:
    best = max(excerpts(side.passage), key=lambda part: overlap.covers(predicate, part.shown))
    view = await entailment(step, overlap.in_place(best), f"{side.name} {predicate}.")
    return _Case(best, overlap.covers(predicate, best.shown), view.entails, view.contradicts)
