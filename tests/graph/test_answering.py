"""Whole runs over the example handbook. `make_agent` replays each of them as well."""

import pytest

from cragline import Budget, Knowledge, Principal, UsageError
from cragline.testing import ScriptedModel
from tests.conftest import HANDBOOK

LEAVE = "How many weeks of parental leave do I get?"
STRAIGHT = ("route", "retrieve", "grade", "generate", "verify_citations")


def test_with_no_chat_model_the_answer_is_quoted_and_cited(make_agent):
    answer = make_agent().ask(LEAVE)

    assert answer.text == "Every new parent gets 16 weeks of parental leave at full pay [1]."
    assert (answer.status, answer.basis, answer.path) == ("answered", "evidence", STRAIGHT)
    assert (answer.usage.model_calls, answer.usage.cost_usd, answer.usage.iterations) == (0, 0, 1)
    [citation] = answer.citations
    assert citation.doc_id.endswith("leave.md")
    assert citation.headings[-1] == "Parental leave"
    assert (HANDBOOK / "leave.md").read_text()[citation.start : citation.end] == citation.quote


@pytest.mark.parametrize("question", ["Does the company pay for a gym membership?", "Who wrote Middlemarch?"])
def test_what_the_documents_do_not_say_is_refused(make_agent, question):
    answer = make_agent().ask(question)

    assert (answer.status, answer.citations) == ("abstained", ())
    assert answer.text.startswith("I don't know")


def test_a_written_answer_costs_one_chat_call(make_agent):
    model = ScriptedModel(["New parents get 16 weeks of parental leave at full pay [1]."])

    answer = make_agent(model, instructions="You are Acme's assistant.").ask(LEAVE)

    assert answer.text == "New parents get 16 weeks of parental leave at full pay [1]."
    assert (answer.path, answer.usage.model_calls, answer.usage.cost_usd) == (STRAIGHT, 1, None)
    assert model.calls[0].prompt.startswith("You are Acme's assistant.")
    assert "16 weeks" in model.calls[0].prompt
    assert model.calls[0].prompt.index("16 weeks") < model.calls[0].prompt.index('<source n="2"')


def test_a_question_with_no_evidence_costs_no_generation(make_agent):
    model = ScriptedModel({"rewrite": {"queries": ["author of the novel Middlemarch"]}, "*": "George Eliot."})

    answer = make_agent(model).ask("Who wrote Middlemarch?")

    assert answer.status == "abstained"
    assert "generate" not in [call.purpose for call in model.calls]


def test_small_talk_needs_no_search(make_agent):
    answer = make_agent().ask("Thanks!")

    assert (answer.status, answer.basis, answer.path) == ("answered", "conversation", ("route",))


def test_an_empty_store_is_an_ordinary_no_hits(make_agent, tmp_path):
    answer = make_agent(knowledge=Knowledge(tmp_path / "empty")).ask(LEAVE)

    assert (answer.status, answer.reason) == ("abstained", "no_hits")


def test_another_tenant_finds_nothing(make_agent):
    model = ScriptedModel([])

    answer = make_agent(model).ask(LEAVE, principal=Principal(id="u1", tenant="other"))

    assert (answer.reason, model.calls) == ("no_hits", [])


def test_a_rewrite_that_brings_nothing_new_ends_the_loop_at_once(make_agent):
    question = "Who wrote Middlemarch?"
    model = ScriptedModel({"rewrite": {"queries": [question]}})

    answer = make_agent(model, budget=Budget(max_iterations=20)).ask(question)

    assert answer.status == "abstained"
    assert answer.usage.iterations <= 2


def test_one_iteration_allows_no_rewrite(make_agent):
    answer = make_agent(budget=Budget(max_iterations=1)).ask("Who wrote Middlemarch?")

    assert (answer.path, answer.usage.iterations) == (("route", "retrieve", "grade"), 1)


@pytest.mark.parametrize(
    ("question", "cause"), [("", "empty"), (" \n\0", "empty"), (None, "text"), ("why " * 9999, "limit")]
)
def test_a_question_that_cannot_be_asked_is_the_callers_mistake(make_agent, question, cause):
    with pytest.raises(UsageError, match=cause):
        make_agent().ask(question)


def test_broken_unicode_in_a_question_is_survived(make_agent):
    assert make_agent().ask(f"{LEAVE}\0 \ud83d").status == "answered"


def test_a_key_in_the_environment_names_no_model(make_agent, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")

    assert make_agent().ask(LEAVE).usage.model_calls == 0


def test_a_cited_document_that_becomes_private_is_withheld_from_a_repeated_request(make_agent, knowledge):
    agent = make_agent(knowledge=knowledge)
    first = agent.ask(LEAVE, request_id="r1", thread_id="t1")
    knowledge.set_access(first.citations[0].doc_id, roles=["hr"])

    again = agent.ask(LEAVE, request_id="r1")
    later = agent.ask("And when must it be taken?", thread_id="t1")

    assert (again.reason, again.citations) == ("sources_withdrawn", ())
    assert "16 weeks" not in again.text + agent.trace(later.run_id).dumps()
    with pytest.raises(UsageError, match="not open"):
        agent.trace(first.run_id, principal=Principal())


@pytest.mark.parametrize("given", [{"knowledge": ".cragline"}, {"budget": {"max_tokens": 5}}, {"price": (1, 2)}])
def test_an_argument_of_the_wrong_kind_is_named(make_agent, given):
    with pytest.raises(UsageError, match=f"`{next(iter(given))}` is a"):
        make_agent(**given)
