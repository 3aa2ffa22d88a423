"""How much the local models are asked to read."""

from functools import partial

import pytest

from cragline import Budget, Document, Settings
from cragline.extending import policy
from cragline.testing import ScriptedModel

LAPTOPS = "How often are laptops replaced?"
FILLER = "The canteen serves soup. The lift is slow. Bicycles go in the yard. Visitors sign in at the desk."


def made(agent, answer, kind):
    return [entry for entry in agent.trace(answer.run_id).entries if entry.type == "call" and entry.kind == kind]


def reranked(agent, question):
    search = made(agent, agent.ask(question), "search")[0]
    return sum("rerank" in one["scores"] for one in search.result["candidates"])


def test_a_clear_first_stage_spares_the_reranker_only_when_one_fact_of_plain_text_will_be_quoted(make_agent, knowledge):
    knowledge.upsert([Document(id="site", text="The observatory on Blackford Hill opened in 1896.")])
    opened, agent = "When did the observatory on Blackford Hill open?", partial(make_agent, knowledge=knowledge)
    writer = ScriptedModel({"generate": "It opened in 1896 [1]."})
    assert reranked(agent(), opened) == 2
    assert reranked(agent(), LAPTOPS) > 4  # its answer is a section of a handbook
    assert reranked(agent(), f"I am writing a guide for my class. {opened}") > 4
    assert reranked(agent(writer, settings=Settings(search={"breadth": 0})), opened) > 4
    assert reranked(agent(settings=Settings(search={"clear_lead": None})), opened) > 4


def sources_shown(make_agent, question=LAPTOPS, **options):
    """How many passages the writer's first prompt has, and how many chunks were reranked for it."""
    writer = ScriptedModel({"generate": "Laptops are replaced every three years [1]."})
    count = reranked(make_agent(writer, **options), question)
    return writer.calls[0].prompt.count("<source "), count


@pytest.fixture
def notes(knowledge):
    """Thirty short documents on one subject."""
    knowledge.upsert(
        Document(id=f"team-{n}", text=f"Team {n} has {n + 40} laptops, replaced in week {n + 1}.") for n in range(30)
    )
    return knowledge


@pytest.mark.parametrize("breadth", [16, 24])
def test_a_writer_with_room_gets_more_passages_and_no_reranker_runs(make_agent, notes, breadth):
    assert sources_shown(make_agent, knowledge=notes, settings=Settings(search={"breadth": breadth})) == (breadth, 0)


@policy("evidence")
def relevant(question, passages):
    return [passage for passage in passages if passage.scores["relevance"] > -20]


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"settings": Settings(k=3)}, 3),
        ({"settings": Settings(grading={"passages": 2})}, 2),
        ({"settings": Settings(search={"breadth": 0})}, 8),
        ({"budget": Budget(max_tokens=3000), "settings": Settings(search={"breadth": 60})}, 8),
        ({"extensions": [relevant]}, 8),
    ],
)
def test_the_reranker_chooses_when_passages_must_be_cut_or_scores_are_needed(make_agent, notes, options, most):
    shown, count = sources_shown(make_agent, knowledge=notes, **options)
    assert 0 < shown <= most
    assert count > 4


def test_unranked_passages_leave_a_named_file_its_room(make_agent, knowledge):
    rules = "\n\n".join(f"Rule {n}: a laptop of class {n} is replaced after {n + 20} months." for n in range(190))
    knowledge.upsert([Document(id="laptops.md", text=rules)])
    writer = ScriptedModel({"generate": "I don't know."})
    answer = make_agent(writer, knowledge=knowledge).ask("Summarise laptops.md")
    assert all(rule in writer.calls[0].prompt for rule in rules.split("\n\n"))
    assert not answer.cuts


def test_an_unranked_search_is_still_graded_three_ways(make_agent):
    def grades(question):
        agent = make_agent(ScriptedModel({"generate": "I don't know.", "rewrite": {"queries": []}}))
        decisions = agent.trace(agent.ask(question).run_id).decisions
        return next(decision.why for decision in decisions if decision.node == "grade").split(",")[0]

    asked = LAPTOPS, "How often are laptops replaced at Lufthansa in 1987?", "Who painted the Sistine Chapel?"
    assert [grades(question) for question in asked] == ["correct", "ambiguous", "incorrect"]


def test_three_passages_are_enough_to_tell_that_a_writers_search_is_off_the_topic(make_agent):
    agent = make_agent(ScriptedModel({"rewrite": {"queries": ["Michelangelo ceiling frescoes"]}}))
    answer = agent.ask("Who painted the Sistine Chapel?")
    searches = [search.result["candidates"] for search in made(agent, answer, "search") if "k" in search.request]
    assert answer.status == "abstained"
    assert [sum("rerank" in chunk["scores"] for chunk in chunks) for chunks in searches] == [3, 3]


def test_a_runs_searches_are_as_deep_as_its_settings_say(make_agent):
    assert reranked(make_agent(settings=Settings(search={"clear_lead": None, "rerank_depth": 3})), LAPTOPS) == 3


def test_a_hit_that_was_not_reranked_does_not_outrank_those_that_were(make_agent):
    agent = make_agent(settings=Settings(search={"rerank_depth": 2}))
    answer = agent.ask("Who won the football world cup?")
    topics = [
        entry.notes["topic"]
        for entry in agent.trace(answer.run_id).entries
        if entry.type == "decision" and "topic" in entry.notes
    ]
    assert answer.status == "abstained"
    assert topics[0]["signals"]["relevance"] < -5


def test_the_reader_gets_the_best_sentences_and_the_one_that_a_pronoun_ties_to_them(make_agent, knowledge):
    text = f"{FILLER} The observatory stands on Blackford Hill. It opened in 1896. {FILLER}"
    knowledge.upsert([Document(id="site", text=text)])
    agent = make_agent(knowledge=knowledge)
    answer = agent.ask("When did the observatory on Blackford Hill open?")
    [read] = made(agent, answer, "read")
    assert "It opened in 1896" in answer.text
    assert len(read.request["texts"][1]) < len(text) / 2


def test_no_other_search_follows_when_the_best_passage_has_the_words_and_no_answer(make_agent):
    answer = make_agent().ask("Which brand of laptops are replaced every three years?")
    assert (answer.status, answer.usage.iterations) == ("abstained", 1)


def test_a_conflict_is_found_in_a_passage_that_the_reranker_skipped(make_agent, knowledge):
    news = f"{FILLER} Passwords expire after 30 days. New monitors arrive next week, and old ones go to the school."
    knowledge.upsert(
        [
            Document(id="rule", title="Passwords", text="Passwords expire after 90 days."),
            Document(id="reset", title="Password reset", text="To reset a password, open the portal."),
            Document(id="news", title="Office news", text=news),
        ]
    )
    agent = make_agent(knowledge=knowledge, settings=Settings(search={"rerank_depth": 1}))
    assert agent.ask("When do passwords expire?").reason == "conflicting_evidence"
