"""A table's rows as lines of text: `| one | two |`, as in Markdown."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest

from cragline.text.sentences import Span, trimmed

_BAR = re.compile(r"(?<!\\)\|")


def row_line(values: Iterable[str]) -> str:
    """Write cells as one line, escaping their bars."""
    return "| " + " | ".join(" ".join(value.split()).replace("|", r"\|") for value in values) + " |"


def cell_spans(line: str) -> list[Span]:
    """Return the offsets of each cell of a line. The bars at either end are optional."""
    bars = [-1, *(bar.start() for bar in _BAR.finditer(line)), len(line)]
    spans = [trimmed(line, left + 1, right) for left, right in pairwise(bars)]
    return [span for index, span in enumerate(spans) if span[0] < span[1] or 0 < index < len(spans) - 1]


def cells(line: str) -> list[str]:
    """Return the text of each cell of a line."""
    return [line[start:end].replace(r"\|", "|") for start, end in cell_spans(line)]


def labelled(headings: Sequence[str], values: Sequence[str]) -> str:
    """Write a row so that it can be read alone: "Heading: value; Heading: value"."""
    pairs = zip_longest(headings, values, fillvalue="")
    return "; ".join(f"{heading.rstrip(':')}: {value}" if heading else value for heading, value in pairs if value)
