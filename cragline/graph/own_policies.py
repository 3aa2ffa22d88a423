"""Applying an application's policies to what was found."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from cragline.core.documents import Passage
from cragline.core.evidence import Grade
from cragline.graph.extensions import Extension
from cragline.graph.own_nodes import to_grade_afresh
from cragline.graph.turn import Ending, Move, Node, Turn
from cragline.runtime.gate import Step


def kept_by(policies: Iterable[Extension], question: str, found: Sequence[Passage]) -> tuple[Passage, ...]:
    for one in (one for one in policies if (one.how, one.target) == ("decides", "evidence")):
        found = _among(found, one.function(question, found), one)
    return tuple(found)


def under_policies(node: Node, policies: Sequence[Extension]) -> Node:
    """Whatever is on its way to be graded meets the policies first: those on evidence, then those on the grade."""

    async def visit(turn: Turn, step: Step) -> Move:
        move = await node(turn.but(kept=partial(kept_by, policies)), step)
        if move.to != "grade":
            return move
        question, grade = move.turn.question, None
        if not (found := kept_by(policies, question, move.turn.found)):
            return move.turn.end(Ending("abstained", "no_hits"), "the evidence policy kept nothing")
        for one in (one for one in policies if one.target == "grade"):
            grade = grade or _as_grade(one.function(question, found), one)
        dropped = {one.id for one in move.turn.found} - {one.id for one in found}
        if dropped & {one.id for one in turn.found}:
            turn = to_grade_afresh(move.turn, turn, found)
        else:
            turn = move.turn.but(found=found, new=move.turn.new - len(dropped))
        return replace(move, turn=turn.but(own_grade=grade), notes={**move.notes, "kept": len(found), "grade": grade})

    return visit if policies else node


def _among(offered: Sequence[Passage], kept: Iterable[Passage], policy: Extension) -> tuple[Passage, ...]:
    """A passage from anywhere else would have had no check of the asker's rights."""
    kept, texts = tuple(kept), {(passage.id, passage.text) for passage in offered}
    if not all(isinstance(passage, Passage) and (passage.id, passage.text) in texts for passage in kept):
        raise ValueError(f"The policy {policy.name} may return only passages that it was given.")
    return kept


def _as_grade(grade: Any, policy: Extension) -> Grade | None:
    if grade not in (None, *get_args(Grade)):
        raise ValueError(f"The policy {policy.name} returned {grade!r:.40}; return one of {get_args(Grade)} or None.")
    valid: Grade | None = grade
    return valid
