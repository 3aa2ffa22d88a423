"""The chat page in Chromium, on the real server."""

import asyncio
import threading

from playwright.sync_api import expect
from sqlalchemy import select

from cragline import Agent, Document
from cragline.storage.keys import Keys
from cragline.storage.tables.feedback import feedback
from cragline.testing import ScriptedModel
from cragline.tools import Approval
from tests.bank import ADA, REFUNDED, SAM, Bank, in_turn, refunds

expect.set_options(timeout=120_000)

MARKUP = """<img src=x.png onerror="document.title='ran'"><script>document.title='ran'</script>"""
FEE = "The locker fee is 12 pounds a month."
LEAVE = "Every new parent gets 16 weeks of parental leave at full pay"
SICK = "Sick leave is paid in full for up to 30 days a year"


def ask(tab, question):
    tab.get_by_label("Your question").fill(question)
    tab.keyboard.press("Enter")


def sign_in(tab, key):
    tab.get_by_label("API key", exact=True).fill(key)
    tab.keyboard.press("Enter")


def test_an_answer_leads_to_its_source_its_trace_and_a_thumb_and_text_stays_text(knowledge, visit):
    before = f"{'🧗' * 40}\n\n{MARKUP}\n\n"
    lockers = Document(id="a/b?#.md", title=f"Lockers {MARKUP}", uri="javascript:alert(1)", text=f"{before}{FEE}")
    knowledge.upsert([lockers])
    key = Keys(knowledge.database).create(ADA, ["ask", "traces"])
    tab = visit(Agent(knowledge, ScriptedModel({"generate": f"{FEE[:-1]} [1].", "*": "{}"})))

    sign_in(tab, "wrong")
    expect(tab.get_by_text("That key was not accepted.")).to_be_visible()
    sign_in(tab, f" {key}\u200b")
    expect(tab.locator("#who")).to_have_text("ada")
    ask(tab, question := "What is the locker fee? <b>now</b>")

    expect(tab.locator(".source")).to_have_text(f"1Lockers {MARKUP}")
    assert (tab.inner_text(".question"), tab.text_content(".text")) == (question, f"{FEE[:-1]} 1.")
    tab.locator(".marker").press("Enter")
    expect(tab.locator("#source-text")).to_contain_text(MARKUP)
    assert tab.locator("mark").evaluate("mark => [mark.previousSibling.data, mark.textContent]") == [before, FEE]
    assert tab.inner_text("#source-note") == ""
    assert tab.locator("main img, main script, #source img, #source script, #source a").count() == 0
    tab.keyboard.press("Escape")
    expect(tab.locator(".marker")).to_be_focused()

    tab.get_by_label("Not helpful").click()
    tab.get_by_label("Comment").fill("Too dear.")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("Thank you.")).to_be_visible()
    with knowledge.database.read() as connection:
        assert connection.execute(select(feedback.c.helpful, feedback.c.comment)).all() == [(False, "Too dear.")]

    with tab.expect_popup() as opened:
        tab.get_by_role("link", name="Trace").click()
    heading = opened.value.frame_locator("iframe").locator("h1")
    expect(heading).to_have_text(question)
    expect(heading).to_have_css("font-size", "25px")

    tab.set_viewport_size({"width": 320, "height": 640})
    tab.reload()
    expect(tab.locator(".question")).to_have_text(question)
    expect(tab.get_by_label("Not helpful")).to_have_attribute("aria-pressed", "true")
    tab.get_by_label("Helpful", exact=True).click()
    expect(tab.get_by_label("Not helpful")).to_have_attribute("aria-pressed", "false")
    with knowledge.database.read() as connection:
        assert connection.execute(select(feedback.c.helpful, feedback.c.comment)).all() == [(True, "Too dear.")]
    knowledge.upsert([lockers.replace(text="Lockers are free.")])
    tab.locator(".source").click()
    expect(tab.locator("#source-note")).to_have_text("The document has changed, and no longer says this.")
    assert tab.evaluate("Math.max(...['html', 'main'].map(one => document.querySelector(one).scrollWidth))") <= 320


def test_a_write_waits_for_the_right_person_and_happens_once(knowledge, visit):
    bank, keys = Bank(), Keys(knowledge.database)
    ada, sam = (keys.create(who, ["ask"]) for who in (ADA, SAM))
    model = in_turn(refunds("A17\u202e<i>"), REFUNDED)
    tab = visit(Agent(knowledge, model, tools=[bank.refund(approval=Approval(roles=["supervisor"]))]))
    sign_in(tab, ada)
    expect(tab.locator("#who")).to_have_text("ada")

    ask(tab, "Refund order A17")
    expect(tab.locator(".approval h2")).to_have_text("Waiting for supervisor to approve: refund")
    assert tab.locator(".approval dd").all_inner_texts() == ["20", "A17\\u{202e}<i>"]
    assert tab.locator(".approval button").all_inner_texts() == ["Check again", "Refuse"]
    tab.get_by_role("button", name="Refuse").click()
    expect(tab.locator(".text")).to_contain_text("It was not approved")
    assert not tab.get_by_role("link", name="Trace").is_visible()
    ask(tab, "Refund order A17 after all")
    expect(tab.locator(".approval")).to_be_visible()

    tab.click("#who")
    sign_in(tab, sam)
    expect(tab.locator(".question")).to_have_text(["A request from ada"])
    assert bank.paid == []
    tab.get_by_role("button", name="Approve").click()
    expect(tab.locator(".text")).to_contain_text("I have carried out your request.")
    assert len(bank.paid) == 1


def test_sentences_stream_and_trying_again_is_the_same_request_and_waits_its_time(knowledge, visit):
    gate = threading.Event()

    class Hesitant(ScriptedModel):
        async def _astream(self, *given, **options):
            async for chunk in super()._astream(*given, **options):
                yield chunk
                if "0" in chunk.text:
                    await asyncio.to_thread(gate.wait, 120)

    model = Hesitant({"generate": f"{LEAVE} [1]. {SICK} [2].", "*": "{}"})
    tab, sent = visit(Agent(knowledge, model)), []
    tab.on("request", lambda request: request.method == "POST" and sent.append(request.headers["idempotency-key"]))
    tab.route("**/v1/ask", lambda route: route.abort(), times=1)

    ask(tab, "How long is parental leave?")
    expect(tab.get_by_role("alert")).to_contain_text("The connection to the server was lost.")
    tab.get_by_role("button", name="Try again").click()
    expect(tab.locator(".text")).to_contain_text(LEAVE)
    expect(tab.locator(".progress")).to_have_text("Writing")
    tab.get_by_role("button", name="Stop").click()
    expect(tab.get_by_role("alert")).to_contain_text("Stopped.")
    gate.set()
    tab.get_by_role("button", name="Try again").click()
    expect(tab.get_by_label("Not helpful")).to_be_visible()
    assert tab.inner_text(".text").count(LEAVE) == 1
    assert (len(sent), len(set(sent))) == (3, 1)

    tab.clock.install()
    busy = {"status": 429, "headers": {"Retry-After": "60"}, "json": {"error": {"code": "rate_limited"}}}
    tab.route("**/v1/ask", lambda route: route.fulfill(**busy), times=1)
    ask(tab, "Thanks")
    expect(tab.get_by_role("alert")).to_contain_text("That was a lot of questions at once.Try again in")
    expect(tab.get_by_role("button", name="Try again")).to_be_disabled()
    tab.clock.fast_forward(61_000)
    expect(tab.get_by_role("button", name="Try again")).to_be_enabled()
