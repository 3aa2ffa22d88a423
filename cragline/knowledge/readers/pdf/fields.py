"""Labels and their values, as forms and the heads of invoices have them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from cragline.knowledge.readers.pdf.runs import Line, TextRun, joined
from cragline.knowledge.readers.tables import is_figure

_LONGEST_LABEL = 40
_LABELLED = re.compile(rf"[^\W\d][^:]{{0,{_LONGEST_LABEL}}}: ?\S")


def fields_of(line: Line) -> list[str]:
    """Each "Label: value" of a line that holds nothing else. A label is bold beside plain, or ends in a colon."""
    fields, cells = [], list(line)
    while cells:
        cell = cells.pop(0)
        if cells and _is_label(cell, cells[0]):
            fields.append(f"{cell.text.rstrip(': ')}: {cells.pop(0).text}")
        elif _LABELLED.match(cell.text) or cell.text.endswith(":"):
            fields.append(cell.text)
        else:
            return []
    return fields


def form_length(lines: Sequence[Line]) -> int:
    """How many of the first lines make up a form, in which most lines of several cells are fields.

    One bold label in a line proves nothing, since a table's first column is often bold.
    """
    length = sure = others = 0
    if len(lines[0]) > 1 and not fields_of(lines[0]):
        return 0
    for count, line in enumerate(lines, 1):
        fields = fields_of(line)
        others += len(line) > 1 and not fields
        if len(fields) > 1 or (fields and ":" in line[0].text):
            sure += 1
            length = count if sure > 1 and sure >= 2 * others else length
    return length


def beside_labels(lines: list[TextRun]) -> list[TextRun]:
    """Join each label to a value on its right that was drawn at another time, as when a form was filled and printed."""
    running = {id(line) for pair in pairwise(lines) if _is_running(*pair) for line in pair}
    loose = [line for line in lines if id(line) not in running]
    joins: dict[int, TextRun | None] = {}
    for label in (line for line in loose if line.bold or line.text.endswith(":")):
        beside = (line for line in loose if line.left > label.right and line.is_level_with(label))
        value = min(beside, key=lambda line: line.left, default=None)
        reach = (20 if label.text.endswith(":") else 8) * label.size
        if (
            value
            and _is_label(label, value)
            and value.left - label.right < reach
            and not {id(label), id(value)} & joins.keys()
        ):
            field = joined([label, value])
            field.text, field.order = f"{label.text.rstrip(': ')}: {value.text}", label.order
            joins |= {id(label): field, id(value): None}
    return [kept for line in lines if (kept := joins.get(id(line), line))]


def _is_label(cell: TextRun, value: TextRun) -> bool:
    is_marked = cell.text.endswith(":") or (cell.bold and not value.bold)
    is_word = bool(re.search(r"[^\W\d]{2}", cell.text)) and not is_figure(cell.text)
    return is_marked and is_word and len(cell.text) <= _LONGEST_LABEL and not value.text.endswith(":")


def _is_running(above: TextRun, below: TextRun) -> bool:
    """Whether two lines follow one another in a paragraph."""
    is_next = 0 < below.baseline - above.baseline < 1.6 * below.size and abs(above.left - below.left) < 3 * below.size
    return is_next and len(above.text) > 30 and not above.text.endswith(":")
