"""Approvals in Chromium, with a customer and a supervisor at two browsers."""

import threading

from playwright.sync_api import expect

from cragline import Agent, Document, Principal
from cragline.tools import Approval
from tests.bank import ADA, REFUNDED, SAM, Bank, decide, in_turn, refunder, refunds
from tests.graph.test_approvers import RULE, clerk
from tests.serve.page.visitors import MARKUP, PHONE, ask, click, overflow, signed_in
from tests.serve.serving import until

SUPERVISED = Approval(roles=["supervisor"])


def test_both_sides_follow_an_approval_live_and_the_write_happens_once(knowledge, visit):
    bank = Bank()
    agent = Agent(knowledge, in_turn(refunds("A17\u202e<i>"), REFUNDED), tools=[bank.refund(approval=SUPERVISED)])
    ada, sam = signed_in(visit, agent, ADA), signed_in(visit, agent, SAM, ["ask", "traces"])
    sam.get_by_role("link", name="Approvals").click()
    expect(sam.get_by_text("Nothing is waiting.")).to_be_visible()
    card = sam.locator("#cards .waiting")

    ask(ada, question := f"Pay back my **order** {MARKUP}")
    expect(ada.locator(".waiting h2")).to_have_text("Waiting for approval (supervisor)")
    assert ada.locator(".waiting button").all_inner_texts() == ["Withdraw"]
    assert not any(hidden in ada.inner_text("body") for hidden in ("refund", "A17", "Approvals", "Documents"))
    expect(card.locator("h3")).to_have_text("ada asks for refund")
    expect(sam).to_have_title("(1) cragline")
    assert card.locator("dd").all_inner_texts() == ["20", "A17\\u{202e}<i>"]
    expect(card.locator(".times")).to_contain_text("expires")
    assert card.locator(".words").inner_text() == question

    click(card, "Refuse…")
    sam.keyboard.type(reason := "The rope is *worn* \\_ <br>.")
    sam.keyboard.press("Enter")
    expect(sam.locator("#record li")).to_contain_text(f"Reason: “{reason}”")
    expect(sam.locator("#cards .card")).to_be_focused()
    expect(ada.locator(".text")).to_contain_text(f"The reason given: {reason}")

    with sam.expect_popup() as opened:
        sam.locator("#record a").click()
    trace = opened.value.frame_locator("iframe")
    expect(trace.locator(".ending")).to_contain_text("It declined, because sam refused the request: “The rope")
    expect(trace.locator(".answer")).to_contain_text(reason)
    opened.value.close()

    ask(ada, "Please, it was hardly used")
    expect(card).to_contain_text("The very same request · refused")
    expect(card.locator(".said")).to_contain_text(question)
    click(ada, "Withdraw")
    expect(ada.get_by_text("Withdrawn by you")).to_be_visible()
    expect(ada.locator(".reply").last).to_be_focused()
    expect(sam.locator("#cards .card").last).to_contain_text("Withdrawn by ada")

    ask(ada, "I want it after all")
    expect(ada.locator("#conversations")).to_contain_text("Waiting for approval")
    ada.close()
    ada = signed_in(visit, agent, ADA, **PHONE)
    ada.locator("#still-waiting a").tap()
    expect(ada.locator("#turns .waiting")).to_be_visible()
    assert bank.paid == []
    click(card, "Approve")
    expect(sam.locator("#record li").first).to_contain_text("It was carried out.")
    expect(ada.locator(".reply").last).to_contain_text("Approved by sam")
    assert (len(bank.paid), overflow(ada)) == (1, 0)


def test_a_card_cites_the_policy_and_a_decision_that_comes_late_or_cannot_go_on_says_so(knowledge, visit):
    bank = Bank()
    knowledge.upsert([Document(id="refunds.md", title="Refunds", text=RULE)])
    agent = Agent(knowledge, clerk(), tools=[bank.refund(approval=SUPERVISED)])
    waiting = agent.ask("Refund order A17", principal=ADA)
    sam = signed_in(visit, agent, SAM)
    sam.get_by_role("link", name="Approvals").click()
    expect(sam.locator("#cards blockquote")).to_contain_text(RULE)
    click(sam, "Source 1: Refunds")
    expect(sam.locator("#source mark")).to_have_text(RULE)

    agent.ledger.stop_writes(by="ops")
    click(sam, "Approve")
    expect(sam.locator("#cards").get_by_role("alert")).to_contain_text("The request is still waiting.")

    sam.route("**/v1/approvals", lambda route: route.fulfill(json={"approvals": [waiting.pending.model_dump()]}))
    decide(agent, waiting, Principal(id="kim", roles=["supervisor"]), approve=False)
    click(sam, "Approve")
    expect(sam.locator("#cards [role=status]")).to_contain_text("Refused by kim")
    assert bank.paid == []


def test_an_asker_sees_what_they_confirm_and_a_reload_during_the_payment_learns_its_outcome(knowledge, visit):
    gate = threading.Event()
    bank = Bank(lambda: gate.wait(120))
    tab = visit(Agent(knowledge, refunder(), tools=[bank.refund(timeout=60)]))
    ask(tab, "Refund order A17")
    expect(tab.locator(".waiting h2")).to_have_text("Please confirm: refund")
    assert tab.locator(".waiting dd").all_inner_texts() == ["20", "A17"]

    click(tab, "Confirm")
    until(lambda: bank.paid)
    tab.reload()
    expect(tab.locator(".progress")).to_have_text("Working on it")
    gate.set()

    expect(tab.get_by_text("Approved by you")).to_be_visible()
    assert (tab.get_attribute("article", "data-status"), len(bank.paid)) == ("answered", 1)
