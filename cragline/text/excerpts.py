"""A passage as the units that can be quoted from it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from cragline.core.documents import Excerpt, Passage
from cragline.text.rows import cells, labelled
from cragline.text.sentences import sentences, trimmed

_Unit = tuple[int, int, str]

_PIPE_TABLE = re.compile(
    r"^(?P<head>[^\n|]*+\|.*+)\n(?=[^\n-]*+-)[ \t:-]*+\|[ \t|:-]*+\r?\n(?P<rows>(?:[^\n|]*+\|.*+\n?)++)", re.MULTILINE
)
_HEADING = re.compile(r"#{1,6}\s")
#: In a tool's result: a line of `name: value; name: value`, or up to eight lines of one field each.
_RECORD = re.compile(r"^[^\n:.]{1,80}: (?=.*; ).*$|(?:^[^\n:.]{1,80}: (?!.*; ).*$\n?){2,8}", re.MULTILINE)
_ORNAMENT = re.compile(r"[\W_]+|(?:```|~~~)\S*")


def excerpts(passage: Passage) -> list[Excerpt]:
    """Its sentences, list items, table rows or lines of code. Headings count only where there is nothing else."""
    if passage.layout == "table":
        units = list(_rows(passage.text, 0, len(passage.text), passage.table_head))
    elif passage.layout == "code":
        units = list(_lines(passage.text, 0, len(passage.text)))
    elif passage.kind == "tool":
        units = list(_result(passage.text))
    else:
        units = [unit for unit in _prose(passage.text) if not _ORNAMENT.fullmatch(unit[2])]
        units = [unit for unit in units if not _HEADING.match(unit[2]) and unit[2] not in passage.headings] or units
    return [Excerpt(passage=passage, start=start, end=end, shown=shown) for start, end, shown in units if shown]


@lru_cache(maxsize=256)
def _prose(text: str) -> tuple[_Unit, ...]:
    units, start = list[_Unit](), 0
    for table in _PIPE_TABLE.finditer(text):
        units += [*_sentences(text, start, table.start()), *_rows(text, *table.span("rows"), table["head"])]
        start = table.end()
    return *units, *_sentences(text, start, len(text))


def _result(text: str) -> Iterator[_Unit]:
    """Each record stands alone and whole, or one order's total would pass for another's."""
    start = 0
    for record in (*_RECORD.finditer(text), None):
        before = text[start : record.start() if record else len(text)]
        yield from ((start + first, start + last, shown) for first, last, shown in _prose(before))
        if record:
            yield *trimmed(text, *record.span()), "; ".join(record[0].splitlines())
            start = record.end()


def _sentences(text: str, start: int, end: int) -> Iterator[_Unit]:
    for first, last in sentences(text[start:end]):
        yield start + first, start + last, text[start + first : start + last]


def _lines(text: str, start: int, end: int) -> Iterator[_Unit]:
    for line in re.finditer(r"\S[^\r\n]*", text[start:end]):
        first, last = trimmed(text, start + line.start(), start + line.end())
        yield first, last, text[first:last]


def _rows(text: str, start: int, end: int, table_head: str) -> Iterator[_Unit]:
    *caption, heading_line = table_head.split("\n")
    headings = cells(heading_line)
    # A caption's line in brackets, such as "(in thousands)", changes what the values mean.
    notes = "".join(f" {line}" for line in caption if line.startswith("(") and line.endswith(")"))
    for first, last, line in _lines(text, start, end):
        if row := labelled(headings, cells(line)):
            yield first, last, row + notes
