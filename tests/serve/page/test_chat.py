"""The chat page in Chromium, on the real server."""

import asyncio
import threading

from playwright.sync_api import expect
from sqlalchemy import select

from cragline import Agent, Document, Settings
from cragline.storage.keys import Keys
from cragline.storage.tables.feedback import feedback
from cragline.storage.tables.runs import runs
from cragline.testing import ScriptedModel
from tests.bank import ADA
from tests.serve.page.visitors import MARKUP, PHONE, ask, click, enter_key, overflow

FEE = "The locker fee is 12 pounds a month."
LEAVE = "Every new parent gets 16 weeks of parental leave at full pay"
SICK = "Sick leave is paid in full for up to 30 days a year"


def given(knowledge):
    with knowledge.database.read() as connection:
        return connection.execute(select(feedback.c.helpful, feedback.c.comment)).all()


def hesitant(script, gate, at):
    """A model that waits for the gate after the piece of its reply that holds `at`."""

    class Hesitant(ScriptedModel):
        async def _astream(self, *given, **options):
            async for chunk in super()._astream(*given, **options):
                yield chunk
                if at in chunk.text:
                    await asyncio.to_thread(gate.wait, 120)

    return Hesitant(script)


def test_an_answer_leads_to_its_source_its_trace_and_a_thumb_and_text_stays_text(knowledge, visit):
    before = f"{'🧗' * 40}\n\n{MARKUP}\n\n"
    lockers = Document(id="a/b?#.md", title=f"Lockers {MARKUP}", uri="javascript:alert(1)", text=f"{before}{FEE}")
    knowledge.upsert([lockers])
    key = Keys(knowledge.database).create(ADA, ["ask", "traces"])
    tab = visit(Agent(knowledge, ScriptedModel({"generate": f"{FEE[:-1]} [1].", "*": "{}"})))

    click(tab, "Cancel")
    click(tab, "Sign in")
    enter_key(tab, "wrong")
    expect(tab.get_by_text("That key was not accepted.")).to_be_visible()
    enter_key(tab, f" {key}\u200b")
    expect(tab.locator("#who")).to_have_text("ada · default")
    ask(tab, question := "What is the locker fee? <b>now</b>")

    expect(tab.locator(".source")).to_have_text(f"1Lockers {MARKUP}")
    expect(tab.locator(".text")).to_have_text(f"{FEE[:-1]} 1.")
    assert tab.inner_text(".question") == question
    tab.locator(".marker").press("Enter")
    expect(tab.locator("#source-text")).to_contain_text(MARKUP)
    assert tab.locator("mark").all_inner_texts() == [FEE]
    assert tab.inner_text("#source-note") == ""
    assert tab.locator("main img, main script, #source img, #source script, #source a").count() == 0
    tab.keyboard.press("Escape")
    expect(tab.locator(".marker")).to_be_focused()

    tab.get_by_label("Not helpful").click()
    tab.get_by_label("Comment").fill("Too dear.")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("Thank you.")).to_be_visible()
    assert given(knowledge) == [(False, "Too dear.")]

    with tab.expect_popup() as opened:
        tab.get_by_role("link", name="Trace").click()
    heading = opened.value.frame_locator("iframe").locator("h1")
    expect(heading).to_have_text(question)
    expect(heading).to_have_css("font-size", "25px")
    keyless = tab.context.new_page()  # as "Open link in new tab" makes it
    keyless.goto(opened.value.url)
    expect(keyless.frame_locator("iframe").locator(".ending")).to_contain_text("It answered because it found a source")
    assert keyless.evaluate("sessionStorage.length") == 0

    tab.set_viewport_size({"width": 320, "height": 640})
    tab.reload()
    expect(tab.locator(".question")).to_have_text(question)
    expect(tab.get_by_label("Not helpful")).to_have_attribute("aria-pressed", "true")
    tab.get_by_label("Helpful", exact=True).click()
    expect(tab.get_by_label("Not helpful")).to_have_attribute("aria-pressed", "false")
    click(tab, "Change my comment")
    tab.keyboard.type(" Still.")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("Thank you.")).to_be_visible()
    assert given(knowledge) == [(True, "Too dear. Still.")]
    tab.get_by_label("Helpful", exact=True).click()
    expect(tab.get_by_text("Your feedback was removed.")).to_be_visible()
    assert given(knowledge) == []
    knowledge.upsert([lockers.replace(text="Lockers are free.")])
    tab.locator(".source").click()
    expect(tab.locator("#source-note")).to_have_text("The document has changed, and no longer says this.")
    assert overflow(tab) == 0
    tab.keyboard.press("Escape")
    click(tab, "Sign out")
    expect(tab.get_by_label("API key", exact=True)).to_be_visible()
    assert "locker" not in tab.content()


def test_sentences_stream_and_trying_again_is_the_same_request_and_waits_its_time(knowledge, visit):
    gate = threading.Event()
    model = hesitant({"generate": f"- {LEAVE} [1].\n- {SICK} [2].", "*": "{}"}, gate, at="0")
    tab, sent = visit(Agent(knowledge, model)), []
    tab.on("request", lambda request: "/v1/ask" in request.url and sent.append(request.headers["idempotency-key"]))
    tab.route("**/v1/ask", lambda route: route.abort(), times=1)

    ask(tab, "How long is parental leave?")
    expect(tab.get_by_role("alert")).to_contain_text("The connection to the server was lost.")
    tab.get_by_role("button", name="Try again").click()
    expect(tab.locator(".text li")).to_contain_text(LEAVE)
    expect(tab.locator(".progress")).to_have_text("Writing")
    tab.get_by_role("button", name="Stop").click()
    expect(tab.get_by_role("alert")).to_contain_text("Stopped.")
    gate.set()
    tab.get_by_role("button", name="Try again").click()
    expect(tab.get_by_label("Not helpful")).to_be_visible()
    expect(tab.locator(".text li").filter(has_text=LEAVE)).to_have_count(1)
    assert (len(sent), len(set(sent))) == (3, 1)

    tab.clock.install()
    busy = {"status": 429, "headers": {"Retry-After": "60"}, "json": {"error": {"code": "rate_limited"}}}
    tab.route("**/v1/ask", lambda route: route.fulfill(**busy), times=1)
    ask(tab, "Thanks")
    expect(tab.get_by_role("alert")).to_contain_text("That was a lot of requests at once.Try again in")
    expect(tab.get_by_role("button", name="Try again")).to_be_disabled()
    tab.clock.fast_forward(61_000)
    expect(tab.get_by_role("button", name="Try again")).to_be_enabled()


def test_a_reload_joins_the_answer_again_and_one_that_was_stopped_waits_for_a_click(knowledge, visit):
    gate = threading.Event()
    tab = visit(Agent(knowledge, hesitant({"generate": f"{LEAVE} [1]. {SICK} [2].", "*": "{}"}, gate, at="0")))
    ask(tab, "How long is parental leave?")
    expect(tab.locator(".text")).to_contain_text(LEAVE)

    tab.reload()
    expect(tab.get_by_role("button", name="Stop")).to_be_visible()
    gate.set()
    expect(tab.get_by_label("Not helpful")).to_have_count(1)
    expect(tab.locator(".text")).to_contain_text(LEAVE)

    gate.clear()
    ask(tab, "How many weeks of parental leave does a new parent get?")
    expect(tab.locator(".text").nth(1)).to_contain_text(LEAVE)
    click(tab, "Stop")
    expect(tab.get_by_role("alert").filter(has_text="Stopped.")).to_be_visible()
    tab.reload()
    expect(tab.get_by_text("This answer was stopped before it was finished.")).to_be_visible()
    gate.set()
    click(tab, "Finish it")
    expect(tab.get_by_label("Not helpful")).to_have_count(2)
    with knowledge.database.read() as connection:
        assert connection.scalars(select(runs.c.state)).all() == ["finished", "finished"]


def test_markdown_is_rendered_in_the_answer_and_its_source_and_fits_a_phone(knowledge, visit):
    table = "| Locker | Fee a month |\n| --- | ---: |\n| Small | 12 pounds |\n| Large | 20 pounds |"
    steps = "- Lockers are rented *by the month* at reception.\n- The code `LOCK[1]` opens the locker room."
    knowledge.upsert([Document(id="lockers.md", text=f"# Lockers\n\n{table}\n\n{steps}")])
    written = "## Lockers\n\n" + table.replace("pounds", "pounds [1]") + "\n\n" + steps.replace(".", " [1].")
    observing = Settings(editing={"observe_only": True})
    tab = visit(Agent(knowledge, ScriptedModel({"generate": written, "*": "{}"}), settings=observing), **PHONE)

    ask(tab, question := "What is the **fee** a month for a small locker?")

    answer = tab.locator(".text")
    expect(answer.locator("li code")).to_have_text("LOCK[1]")
    assert (tab.inner_text(".question"), answer.locator("h2").inner_text()) == (question, "Lockers")
    assert answer.locator("th").all_inner_texts() == ["Locker", "Fee a month"]
    assert answer.locator("li em").inner_text() == "by the month"
    marker = answer.locator(".marker").first
    assert min(marker.bounding_box()[side] for side in ("width", "height")) >= 40
    assert overflow(tab) == 0
    marker.tap()
    expect(tab.locator("#source-text h1")).to_have_text("Lockers")
    assert "12 pounds" in tab.locator("#source-text td mark").all_inner_texts()


def test_a_refusal_offers_the_closest_sections_and_a_phone_reaches_its_panel_trace_and_menu(knowledge, visit):
    tab = visit(Agent(knowledge, ScriptedModel("I don't know.")), **PHONE)

    ask(tab, "Is parental leave longer for twins?")

    expect(tab.get_by_text("These sections come closest:")).to_be_visible()
    sections = tab.locator(".related button")
    expect(sections.first).to_have_text("Parental leave · Leave and time off")
    assert (tab.get_attribute("article", "data-status"), overflow(tab)) == ("abstained", 0)
    sections.first.tap()
    expect(tab.locator("#source mark").filter(has_text=LEAVE)).to_be_in_viewport()
    tab.keyboard.press("Escape")
    with tab.expect_popup() as opened:
        tab.get_by_role("link", name="Trace").tap()
    expect(opened.value.frame_locator("iframe").get_by_text("Offered with it").first).to_contain_text("Parental leave")

    click(tab, "Menu")
    tab.locator("#conversations button").tap()
    click(tab.get_by_role("dialog"), "Delete")
    expect(tab.locator("#conversations li")).to_have_count(0)
    expect(tab.get_by_role("link", name="New chat")).to_be_visible()


def test_conversations_are_listed_read_to_their_start_and_deleted(knowledge, visit):
    agent = Agent(knowledge)
    first = agent.ask("Hello", thread_id="long / old")
    with knowledge.database.write() as connection:
        row = dict(connection.execute(select(runs).filter_by(id=first.run_id)).mappings().one())
        later = [{"turn": n, "opening": {"question": f"Question {n}"}} for n in range(2, 104)]
        others = [{"thread_id": f"t{n}", "started_at": row["started_at"] - n} for n in range(1, 51)]
        connection.execute(runs.insert(), [row | {"id": str(n)} | own for n, own in enumerate(later + others)])
    tab = visit(agent)
    listed, questions = tab.locator("#conversations li"), tab.locator(".question")

    expect(listed).to_have_count(50)
    click(tab, "Show older ones")
    expect(listed).to_have_count(51)
    listed.first.get_by_role("link").click()
    expect(questions).to_have_count(100)
    expect(questions.last).to_be_in_viewport()
    click(tab, "Show earlier messages")
    expect(questions).to_have_text(["Hello", *(f"Question {n}" for n in range(2, 104))])
    expect(tab.get_by_role("button", name="Show earlier messages")).to_be_hidden()

    ask(tab, long := "🧗" * 8003)
    expect(tab.locator("#too-long")).to_contain_text("Please shorten it by 3 characters.")
    assert (tab.input_value("#question"), questions.count()) == (long, 103)

    for choice, left in ("Cancel", 51), ("Delete", 50):
        listed.first.get_by_role("button").click()
        click(tab.get_by_role("dialog"), choice)
        expect(listed).to_have_count(left)
    expect(questions).to_have_count(0)
