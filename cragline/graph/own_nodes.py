"""Running an application's node: its move is checked, and completed for the node of ours that comes next."""

from collections.abc import Sequence
from dataclasses import replace

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.errors import OutOfBudget
from cragline.graph.drafting import adopting
from cragline.graph.extensions import Extension
from cragline.graph.retrieve import after_round, with_logits
from cragline.graph.turn import FINISH, Ending, Move, Node, Turn
from cragline.graph.writer import packed
from cragline.policies.fusion import updated
from cragline.runtime.gate import Step

#: A loop of nodes that spend nothing would never meet its budget.
MOST_VISITS = 100


def own_node(extension: Extension, exits: Sequence[str]) -> Node:
    async def visit(turn: Turn, step: Step) -> Move:
        if step.visit > MOST_VISITS:
            raise OutOfBudget(f"{extension.name} was visited {MOST_VISITS} times.", code="max_iterations")
        if step.node == "retrieve":
            step.charge(Spend(iterations=1))
        move = await extension.function(turn, step)
        if isinstance(move, Turn) and extension.how == "before":
            move = move.go(extension.target, "goes on")
        if not isinstance(move, Move):
            raise TypeError(
                f"The node {extension.name} returned {move!r:.40}; return turn.go(...) or turn.refuse(...)."
            )
        if move.to not in exits and not (move.to == FINISH and move.ending):
            raise ValueError(f"The node {extension.name} went to {move.to!r}; name that among its `exits`.")
        return move if move.ending else await _prepared(move, turn, step, extension.name)

    return visit


async def _prepared(move: Move, was: Turn, step: Step, name: str) -> Move:
    """Fills in the internal fields that the next node counts on."""
    turn = move.turn.but(found=(found := tuple(move.turn.found)))
    if step.node == "retrieve":
        turn = after_round(turn, was)
    if move.to == "grade" and not found:
        return turn.end(Ending("abstained", "no_hits"), "no hits")
    if found != was.found:
        if move.to != "grade":
            raise ValueError(f'The node {name} changed `found` on its way to {move.to}; put it before="grade".')
        turn = to_grade_afresh(turn, was, await _with_relevance(found, turn.question, step))
    if move.to == "retrieve":
        queries = (turn.queries,) if isinstance(turn.queries, str) else turn.queries or (turn.question,)
        turn = turn.but(queries=tuple(turn.question if one == was.question else one for one in queries))
    if move.to == "escalate" and turn.escalating is None:
        if turn.hand_off is None:
            raise ValueError(f"The node {name} went to escalate, and the agent has no `hand_off` for this asker.")
        turn = turn.but(escalating=Ending("failed", move.why, notice=""))
    if move.to == "verify_citations" and turn.draft:
        move = replace(move, notes={**packed(turn.evidence, turn.draft.evidence), **move.notes})
        turn = adopting(turn, turn.draft)
    return replace(move, turn=turn)


async def _with_relevance(found: Sequence[Passage], question: str, step: Step) -> tuple[Passage, ...]:
    unscored = [one for one in found if "relevance" not in one.scores]
    return updated(found, await with_logits(step, unscored, "relevance", question))


def to_grade_afresh(turn: Turn, was: Turn, found: tuple[Passage, ...]) -> Turn:
    """What an earlier round kept or drafted may rest on a passage that is gone."""
    if gone := {one.id for one in was.found} - {one.id for one in found}:
        drafts = (one for one in turn.drafts if gone.isdisjoint(kept.passage.id for kept in one.evidence))
        turn = turn.but(drafts=tuple(drafts), graded=None)
    return turn.but(found=found, new=len(found), evidence=(), extract=None, extracts={})
