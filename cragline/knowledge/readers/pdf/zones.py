"""Where on a page the tables are: between ruling lines of one width, or in lines of spaced-out cells."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, groupby, pairwise, takewhile
from statistics import median
from typing import NamedTuple

from cragline.knowledge.readers.pdf.fields import beside_labels, fields_of, form_length
from cragline.knowledge.readers.pdf.runs import Layer, Line, RuledLine, TextRun, joined, level_lines
from cragline.knowledge.readers.tables import LABELLED_CAPTION, is_figure

_MARKER = re.compile(r"\W|\(?(?:[\d.]{1,5}|[A-Za-z]{1,3})[.)]")
#: In ems. Between rules a narrower gap already parts two cells.
_CELL_GAP, _RULED_CELL_GAP = 1.0, 0.6
_MOST_WRAPPED_LINES = 8


class Zone(NamedTuple):
    lines: list[Line]
    #: Heights of the rules that cross the whole table.
    dividers: list[float]
    down: list[RuledLine]


def find_zones(page: Layer, open_headings: Line | None = None) -> tuple[list[Zone], list[TextRun]]:
    """The tables, and the other lines in reading order. `open_headings` head the table that ended the page before."""
    ruled = _Ruled(page)
    tables = list(ruled.zones())
    prose: list[TextRun] = []
    drawn = _drawn_lines(word for word in page.words if word.order not in ruled.taken)
    rows = _with_wrapped_cells([cells for line in drawn if (cells := _cells(line, _CELL_GAP, []))])
    if open_headings and (rest := _rest_of_table(open_headings, rows, page)):
        top = rest[0][0].baseline - 1.5 * rest[0][0].size
        tables.append(Zone([[replace(cell, baseline=top) for cell in open_headings], *rest], [], []))
        rows = [line for line in rows if not any(line is row for row in rest)]
    for is_spaced, lines in _stretches(rows):
        lines = _unfolded(lines) if is_spaced else lines
        if is_spaced and _is_prose(lines):
            prose += _by_column(lines)
        elif is_spaced and (form_length(lines) or ((_is_aligned(lines) or _is_sparse(lines)) and not _is_code(lines))):
            tables.append(Zone(lines, [], []))
        else:
            prose += [joined(line) for line in lines]
    by_column = list(_drawn_by_column(prose))
    taken = {id(cell) for zone in by_column for line in zone.lines for cell in line}
    return tables + by_column, beside_labels([line for line in prose if id(line) not in taken])


def open_headings(zones: Sequence[Zone], lines: Sequence[TextRun], page: Layer) -> Line | None:
    """The headings of a table that has nothing but a footer below it, and so may go on over the page."""
    if not zones:
        return None
    last = max(zones, key=lambda zone: zone.lines[-1][0].baseline)
    foot, margin = last.lines[-1][0].baseline, page.bottom - 0.1 * (page.bottom - page.top)
    first = last.lines[0]
    is_headed = len(first) == max(map(len, last.lines)) and not any(is_figure(cell.text) for cell in first)
    return first if is_headed and not any(foot < line.baseline < margin for line in lines) else None


def _rest_of_table(headings: Line, lines: list[Line], page: Layer) -> list[Line]:
    """The rows at the top of a page that keep to the columns of the page before, and do not repeat their headings."""
    below_header = dropwhile(lambda line: line[0].baseline < page.top + 0.07 * (page.bottom - page.top), lines)
    rows = list(
        takewhile(
            lambda line: _stands_under(headings, line) and (len(line) > 1 or line[0].left > headings[0].right),
            below_header,
        )
    )
    is_first = bool(rows) and rows[0][0].baseline < page.top + 0.2 * (page.bottom - page.top)
    if (
        not is_first
        or max(map(len, rows)) < 2
        or rows[0][0].text == headings[0].text
        or all(cell.bold for cell in rows[0])
    ):
        return []
    return rows


def _unfolded(lines: list[Line]) -> list[Line]:
    """Move the rows that go on at the top of the page's next column to below those that they follow."""
    for index, (above, line) in enumerate(pairwise(lines), 1):
        if line[0].baseline < above[0].baseline and line[0].left > above[-1].right:
            across = min(row[0].left for row in lines[index:]) - min(row[0].left for row in lines[:index])
            down = above[0].baseline + 1.5 * line[0].size - line[0].baseline
            moved = [
                [
                    replace(cell, left=cell.left - across, right=cell.right - across, baseline=cell.baseline + down)
                    for cell in row
                ]
                for row in lines[index:]
            ]
            if not any(cell.bold for cell in line) and all(_stands_under(lines[0], row) for row in moved):
                return [*lines[:index], *moved]
    return lines


def _with_wrapped_cells(lines: list[Line]) -> list[Line]:
    """A cell of several lines is drawn whole before the next cell, which goes back up to the row's first line."""
    rows: list[Line] = []
    for line in lines:
        for count in range(1, min(len(rows), _MOST_WRAPPED_LINES)):
            row, rest = rows[-count - 1], rows[-count:]
            # Two columns of running text look the same, but have no other cells beside them.
            is_in_row = len(row) > 1 or len(line) > 1 or len(row[0].text) < 25
            if is_in_row and line[0].is_level_with(row[-1]) and _is_one_cell([row[-1:], *rest], line[0]):
                cell = joined([row[-1], *(part[0] for part in rest)])
                rows[-count - 1 :] = [[*row[:-1], replace(cell, baseline=row[-1].baseline), *line]]
                break
        else:
            rows.append(line)
    return rows


def _is_one_cell(lines: list[Line], following: TextRun) -> bool:
    if any(
        len(line) > 1 or line[0].right > following.left or ":" in line[0].text or len(line[0].text) > 45
        for line in lines
    ):
        return False
    steps = pairwise(line[0] for line in lines)
    return all(
        0 < below.baseline - above.baseline < 1.5 * above.size
        and (above.size, above.bold) == (below.size, below.bold)
        and below.left < above.right
        for above, below in steps
    )


def parts_of(zone: Zone) -> Iterator[Zone | str]:
    """One frame may hold a form's fields, which are read as lines, and tables one under another."""
    end = form_length(zone.lines)
    yield from (text for line in zone.lines[:end] for text in fields_of(line) or [joined(line).text])
    lines = zone.lines[end:]
    if sum(len(line) > 1 for line in lines) < 2:
        yield from (joined(line).text for line in lines)
        return
    texts = [[cell.text for cell in line] for line in lines]
    headings = next(text for text in texts if len(text) > 1)
    titled = [
        index - 1 for index, text in enumerate(texts) if index > 2 and text == headings and len(texts[index - 1]) == 1
    ]
    for start, end in pairwise([0, *titled, len(lines)]):
        yield zone._replace(lines=lines[start:end])


def _drawn_by_column(prose: Sequence[TextRun]) -> Iterator[Zone]:
    """Tables with no rules whose cells were drawn a column at a time, and so seemed to be short lines."""
    lines = level_lines(sorted((line for line in prose if len(line.text) <= 30), key=lambda line: line.baseline))
    stretches: list[list[Line]] = [[]]
    for above, line in pairwise([*lines[:1], *lines]):
        if len(line) < 2 or line[0].baseline - above[0].baseline > 3 * line[0].size:
            stretches.append([])
        stretches[-1] += [line] if len(line) > 1 else []
    for stretch in stretches:
        is_whole = len(stretch) > 2 and len(set(map(len, stretch))) == 1 and not _is_prose(stretch)
        if is_whole and _is_aligned(stretch):
            yield Zone(stretch, [], [])


class _Band(NamedTuple):
    """What lies between two rules."""

    top: float
    bottom: float
    words: list[TextRun]
    lines: list[Line]
    down: list[RuledLine]
    is_tabular: bool


class _Ruled:
    def __init__(self, page: Layer) -> None:
        self._page = page
        self._words = sorted(page.words, key=lambda word: word.baseline)
        self._heights = [word.baseline for word in self._words]
        self.taken: set[int] = set()

    def zones(self) -> Iterator[Zone]:
        for rules in _same_width(self._page.across):
            bands = [self._band(rules[0], *edges) for edges in pairwise(_with_open_ends(rules, self._page.down))]
            for is_table, group in groupby(bands, key=lambda band: band.is_tabular):
                run = list(group)
                if is_table and sum(len(line) > 1 for band in run for line in band.lines) > 1:
                    yield self._take(self._with_overhang(rules[0], run))

    def _band(self, width: RuledLine, top: float, bottom: float) -> _Band:
        left, right = width.start - 3, width.end + 3
        level = self._words[bisect_left(self._heights, top) : bisect_left(self._heights, bottom)]
        words = [word for word in level if left <= word.middle <= right and word.order not in self.taken]
        down = [
            rule
            for rule in self._page.down
            if left < rule.at < right and top + 2 < rule.end and rule.start < bottom - 2
        ]
        lines = [cells for line in level_lines(words) if (cells := _cells(line, _RULED_CELL_GAP, down))]
        walls = sum(left + 8 < rule.at < right - 8 and rule.end - rule.start > 0.9 * (bottom - top) for rule in down)
        return _Band(top, bottom, words, lines, down, _is_tabular(lines, walls, bottom - top))

    def _with_overhang(self, width: RuledLine, bands: list[_Band]) -> list[_Band]:
        """Headings may stand above the first rule, and a total below the last."""
        lines = [line for band in bands for line in band.lines]
        size, fullest = lines[0][0].size, max(lines, key=len)
        above = self._band(width, bands[0].top - 1.2 * size, bands[0].top)
        below = self._band(width, bands[-1].bottom, bands[-1].bottom + 1.8 * size)
        return [above] * _is_row_like(above.lines, fullest) + bands + [below] * _is_row_like(below.lines, fullest)

    def _take(self, bands: list[_Band]) -> Zone:
        self.taken.update(word.order for band in bands for word in band.words)
        down = sorted({rule for band in bands for rule in band.down})
        return Zone([line for band in bands for line in band.lines], [band.bottom for band in bands], down)


def _is_row_like(lines: list[Line], model: Line) -> bool:
    if len(lines) != 1 or len(lines[0]) < max(2, len(model) - 1) or LABELLED_CAPTION.match(lines[0][0].text):
        return False
    return len(lines[0]) <= len(model) and all(len(cell.text) < 30 for cell in lines[0])


def _same_width(across: Sequence[RuledLine]) -> list[list[RuledLine]]:
    """Widest first, since a table's inner rules are shorter than its frame."""
    groups: list[list[RuledLine]] = []
    for rule in sorted(across, key=lambda rule: rule.start - rule.end)[:1000]:
        same = (group for group in groups if abs(group[0].start - rule.start) + abs(group[0].end - rule.end) < 8)
        if group := next(same, None):
            group.append(rule)
        elif rule.end - rule.start > 80:
            groups.append([rule])
    return [sorted(group) for group in groups]


def _with_open_ends(rules: list[RuledLine], down: Sequence[RuledLine]) -> list[float]:
    """A table that goes on over the page may have no rule at its top or foot, but its column rules show its length."""
    first, last = rules[0], rules[-1]
    inner = [rule for rule in down if first.start + 8 < rule.at < first.end - 8]
    top = min((rule.start for rule in inner if rule.start < first.at - 4 and rule.end > first.at - 2), default=first.at)
    foot = max((rule.end + 3 for rule in inner if rule.end > last.at + 4 and rule.start < last.at + 2), default=last.at)
    return sorted({top, foot, *(rule.at for rule in rules)})


def _is_tabular(lines: list[Line], walls: int, height: float) -> bool:
    if not lines:
        return height < 12 or bool(walls)
    if walls and len(lines) < 15:
        return True
    if (
        any(LABELLED_CAPTION.match(line[0].text) for line in lines)
        or (len(lines) > 3 and _is_prose(lines))
        or _is_code(lines)
    ):
        return False
    is_one_row = len(lines) == 1 and height < 3 * lines[0][0].size and len(lines[0][0].text) < 60
    is_dense = height < 3.5 * sum(line[0].size for line in lines) or bool(walls)
    return is_one_row or (
        is_dense and _keeps_columns(lines) and sum(len(line) > 1 for line in lines) >= 0.4 * len(lines)
    )


def _keeps_columns(lines: Sequence[Line]) -> bool:
    """Whether some gap of the fullest line runs through nearly all lines, which the gaps between words never do."""
    fullest = max(lines, key=len)
    edges = [edge for left, right in pairwise(fullest) for edge in (left.right + 1, right.left - 1)]
    crossings = (sum(cell.left < edge < cell.right for line in lines for cell in line) for edge in edges[:40])
    return any(count <= 1 + 0.15 * len(lines) for count in crossings)


def _is_prose(lines: Sequence[Line]) -> bool:
    """Columns of running text, unlike a table, have long lines all over, and many begin in mid-sentence."""
    cells = [cell.text for line in lines for cell in line]
    long = [text for text in cells if len(text) >= 22]
    return len(long) >= 0.6 * len(cells) and sum(text[0].islower() for text in long) >= 0.3 * len(long)


def _is_code(lines: Sequence[Line]) -> bool:
    """Listings are often framed and spaced out like tables."""
    return sum(line[-1].text.endswith((";", "{", "}", "*/")) for line in lines) >= 0.3 * len(lines)


def _is_aligned(lines: Sequence[Line]) -> bool:
    spaced = [line for line in lines if len(line) > 1]
    pairs = [(above, below) for above, below in pairwise(spaced) if len(above) == len(below)]
    aligned = sum(all(a.left < b.right and b.left < a.right for a, b in zip(*pair, strict=True)) for pair in pairs)
    has_data = median(map(len, spaced)) > 2 or sum(is_figure(line[-1].text) for line in spaced) * 2 > len(spaced)
    return has_data and aligned >= max(2, 0.5 * (len(spaced) - 1))


def _is_sparse(lines: Sequence[Line]) -> bool:
    """Rows with empty cells have nothing in common but the headings that their cells stand under."""
    return len(lines[0]) > 2 and all(_stands_under(lines[0], line) for line in lines[1:])


def _stands_under(headings: Line, line: Line) -> bool:
    def is_in_column(cell: TextRun) -> bool:
        near = [one for one in headings if one.left - cell.size < cell.right and cell.left < one.right + cell.size]
        offsets = [
            min(abs(one.left - cell.left), abs(one.right - cell.right), abs(one.middle - cell.middle)) for one in near
        ]
        crossed = sum(one.left < cell.right and cell.left < one.right for one in near)
        return crossed < 2 and min(offsets, default=cell.size) < 0.7 * cell.size

    return all(map(is_in_column, line))


def _by_column(lines: Sequence[Line]) -> Iterator[TextRun]:
    """For the few programs that draw each line right across the columns."""
    starts = [cell.left - 2 * cell.size for cell in max(lines, key=len)[1:]]
    cells = sorted((cell for line in lines for cell in line), key=lambda cell: bisect_right(starts, cell.left))
    for cell, order in zip(cells, sorted(cell.order for cell in cells), strict=True):
        cell.order = order
        yield cell


def _stretches(lines: list[Line]) -> Iterator[tuple[bool, list[Line]]]:
    """Three or more lines of several cells. One short line between them is a wrapped cell or a group's name."""
    lines = [line for line in lines if line]
    spaced = [len(line) > 1 + bool(_MARKER.fullmatch(line[0].text)) for line in lines]
    for index in range(1, len(lines) - 1):
        above, line = lines[index - 1], lines[index]
        is_short = line[-1].right - line[0].left < 0.5 * (above[-1].right - above[0].left)
        is_near = lines[index + 1][0].baseline - above[0].baseline < 4.5 * line[0].size
        spaced[index] |= spaced[index - 1] and spaced[index + 1] and is_short and is_near
    _mark_sparse_rows(lines, spaced)
    for is_spaced, group in groupby(zip(spaced, lines, strict=True), key=lambda pair: pair[0]):
        stretch = [line for _, line in group]
        yield is_spaced and len(stretch) > 2, stretch


def _mark_sparse_rows(lines: list[Line], spaced: list[bool]) -> None:
    """Under a line of headings, a line of one cell is a row too, if it keeps to a column and to the rows' spacing."""
    headings: Line = []
    for index, line in enumerate(lines):
        if headings and not spaced[index] and _stands_under(headings, line):
            step, earlier = (lines[at][0].baseline - lines[at - 1][0].baseline for at in (index, max(index - 1, 1)))
            is_first = lines[index - 1] is headings
            is_row = len(line[0].text) < 30 and (is_first or abs(step - earlier) < 0.15 * step)
            is_wrapped = line[0].left > headings[0].right and step < 1.5 * line[0].size
            spaced[index] = 0 < step < 3.5 * line[0].size and (is_row or is_wrapped)
        if not spaced[index]:
            headings = []
        elif not headings and len(line) > 2 and not any(is_figure(cell.text) for cell in line):
            headings = line


def _drawn_lines(words: Iterable[TextRun]) -> list[Line]:
    lines: list[Line] = []
    for word in words:
        if lines and word.is_level_with(lines[-1][-1]) and word.left >= lines[-1][-1].left:
            lines[-1].append(word)
        else:
            lines.append([word])
    return lines


def _cells(words: Line, gap: float, down: Sequence[RuledLine]) -> Line:
    walls = sorted(rule.at for rule in down if rule.start <= words[0].baseline - 2 <= rule.end)
    groups = [[words[0]]]
    for before, word in pairwise(words):
        is_walled = bisect_left(walls, before.middle) != bisect_left(walls, word.left + 1)
        is_apart = word.left - before.right > gap * word.size and before.text not in "$€£"
        if is_walled or is_apart or (before.text.endswith("...") and word.text[0] != "." and bool(down)):
            groups.append([])
        groups[-1].append(word)
    cells = [_without_leader(group) if len(groups) > 1 else joined(group) for group in groups]
    return [cell for cell in cells if cell.text]


def _without_leader(words: Line) -> TextRun:
    """The dots that lead the eye to the next column are no part of a cell."""
    dots = "".join(word.text for word in words).endswith("..")
    kept = list(dropwhile(lambda word: dots and not word.text.strip("."), reversed(words)))
    cell = joined(kept[::-1] or words)
    cell.text = cell.text.rstrip(". ") if dots else cell.text
    return cell
