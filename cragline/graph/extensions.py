"""An application's own nodes and policies, and how they join the graph's table."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.errors import OutOfBudget, UsageError
from cragline.core.evidence import Grade
from cragline.graph.generate import adopting, packed
from cragline.graph.retrieve import with_logits
from cragline.graph.turn import FINISH, Ending, Move, Node, Turn
from cragline.runtime.gate import Step

#: A loop of nodes that spend nothing would never meet its budget.
MOST_VISITS = 100
#: The others keep a promise, or hand on what only ours can make.
REPLACEABLE = ("route", "retrieve", "rewrite", "generate")

PolicyName = Literal["evidence", "grade"]


@dataclass(frozen=True)
class Extension:
    """What `node` and `policy` make."""

    function: Callable[..., Any]
    name: str
    how: Literal["before", "replaces", "decides"]
    target: str
    exits: tuple[str, ...] = ()
    order: int = 0

    def __str__(self) -> str:
        return f"{self.name} {self.how} {self.target}"


def node(
    *,
    before: str | None = None,
    replaces: str | None = None,
    exits: Iterable[str] = (),
    name: str | None = None,
    order: int = 0,
) -> Callable[[Callable[..., Any]], Extension]:
    """Makes a node of `async (Turn, Step) -> Move`. One that goes `before` another may return a `Turn`, to go on.

    `exits` names where else it may send a run. Any node may end one. Those before the same node run from the lowest
    `order` to the highest, and otherwise as they were listed.
    """
    if (before is None) == (replaces is None):
        raise UsageError('A node needs one of `before` and `replaces`, as in @node(before="generate").')
    if replaces not in (None, *REPLACEABLE):
        raise UsageError(
            f"The node {replaces!r} cannot be replaced; name one of {', '.join(REPLACEABLE)}, "
            'or use `before` or @policy("grade").'
        )

    def declare(function: Callable[..., Any]) -> Extension:
        if not inspect.iscoroutinefunction(function):
            raise UsageError(f"The node {name or _name(function)} must be an `async def`.")
        how: Any = "replaces" if before is None else "before"
        return Extension(function, name or _name(function), how, before or replaces or "", tuple(exits), order)

    return declare


def policy(decides: PolicyName) -> Callable[[Callable[..., Any]], Extension]:
    """Makes a policy of a pure function of the question and the passages found so far.

    An `evidence` policy returns the passages that count. A `grade` policy returns a grade, or None to leave it to ours.
    """
    if decides not in get_args(PolicyName):
        raise UsageError(f'There is no policy {decides!r}; write @policy("evidence") or @policy("grade").')

    def declare(function: Callable[..., Any]) -> Extension:
        if inspect.iscoroutinefunction(function):
            raise UsageError(f"The policy {_name(function)} must be a plain function; one that waits is a node.")
        return Extension(function, _name(function), "decides", decides)

    return declare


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
        turn = turn.but(searched=(*was.searched, *was.queries), queries=(), hopping=False, spare_hits=0)
    if move.to == "grade" and not found:
        return turn.end(Ending("abstained", "no_hits"), "no hits")
    if found != was.found:
        if move.to != "grade":
            raise ValueError(f'The node {name} changed `found` on its way to {move.to}; put it before="grade".')
        turn = _to_grade_afresh(turn, was, await _with_relevance(found, turn.question, step))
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
    scored = await with_logits(step, unscored, "relevance", question)
    return tuple({one.id: one for one in (*found, *scored)}.values())


def _to_grade_afresh(turn: Turn, was: Turn, found: tuple[Passage, ...]) -> Turn:
    """What an earlier round kept or drafted may rest on a passage that is gone."""
    if gone := {one.id for one in was.found} - {one.id for one in found}:
        drafts = (one for one in turn.drafts if gone.isdisjoint(kept.passage.id for kept in one.evidence))
        turn = turn.but(drafts=tuple(drafts), graded=None)
    return turn.but(found=found, new=len(found), evidence=(), extract=None, extracts={})


def kept_by(policies: Iterable[Extension], question: str, found: Sequence[Passage]) -> tuple[Passage, ...]:
    for one in (one for one in policies if (one.how, one.target) == ("decides", "evidence")):
        found = _among(found, one.function(question, found), one)
    return tuple(found)


def under_policies(node: Node, policies: Sequence[Extension]) -> Node:
    """Whatever is on its way to be graded meets the policies first: those on evidence, then those on the grade."""

    async def visit(turn: Turn, step: Step) -> Move:
        move = await node(turn, step)
        if move.to != "grade":
            return move
        question, grade = move.turn.question, None
        if not (found := kept_by(policies, question, move.turn.found)):
            return move.turn.end(Ending("abstained", "no_hits"), "the evidence policy kept nothing")
        for one in (one for one in policies if one.target == "grade"):
            grade = grade or _as_grade(one.function(question, found), one)
        dropped = {one.id for one in move.turn.found} - {one.id for one in found}
        if dropped & {one.id for one in turn.found}:
            turn = _to_grade_afresh(move.turn, turn, found)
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


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
