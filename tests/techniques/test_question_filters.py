from datetime import UTC, date, datetime, timedelta

import pytest

from cragline import Document, Knowledge, Passage, Settings, tool
from cragline.knowledge.scope import narrowed
from cragline.techniques import QuestionFilters
from cragline.testing import ScriptedModel
from cragline.text import bounds

FILTERS = QuestionFilters(date="published", numbers={"shop.price": ["$", "dollars"]})
RECENTLY = (datetime.now(UTC) - timedelta(3)).date().isoformat()
DOCUMENTS = {
    "old": ("The outage was caused by a full disk.", {"published": "2022-05-01", "team": "a"}),
    "new": ("The outage was caused by an expired certificate.", {"published": "2024-06-10", "team": "b"}),
    "fresh": ("The fire drill was led by Priya.", {"published": RECENTLY}),
    "report": ("The 2019 revenue was 4 million euros.", {"published": "2020-02-01"}),
    "cheap": ("The Wren is a tent for two people.", {"shop": {"price": 300}}),
    "dear": ("The Condor is a tent for two people.", {"shop": {"price": 900}}),
    "rule": ("A purchase of $500 or more must be approved by a director.", {}),
}


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    with Knowledge(tmp_path_factory.mktemp("dated")) as knowledge:
        knowledge.upsert([Document(id=name, text=text, metadata=data) for name, (text, data) in DOCUMENTS.items()])
        yield knowledge


@pytest.mark.parametrize(
    ("question", "cited", "told"),
    [
        ("What caused the outage since March 2024?", "new", '"since March 2024" as a filter: published ≥ 2024-03-01'),
        ("What caused the outage before 2023?", "old", '"before 2023" as a filter: published < 2023-01-01'),
        ("Which tent for two people is under $500?", "cheap", '"under $500" as a filter: shop.price < 500'),
        ("What was the revenue in 2019?", "report", None),
        ("Who must approve a purchase over $500?", "rule", None),
    ],
)
def test_a_range_filters_and_the_answer_says_so_unless_it_is_the_subject(make_agent, dated, question, cited, told):
    answer = make_agent(None, dated, extensions=[FILTERS]).ask(question)

    assert (answer.documents, answer.cuts) == ({cited}, (f"I read {told}.",) if told else ())


@pytest.mark.parametrize(
    ("question", "where"),
    [
        ("What caused the outage before 2001?", None),
        ("What caused the outage since 2024?", {"team": "a"}),
        ("What caused the outage since 2024?", {"published": {"lt": "2023-01-01"}}),
        ("What caused the outage since 2024?", {"published": "2022-05-01"}),
    ],
)
def test_when_nothing_matches_both_filters_neither_is_dropped(make_agent, dated, question, where):
    answer = make_agent(None, dated, extensions=[FILTERS]).ask(question, where=where)

    assert (answer.status, answer.reason) == ("abstained", "no_hits")
    assert "as a filter" in answer.cuts[0]


def test_what_the_web_gives_must_answer_the_question_with_its_range(make_agent, dated):
    text, url = "The outage of 1999 was caused by a storm.", "https://example.org/outage"

    @tool(effect="read")
    def web_search(query: str) -> list[Passage]:
        return [Passage(id="web:1", kind="web", doc_id=url, text=text, start=0, end=len(text))]

    web_search.card = web_search.card.replace(fallback=True)
    model, question = ScriptedModel({"generate": f"{text} [1]", "*": {}}), "What caused the outage in 1999?"

    make_agent(model, dated, tools=[web_search], extensions=[FILTERS]).ask(question)

    assert f"Question: {question}" in model.calls[-1].prompt


@pytest.mark.parametrize(
    ("question", "is_filtered"),
    [
        ("Did the outage happen before 2023?", False),
        ("Was ist in 2023 nicht kaputt gegangen?", False),
        ("Was there an outage before 2023?", True),
        ("Has anything broken since March?", True),
    ],
)
def test_a_range_that_is_asked_about_or_is_in_another_language_is_no_filter(question, is_filtered):
    assert bool(bounds.dates(question, date(2025, 5, 14))) == is_filtered


def test_a_relative_date_counts_from_the_recorded_start_and_is_never_cached(make_agent, dated):
    agent = make_agent(None, dated, extensions=[FILTERS], settings=Settings(cache={"enabled": True}))

    first, second = (agent.ask("Who led the fire drill in the last 7 days?") for _ in range(2))

    began = datetime.fromtimestamp(agent.trace(first.run_id).opening.started_at, UTC).date()
    assert f"published ≥ {began - timedelta(7)}" in first.cuts[0]
    assert (second.documents, second.cached) == ({"fresh"}, False)


@pytest.mark.parametrize(
    ("where", "both"),
    [
        (None, {"n": {"gte": 5}}),
        ({"team": "a"}, {"team": "a", "n": {"gte": 5}}),
        ({"n": {"gte": 7}}, {"n": {"gte": 7}}),
        ({"n": {"gte": 2, "lt": 9}}, {"n": {"gte": 5, "lt": 9}}),
        ({"n": [1, "6", "many"]}, {"n": ["6"]}),
        ({"n": None}, {"n": []}),
    ],
)
def test_bounds_only_ever_narrow_a_filter(where, both):
    assert narrowed(where, {"n": {"gte": 5}}) == both


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("after Q1 2024", "2024-04-01", None),
        ("until Sept 2023", None, "2023-10-01"),
        ("on 29th February 2024", "2024-02-29", "2024-03-01"),
        ("before March 5, 2024", None, "2024-03-05"),
        ("since 2024-01-15", "2024-01-15", None),
        ("since November", "2024-11-01", None),
        ("in May", "2025-05-01", "2025-06-01"),
        ("between March and May 2023", "2023-03-01", "2023-06-01"),
        ("from 2020 to 2022", "2020-01-01", "2023-01-01"),
        ("from 2020 onwards", "2020-01-01", None),
        ("after 2020 but before 2023", "2021-01-01", "2023-01-01"),
        ("yesterday", "2025-05-13", "2025-05-14"),
        ("last week", "2025-05-05", "2025-05-12"),
        ("this quarter", "2025-04-01", "2025-07-01"),
        ("on or after 2024-01-15", "2024-01-15", None),
        ("in or before 2020", None, "2021-01-01"),
        ("from March through May", "2025-03-01", "2025-06-01"),
        ("since last year", "2024-01-01", None),
        ("in the past six months", "2024-11-14", "2025-05-15"),
    ],
)
def test_dates_are_read(words, start, end):
    found = bounds.dates(f"What broke {words}?", date(2025, 5, 14))

    assert (found.bounds.get("gte"), found.bounds.get("lt"), found.rest) == (start, end, "What broke?")


@pytest.mark.parametrize(
    "words",
    [
        "in 2023 or 2024",
        "in 2023 and in 2024",
        "in March and April",
        "before 2020 or after 2023",
        "that was not in 2023",
        "in 2023 or later",
        "after 2000 requests",
        "on 31 February 2024",
        "on 9999-12-31",
        "in the last week of the sale",
        "in Marseille",
        "over 2000",
        "on 5 March",
        "in March-May",
        "in Q1 2024 and Q2",
        "in 2023–24",
        "in 2023 and before",
        "since May '23",
        "more this year than last",
        "in 2023 compared to the year before",
        "after 2000 ms",
        "on the last day",
        "in my last week",
        "in the last month before retirement",
        "with next day delivery",
    ],
)
def test_what_is_not_one_range_of_dates_is_no_filter(words):
    assert bounds.dates(f"What broke {words}?", date(2025, 5, 14)) is None


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("no more than $1,250.50", {"lte": 1250.5}),
        ("over 2k dollars", {"gt": 2000}),
        ("above $1.1 million", {"gt": 1_100_000}),
        ("$40 or less", {"lte": 40}),
        ("between 10 and 20 dollars", {"gte": 10, "lte": 20}),
        ("over $10 and under $20", {"gt": 10, "lt": 20}),
        ("between $1 and $2 million", {"gte": 1_000_000, "lte": 2_000_000}),
        ("between $500 and $2k", {"gte": 500, "lte": 2000}),
        ("no greater than $10", {"lte": 10}),
        ("no cheaper than $10", {"gte": 10}),
        ("never over $10", None),
        ("good without going over $10", None),
        ("under $5 000", None),
        ("under $2 bn", None),
        ("under $10-20", None),
        ("under 5kg", {"lt": 5}),
        ("under 18", None),
        ("under £500", None),
        ("under $5m", None),
        ("under $10 or over $20", None),
        ("not under $10", None),
    ],
)
def test_amounts_are_read(words, wanted):
    found = bounds.amounts(f"Which tents are {words}?", ["$", "dollars", "kg"])

    assert (found and found.bounds) == wanted
