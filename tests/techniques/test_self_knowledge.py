import pytest

from cragline import Retriever, Settings, tool
from cragline.extending import Blocked, Hooks
from cragline.techniques import Federated, Glossary, SelfKnowledge
from cragline.techniques.general import is_general
from cragline.testing import ScriptedModel
from cragline.tools import Unavailable

CAPITAL = "What is the capital of Mongolia?"
KNOWN = "The capital of Mongolia is Ulaanbaatar."


def sure_of(answer, **fields):
    return ScriptedModel({"self_knowledge": {"is_general_knowledge": True, "answer": answer, **fields}, "*": "Hm."})


def test_general_knowledge_is_labelled_cites_nothing_and_is_never_cached(make_agent):
    settings = Settings(cache={"enabled": True}, wording={"unverified": "Not checked:"})
    agent = make_agent(sure_of(KNOWN), extensions=[SelfKnowledge()], settings=settings)

    agent.ask(CAPITAL)
    answer = agent.ask(CAPITAL)

    assert (answer.status, answer.basis, answer.text) == ("answered", "model", f"Not checked:\n\n{KNOWN}")
    assert (answer.citations, answer.claims, answer.cached) == ((), (), False)


@tool(effect="read")
def weather(city: str) -> str:
    """The forecast for a city."""
    return "Rain."


@pytest.mark.parametrize(
    ("question", "asking"),
    [
        ("What is the warranty on a Petzl harness?", {}),
        ("Who founded Acme?", {}),
        ("Which receipt did Redfern Toys photograph?", {}),
        ("Who designed the Quillfeather?", {}),
        ("Who is the mayor of Manchester?", {}),
        ("Who is the mayor of Edinbrugh?", {}),
        ("What is the weather in Paris?", {}),
        ("What is Nightjar?", {}),
        ("Who founded Kestrel?", {"history": [{"role": "user", "content": "Kestrel is our carrier."}]}),
        (CAPITAL, {"where": {"doc_id": []}}),
        ("What about the others in Mongolia?", {"history": [{"role": "user", "content": "Who gets a bicycle?"}]}),
    ],
)
def test_a_model_that_is_sure_of_everything_is_not_asked_about_what_may_be_ours(make_agent, question, asking):
    model, own = sure_of("It is two years."), SelfKnowledge(ours=["Quillfeather"])
    glossary = Glossary(terms={"Nightjar": "the move to the cloud"})
    agent = make_agent(model, extensions=[own, glossary], instructions="You work for Acme.", tools=[weather])

    assert agent.ask(question, **asking).status == "abstained"
    assert "self_knowledge" not in [call.purpose for call in model.calls]


@pytest.mark.parametrize(
    "model",
    [
        None,
        sure_of(KNOWN, is_general_knowledge=False),
        sure_of(""),
        sure_of("I don't know."),
        sure_of("We give a full refund in Mongolia."),
        sure_of("It is listed at https://mongolia.example/capital."),
    ],
)
def test_doubt_a_promise_or_a_link_is_no_answer(make_agent, model):
    assert make_agent(model, extensions=[SelfKnowledge()]).ask(CAPITAL).status == "abstained"


def test_a_search_that_left_a_source_out_does_not_show_that_the_documents_lack_it(make_agent, handbook, tmp_path):
    def down(query, principal):
        raise Unavailable

    with Retriever(down, store=tmp_path / "wiki") as wiki:
        agent = make_agent(sure_of(KNOWN), Federated(handbook, wiki=wiki), extensions=[SelfKnowledge()])
        answer = agent.ask(CAPITAL)

    assert (answer.status, "wiki" in answer.cuts[0]) == ("abstained", True)


def test_the_label_cannot_be_blank():
    with pytest.raises(ValueError, match="unverified"):
        Settings(wording={"unverified": " "})


def test_a_marker_cannot_pass_for_a_citation_and_the_sentence_hook_has_its_say(make_agent):
    def no_cities(text, principal):
        raise Blocked

    marked = make_agent(sure_of("Ulaanbaatar [1]"), extensions=[SelfKnowledge()]).ask(CAPITAL)
    hooked = make_agent(sure_of(KNOWN), extensions=[SelfKnowledge()], hooks=Hooks(sentence=no_cities)).ask(CAPITAL)

    assert (marked.basis, "[1]" in marked.text) == ("model", False)
    assert (hooked.reason, "Ulaanbaatar" in hooked.text) == ("blocked", False)


@pytest.mark.parametrize("question", [CAPITAL, "What is photosynthesis?", "When did World War I end?"])
def test_a_question_that_names_a_subject_in_the_world_is_general(question):
    assert is_general(question)


@pytest.mark.parametrize(
    "question",
    [
        "What is the refund policy?",
        "How long is the notice period?",
        "When are salaries paid?",
        "What is served on Friday?",
        "What is the SLA?",
        "What is PTO?",
        "How long does delivery to France take?",
        "Where do we meet in Paris?",
        "Where is A17?",
        "Book a room in Paris.",
        "Wie lange dauert die Rückgabe in Berlin?",
    ],
)
def test_a_question_that_may_be_about_the_team_is_not(question):
    assert not is_general(question)
