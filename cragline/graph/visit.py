"""What a node has to work with, besides the turn."""

from collections.abc import Awaitable, Callable, Sequence

from cragline.core.evidence import Statement
from cragline.graph.extensions import Extension
from cragline.graph.hooking import Screening
from cragline.graph.turn import Turn
from cragline.runtime.entries import Opening
from cragline.runtime.gate import Gate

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
