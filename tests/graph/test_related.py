"""The sections that are offered with an "I don't know"."""

import pytest

from cragline import Principal
from cragline.extending import Hooks
from cragline.testing import ScriptedModel
from tests.conftest import HANDBOOK

BRAND = "Which brand are the replacement laptops?"


@pytest.mark.parametrize(
    "model", [None, ScriptedModel({"generate": "[not found]", "*": {}})], ids=["quoted", "written"]
)
def test_a_refusal_offers_the_closest_sections(make_agent, model):
    answer = make_agent(model).ask(BRAND)

    assert (answer.status, answer.citations, answer.documents) == ("abstained", (), set())
    assert [section.n for section in answer.related] == [1, 2, 3][: len(answer.related)]
    best = answer.related[0]
    assert (best.headings[-1], best.support) == ("Laptops", 0)
    assert (HANDBOOK / "it.md").read_text()[best.start : best.end] == best.quote


@pytest.mark.parametrize("question", ["How often are laptops replaced?", "Who wrote Middlemarch?", "Thanks!"])
def test_nothing_is_offered_with_an_answer_or_when_nothing_comes_close(make_agent, question):
    assert make_agent().ask(question).related == ()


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
    assert "Laptops" not in [section.headings[-1] for section in answer.related]
