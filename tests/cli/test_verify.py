import json

import pytest
from typer.testing import CliRunner

from cragline.cli import application
from cragline.core.errors import UsageError
from tests.conftest import HANDBOOK

REFUNDS = HANDBOOK / "refunds.txt"


def verify(*arguments):
    result = CliRunner().invoke(application(), ["verify", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_a_supported_claim_comes_with_its_quote():
    found = json.loads(verify("Gift cards are not refundable.", "--evidence", REFUNDS, "--json"))
    assert found["supported"] is True
    assert found["support"] > 0.5
    assert found["quotes"] == ["Gift cards and custom-made ropes cannot be refunded."]


def test_a_wrong_claim_is_shown_with_the_reason_and_the_source():
    assert verify("A refund above £900 needs approval.", "--evidence", REFUNDS).splitlines() == [
        'unsupported (0.00): the sources do not say "£900"',
        "  > A refund above £500 needs the approval of a team lead.",
    ]


def test_a_conclusion_needs_the_question():
    arguments = ("Day 20 is within the 30 days.", "--evidence", REFUNDS)
    assert verify(*arguments).startswith("unsupported")
    assert verify(*arguments, "--question", "Can I return it on day 20?").startswith("supported")


def test_a_batch_gets_one_line_a_row(tmp_path):
    rows = {
        "quote": ("The sky is blue.", "The sky is blue.", True),
        "one bad sentence": ("The sky is blue. It is 9 km high.", "The sky is blue.", False),
        "no evidence": ("The sky is blue.", "", False),
        "nothing asserted": ("Happy to help!", "The sky is blue.", False),
        "German": ("Der Versand ist kostenlos.", "Der Versand ist für die Kunden nicht kostenlos.", False),
    }
    batch = tmp_path / "claims.jsonl"
    batch.write_text("\n".join(json.dumps({"_id": k, "claim": c, "evidence": e}) for k, (c, e, _) in rows.items()))
    printed = [json.loads(line) for line in verify("--batch", batch).splitlines()]
    assert [(row["id"], row["supported"]) for row in printed] == [(key, row[2]) for key, row in rows.items()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give either"),
        (["The sky is blue."], "Give either"),
        ([" ", "--evidence", REFUNDS], "Give either"),
        (["The sky is blue.", "--batch", REFUNDS], "Give either"),
        (["The sky is blue.", "--evidence", "missing.txt"], "missing.txt"),
        (["Gift cards are not refundable.", "--evidence", REFUNDS, "--checker", HANDBOOK], "handbook"),
    ],
)
def test_a_mistake_in_the_call_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        verify(*arguments)
