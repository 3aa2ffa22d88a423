"""The entity graph: its keys, its hops and its tool. The documents here are model-written."""

import pytest
from langchain_core.messages import AIMessage

from cragline import Budget, Document, Knowledge, Principal, Retriever, Settings
from cragline.extending import node
from cragline.techniques import Entities, EntityGraph, relations_tool
from cragline.techniques.entities import keys, names
from cragline.testing import ScriptedModel

QUESTION = "Which harbour town raised the director behind the film Salt Lantern?"
BOARD = Principal(roles=["board"])
PAGES = {
    "Salt Lantern (film)": "Salt Lantern is a film about a harbour town. Its director was Odile Varga.",
    "Odile Varga": "She grew up in Tarnwick, and studied painting.",
    "Tarnwick": "Tarnwick has 9,000 people.",
    **{f"Festival {n}": f"In {1990 + n}, a harbour town gave a film director prize number {n}." for n in range(4)},
}
MERGER = Document(id="merger", title="Heron", text="Heron is the plan to buy the studio of Odile Varga.")
#: Few hits, as in a store where many passages have the question's words.
FEW = {"settings": Settings(k=3, budget=Budget(max_iterations=1))}


def documents(texts):
    return [Document(id=name, title=name, text=text, metadata={"letters": len(name)}) for name, text in texts.items()]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    with Knowledge(tmp_path_factory.mktemp("pages"), annotators=[Entities()]) as knowledge:
        knowledge.upsert(documents(PAGES))
        knowledge.upsert(MERGER, roles="board")
        yield knowledge


def prompt(make_agent, knowledge, *techniques, question=QUESTION, **asking):
    model = ScriptedModel({"generate": "I don't know.", "grade": {"answerable": True}, "*": {}})
    make_agent(model, knowledge, extensions=techniques, **FEW).ask(question, **asking)
    return next(call.prompt for call in model.calls if call.purpose == "generate")


def related(make_agent, knowledge, *wanted, principal=None):
    call = AIMessage("", tool_calls=[{"id": "1", "name": "find_relations", "args": {"names": list(wanted)}}])
    agent = make_agent(
        ScriptedModel({"act": [call, "I don't know."], "*": ""}), knowledge, tools=[relations_tool(knowledge)]
    )
    trace = agent.trace(agent.ask(f"Find the relations of {' and '.join(wanted)}.", principal=principal).run_id)
    return [one["doc_id"] for one in next(call for call in trace.calls if call.kind == "tool").result["passages"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("by Odile Varga's son", "of_odile_varga_s of_odile_varga"),
        ("to Queen Anne of Britain", "of_queen_anne_of_britain of_queen_anne of_anne_of_britain of_britain"),
        ("an iPhone, or 北京", ""),
    ],
)
def test_the_keys_of_a_text(text, expected):
    assert keys("of", names(text)) == expected.split()


def test_a_long_run_of_capitals_gives_a_few_names_for_each_word():
    assert len(list(names("A " * 4000))) < 6 * 4000


def test_an_identifier_in_a_question_is_no_key(pages):
    assert max(hit.scores["bm25"] for hit in pages.search("has_tarnwick", mode="keyword", rerank=False)) < 20


def test_a_named_document_reaches_the_writer_though_it_has_no_word_of_the_question(pages, make_agent):
    assert "Tarnwick" not in prompt(make_agent, pages)
    assert "She grew up in Tarnwick" in prompt(make_agent, pages, EntityGraph())


def test_a_sentence_from_the_far_end_of_a_link_is_not_beside_the_point(pages, make_agent):
    said = "The director of Salt Lantern was Odile Varga [1]. Odile Varga grew up in Tarnwick [2]."
    model = ScriptedModel({"generate": said, "grade": {"answerable": True}, "*": {}})
    assert "Tarnwick" in make_agent(model, pages, extensions=[EntityGraph()], **FEW).ask(QUESTION).text


def test_the_keys_find_a_name_that_many_other_documents_repeat(make_agent, tmp_path):
    crowd = {f"Review {n}": f"Odile Varga, Odile Varga! Year {1900 + n} was a fine film year." for n in range(20)}
    own = {"Odile Varga": "She grew up in Tarnwick, and studied painting. " + "The sea was cold that winter. " * 20}
    with Knowledge(tmp_path / "crowd") as plain:
        plain.upsert(documents(PAGES | crowd | own))
        assert 'title="Odile Varga"' not in prompt(make_agent, plain, EntityGraph())
    with Knowledge(tmp_path / "crowd", annotators=[Entities()]) as keyed:
        keyed.reindex()
        assert 'title="Odile Varga"' in prompt(make_agent, keyed, EntityGraph())


def test_a_hop_keeps_to_the_askers_filter(pages, make_agent):
    where = {"doc_id": [title for title in PAGES if title != "Odile Varga"]}
    assert "Tarnwick" not in prompt(make_agent, pages, EntityGraph(), where=where)


def test_a_hop_keeps_to_a_filter_that_an_earlier_node_set(pages, make_agent):
    @node(before="retrieve")
    async def narrow(turn, step):
        return turn.but(bounds={"letters": {"gt": len("Odile Varga")}})

    assert "Tarnwick" not in prompt(make_agent, pages, narrow, EntityGraph())


def test_it_needs_no_chat_model_and_steps_aside_where_there_are_no_names(pages, make_agent):
    agent = make_agent(None, pages, extensions=[EntityGraph()])
    assert "Odile Varga" in agent.ask("Who directed Salt Lantern?").text
    assert agent.ask("盐灯的导演是谁？").status == "abstained"


def test_it_hops_through_an_applications_own_search(make_agent, tmp_path):
    def search(query, principal):
        wanted = ["Odile Varga"] if "varga" in query else ["Salt Lantern (film)"]
        return [Document(id=title, title=title, text=PAGES[title]) for title in wanted]

    assert "She grew up in Tarnwick" in prompt(make_agent, Retriever(search, store=tmp_path), EntityGraph())


def test_the_tool_puts_first_what_connects_two_names_and_then_what_is_about_one(pages, make_agent):
    assert related(make_agent, pages, "salt lantern", "Odile Varga") == ["Salt Lantern (film)", "Odile Varga"]
    assert related(make_agent, pages, "Odile Varga") == ["Odile Varga", "Salt Lantern (film)"]
    assert "merger" in related(make_agent, pages, "Odile Varga", principal=BOARD)


def test_keys_change_no_plain_search_and_a_withheld_edge_neither_shows_nor_steers(pages, make_agent, tmp_path):
    def scores(knowledge, query):
        return {hit.doc_id: hit.scores["bm25"] for hit in knowledge.search(query, rerank=False)}

    def calls(knowledge):
        agent = make_agent(None, knowledge, extensions=[EntityGraph()], **FEW)
        trace = agent.trace(agent.ask("Does Heron concern the director behind Salt Lantern?").run_id)
        searches = (call for call in trace.calls if call.kind == "search")
        return {(c.request["query"], h["doc_id"]): h["scores"]["bm25"] for c in searches for h in c.result["hits"]}

    def near(expected):
        """The index adds up a score in no fixed order."""
        return pytest.approx(expected, rel=1e-4)

    with Knowledge(tmp_path / "other") as other:
        other.upsert(documents(PAGES))
        assert scores(other, "Is Odile Varga a painter?") == near(scores(pages, "Is Odile Varga a painter?"))
    with Knowledge(tmp_path / "other", annotators=[Entities()]) as other:
        other.reindex()
        assert calls(other) == near(calls(pages))

        other.forget("Salt Lantern (film)")
        assert related(make_agent, other, "Odile Varga") == ["Odile Varga"]
