"""CSV and TSV in the dialects that spreadsheets write."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from cragline.knowledge.readers import limits
from cragline.knowledge.readers.decoding import SAMPLE_BYTES, read_text
from cragline.knowledge.readers.limits import Unreadable

_DELIMITERS = "\t;,|"
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n')
_COMMA_NUMBER = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[. \u202f]\d{3})+)(?:,\d+)?(?:[eE][-+]?\d+| ?%)?")
_ONLY_DECIMAL_COMMA = re.compile(r"[-+]?(?:[\d. \u202f]+,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+\.[\d.]+),\d+)(?: ?%)?")


def read_grid(path: Path) -> list[list[str]]:
    text = read_text(path)
    hint = _HINT.match(text)
    delimiter = hint[1] if hint else max(_DELIMITERS, key=lambda mark: _regularity(text[:SAMPLE_BYTES], mark))
    limits.at_most(text.count(delimiter) + text.count("\n"), limits.CELLS, "cells")
    grid = _parse(text[hint.end() :] if hint else text, delimiter)
    return _with_decimal_points(grid)


def _regularity(sample: str, delimiter: str) -> float:
    """How well a delimiter gives rows of one width. Decimal commas can do that too, but not in the row of headings."""
    rows = islice(csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True), 200)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max((times + width / 1e4 for width, times in widths.items()), default=0)


def _parse(text: str, delimiter: str) -> list[list[str]]:
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE) if delimiter == "\t" else (csv.QUOTE_MINIMAL,):
        tidy = re.sub(rf'" +(?={re.escape(delimiter)}|\n|$)', '"', text)
        reader = csv.reader(io.StringIO(tidy), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        grid: list[list[str]] = []
        try:
            grid.extend([" ".join(cell.split()) for cell in row] for row in reader)
        except csv.Error:
            continue
        return grid
    raise Unreadable(
        f"has a stray quotation mark, or a cell over 131,072 characters, in row {len(grid) + 1}; mend that row"
    )


def _with_decimal_points(grid: list[list[str]]) -> list[list[str]]:
    """A column is rewritten when one of its numbers can only have a decimal comma and none has a decimal point."""
    numbers = [(row, column) for row in grid for column, text in enumerate(row) if text[:1] in "-+0123456789" and text]
    proven = {column for row, column in numbers if _ONLY_DECIMAL_COMMA.fullmatch(row[column])}
    if not proven:
        return grid
    other = {column for row, column in numbers if not _COMMA_NUMBER.fullmatch(row[column])}
    if any(re.fullmatch(r"-?\d+\.\d{1,2}", row[column]) for row, column in numbers):
        other |= {column for _, column in numbers} - proven
    for row, column in numbers:
        if column not in other:
            row[column] = re.sub(r"[. \u202f](?=\d)", "", row[column]).replace(",", ".")
    return grid
