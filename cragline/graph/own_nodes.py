"""Running an application's node: its move is checked, and completed for the node of ours that comes next."""

from collections.abc import Sequence
from dataclasses import replace

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.errors import OutOfBudget
from cragline.graph.endings import found_nothing, unanswered
from cragline.graph.extensions import Extension
from cragline.graph.nodes.retrieve import SEARCHING, after_round, to_grade, to_grade_afresh, with_logits
from cragline.graph.turn import FINISH, Ending, Move, Turn
from cragline.graph.visit import Node, Visit
from cragline.graph.writer import adopting, packed
from cragline.policies.fusion import updated

#: A loop of nodes that spend nothing would never meet its budget.
MOST_VISITS = 100


def own_node(extension: Extension, exits: Sequence[str]) -> Node:
    """Make a node of ours of the application's function, which returns a `Move`."""

    async def node(turn: Turn, step: Visit) -> Turn:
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
        if move.to not in exits or (move.to == FINISH and not move.turn.ending):
            raise ValueError(f"The node {extension.name} went to {move.to!r}; name that among its `exits`.")
        if move.to == FINISH:
            return _ended(move.turn, step)
        prepared = await _prepared(move, turn, step, extension)
        return prepared.but(outcome=replace(prepared.outcome, to=move.to))

    return node


def _ended(turn: Turn, step: Visit) -> Turn:
    """A node that stands in for one of ours gives up as ours would, with the tools and the web in mind."""
    ending, why = turn.ending, turn.outcome.why
    if ending is None or ending.status == "answered" or step.node not in (*SEARCHING, "generate"):
        return turn
    if turn.has_results and step.node in SEARCHING and found_nothing(ending):
        return turn.but(ending=None, outcome=replace(turn.outcome, to="grade"))
    return unanswered(turn, ending, why)


async def _prepared(move: Move, was: Turn, step: Visit, extension: Extension) -> Turn:
    """Fill in the internal fields that the next node counts on."""
    turn, name, outcome = move.turn.but(found=tuple(move.turn.found)), extension.name, move.turn.outcome
    if step.node == "retrieve":
        turn = after_round(turn, was)
    if turn.found != was.found:
        if move.to != "grade":
            raise ValueError(f'The node {name} changed `found` on its way to {move.to}; put it before="grade".')
        turn = to_grade_afresh(turn, was, await _with_relevance(turn.found, turn.question, step))
    if move.to not in ("search_web", "escalate"):
        turn = turn.but(ending=None)
    is_further = turn.search.is_further or (extension.target == "generate" and move.to in SEARCHING)
    turn = turn.with_search(is_due=move.to == "retrieve", is_further=is_further)
    match move.to:
        case "grade":
            return to_grade(turn, was, step)
        case "retrieve":
            queries = (turn.queries,) if isinstance(turn.queries, str) else turn.queries or (turn.question,)
            return turn.but(queries=tuple(turn.question if one == was.question else one for one in queries))
        case "escalate" if turn.ending is None:
            if turn.hand_off is None:
                raise ValueError(f"The node {name} went to escalate, and the agent has no `hand_off` for this asker.")
            return turn.but(ending=Ending("failed", outcome.why, notice="", unless="escalate"))
        case "verify_citations" if turn.draft:
            notes = {**packed(turn.evidence, turn.draft.evidence), **outcome.notes}
            return adopting(turn, turn.draft).because(outcome.why, **notes)
    return turn


async def _with_relevance(found: Sequence[Passage], question: str, step: Visit) -> tuple[Passage, ...]:
    unscored = [one for one in found if "relevance" not in one.scores]
    return updated(found, await with_logits(step, unscored, "relevance", question))
