"""HyDE, StepBack, Decomposition and RAGFusion."""

import pytest
from langchain_core.messages import AIMessage

from cragline import Budget, Document, Principal, Retriever, Settings, tool
from cragline.techniques import Decomposition, EntityGraph, HyDE, RAGFusion, StepBack
from cragline.testing import ScriptedModel
from cragline.tools import Forbidden
from tests.techniques.shop import searches

EXPECTING = "My wife is expecting. How long can I stay home?"
LEAVE = "Every new parent gets 16 weeks of parental leave at full pay"
LAPTOPS = "How often are laptops replaced?"
ALL = [HyDE(), StepBack(), Decomposition(), RAGFusion()]
WRITTEN = {
    "hyde": {"passage": "Employees get twelve weeks of paid parental leave after the birth of a child."},
    "step_back": {"general_question": "What are the rules on parental leave?"},
    "decomposition": {"questions": ["How long is parental leave?", "Is parental leave paid?"]},
    "rag_fusion": {"queries": ["length of parental leave", "How many weeks of leave does a new parent get?"]},
}
ANSWERING = {"rewrite": {"queries": []}, "grade": {"answerable": True}, "generate": f"{LEAVE} [1]."}
#: An application's own threshold keeps weak evidence from the writer.
STRICT = Settings(grading={"incorrect": 0.26})


def purposes(model):
    return [call.purpose for call in model.calls]


def test_without_a_rewriter_a_question_in_other_words_is_refused(make_agent):
    assert make_agent(ScriptedModel(ANSWERING), settings=STRICT).ask(EXPECTING).status == "abstained"


@pytest.mark.parametrize("techniques", [*([one] for one in ALL), ALL])
def test_what_a_written_query_finds_passes_the_grader_and_the_query_never_reaches_the_writer(make_agent, techniques):
    model = ScriptedModel(WRITTEN | ANSWERING)

    answer = make_agent(model, extensions=techniques, settings=STRICT).ask(EXPECTING)

    assert answer.text == f"{LEAVE} [1]."
    assert sum(purpose in WRITTEN for purpose in purposes(model)) == len(techniques)
    assert "twelve" not in model.calls[-1].prompt


def test_an_imagined_answer_that_no_document_resembles_never_reaches_the_writer(make_agent):
    model = ScriptedModel(
        {"hyde": {"passage": "The CEO is paid $500,000 a year."}, "generate": "[not found]", "*": "{}"}
    )

    assert make_agent(model, extensions=[HyDE()]).ask("What is the CEO's salary?").status == "abstained"
    assert "500,000" not in model.calls[-1].prompt and purposes(model)[0] == "hyde"


def test_the_passage_for_a_part_reaches_the_writer_though_it_trails_on_the_whole_question(make_agent):
    script = {"decomposition": {"questions": ["Is alcohol reimbursed?"]}, "*": "I don't know."}
    plain, split = ScriptedModel(script), ScriptedModel(script)

    make_agent(plain, settings=Settings(k=4)).ask(LAPTOPS)
    make_agent(split, settings=Settings(k=4), extensions=[Decomposition()]).ask(LAPTOPS)

    assert "Alcohol" not in plain.calls[0].prompt
    assert "Travel" in split.calls[1].prompt
    assert "every three years" in split.calls[1].prompt


def test_the_passage_that_most_rankings_agree_on_goes_first_in_any_language(make_agent, tmp_path):
    rankings = {"Wie lange gilt die Garantie für ein Gerät?": "abc", "eins": "dc", "zwei": "ec", "drei": "fg"}

    def search(query, principal):
        return [Document(id=name, text=f"Die Garantie für ein Gerät gilt lange: {name}.") for name in rankings[query]]

    question, *queries = rankings
    model = ScriptedModel({"rag_fusion": {"queries": queries}, "*": "Ich weiß es nicht."})
    with Retriever(search, store=tmp_path) as retriever:
        agent = make_agent(model, retriever, extensions=[RAGFusion()], budget=Budget(max_iterations=1))
        agent.ask(question)

    sources = [line[-2] for line in model.calls[1].prompt.splitlines() if line.startswith("Die Garantie")]
    assert sources == ["c", "a", "d", "e", "f", "b", "g"]


@pytest.mark.parametrize("reply", ["Certainly!", {"passage": " \0 ", "general_question": LAPTOPS, "queries": ["?"]}])
def test_nonsense_from_the_model_changes_nothing(make_agent, reply):
    model = ScriptedModel({"generate": "Laptops are replaced every three years [1].", "*": reply})
    agent = make_agent(model, extensions=ALL)

    answer = agent.ask(LAPTOPS)

    assert answer.text == "Laptops are replaced every three years [1]."
    assert searches(agent, answer) == [LAPTOPS]


@pytest.mark.parametrize("options", [{}, {"model": ScriptedModel([]), "budget": Budget(max_tokens=100)}])
def test_with_no_chat_model_or_no_room_for_one_they_step_aside(make_agent, options):
    answer = make_agent(**options, extensions=ALL).ask(LAPTOPS)

    assert (answer.text, answer.usage.model_calls) == ("Laptops are replaced every three years [1].", 0)


def test_a_search_for_other_words_that_fails_costs_no_answer(make_agent, tmp_path):
    def search(query, principal):
        if query != LAPTOPS:
            raise Forbidden
        return [Document(id="it", text="Laptops are replaced every three years.")]

    model = ScriptedModel(WRITTEN | {"generate": "Laptops are replaced every three years [1]."})
    with Retriever(search, store=tmp_path) as retriever:
        assert make_agent(model, retriever, extensions=[*ALL, EntityGraph()]).ask(LAPTOPS).status == "answered"


def test_one_that_is_not_always_on_waits_for_a_weak_search(make_agent):
    easy, hard = ScriptedModel("Laptops are replaced every three years [1]."), ScriptedModel(WRITTEN | ANSWERING)

    make_agent(easy, extensions=[HyDE(always=False)]).ask(LAPTOPS)

    assert purposes(easy) == ["generate"]
    assert make_agent(hard, extensions=[HyDE(always=False)]).ask(EXPECTING).status == "answered"


def test_a_written_query_is_under_the_askers_rights_and_filter(make_agent, knowledge):
    knowledge.upsert([Document(id="board", text="Directors get forty weeks of paid parental leave.")], roles=["board"])
    model = ScriptedModel(WRITTEN | {"*": "I don't know."})
    agent = make_agent(model, knowledge, extensions=ALL)

    agent.ask(EXPECTING)
    assert not any("forty" in call.prompt for call in model.calls)

    before = len(model.calls)
    agent.ask(EXPECTING, principal=Principal(roles=["board"]), where={"doc_id": "board"})
    assert not any("16 weeks" in call.prompt for call in model.calls[before:])


def test_a_tools_result_still_reaches_the_answer(make_agent):
    @tool(effect="read")
    def order(order_id: str) -> str:
        """Look up an order."""
        return "Order A17 was shipped on Monday."

    call = AIMessage("", tool_calls=[{"name": "order", "args": {"order_id": "A17"}, "id": "1"}])
    said = "Order A17 was shipped on Monday [1]."
    model = ScriptedModel(WRITTEN | {"act": [call, said], "generate": said})

    assert make_agent(model, tools=[order], extensions=ALL).ask("Where is order A17?").text == said
