"""The graph: each node with the edge that follows it, and an application's own nodes among them.

route ──► retrieve ──► grade ──► generate ──► verify_citations ──► finish
  │          ▲  ▲        │        │  ▲                │
  │          │  └ rewrite ◄       │  └─ repair, quote ┘
  │          └── what is missing ─┘
  └──► act ⇄ approval, and on to verify_citations or retrieve

Before a refusal come search_web and escalate, where the agent has them. docs/architecture.md has every edge.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import get_args, get_type_hints

from cragline.core.tools import ToolCard
from cragline.graph import edges
from cragline.graph.extensions import Extension, Technique, check, extensions_of, listed, options_of
from cragline.graph.nodes.act import act
from cragline.graph.nodes.approval import approval
from cragline.graph.nodes.escalate import escalate
from cragline.graph.nodes.generate import generate
from cragline.graph.nodes.grade import grade
from cragline.graph.nodes.retrieve import SEARCHING, if_it_can, retrieve
from cragline.graph.nodes.rewrite import rewrite
from cragline.graph.nodes.route import route
from cragline.graph.nodes.search_web import search_web
from cragline.graph.nodes.verify_citations import verify_citations
from cragline.graph.own_nodes import own_node
from cragline.graph.turn import FINISH, Move, Outcome, Turn
from cragline.graph.visit import Node, Visit
from cragline.runtime.gate import Step

Edge = Callable[[Turn, Step], str]

NODES: dict[str, tuple[Node, Edge]] = {
    "route": (route, edges.after_route),
    "retrieve": (retrieve, edges.after_retrieve),
    "grade": (grade, edges.after_grade),
    "rewrite": (rewrite, edges.after_rewrite),
    "generate": (generate, edges.after_generate),
    "verify_citations": (verify_citations, edges.after_verify_citations),
    "act": (act, edges.after_act),
    "approval": (approval, edges.after_approval),
    "search_web": (search_web, edges.after_search_web),
    "escalate": (escalate, edges.after_escalate),
}


def exits_of(edge: Edge) -> tuple[str, ...]:
    """Where one of our edges can lead."""
    return get_args(get_type_hints(edge)["return"])


#: What a node that takes the place of one of ours may also choose.
_MORE_EXITS = {"retrieve": ("generate", "verify_citations"), "rewrite": ("verify_citations",)}
_EXITS = {name: exits_of(edge) for name, (_, edge) in NODES.items()}


class NodeTable:
    """The nodes of one agent: ours, with the application's put before them or in their place."""

    def __init__(self, given: Iterable[Extension | Technique] = ()) -> None:
        self.given = listed(given)
        parts = (extensions_of(one) if isinstance(one, Technique) else [one] for one in self.given)
        self.extensions = tuple(chain.from_iterable(parts))
        #: The options of each technique, by its name.
        self.techniques = options_of([one for one in self.given if isinstance(one, Technique)])
        check(NODES, self.extensions)
        self.policies = self._all("decides")
        #: For each of our nodes, the application's nodes that run before it, in order, and then itself.
        self._ways = {name: [*(one.name for one in self._all("before") if one.target == name), name] for name in NODES}
        self.first = self.entry("route")
        self._nodes, self._exits = dict(NODES), dict(_EXITS)
        for one in (*self._all("replaces"), *self._all("before")):
            name = one.name if one.how == "before" else one.target
            usual = (one.target,) if one.how == "before" else (*_EXITS[name], *_MORE_EXITS.get(name, ()))
            self._exits[name] = (*usual, *one.exits, "escalate", FINISH)
            self._nodes[name] = own_node(one, self._exits[name]), edges.after_own_node

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.extensions))

    def entry(self, node: str) -> str:
        """Where a run that is sent to one of our nodes goes first."""
        return self._ways[node][0]

    def work_of(self, name: str) -> Callable[[Turn, Visit], Awaitable[Move]]:
        """One visit of a node: its work, and then its edge."""
        node, edge = self._nodes[name]

        async def visit(turn: Turn, step: Visit) -> Move:
            turn = turn.but(outcome=Outcome())
            is_optional = turn.search.is_further and name in SEARCHING
            turn = await (if_it_can(node, turn, step) if is_optional else node(turn, step))
            return Move(turn, self._next(name, edge(turn, step)))

        return visit

    def picture(self, tools: Collection[ToolCard]) -> dict[str, Sequence[str]]:
        """Each node that an agent with these tools can reach, and where it can lead."""
        needed = {
            "act": any(not (card.fallback or card.hands_off) for card in tools),
            "approval": any(card.approval for card in tools),
            "search_web": any(card.fallback for card in tools),
            "escalate": any(card.hands_off for card in tools),
        }
        reached: dict[str, Sequence[str]] = {}
        waiting = [self.first]
        while waiting:
            if (name := waiting.pop(0)) not in (*reached, FINISH):
                exits = (self._next(name, to) for to in self._exits[name] if needed.get(to, True))
                reached[name] = list(dict.fromkeys(exits))
                waiting += reached[name]
        return reached

    def _all(self, how: str) -> list[Extension]:
        return sorted((one for one in self.extensions if one.how == how), key=lambda one: one.order)

    def _next(self, name: str, to: str) -> str:
        way = self._ways.get(to, [to])
        return way[way.index(name) + 1] if name in way[:-1] else way[0]
