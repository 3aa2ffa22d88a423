"""The nodes that one agent runs: ours, with the application's put before them or in their place."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from pydantic import JsonValue
from pydantic_core import PydanticSerializationError

from cragline.core.errors import UsageError
from cragline.graph.detours import with_detours
from cragline.graph.extensions import Extension
from cragline.graph.further import with_further_searches
from cragline.graph.own_nodes import own_node
from cragline.graph.own_policies import under_policies
from cragline.graph.technique import Technique, extensions_of, name_of
from cragline.graph.turn import FINISH, Move, Node, Turn
from cragline.runtime.gate import Step

Nodes = Mapping[str, tuple[Node, Sequence[str]]]


class Table:
    def __init__(self, ours: Nodes, given: Iterable[Extension | Technique] = ()) -> None:
        self.given = listed(given)
        parts = (extensions_of(one) if isinstance(one, Technique) else [one] for one in self.given)
        self.extensions = tuple(chain.from_iterable(parts))
        #: The options of each technique, by its name.
        self.techniques = _options([one for one in self.given if isinstance(one, Technique)])
        _check(ours, self.extensions)
        #: The way to each of our nodes: those that were put before it, in order, and then itself.
        self._ways = {name: [*(one.name for one in self._all("before") if one.target == name), name] for name in ours}
        self.first = self._ways["route"][0]
        nodes = dict(ours)
        for one in self._all("replaces"):
            exits = [*ours[one.target][1], *one.exits, "escalate"]
            nodes[one.target] = own_node(one, exits), exits
        for one in self._all("before"):
            exits = [one.target, *one.exits, "escalate"]
            nodes[one.name] = own_node(one, exits), exits
        #: Each node, ready to visit, and where it may send a run besides to the finish.
        self.nodes: Nodes = {
            name: (self._wired(name, node), list(dict.fromkeys(self._next(name, to) for to in exits)))
            for name, (node, exits) in nodes.items()
        }

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.extensions))

    def entry(self, node: str) -> str:
        """Where a run that is sent to one of our nodes goes first."""
        return self._ways[node][0]

    def _all(self, how: str) -> list[Extension]:
        return sorted((one for one in self.extensions if one.how == how), key=lambda one: one.order)

    def _wired(self, name: str, node: Node) -> Node:
        inner = with_further_searches(with_detours(under_policies(node, self._all("decides"))), self._ways["generate"])

        async def visit(turn: Turn, step: Step) -> Move:
            move = await inner(turn, step)
            return replace(move, to=self._next(name, move.to))

        return visit

    def _next(self, name: str, to: str) -> str:
        way = self._ways.get(to, [to])
        return way[way.index(name) + 1] if name in way[:-1] else way[0]


def listed(given: Iterable[Extension | Technique]) -> tuple[Extension | Technique, ...]:
    """A technique is iterable too, over its options."""
    if isinstance(given, Technique | str) or not isinstance(given, Iterable):
        raise UsageError(f"`extensions` is a {type(given).__name__}; give a list, as in extensions=[HyDE()].")
    return tuple(given)


def _options(techniques: Sequence[Technique]) -> dict[str, dict[str, JsonValue]]:
    options: dict[str, dict[str, JsonValue]] = {}
    for one in techniques:
        if (name := name_of(one)) in options:
            raise UsageError(f"The technique {name} is given twice; give it once.")
        if not extensions_of(one):
            raise UsageError(f"The technique {name} would do nothing; decorate a method with `node` or `policy`.")
        try:
            options[name] = one.model_dump(mode="json", exclude_defaults=True)
        except PydanticSerializationError as error:
            raise UsageError(f"A trace cannot hold an option of {name}; give it Field(exclude=True).") from error
    return options


def _check(ours: Nodes, extensions: Sequence[Extension]) -> None:
    taken = {*ours, "begin", FINISH}
    for one in extensions:
        if isinstance(one, type) and issubclass(one, Technique):
            raise UsageError(f"{one.__name__} is a class; give one of them, as in extensions=[{one.__name__}()].")
        if not isinstance(one, Extension):
            raise UsageError(
                f"{one!r:.60} is no extension; make it with cragline.extending's `node` or `policy`, or give a "
                "technique for the agent, as in extensions=[HyDE()]."
            )
        if one.how == "decides":
            continue
        if unknown := next((name for name in (one.target, *one.exits) if name not in ours), None):
            raise UsageError(f"{one.name} names the node {unknown!r}, and the graph has only {', '.join(ours)}.")
        claim = one.name if one.how == "before" else f"replaces {one.target}"
        if claim in taken or not (one.name.isidentifier() or one.how == "replaces"):
            raise UsageError(f"`{one}` clashes with another node; give each its own name= and replace none twice.")
        taken.add(claim)
