"""With no chat model, a question finds a table by its caption and a clause by its number."""

import pytest

from cragline import Agent
from tests.knowledge.stores import write

FARES = """# Ferry

Fares for visitors:

| Crossing | Fare |
|---|---|
| Single | 9 pounds |

Fares for islanders:

| Crossing | Fare |
|---|---|
| Single | 4 pounds |
"""
TERMS = """# Hire terms

1. Deposit

  1.1 The deposit is paid on booking.

  1.2 It is repaid within a week. Damage is deducted first.

2. Return

  2.1 The boat is returned with a full tank.
"""


@pytest.fixture
def ask(empty, tmp_path):
    empty.ingest(write(tmp_path / "docs", {"fares.md": FARES, "terms.md": TERMS}))
    return Agent(empty).ask


@pytest.mark.parametrize(("who", "fare"), [("islanders", "4 pounds"), ("visitors", "9 pounds")])
def test_a_row_comes_from_the_table_whose_caption_is_asked_about(ask, who, fare):
    assert fare in ask(f"What is the single fare for {who}?").text


def test_a_clause_is_found_by_its_number(ask):
    quotes = " ".join(citation.quote for citation in ask("What does clause 1.2 of the hire terms say?").citations)

    assert quotes == "1.2 It is repaid within a week. Damage is deducted first."
    assert ask("What does clause 3.1 say?").status == "abstained"
