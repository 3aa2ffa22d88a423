"""Cutting a table between its rows, each part with the headings of the columns that it holds."""

from collections.abc import Iterator
from itertools import groupby

from cragline.knowledge.chunking.packing import Count, Piece, lines, pack
from cragline.knowledge.chunking.prose import by_sentence
from cragline.text.rows import cell_spans, cells, labelled, row_line

#: Start, end and table head.
Part = tuple[int, int, str]

#: A row among many is lost in their shared vector, so rows together fill only this much of the room.
_SHARE = 0.4


def by_row(text: str, head: str, count: Count, room: int) -> Iterator[Part]:
    """`room` is for the head and the rows together."""
    left = room - count(head)
    rows = [Piece(start, end, count(text[start:end]), 0.0) for start, end in lines(text)]
    size = max(1, min(left, int(_SHARE * room)))
    for is_whole, group in groupby(rows, key=lambda row: row.tokens <= left):
        if is_whole:
            small = [row._replace(tokens=min(row.tokens, size)) for row in group]
            yield from ((start, end, head) for start, end in pack(small, size))
            continue
        for row in group:
            for start, end, narrowed in _by_cell(text[row.start : row.end], head, count, room):
                yield row.start + start, row.start + end, narrowed


def _by_cell(line: str, head: str, count: Count, room: int) -> Iterator[Part]:
    """A row too wide for one chunk goes on in several, which each name the row in their caption."""
    *caption, heading_line = head.split("\n")
    spans, values = cell_spans(line), cells(line)
    headings = cells(heading_line) + [""] * len(values)
    caption.append(f"({labelled(headings[:2], [value if len(value) <= 60 else '' for value in values[:2]])})")
    above = "".join(f"{text}\n" for text in caption if text != "()")
    room = max(room - count(f"{above}|"), room // 4)
    filled = {span[0]: column for column, span in enumerate(spans) if values[column]}
    ends = {spans[column][1]: column for column in filled.values()}
    parts, previous = [], -1
    for column in filled.values():
        between = " ".join(
            f"| {headings[other]} | {line[slice(*spans[other])]}" for other in range(previous + 1, column + 1)
        )
        parts.append(Piece(*spans[column], count(between), 0.0))
        previous = column
    for is_whole, group in groupby(parts, key=lambda part: part.tokens <= room):
        if is_whole:
            for start, end in pack(list(group), room):
                yield start, end, above + row_line(headings[filled[start] : ends[end] + 1])
            continue
        for cell in group:
            heading = row_line([headings[filled[cell.start]]])
            for start, end in by_sentence(line[cell.start : cell.end], count, max(room - count(heading), room // 2, 1)):
                yield cell.start + start, cell.start + end, above + heading
