"""What a node works with besides the turn, and how it makes a call that the run can do without."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from cragline.core.errors import Blocked, CallError
from cragline.core.evidence import Statement
from cragline.graph.extensions import Extension
from cragline.graph.hooks import Screening
from cragline.graph.turn import Turn
from cragline.runtime.entries import Opening
from cragline.runtime.gate import Gate, Step
from cragline.runtime.hooks import HOOK_FAILED

#: Shows the asker the start of the answer. Each call must repeat the statements of the one before.
Release = Callable[[Sequence[Statement]], Awaitable[None]]


class Visit(Screening):
    """One visit of one node: the gate, the way to the asker, and the application's policies."""

    def __init__(
        self, gate: Gate, node: str, visit: int, opening: Opening, release: Release, policies: Sequence[Extension]
    ) -> None:
        super().__init__(gate, node, visit, opening)
        self.release, self.policies = release, policies


#: A node does work and returns the changed turn. It never says where the run goes: that is its edge's business.
Node = Callable[[Turn, Visit], Awaitable[Turn]]


T = TypeVar("T")


def is_from_a_hook(error: CallError) -> bool:
    """What a hook stops ends the run, however little the call was needed."""
    return isinstance(error, Blocked) or error.code == HOOK_FAILED


async def unless_it_fails(work: Awaitable[T]) -> T | None:
    try:
        return await work
    except CallError as error:
        if is_from_a_hook(error):
            raise
        return None


async def if_possible(step: Step, work: Awaitable[T]) -> T | None:
    """Return the result of `work`, or None if one of its calls fails or would take the time kept for the answer."""
    with step.sparing():
        return await unless_it_fails(work)
