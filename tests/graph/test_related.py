"""The sections that are offered with an "I don't know"."""

import pytest

from cragline import Document, Knowledge, Principal, Settings, replay
from cragline.extending import Hooks, policy
from cragline.testing import ScriptedModel
from tests.conftest import HANDBOOK
from tests.knowledge.stores import write

BRAND = "Which brand are the replacement laptops?"


@pytest.mark.parametrize(
    "model", [None, ScriptedModel({"generate": "[not found]", "*": {}})], ids=["quoted", "written"]
)
def test_a_refusal_offers_the_closest_sections(make_agent, model):
    answer = make_agent(model).ask(BRAND)

    assert (answer.status, answer.citations, answer.documents) == ("abstained", (), set())
    assert [section.n for section in answer.related] == [1, 2, 3][: len(answer.related)]
    assert "refund" not in answer.model_dump_json()
    best = answer.related[0]
    assert (best.headings[-1], best.support) == ("Laptops", 0)
    assert (HANDBOOK / "it.md").read_text()[best.start : best.end] == best.quote


@pytest.mark.parametrize("question", ["How often are laptops replaced?", "Who wrote Middlemarch?", "Thanks!"])
def test_nothing_is_offered_with_an_answer_or_when_nothing_comes_close(make_agent, question):
    assert make_agent().ask(question).related == ()


PLANTS = {"Ferns": "the lobby", "Palms": "the canteen", "Orchids": "the boardroom", "Cacti": "the attic"}
ROTA = "# Office plants\n\n" + "\n\n\n".join(
    f"## {plant}\n\nThe {plant.lower()} in {room} are watered by the caretaker." for plant, room in PLANTS.items()
)


def test_hits_that_follow_each_other_are_one_section_named_for_the_best(make_agent, knowledge):
    knowledge.upsert([Document(id="plants.md", text=ROTA)])
    agent = make_agent(knowledge=knowledge, settings=Settings(grading={"confident": 1}))

    answer = agent.ask("Which fertiliser do the orchids get?")

    best, *others = answer.related
    assert (best.headings[-1], ROTA[best.start : best.end]) == ("Orchids", best.quote)
    assert all(room in best.quote for room in PLANTS.values())
    assert "plants.md" not in [section.doc_id for section in others]
    assert replay(agent.trace(answer.run_id)).answer.related == answer.related


def test_a_joined_section_has_one_range_of_lines_and_rows_have_their_columns(make_agent, tmp_path):
    rates = "# Watering\n\n| Plant | Litres | Days |\n|-|-|-|\n| Orchids | 1 | 9 |\n| Ferns | 2 | 3 |\n"
    with Knowledge(tmp_path / "store") as knowledge:
        knowledge.ingest(write(tmp_path / "docs", {"plants.md": ROTA, "water.md": rates}))
        agent = make_agent(knowledge=knowledge, settings=Settings(grading={"confident": 1}))
        related = agent.ask("How much water and fertiliser do the orchids get?").related

    table, prose = sorted(related, key=lambda section: section.doc_id, reverse=True)
    assert prose.location == f"lines 5-{len(ROTA.splitlines())}"
    assert table.headings == ("Watering", "Plant | Litres | Days")


def test_joining_hits_brings_back_nothing_that_a_policy_took_out(make_agent, knowledge):
    @policy("evidence")
    def discreet(question, passages):
        return [passage for passage in passages if "canteen" not in passage.text]

    knowledge.upsert([Document(id="plants.md", text=ROTA)])
    agent = make_agent(knowledge=knowledge, extensions=[discreet], settings=Settings(grading={"confident": 1}))

    offered = " ".join(section.quote for section in agent.ask("Which fertiliser do the orchids get?").related)

    assert "boardroom" in offered
    assert "canteen" not in offered


def test_a_section_that_has_been_closed_is_not_shown_again(make_agent, knowledge):
    agent = make_agent(knowledge=knowledge)
    closed = agent.ask(BRAND, request_id="r1").related[0].doc_id
    knowledge.set_access(closed, roles=["it"])

    again, anew = agent.ask(BRAND, request_id="r1"), agent.ask(BRAND)

    assert again.status == "abstained"
    assert closed not in again.model_dump_json() + anew.model_dump_json()
    assert agent.ask(BRAND, principal=Principal(roles=["it"])).related[0].doc_id == closed


def test_erasing_a_document_erases_the_refusal_that_offered_it(make_agent, knowledge):
    agent = make_agent(knowledge=knowledge)
    knowledge.forget(agent.ask(BRAND, request_id="r1").related[0].doc_id)

    again = agent.ask(BRAND, request_id="r1")

    assert (again.reason, again.related) == ("sources_withdrawn", ())


def test_a_section_that_the_sentence_hook_would_change_is_not_offered(make_agent):
    hooks = Hooks(sentence=lambda text, principal: text.replace("three years", "[withheld]"))

    answer = make_agent(hooks=hooks).ask(BRAND)

    assert answer.status == "abstained"
    assert "Laptops" not in answer.model_dump_json()
