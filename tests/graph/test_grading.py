"""Grading, quoting and refusing, in whole runs. The questions are model-written, and no weight was fitted on them."""

import json
import shutil

import pytest

from cragline import Budget, Knowledge
from cragline.graph.settings import Settings
from cragline.graph.wording import Wording
from cragline.policies.calibration import Calibration
from cragline.policies.grading import Grading
from cragline.testing import ScriptedModel

MORE = {
    "faq.md": "# Questions\n\nCustomers can return an unused product within 14 days of delivery.",
    "tor.md": "# Grey Tor\n\nGrey Tor is a hill in Devon. It is 520 metres high. It was first climbed by Edith Marsh.",
    "crag.md": "# Raven Crag\n\nRaven Crag is a hill in Cumbria. It is 640 metres high.",
    "marsh.md": "# Edith Marsh\n\nEdith Marsh was an English botanist. She was born in Truro.",
    "urlaub.md": "# Urlaub\n\nDer Antrag ist im Portal zu stellen. Die Mitarbeiter haben 30 Urlaubstage im Jahr.",
    "退货.md": "# 退货\n\n客户可以在收货后退货。退款会在七个工作日内到账。",
    "sales.md": "# Sales\n\nTable 1. Revenue, in millions\n\n| Region | 2024 |\n|-|-|\n| West | 4 |\n| South | 9.1 |",
    "ropes.csv": "Rope,Length,"
    + ",".join(f"Sold in week {week}" for week in range(1, 21))
    + ",Colour\n"
    + "".join(f"{rope},60,{'7,' * 20}{colour}\n" for rope, colour in [("Kestrel", "red"), ("Merlin", "teal")]),
}


@pytest.fixture(scope="module")
def wider(handbook_store, tmp_path_factory):
    """The handbook, with a page that contradicts it, pages that lead to each other, and other languages."""
    folder = tmp_path_factory.mktemp("wider")
    (folder / "more").mkdir()
    for name, text in MORE.items():
        (folder / "more" / name).write_text(text, encoding="utf-8")
    with Knowledge(shutil.copytree(handbook_store, folder / "store")) as knowledge:
        knowledge.ingest(folder / "more")
        yield knowledge


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("what does ERR_4471 mean", "certificate has expired"),
        ("can i get a refund on a gift card", "cannot be refunded"),
        ("ERR_4417", "gateway is full"),
        ("I lost my laptop", "within 24 hours"),
        ("how often are laptops replaced", "every three years"),
        ("When do I need a doctor's note?", "from the fourth day"),
    ],
)
def test_everyday_questions_get_their_sentence(make_agent, question, expected):
    answer = make_agent().ask(question)

    assert answer.status == "answered"
    assert expected in answer.text


@pytest.mark.parametrize(
    "question",
    [
        "what does ERR_4400 mean",
        "What is the hotel limit in Paris?",
        "Hotel limit for my Paris trip?",
        "Who is the head of the help desk?",
    ],
)
def test_what_only_resembles_the_documents_is_refused(make_agent, question):
    assert make_agent().ask(question).status == "abstained"


def test_how_do_i_gets_every_step(make_agent):
    assert make_agent().ask("How do I claim an expense?").text == (
        "To claim an expense [1]:\n"
        "1. Photograph the receipt [1].\n"
        "2. Open the finance portal and choose New claim [1].\n"
        "3. Attach the photograph and pick a cost centre [1].\n"
        "4. Submit the claim to your manager for approval [1]."
    )


def test_a_plain_no_comes_first(make_agent):
    assert make_agent().ask("Is alcohol reimbursed?").text == "No. Alcohol is not reimbursed [1]."


def test_a_look_up_gets_its_row_with_the_headings(make_agent):
    answer = make_agent().ask("What is the hotel limit in Manchester?")

    assert answer.text == "City: Manchester; Hotel, per night: £130; Meals, per day: £40 [1]"
    assert answer.citations[0].quote == "| Manchester | £130 | £40 |"


def test_a_row_comes_with_its_caption(make_agent, wider):
    answer = make_agent(knowledge=wider).ask("What was the revenue in the South region in 2024?")

    assert answer.text == "Table 1. Revenue, in millions — Region: South; 2024: 9.1 [1]"


def test_a_wide_row_is_shown_by_the_columns_asked_for(make_agent, wider):
    answer = make_agent(knowledge=wider).ask("What colour is the Merlin rope?")

    assert "Rope: Merlin" in answer.text
    assert "Colour: teal" in answer.text
    assert "week 20" not in answer.text


def test_a_question_that_fits_several_rows_is_asked_back(make_agent):
    wording = Wording(which="Welche: {}?")

    answer = make_agent(settings=Settings(wording=wording)).ask("What is the hotel limit per night?")

    assert (answer.status, answer.reason) == ("needs_clarification", "ambiguous_question")
    assert all(city in answer.text.partition("Welche: ")[2] for city in ("London", "Manchester", "Edinburgh"))


def test_two_sections_of_one_page_are_readings_and_no_conflict(make_agent):
    answer = make_agent().ask("how many days of leave do I get")

    assert answer.status == "needs_clarification"
    assert all(section in answer.text.splitlines()[-1] for section in ("Holidays", "Sick leave"))


BOTH = "[conflict] " + MORE["faq.md"].splitlines()[-1] + " Customers can return an unused product within 30 days."


@pytest.mark.parametrize("model", [None, ScriptedModel([BOTH])], ids=["quoted", "written"])
def test_conflicting_sources_are_both_shown_and_cited(make_agent, wider, model):
    answer = make_agent(model, knowledge=wider).ask("How many days do customers have to return a product?")

    assert (answer.status, answer.reason) == ("abstained", "conflicting_evidence")
    assert "within 14 days" in answer.text
    assert "within 30 days" in answer.text
    assert answer.documents == {"more/faq.md", "handbook/refunds.txt"}


def test_too_little_context_is_told_apart_from_nothing_relevant(make_agent):
    agent = make_agent(budget=Budget(max_iterations=1))

    assert agent.ask("Which brand are the replacement laptops?").reason == "insufficient_context"
    assert agent.ask("Who wrote Middlemarch?").reason == "low_confidence"


def test_a_comparison_starts_with_the_winner_and_cites_both(make_agent, wider):
    answer = make_agent(knowledge=wider).ask("Which is higher, Grey Tor or Raven Crag?")

    assert answer.text == "Raven Crag. It is 640 metres high [1]. It is 520 metres high [2]."


def test_a_comparison_that_the_sources_do_not_decide_is_refused(make_agent, wider):
    assert make_agent(knowledge=wider).ask("Which has more visitors, Grey Tor or Raven Crag?").status == "abstained"


def test_an_answer_across_two_documents_cites_both(make_agent, wider):
    answer = make_agent(knowledge=wider).ask("Where was the botanist who first climbed Grey Tor born?")

    assert "Truro" in answer.text
    assert answer.documents == {"more/marsh.md", "more/tor.md"}


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Wie viele Urlaubstage haben die Mitarbeiter im Jahr?", "30 Urlaubstage"),
        ("退款会在几个工作日内到账？", "七个工作日"),
    ],
)
def test_other_languages_are_answered_by_their_words_and_the_answer_says_so(make_agent, wider, question, expected):
    answer = make_agent(knowledge=wider).ask(question)

    assert expected in answer.text
    assert any("by its words alone" in cut for cut in answer.cuts)


def test_an_unanswerable_german_question_is_refused(make_agent, wider):
    assert make_agent(knowledge=wider).ask("Wer ist der Präsident von Frankreich?").status == "abstained"


def test_evidence_is_cut_down_to_the_limits_that_the_application_sets(make_agent):
    model = ScriptedModel("The leave can be split into at most three blocks [1].")
    settings = Settings(grading=Grading(sentences=1, passages=1))

    make_agent(model, settings=settings).ask("Into how many blocks can parental leave be split?")

    [call] = model.calls
    assert "three blocks" in call.prompt
    assert "16 weeks" not in call.prompt


@pytest.mark.parametrize(("answerable", "status"), [(True, "answered"), (False, "abstained")])
def test_ambiguous_evidence_goes_to_the_writer_and_a_listed_second_opinion_still_counts(make_agent, answerable, status):
    model = ScriptedModel([{"answerable": answerable}, "Laptops are replaced every three years."])
    settings = Settings(grading=Grading(correct=1), budget=Budget(max_iterations=1))

    assert make_agent(model, settings=settings).ask("How often are laptops replaced?").status == status
    assert [call.purpose for call in model.calls] == ["generate"]
    assert "every three years" in model.calls[0].prompt


def test_a_calibration_for_other_models_is_not_used_and_the_answer_says_so(make_agent):
    other = Calibration(models={"reader": "acme/reader"}, slope=1, intercept=-20, threshold=0.99)

    answer = make_agent(settings=Settings(grading=Grading(calibration=other))).ask("How often are laptops replaced?")

    assert answer.status == "answered"
    assert "acme/reader" in answer.cuts[0]
    assert "cragline calibrate" in answer.cuts[0]


def test_the_trace_holds_the_signals_behind_a_decision(make_agent):
    agent = make_agent()

    lines = agent.trace(agent.ask("How often are laptops replaced?").run_id).dumps().splitlines()

    [notes] = [entry["notes"] for entry in map(json.loads, lines) if "extracts" in entry.get("notes", ())]
    assert any(extract["signals"].get("margin", 0) > 0 for extract in notes["extracts"])
