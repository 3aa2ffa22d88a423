import pytest

from cragline.core.documents import Passage
from cragline.extractive import cells
from cragline.text.excerpts import excerpts

TEXT = "| Rope course | 80% |\n| Control | 20% |\n| Waiting list | 35% |"
ROWS = excerpts(
    Passage(
        id="1",
        doc_id="a",
        text=TEXT,
        start=0,
        end=len(TEXT),
        layout="table",
        table_head="| Group | Rope course taken |",
    )
)


def test_words_that_name_a_column_count_less_than_those_that_name_only_a_row():
    assert cells.label(cells.closest("What share of the control group took the rope course?", ROWS)[0]) == "Control"


def test_every_row_that_a_question_names_is_found():
    assert cells.named_beside("Is it higher for control or the waiting list?", ROWS[1], ROWS) == [ROWS[2]]


@pytest.mark.parametrize(("question", "expected"), [("How many took it?", False), ("What share took it?", True)])
def test_percentages_are_no_count(question, expected):
    assert cells.may_answer(question, ROWS[0]) is expected
