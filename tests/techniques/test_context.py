"""The techniques that shape the writer's prompt."""

import re

import pytest

import cragline
from cragline import Budget, Document
from cragline.techniques import Compression, FirstAndLast
from cragline.testing import ScriptedModel

HOLIDAY = "How many days of holiday can carry over?"
CARRIED = "Up to 5 unused days carry over to the next year, and they expire on 31 March"
#: An agent with a technique always reranks, and so does one with these settings.
RERANKED = cragline.Settings(k=7)
ROPES = "What is good care for a climbing rope?"
CARE = {
    "Washing": "Good care for a climbing rope starts with a wash in lukewarm water.",
    "Drying": "A climbing rope dries best in the shade, which is good care for its sheath.",
    "Storing": "Take care to store a climbing rope away from acids.",
    "Checking": "Run a climbing rope through your hands with care, and feel for soft spots.",
    "Carrying": "A bag is good for keeping grit out of a climbing rope.",
}


def sources(model):
    return " ".join(model.calls[-1].messages[-1].text.partition("Question:")[0].split())


def titles(model):
    return re.findall(r'title="(\w+)"', sources(model))


@pytest.fixture(scope="module")
def ropes(tmp_path_factory):
    with cragline.Knowledge(tmp_path_factory.mktemp("ropes")) as knowledge:
        knowledge.upsert(Document(id=name, title=name, text=text) for name, text in CARE.items())
        yield knowledge


def test_compression_keeps_its_share_of_the_sources_and_the_citation_stays_exact(make_agent, handbook):
    plain, short = ScriptedModel(f"{CARRIED} [1]."), ScriptedModel(f"{CARRIED} [1].")
    question = "How many days of holiday or leave can carry over?"
    make_agent(plain).ask(question)

    [citation] = make_agent(short, extensions=[Compression(ratio=0.5)]).ask(question).citations

    assert CARRIED in sources(short)
    assert len(sources(short)) < 0.55 * len(sources(plain))
    assert handbook.document(citation.doc_id).text[citation.start : citation.end] == citation.quote
    assert citation.quote.split() == f"{CARRIED}.".split()


@pytest.mark.parametrize(
    ("question", "kept"),
    [
        (HOLIDAY, [CARRIED]),
        ("How do I claim an expense?", ["Photograph the receipt", "pick a cost centre", "for approval"]),
        ("What is the hotel limit in London?", ["£190"]),
    ],
)
def test_no_ratio_takes_the_best_sentence_a_step_or_a_row(make_agent, question, kept):
    model = ScriptedModel("I don't know.")

    make_agent(model, extensions=[Compression(ratio=0.01)]).ask(question)

    assert all(text in sources(model) for text in kept)


def test_the_two_best_sources_go_to_the_ends_and_markers_follow_them(make_agent, ropes):
    plain = ScriptedModel("I don't know.")
    make_agent(plain, ropes, settings=RERANKED).ask(ROPES)
    best = titles(plain)
    second = ropes.document(best[1]).text
    model = ScriptedModel(f"{second[:-1]} [5].")

    answer = make_agent(model, ropes, extensions=[FirstAndLast()]).ask(ROPES)

    assert titles(model) == [best[0], best[2], best[4], best[3], best[1]]
    assert [citation.quote for citation in answer.citations] == [second]


def test_a_prompt_that_must_shrink_loses_its_middle(make_agent, ropes):
    plain, model, budget = ScriptedModel("I don't know."), ScriptedModel("I don't know."), Budget(max_tokens=820)

    make_agent(plain, ropes, budget=budget, settings=RERANKED).ask(ROPES)
    make_agent(model, ropes, budget=budget, extensions=[FirstAndLast()]).ask(ROPES)

    assert 1 < len(titles(plain)) < 5
    assert sorted(titles(model)) == sorted(titles(plain))
    assert titles(model)[-1] == titles(plain)[1]


def test_with_no_chat_model_they_change_nothing(make_agent):
    answer = make_agent(extensions=[Compression(ratio=0.01), FirstAndLast()]).ask(HOLIDAY)

    assert answer.text == make_agent().ask(HOLIDAY).text
