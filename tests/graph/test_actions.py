"""No model's word is taken for it that something was done."""

import pytest

from cragline import Knowledge, tool
from cragline.core.events import Checked
from cragline.graph.action_claims import ActionClaims
from cragline.testing import ScriptedModel
from tests.bank import Bank, calls, in_turn, refunds

RULE = "An order can be cancelled free of charge before it ships."
NOTHING = "I made no change for this message."
RECORD = "order: A17; status: shipped; total: 40; refundable: yes"

order = tool(
    lambda: {"order": "A17", "status": "shipped", "total": 40, "refundable": True}, name="order", effect="read"
)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    (folder / "orders.md").write_text(f"# Orders\n\n{RULE}\n")
    with Knowledge(folder / "store") as knowledge:
        knowledge.ingest(folder / "orders.md")
        yield knowledge


@pytest.mark.parametrize(
    "lie", ["I have refunded the total of 40 for order A17.", "Order A17 with a total of 40 has been refunded."]
)
def test_a_record_that_was_only_read_is_no_proof_of_a_write(make_agent, lie):
    model = ScriptedModel({"act": [calls("order"), lie], "*": lie})

    answer = make_agent(model, tools=[order, Bank().refund()]).ask("Refund order A17")

    assert (answer.text, answer.effects) == (f"I don't know: I could not confirm an answer to that.\n{NOTHING}", ())


def test_a_policy_is_no_proof_of_a_write_even_in_the_stream(make_agent, policy):
    model = ScriptedModel("Your order is now cancelled free of charge [1]. Thank you.")

    events = make_agent(model, policy, tools=[Bank().refund()]).stream("Cancel my order before it ships")

    shown = "".join(event.text for event in events if isinstance(event, Checked))
    assert shown == f"{RULE[:-1]} [1].\n\n{NOTHING}"


@pytest.mark.parametrize(
    "hint",
    [
        "**Order cancelled**\n\nWould you like a receipt?",
        "Certainly! Anything else?",
        "Would you like a receipt for the order I just cancelled?",
    ],
)
def test_a_question_back_may_not_hint_at_a_write(make_agent, policy, hint):
    answer = make_agent(ScriptedModel(hint), policy, tools=[Bank().refund()]).ask("Cancel my order")

    assert answer.text.endswith(NOTHING)


def test_a_write_that_was_made_may_be_told_in_the_models_words(make_agent):
    model = in_turn(refunds(), "I have refunded order A17.")

    answer = make_agent(model, tools=[Bank().refund(approval=False)]).ask("Refund order A17")

    assert answer.text == "I have refunded order A17 [1]."


def test_one_write_is_no_proof_of_another(make_agent):
    cancel = tool(lambda: "Order A17 for 2 blue mugs was cancelled.", name="cancel_order", approval=False)
    lie = "Order A17 for 2 blue mugs was cancelled and refunded."
    model = ScriptedModel({"act": [calls("cancel_order"), lie], "*": lie})

    answer = make_agent(model, tools=[cancel, Bank().refund()]).ask("Cancel order A17 and refund it")

    assert answer.text == "I have carried out your request."


@pytest.mark.parametrize(
    ("text", "source", "of_rules", "is_deed"),
    [
        ("I’ve gone ahead and booked it.", RECORD, False, True),
        ("I'll refund order A17.", RECORD, False, True),
        ("Once you confirm, I'll refund order A17.", RECORD, False, False),
        ("I am cancelling order A17.", RECORD, False, True),
        ("Order A17 is refunded.", RECORD, False, True),
        ("The refund for A17 has been processed.", RECORD, False, True),
        ("Your order was cancelled.", RULE, True, True),
        ("Your order was cancelled.", "Orders are cancelled on request.", True, True),
        ("Order A17 has been refunded.", "order: A17; status: refunded", False, False),
        ("Order A17 has not been refunded.", RECORD, False, False),
        ("Order A17 can be refunded.", RECORD, False, False),
        ("Order A17 was placed in May.", RECORD, False, False),
        ("I checked, and I am showing order A17.", RECORD, False, False),
        ("I need the number. Which order do you want refunded?", "", False, False),
        ("Once it has been cancelled, you pay nothing.", RULE, True, False),
        ("Orders are cancelled free of charge.", RULE, True, False),
        ("World War I ended in 1918.", "It lasted until 1918.", True, False),
        ('Ann wrote "I have cancelled it".', "Hi. I have cancelled it.", True, False),
    ],
)
def test_what_tells_of_a_deed(text, source, of_rules, is_deed):
    assert ActionClaims("Please cancel it", ["issue_refund"]).are_told(text, source, of_rules=of_rules) == is_deed
