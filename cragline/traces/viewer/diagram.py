"""The graph, with the path that a run took."""

import math
from collections.abc import Iterator
from itertools import count, product

from cragline.traces.viewer.markup import Markup, tag

Point = tuple[float, float]
#: A cubic Bézier curve.
Curve = tuple[Point, Point, Point, Point]

_WIDTH, _HEIGHT = 128, 34
#: How far each end of a way may be pulled down or up, to get round other nodes.
_LIFTS = sorted(product((0, 30, -30, 60, -60, 90, -90), repeat=2), key=lambda lifts: math.hypot(*lifts))
#: By column and row. A node that is not here is put in a row below.
_GRID = {
    "rewrite": (1.5, 0),
    "search_web": (2.75, 0),
    "route": (0, 1),
    "retrieve": (1, 1),
    "grade": (2, 1),
    "generate": (3, 1),
    "verify_citations": (4, 1),
    "finish": (5, 1),
    "approval": (0, 2),
    "act": (1.25, 2),
    "escalate": (5, 2),
}
#: The ways that are drawn even when they were not taken. With every exit of every node, nothing could be seen.
_USUAL = [
    tuple(edge.split(">"))
    for edge in "route>retrieve retrieve>grade grade>generate generate>verify_citations verify_citations>finish "
    "grade>rewrite rewrite>retrieve verify_citations>generate route>act act>approval approval>act "
    "act>verify_citations search_web>grade grade>search_web escalate>finish".split()
]


def diagram(steps: list[tuple[str, str | None]]) -> Markup:
    """`steps` are each visit's node, and the node that it went to. They are numbered from 1."""
    visited = dict.fromkeys(name for step in steps for name in step if name)
    spare = count()
    grid = {**_GRID, **{name: (next(spare) % 6, 3) for name in visited if name not in _GRID}}
    centres = {name: (70 + 180 * column, 34 + 78.0 * row) for name, (column, row) in grid.items()}
    taken: dict[tuple[str, ...], list[int]] = {}
    for number, (start, end) in enumerate(steps, 1):
        if end:
            taken.setdefault((start, end), []).append(number)
    edges = {**{edge: [] for edge in _USUAL if edge not in taken}, **taken}
    last = steps[-1][1] or steps[-1][0] if steps else None
    return tag(
        "svg",
        tag("defs", [_arrowhead(kind) for kind in ("way", "taken")]),
        [_edge(start, end, numbers, centres, (end, start) in edges) for (start, end), numbers in edges.items()],
        [_node(name, centre, name in visited, name == last) for name, centre in centres.items()],
        viewBox=f"0 0 1040 {max(y for _, y in centres.values()) + 44:g}",
        class_="graph",
        role="img",
        aria_label="The path: " + ", ".join(name for name, _ in steps),
    )


def _node(name: str, centre: Point, visited: bool, last: bool) -> Markup:
    x, y = centre
    box = tag("rect", x=x - _WIDTH / 2, y=y - _HEIGHT / 2, width=_WIDTH, height=_HEIGHT, rx=8)
    return tag("g", box, tag("text", name, x=x, y=y), class_="node" + " visited" * visited + " last" * last)


def _edge(start: str, end: str, numbers: list[int], centres: dict[str, Point], has_reverse: bool) -> Markup:
    if start == end:
        x, y = centres[start]
        curve = (x - 22, y + _HEIGHT / 2 + 1), (x - 26, y + 38), (x + 26, y + 40), (x + 22, y + _HEIGHT / 2 + 2)
    else:
        others = [centre for name, centre in centres.items() if name not in (start, end)]
        curves = list(_curves(centres[start], centres[end], has_reverse))
        curve = next((one for one in curves if _is_clear(one, others)), curves[0])
    kind = "taken" if numbers else "way"
    line = "M{} C{} {} {}".format(*(f"{x:.0f},{y:.0f}" for x, y in curve))
    label, (x, y) = ",".join(map(str, numbers[:3])) + "…" * (len(numbers) > 3), _along(curve, 0.5)
    width = 11 + 6 * len(label)
    badge = tag("rect", x=x - width / 2, y=y - 8.5, width=width, height=17, rx=8.5), tag("text", label, x=x, y=y)
    return tag("g", tag("path", d=line, marker_end=f"url(#{kind})"), badge if numbers else None, class_=kind)


def _curves(start: Point, end: Point, has_reverse: bool) -> Iterator[Curve]:
    """The straightest first. Two ways between the same nodes part, each to its left."""
    (x1, y1), (x2, y2) = start, end
    dx, dy, apart = x2 - x1, y2 - y1, 14 / math.dist(start, end) * has_reverse
    for (out, back), share in product(_LIFTS, (0.4, 0.1)):
        first = x1 + dx * share + dy * apart, y1 + dy * share - dx * apart + out
        second = x2 - dx * share + dy * apart, y2 - dy * share - dx * apart + back
        if not (_touches(first, start) or _touches(second, end)) or (share, out, back) == (0.4, 0, 0):
            yield _rim(start, first), first, second, _rim(end, second)


def _is_clear(curve: Curve, nodes: list[Point]) -> bool:
    """Whether it keeps away from these nodes, and inside the picture."""
    bottom, points = max(y for _, y in nodes) + 40, (_along(curve, n / 60) for n in range(61))
    return all(4 < point[1] < bottom and not any(_touches(point, node) for node in nodes) for point in points)


def _touches(point: Point, node: Point) -> bool:
    return abs(point[0] - node[0]) < _WIDTH / 2 + 5 and abs(point[1] - node[1]) < _HEIGHT / 2 + 5


def _along(curve: Curve, t: float) -> Point:
    weights = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3
    x, y = (sum(weight * point[axis] for weight, point in zip(weights, curve, strict=True)) for axis in (0, 1))
    return x, y


def _rim(centre: Point, towards: Point) -> Point:
    dx, dy = towards[0] - centre[0], towards[1] - centre[1]
    share = 1 / max(abs(dx) / (_WIDTH / 2 + 2), abs(dy) / (_HEIGHT / 2 + 2), 1e-9)
    return centre[0] + dx * share, centre[1] + dy * share


def _arrowhead(kind: str) -> Markup:
    size = {"markerWidth": 8, "markerHeight": 8, "markerUnits": "userSpaceOnUse", "refX": 7, "refY": 4}
    return tag("marker", tag("path", d="M0 0 L8 4 L0 8 z"), id=kind, orient="auto", **size)
