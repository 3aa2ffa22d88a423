"""The graph, with the path that a run took."""

import math
from itertools import count

from cragline.viewer.markup import Markup, tag

Point = tuple[float, float]

_WIDTH, _HEIGHT = 128, 34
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
        [
            _edge(centres[start], centres[end], numbers, (end, start) in edges)
            for (start, end), numbers in edges.items()
        ],
        [_node(name, centre, name in visited, name == last) for name, centre in centres.items()],
        viewBox=f"0 0 1040 {max(y for _, y in centres.values()) + 34:g}",
        class_="graph",
        role="img",
        aria_label="The path: " + ", ".join(name for name, _ in steps),
    )


def _node(name: str, centre: Point, visited: bool, last: bool) -> Markup:
    x, y = centre
    box = tag("rect", x=x - _WIDTH / 2, y=y - _HEIGHT / 2, width=_WIDTH, height=_HEIGHT, rx=8)
    return tag("g", box, tag("text", name, x=x, y=y), class_="node" + " visited" * visited + " last" * last)


def _edge(start: Point, end: Point, numbers: list[int], has_reverse: bool) -> Markup:
    x1, y1 = start
    if start == end:
        a, bend, b = (x1 - 18, y1 + _HEIGHT / 2), (x1, y1 + 46), (x1 + 18, y1 + _HEIGHT / 2 + 2)
    else:
        bend = _bend(start, end, has_reverse)
        a, b = _rim(start, bend), _rim(end, bend)
    kind = "taken" if numbers else "way"
    line = tag(
        "path", d="M{:.0f} {:.0f} Q{:.0f} {:.0f} {:.0f} {:.0f}".format(*a, *bend, *b), marker_end=f"url(#{kind})"
    )
    x, y = ((a[axis] + 2 * bend[axis] + b[axis]) / 4 for axis in (0, 1))
    label = ",".join(map(str, numbers[:3])) + "…" * (len(numbers) > 3)
    width = 11 + 6 * len(label)
    badge = tag("rect", x=x - width / 2, y=y - 8.5, width=width, height=17, rx=8.5), tag("text", label, x=x, y=y)
    return tag("g", line, badge if numbers else None, class_=kind)


def _bend(start: Point, end: Point, has_reverse: bool) -> Point:
    """A way that would run through other nodes goes round below them, and two ways between the same nodes part."""
    (x1, y1), (x2, y2) = start, end
    x, y, length = (x1 + x2) / 2, (y1 + y2) / 2, math.dist(start, end)
    if y1 == y2 and length > 250:
        return x, y + 70
    if length > 250:
        return (x1 + 3 * x2) / 4 if y1 != 112 else (3 * x1 + x2) / 4, y1 if y1 != 112 else y2
    apart = 16 / length if has_reverse else 0
    return x + (y2 - y1) * apart, y - (x2 - x1) * apart


def _rim(centre: Point, towards: Point) -> Point:
    dx, dy = towards[0] - centre[0], towards[1] - centre[1]
    share = 1 / max(abs(dx) / (_WIDTH / 2 + 2), abs(dy) / (_HEIGHT / 2 + 2), 1e-9)
    return centre[0] + dx * share, centre[1] + dy * share


def _arrowhead(kind: str) -> Markup:
    size = {"markerWidth": 8, "markerHeight": 8, "markerUnits": "userSpaceOnUse", "refX": 7, "refY": 4}
    return tag("marker", tag("path", d="M0 0 L8 4 L0 8 z"), id=kind, orient="auto", **size)
