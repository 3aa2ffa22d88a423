"""Rewrites, hops and follow-ups."""

import pytest

from cragline import Document, Knowledge, Principal
from cragline.testing import ScriptedModel

TEAMS = {
    "Orion": "Orion is the billing service that sends invoices to customers. It is maintained by Team Kestrel.",
    "Team Kestrel": "Team Kestrel has nine engineers. Its members sit in Leeds.",
    "Team Osprey": "Team Osprey has four engineers. Its members sit in Bristol.",
    **{f"Invoices {n}": f"Customers of plan {n} get invoices from the billing service monthly." for n in range(12)},
}
ACROSS = "In which city is the team that maintains the billing service which sends invoices to customers?"


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    with Knowledge(tmp_path_factory.mktemp("teams")) as knowledge:
        knowledge.upsert([Document(id=title, title=title, text=text) for title, text in TEAMS.items()])
        knowledge.upsert([Document(id="secret", text="Project Quillfeather starts in May.")], roles=["board"])
        yield knowledge


def test_a_misspelt_question_recovers_and_says_how_it_was_read(make_agent):
    answer = make_agent().ask("How often are laptpos repalced?")

    assert answer.text == "Laptops are replaced every three years [1]."
    assert "rewrite" in answer.path
    assert 'I read "laptpos" as "laptops", "repalced" as "replaced".' in answer.cuts


def test_a_real_word_or_another_name_is_not_mended_into_one_that_the_documents_have(handbook):
    assert handbook.mendings("Is there a trail or a cart for the hostel?") == {}
    assert handbook.mendings("Is Manchaster near Edinburg?") == {}


def test_spelling_suggests_no_word_from_a_document_that_the_asker_may_not_read(teams):
    assert teams.mendings("When does Quilfeather start?") == {}
    assert teams.mendings("When does Quilfeather start?", principal=Principal(roles=["board"])) == {
        "Quilfeather": "Quillfeather"
    }


def test_a_second_hop_finds_what_the_first_passage_only_names(teams):
    assert [hit.doc_id for hit in teams.search(ACROSS, k=2, hops=2)] == ["Orion", "Team Kestrel"]
    assert "Team Kestrel" not in [hit.doc_id for hit in teams.search(ACROSS, k=2)]


def test_the_graph_hops_and_the_answer_cites_both_passages(make_agent, teams):
    model = ScriptedModel(["Orion is maintained by Team Kestrel. Its members sit in Leeds."])

    answer = make_agent(model, teams).ask(ACROSS)

    assert answer.path[:5] == ("route", "retrieve", "grade", "rewrite", "retrieve")
    assert "Leeds" in model.calls[0].prompt
    assert [citation.doc_id for citation in answer.citations] == ["Orion", "Team Kestrel"]


def test_a_comparison_searches_for_each_subject_in_one_round(make_agent, teams):
    agent = make_agent(knowledge=teams)

    answer = agent.ask("Which has more engineers, Team Osprey or Team Kestrel?")

    searches = [e for e in agent.trace(answer.run_id).entries if e.type == "call" and e.kind == "search"]
    assert [search.place.visit for search in searches[:3]] == [1, 1, 1]
    assert {citation.doc_id for citation in answer.citations} == {"Team Osprey", "Team Kestrel"}


def test_a_models_queries_are_searched_once_each_in_one_round(make_agent):
    model = ScriptedModel({"rewrite": {"queries": ["one", "one", " ", "two"]}, "*": ""})
    agent = make_agent(model)

    answer = agent.ask("Who painted the Sistine Chapel?")

    calls = [entry for entry in agent.trace(answer.run_id).entries if entry.type == "call"]
    searches = [call.request for call in calls if call.kind == "search" and call.place.visit == 2]
    assert sorted(request["query"] for request in searches if "wholes" not in request) == ["one", "two"]
    assert [call.purpose for call in model.calls].count("rewrite") == 1


def test_a_conversation_carries_its_subject_and_lets_go_of_it(make_agent):
    agent = make_agent()

    turns = ["What is the hotel limit in London?", "And in Manchester?", "How often are laptops replaced?"]
    texts = [agent.ask(question, thread_id="carried").text for question in turns]

    assert ["£190" in texts[0], "£130" in texts[1], "three years" in texts[2]] == [True] * 3


def test_a_model_rewords_only_a_question_that_leans_on_the_conversation(make_agent):
    history = [("user", "How many weeks of parental leave do I get?"), ("assistant", "16 weeks [1].")]
    model = ScriptedModel({"route": {"question": "Can parental leave be split into blocks?"}, "*": "I don't know."})
    agent = make_agent(model)

    agent.ask("How often are laptops replaced?", history=history)
    answer = agent.ask("Can it be split?", history=history)

    assert [call.purpose for call in model.calls] == ["generate", "route", "generate"]
    search = next(call for call in agent.trace(answer.run_id).calls if call.kind == "search")
    assert search.request["query"] == "Can parental leave be split into blocks?"
    assert "assistant: 16 weeks." in model.calls[-1].prompt
    assert model.calls[-1].prompt.endswith("Question: Can it be split?")


def test_search_uses_history(handbook):
    history = [{"role": "user", "content": "How many weeks of parental leave do I get?"}]

    assert handbook.search("Is it paid?", history=history)[0].headings[-1] == "Parental leave"
