from cragline.core.documents import Passage
from cragline.text.excerpts import excerpts


def units(text, **fields):
    passage = Passage(id="1", doc_id="d", start=100, end=100 + len(text), text=text, **fields)
    return [(excerpt.quote, excerpt.shown) for excerpt in excerpts(passage)]


def test_a_row_is_quoted_as_it_stands_and_shown_with_its_headings_and_units():
    head = "Sales\n(in thousands)\n| Region | 2023 | 2024 |"
    assert units("| North |  | 12 |\n\n| A\\|B | 3 | 4 |", layout="table", table_head=head) == [
        ("| North |  | 12 |", "Region: North; 2024: 12 (in thousands)"),
        ("| A\\|B | 3 | 4 |", "Region: A|B; 2023: 3; 2024: 4 (in thousands)"),
    ]


def test_a_markdown_table_inside_prose_is_read_as_rows():
    text = "Prices follow.\n\nItem | Price\n:--- | ---:\nTea | 3\n\nThat is all."
    assert [shown for _, shown in units(text)] == ["Prices follow.", "Item: Tea; Price: 3", "That is all."]


def test_a_heading_is_quoted_only_when_there_is_nothing_else():
    assert units("## Refunds\n\nThey take a week.\n\n---") == [("They take a week.", "They take a week.")]
    assert units("## Refunds") == [("## Refunds", "## Refunds")]


def test_code_is_quoted_by_the_line():
    assert [quote for quote, _ in units("# Why. So\nif a:\n    b()", layout="code")] == ["# Why. So", "if a:", "b()"]
