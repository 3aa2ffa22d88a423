"""Looking a question up in a table: which row it names, and which columns it asks for."""

import re
from collections.abc import Sequence

from cragline.core.documents import Excerpt
from cragline.extractive.quotes import ROOM, length
from cragline.policies.calibration import Signals
from cragline.text.overlap import asked, has_number, place, said, share
from cragline.text.question_forms import wants_quantity
from cragline.text.rows import cells as split
from cragline.text.rows import labelled

LONGEST_CAPTION = 15


def cells(row: Excerpt) -> list[tuple[str, str]]:
    """Each cell that is filled in, under its column's heading."""
    headings = split(row.passage.table_head.rpartition("\n")[2])
    values = split(row.quote)
    return [(heading, value) for heading, value in zip([*headings, *[""] * len(values)], values, strict=False) if value]


def label(row: Excerpt) -> str:
    """What a person would call the row: its first cell that is more than a number."""
    return next((value for _, value in cells(row) if re.search(r"[^\W\d]", value)), row.quote)


def match(question: str, row: Excerpt) -> float:
    """How many of the question's words are in the row's cells.

    One that is only part of a cell counts for less, and so does one that is in the table's head as well.
    """
    wanted, head = asked(question), said(row.passage.table_head)
    values = [said(value) for _, value in cells(row)]
    return sum(
        max((1 + share(value, wanted) for value in values if word in value), default=0) / (8 if word in head else 2)
        for word in wanted
    )


def is_named(question: str, row: Excerpt) -> bool:
    """Whether a word of the question is in the row, and not in what stands over every row."""
    return bool(asked(question) & said(row.quote) - said(surroundings(row)))


def closest(question: str, rows: Sequence[Excerpt]) -> list[Excerpt]:
    """Best first. Between rows that are named equally well, the table whose headings fit the question wins."""
    wanted = asked(question)
    return sorted(rows, key=lambda row: -match(question, row) - len(wanted & said(surroundings(row))) / 2)


def names_caption(question: str, row: Excerpt) -> int:
    """How many of the question's words are in the caption of the row's table."""
    return len(asked(question) & said(row.passage.table_head.rpartition("\n")[0]))


def may_answer(question: str, row: Excerpt) -> bool:
    """A row of nothing but percentages does not say how many."""
    figures = [value for _, value in cells(row) if re.fullmatch(r"[\d.,\s%]+", value)]
    return not (figures and all("%" in figure for figure in figures) and re.search(r"(?i)\bhow many (?!per)", question))


def named_beside(question: str, best: Excerpt, rows: Sequence[Excerpt]) -> list[Excerpt]:
    """The other rows that "in London and Leeds" or "Starter or Growth" names."""
    wanted, own = asked(question), said(label(best))
    if not re.search(r"\b(?:and|or|vs|versus|than)\b", question) or not own <= wanted:
        return []
    same_table = (row for row in rows[:4] if row.passage.table_head == best.passage.table_head)
    return [row for row in same_table if (name := said(label(row))) - own and name <= wanted]


def surroundings(row: Excerpt) -> str:
    return f"{place(row.passage)}\n{row.passage.table_head}"


def signals(question: str, row: Excerpt, others: Sequence[Excerpt]) -> Signals:
    wanted, own = asked(question), match(question, row)
    rivals = [match(question, other) for other in others if other.passage.table_head == row.passage.table_head]
    values = [said(value) for _, value in cells(row)]
    return {
        "names_cell": max((share(value, wanted) for value in values), default=0),
        "names_column": float(any(wanted & said(heading) for heading, value in cells(row) if not wanted & said(value))),
        # A column is often headed "Qty" or "No.", which no question repeats. A row with no number gives no amount.
        "wants_quantity": wants_quantity(question) * (1.0 if has_number(row.quote) else -2.0),
        "names_row": min(own, 3),
        "only_row": min(own - max(rivals, default=0), 1),
    }


def captioned(row: Excerpt) -> Excerpt:
    """After the caption's first sentence, which says what the numbers are. A long one is a note, and is left out."""
    lines = row.passage.table_head.split("\n")[:-1]
    caption = re.split(r"(?<=[a-z)])\. ", lines[0])[0].rstrip(".:") if lines else ""
    is_short = 0 < len(caption.split()) <= LONGEST_CAPTION and caption not in row.shown
    return row.replace(shown=f"{caption} — {row.shown}") if is_short else row


def narrowed(question: str, row: Excerpt) -> Excerpt:
    """A row too wide to read is shown by the columns that the question touches. The citation still quotes all of it."""
    if length([row]) <= ROOM:
        return row
    wanted, name = asked(question), label(row)

    def touch(cell: tuple[str, str]) -> float:
        return 2 * (cell[1] == name) + len(wanted & said(" ".join(cell))) + share(said(cell[0]), wanted)

    kept: list[tuple[str, str]] = []
    for cell in sorted(cells(row), key=touch, reverse=True):
        if len(kept) < 2 or len(re.findall(r"\w+", str([*kept, cell]))) <= ROOM:
            kept.append(cell)
    # What follows the last value is the caption's note on units.
    notes = row.shown.removeprefix(labelled(*zip(*cells(row), strict=True)))
    return row.replace(shown=labelled(*zip(*(cell for cell in cells(row) if cell in kept), strict=True)) + notes)
