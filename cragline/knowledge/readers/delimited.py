"""CSV and TSV in the dialects that spreadsheets write."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from cragline.knowledge.readers import limits
from cragline.knowledge.readers.decoding import SAMPLE_BYTES, read_text
from cragline.knowledge.readers.failures import Unreadable
from cragline.knowledge.readers.values import use_decimal_points

_DELIMITERS = "\t;,|"
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n')
_ONE_GROUP = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def read_grid(path: Path, *, for_sums: bool) -> list[list[str]]:
    """A number whose meaning depends on the country stays as typed, which will do for quoting but not for sums."""
    cells, delimiter = read_cells(path)
    grid = [[" ".join(cell.split()) for cell in row] for row in cells]
    if not use_decimal_points(grid) and for_sums and delimiter == ";":
        _refuse_ambiguous_numbers(grid)
    return grid


def read_cells(path: Path) -> tuple[list[list[str]], str]:
    """The cells as they were typed, and the delimiter between them."""
    text = read_text(path)
    hint = _HINT.match(text)
    delimiter = hint[1] if hint else max(_DELIMITERS, key=lambda mark: _regularity(text[:SAMPLE_BYTES], mark))
    limits.at_most(text.count(delimiter) + text.count("\n"), limits.CELLS, "cells")
    return _parse(text[hint.end() :] if hint else text, delimiter), delimiter


def _regularity(sample: str, delimiter: str) -> float:
    """How well a delimiter gives rows of one width. Decimal commas can do that too, but not in the row of headings."""
    rows = islice(csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True), 200)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max((times + width / 1e4 for width, times in widths.items()), default=0)


def _parse(text: str, delimiter: str) -> list[list[str]]:
    tidy = re.sub(rf'" +(?={re.escape(delimiter)}|\n|$)', '"', text)
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE) if delimiter == "\t" else (csv.QUOTE_MINIMAL,):
        reader = csv.reader(io.StringIO(tidy), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        grid: list[list[str]] = []
        try:
            grid.extend([cell.strip() for cell in row] for row in reader)
        except csv.Error:
            continue
        return grid
    raise Unreadable(
        f"has a stray quotation mark, or a cell over 131,072 characters, in row {len(grid) + 1}; mend that row"
    )


def _refuse_ambiguous_numbers(grid: list[list[str]]) -> None:
    if any(re.fullmatch(r"-?\d+\.\d+", text) and not _ONE_GROUP.fullmatch(text) for row in grid for text in row):
        return
    for number, row in enumerate(grid, 1):
        if text := next(filter(_ONE_GROUP.fullmatch, row), None):
            raise Unreadable(
                f"has {text} in row {number}, which may be thousands or a decimal; save it as XLSX, or with commas "
                "between the cells"
            )
