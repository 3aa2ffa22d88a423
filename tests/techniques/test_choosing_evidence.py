"""Diversity, recency and source priority. The documents here are model-written."""

import pytest

from cragline import Config, Document, Knowledge, Settings
from cragline.extending import node
from cragline.techniques import MMR, Priority, Recency
from cragline.testing import ScriptedModel

LEAVE = "How many weeks of parental leave does a new parent get?"
PAGES = {
    "wiki/leave": ("Every new parent gets 16 weeks of parental leave at full pay.", {"date": "2025-03-01"}),
    "policy/leave": (
        "Every new parent gets 12 weeks of parental leave at full pay.",
        {"date": 2021, "by": {"team": "hr"}},
    ),
    "wiki/booking": ("A new parent books parental leave in the portal.", {"date": "2026-01"}),
    "wiki/laptops": ("Laptops are replaced every three years.", {"date": "2025-03-01"}),
    "wiki/undated": ("Laptops are replaced every five years.", {"date": "spring"}),
    "wiki/gear": ("Harnesses for climbing courses are lent free by the front desk on weekdays.", {"date": 2020}),
    "wiki/recall": (
        "After a recall, we inspected, tested and replaced worn harnesses in climbing courses.",
        {"date": 2026},
    ),
    "sauna/1": ("The office sauna offers staff a hot steam room with cedar benches and fresh towels.", {}),
    "sauna/2": ("With cedar benches and fresh towels, a hot steam room is what the office sauna offers staff.", {}),
    "sauna/3": ("Next to the office sauna, employees can also book a massage.", {}),
}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    with Knowledge(tmp_path_factory.mktemp("pages")) as knowledge:
        knowledge.upsert(Document(id=name, text=text, metadata=about) for name, (text, about) in PAGES.items())
        yield knowledge


def writer():
    return ScriptedModel({"generate": "I don't know.", "*": {}})


def prompt(model):
    return next(call.prompt for call in model.calls if call.purpose == "generate")


@pytest.mark.parametrize(
    ("techniques", "cited"),
    [
        ([Recency()], "wiki/leave"),
        ([Priority(order=["policy/*"])], "policy/leave"),
        ([Priority(order=["legal", "hr"], field="by.team")], "policy/leave"),
        ([Priority(order=["wiki/booking", "wiki/*", "policy/*"])], "wiki/leave"),
        ([Priority(order=["policy/*"]), Recency(), MMR()], "policy/leave"),
        ([Priority(order=["*/leave"]), Recency()], "wiki/leave"),
    ],
)
def test_a_conflict_is_settled_and_a_page_that_only_touches_the_subject_wins_nothing(
    pages, make_agent, techniques, cited
):
    answer = make_agent(None, pages, extensions=techniques).ask(LEAVE)

    assert (answer.status, answer.documents) == ("answered", {cited})


@pytest.mark.parametrize(
    ("techniques", "question"),
    [
        ([], LEAVE),
        ([MMR(diversity=1)], LEAVE),
        ([Priority(order=["*/leave"])], LEAVE),
        ([Recency(field="edited")], LEAVE),
        ([Recency()], "How often are laptops replaced?"),
    ],
)
def test_a_conflict_that_nothing_settles_is_still_refused_or_put_to_the_writer(pages, make_agent, techniques, question):
    sides = ("wiki/leave", "policy/leave") if question == LEAVE else ("wiki/laptops", "wiki/undated")
    make_agent(model := writer(), pages, extensions=techniques).ask(question)

    assert make_agent(None, pages, extensions=techniques).ask(question).reason == "conflicting_evidence"
    assert all(PAGES[side][0] in prompt(model) for side in sides)


def test_the_writer_gets_the_newer_passage_alone_and_no_score_is_changed(pages, make_agent):
    model = writer()
    agent = make_agent(model, pages, extensions=[Recency()])
    agent.ask(LEAVE)
    found = pages.retrieve(LEAVE).hits

    assert ("16 weeks" in prompt(model), "12 weeks" in prompt(model)) == (True, False)
    assert Recency.newest.function(Recency(), LEAVE, found) == [hit for hit in found if hit.doc_id != "policy/leave"]


@pytest.mark.parametrize(
    "question", [f"{LEAVE[:-1]} in 2022?", "Wie viele Wochen parental leave gibt es für die Eltern?"]
)
def test_recency_steps_aside_for_a_question_about_a_year_or_in_another_language(pages, question):
    found = pages.retrieve(question).hits

    assert {"wiki/leave", "policy/leave"} <= {hit.doc_id for hit in found}
    assert tuple(Recency.newest.function(Recency(), question, found)) == found


@pytest.mark.parametrize(("techniques", "copies"), [([], 2), ([MMR(diversity=0)], 2), ([MMR(diversity=0.7)], 1)])
def test_diversity_gives_the_writer_another_fact_in_place_of_a_repeated_one(pages, make_agent, techniques, copies):
    model, two = writer(), Settings(grading={"passages": 2})
    make_agent(model, pages, extensions=techniques, settings=two).ask("What does the office sauna offer staff?")

    assert (prompt(model).count("cedar"), prompt(model).count("massage")) == (copies, 2 - copies)


def test_a_newer_passage_with_the_questions_words_must_also_say_the_same_kind_of_thing(pages):
    question = "What about harnesses for climbing courses?"
    kept = Recency.newest.function(Recency(margin=20), question, pages.retrieve(question).hits)

    assert {"wiki/gear", "wiki/recall"} <= {hit.doc_id for hit in kept}


def test_priority_can_be_written_down(pages):
    agent = Config(techniques={"priority": {"order": ["policy/*"]}}).agent(pages)

    assert agent.ask(LEAVE).documents == {"policy/leave"}


def test_diversity_does_not_bring_back_what_an_earlier_node_took_out(pages, make_agent):
    @node(before="generate")
    async def no_massage(turn, step):
        return turn.but(evidence=tuple(kept for kept in turn.evidence if "massage" not in kept.passage.text))

    make_agent(model := writer(), pages, extensions=[no_massage, MMR(diversity=1)]).ask(
        "What does the office sauna offer?"
    )

    assert "sauna" in prompt(model).partition("Question:")[0]
    assert "massage" not in prompt(model)
