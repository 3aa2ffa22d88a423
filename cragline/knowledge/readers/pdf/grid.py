"""From the cells in a table's zone to its columns, headings and rows."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from statistics import pstdev
from typing import NamedTuple

from cragline.knowledge.readers.pdf.runs import Line, TextRun
from cragline.knowledge.readers.pdf.zones import Zone
from cragline.knowledge.readers.tables import Table, is_figure

Join = Callable[[Sequence[str]], str]

_MOST_HEADING_LINES = 6


class PdfGrid(NamedTuple):
    #: Empty when the table begins with data.
    headings: list[str]
    rows: list[list[str]]
    title: str
    #: The boundaries between columns.
    cuts: list[float]
    #: Whether the top row is set apart by its type, and not merely first.
    is_headed: bool


def grid_of(zone: Zone, join: Join) -> PdfGrid:
    lines = zone.lines
    title: list[str] = []
    while len(lines[0]) == 1 and len(lines) > 2 and _is_banner(lines[0][0], zone):
        title, lines = [*title, lines[0][0].text], lines[1:]
    count = _heading_lines(lines, zone.dividers)
    head, body = lines[:count], lines[count:]
    spans = _columns(body, head[-1:], zone)
    cuts = [_cut(before[1], after[0], zone) for before, after in pairwise(spans)]
    columns = zip(*(_headings_of(line, spans, cuts, zone) for line in head), strict=True)
    headings = [join([text for text in column if text]) for column in columns]
    rows = list(_named_by_group(list(_rows(body, cuts, zone.dividers, join)), body))
    is_headed = bool(head) and all(cell.bold for cell in head[0]) and not all(cell.bold for cell in body[0])
    return PdfGrid(headings, rows, " ".join(title), cuts, is_headed)


def side_by_side(table: Table) -> list[Table]:
    """Two tables that share their lines each begin with labels under an empty corner."""
    headings = table.headings
    for cut in range(2, len(headings) - 1) if not headings[0] else ():
        labels = [row[cut] for row in table.rows]
        is_corner = not headings[cut] and headings[cut - 1] and headings[cut + 1]
        if is_corner and all(re.search(r"[^\W\d]{3}", label) for label in labels):
            sides = (slice(cut), slice(cut, None))
            return [
                Table(headings[side], [row[side] for row in table.rows if any(row[side])], table.caption)
                for side in sides
            ]
    return [table]


def _is_banner(cell: TextRun, zone: Zone) -> bool:
    """A lone cell with a full rule under it is the table's title. Without one it heads some of the columns."""
    following = next(line for line in zone.lines if line[0].baseline > cell.baseline)
    return any(cell.baseline < height < following[0].baseline for height in zone.dividers)


def _heading_lines(lines: Sequence[Line], dividers: Sequence[float]) -> int:
    """The lines above the first full rule, or with no rule those above the first figures."""
    figures = next((index for index, line in enumerate(lines) if _is_data(line)), len(lines))
    bands = [bisect_left(dividers, line[0].baseline) for line in lines]
    above_rule = bands.count(bands[0])
    if above_rule < len(lines) and above_rule <= _MOST_HEADING_LINES:
        is_set_apart = all(cell.bold for cell in lines[0]) or (above_rule == 1 and len(set(bands)) * 2 <= len(lines))
        if figures == 0 and not is_set_apart:
            return 0
        below = above_rule + bands.count(bands[above_rule])
        has_second_tier = max(map(len, lines[:above_rule])) < len(lines[above_rule]) - 1 and figures == below < len(
            lines
        )
        return below if has_second_tier else above_rule
    count = figures if figures <= 3 and figures < len(lines) else 1
    while count > 1 and len(lines[count - 1]) == 1:
        count -= 1
    return count


def _is_data(line: Line) -> bool:
    return any(is_figure(cell.text) for cell in line)


def _columns(body: Sequence[Line], head: Sequence[Line], zone: Zone) -> list[tuple[float, float]]:
    """The fullest lines lay the columns out. Other cells widen a column or add one, but never join two."""
    sizes = Counter(map(len, body))
    fullest = max((size for size, times in sizes.items() if times * 5 >= len(body)), default=max(sizes))
    spans: list[tuple[float, float]] = []
    for line in [*sorted(body, key=lambda line: abs(len(line) - fullest)), *head]:
        for cell in line:
            touched = [index for index, (left, right) in enumerate(spans) if cell.left < right and left < cell.right]
            if not touched:
                spans.append((cell.left, cell.right))
            elif len(touched) == 1:
                left, right = spans[touched[0]]
                spans[touched[0]] = min(left, cell.left), max(right, cell.right)
    return _within_walls(sorted(spans), head, zone)


def _within_walls(spans: list[tuple[float, float]], head: Sequence[Line], zone: Zone) -> list[tuple[float, float]]:
    """Between two rules lies one column, however it is aligned, if nearly all are ruled or it has just one heading."""
    walls = sorted({rule.at for rule in zone.down})
    groups = [list(group) for _, group in groupby(spans, key=lambda span: bisect_left(walls, sum(span) / 2))]
    headed = Counter(bisect_left(walls, cell.middle) for line in head for cell in line)
    is_ruled = len(groups) > 0.7 * len(spans) or set(headed.values()) == {1}
    return [(group[0][0], group[-1][1]) for group in groups] if is_ruled and len(groups) > 2 else spans


def _cut(left: float, right: float, zone: Zone) -> float:
    return next((rule.at for rule in zone.down if left - 1 <= rule.at <= right + 1), (left + right) / 2)


def _headings_of(line: Line, spans: Sequence[tuple[float, float]], cuts: Sequence[float], zone: Zone) -> list[str]:
    headings = [""] * len(spans)
    for cell in line:
        covered = _covered(cell, line, spans, zone)
        for column in covered if len(covered) > 1 else [bisect_right(cuts, cell.middle)]:
            headings[column] = f"{headings[column]} {cell.text}".strip()
    return headings


def _covered(cell: TextRun, line: Line, spans: Sequence[tuple[float, float]], zone: Zone) -> list[int]:
    left, right = _between_walls(cell, line, spans, zone) or _reach(cell, line, spans)
    return [index for index, span in enumerate(spans) if left <= sum(span) / 2 <= right]


def _between_walls(
    cell: TextRun, line: Line, spans: Sequence[tuple[float, float]], zone: Zone
) -> tuple[float, float] | None:
    """A heading that is alone between two rules, at their centre or left, heads everything between them."""
    walls = [rule.at for rule in zone.down if rule.start <= cell.baseline - 2 <= rule.end]
    left = max([spans[0][0] - 1, *(wall for wall in walls if wall < cell.middle)])
    right = min([spans[-1][1] + 1, *(wall for wall in walls if wall > cell.middle)])
    is_alone = sum(left < other.middle < right for other in line) == 1
    is_placed = abs(cell.middle - (left + right) / 2) < 0.1 * (right - left) or cell.left - left < 1.2 * cell.size
    return (left, right) if walls and is_alone and is_placed else None


def _reach(cell: TextRun, line: Line, spans: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """One of few headings reaches halfway to its nearest neighbour. One that stands over a gap heads both its sides."""
    is_sparse = len(line) <= len(spans) / 2 + 0.5 and len(line) < len(spans) - 1 and cell.left > spans[0][1]
    distances = [abs(other.middle - cell.middle) for other in line if other is not cell and is_sparse]
    reach = min(distances, default=0) / 2
    left, right = min(cell.left, cell.middle - reach), max(cell.right, cell.middle + reach)
    gap = bisect_left(spans, (cell.middle, cell.middle))
    if len(line) < len(spans) and 0 < gap < len(spans) and spans[gap - 1][1] < cell.middle:
        return min(left, spans[gap - 1][0]), max(right, spans[gap][1])
    return left, right


def _rows(body: Sequence[Line], cuts: Sequence[float], dividers: Sequence[float], join: Join) -> Iterator[list[str]]:
    bands = [list(band) for _, band in groupby(body, key=lambda line: bisect_left(dividers, line[0].baseline))]
    for band in bands:
        lines = [_placed(line, cuts) for line in band]
        lines = _with_spanning_cells(lines) if len(bands) > 1 else lines
        has_one_row = len(bands) > 1 and len(lines) < 15 and sum(any(map(is_figure, line[1:])) for line in lines) < 2
        rows = [lines] if has_one_row else _unwrapped(lines)
        yield from _with_shared_label(
            [[join([text for text in column if text]) for column in zip(*row, strict=True)] for row in rows], len(bands)
        )


def _with_spanning_cells(lines: list[list[str]]) -> list[list[str]]:
    """A line midway between two rules, alone in its columns, holds cells that span the rows of figures around it."""
    middle, others = lines[len(lines) // 2], lines[: len(lines) // 2] + lines[len(lines) // 2 + 1 :]
    is_alone = not any(text and line[column] for line in others for column, text in enumerate(middle))
    if len(others) > 1 and is_alone and all(any(map(is_figure, line)) for line in others):
        return [[own or shared for own, shared in zip(line, middle, strict=True)] for line in others]
    return lines


def _placed(line: Line, cuts: Sequence[float]) -> list[str]:
    texts = [""] * (len(cuts) + 1)
    for cell in line:
        column = bisect_right(cuts, cell.middle if len(line) > 1 else min(cell.middle, cell.left + cell.size))
        texts[column] = f"{texts[column]} {cell.text}".strip()
    return texts


def _unwrapped(lines: list[list[str]]) -> list[list[list[str]]]:
    """A line with no figures goes on from the row above if it begins in mid-phrase, or its first cell is empty."""
    rows: list[list[list[str]]] = []
    for line in lines:
        is_rest = not any(map(is_figure, line)) and not all(line) and (not line[0] or line[0][0].islower())
        is_rest |= not line[0] and sum(map(bool, line)) * 4 <= len(line)
        is_end = bool(rows) and not any(rows[-1][-1][1:]) and bool(re.match(r"[a-z(]", line[0]))
        if rows and (is_rest or is_end):
            rows[-1].append(line)
        else:
            rows.append([line])
    return rows


def _with_shared_label(rows: list[list[str]], bands: int) -> list[list[str]]:
    """One label in the first column between two rules belongs to all the rows there."""
    labels = [row[0] for row in rows if row[0]]
    if bands > 1 and len(labels) == 1:
        return [[labels[0], *row[1:]] for row in rows if any(row[1:])] or rows
    return rows


def _named_by_group(rows: list[list[str]], body: Sequence[Line]) -> Iterator[list[str]]:
    """Where labels repeat, as "Men" does under each age, a row also gets the labels that it stands under.

    Those are the bold or lone label that opens its group, and the labels within the group that are indented less.
    """
    times = Counter(row[0] for row in rows)
    if len(times) == len(rows) or not all(re.search(r"[^\W\d]", row[0]) for row in rows):
        yield from rows
        return
    labels = [line[0] for line in body if len(line) > 1 and not line[0].bold] or body[0][:1]
    lefts, middles, rights = zip(*((cell.left, cell.middle, cell.right) for cell in labels), strict=True)
    is_flush_left = pstdev(lefts) * 0.2 <= min(pstdev(middles), pstdev(rights))
    cells = (line[0] for line in body)
    above: list[tuple[float, str]] = []
    for row in rows:
        cell = next((cell for cell in cells if row[0].startswith(cell.text.rstrip("-"))), None)
        indent = -math.inf if cell is None or cell.bold or not any(row[1:]) else cell.left if is_flush_left else 0
        above = [(left, label) for left, label in above if left < indent - 2]
        yield [", ".join([*(label for _, label in above), row[0]]), *row[1:]]
        above.append((indent, row[0].rstrip(":")))
