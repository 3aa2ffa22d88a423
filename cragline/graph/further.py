"""A further search: one that a run goes back for when it was already on its way to `generate`."""

from collections.abc import Collection
from dataclasses import replace

from cragline.core.errors import CallError
from cragline.graph.detours import SEARCHING
from cragline.graph.optional import is_from_a_hook
from cragline.graph.turn import Move, Node, Turn
from cragline.runtime.gate import Step


def with_further_searches(node: Node, writing: Collection[str]) -> Node:
    """`writing` names `generate` and the nodes before it."""

    async def visit(turn: Turn, step: Step) -> Move:
        if step.node in writing:
            return _with_graded_evidence(await node(turn, step))
        is_further = turn.graded is not None and step.node in SEARCHING
        move = await (_or_back(node, turn, step) if is_further else node(turn, step))
        return replace(move, turn=move.turn.but(graded=move.turn)) if move.to == "generate" else move

    return visit


def _with_graded_evidence(move: Move) -> Move:
    """The nodes before `generate` will see the evidence again, and must not cut down what they have cut down."""
    graded = move.turn.graded
    return replace(move, turn=move.turn.but(evidence=graded.evidence)) if graded and move.to in SEARCHING else move


async def _or_back(node: Node, turn: Turn, step: Step) -> Move:
    """The run could answer without this search, so it still does."""
    assert turn.graded
    try:
        with step.sparing():
            return await node(turn, step)
    except CallError as error:
        if is_from_a_hook(error) or step.visit > turn.settings.budget.max_iterations:  # a node may insist for ever
            raise
        back = turn.graded.but(searched=(*turn.searched, *turn.queries), new=0, drafts=turn.drafts, cuts=turn.cuts)
        return back.cut(f"A further search was given up, because of {error.code}.").go("generate", str(error))
