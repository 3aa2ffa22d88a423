import pytest

from cragline import UsageError
from cragline.techniques import AdaptiveRAG, SelfKnowledge
from cragline.testing import ScriptedModel

CAPITAL = "What is the capital of Mongolia?"
LAPTOPS = "How often are laptops replaced?"
BOTH = "How often are laptops replaced, and how many weeks of parental leave does every new parent get?"
WRITTEN = "Laptops are replaced every three years. Every new parent gets 16 weeks of parental leave at full pay."
NEVER = AdaptiveRAG(none={"bias": 1})


def test_it_learns_each_class_from_what_runs_needed_and_keeps_only_numbers(make_agent, tmp_path):
    agent = make_agent(ScriptedModel({"generate": [WRITTEN[:39], WRITTEN], "*": "Hm."}))
    traces = [agent.trace(agent.ask(question).run_id) for question in (CAPITAL, LAPTOPS, BOTH, "Hello")]
    for number, trace in enumerate(traces):
        trace.save(tmp_path / "runs" / f"{number}.jsonl")

    learnt = AdaptiveRAG.learn(traces * 20)

    assert [AdaptiveRAG().hops(question) for question in (CAPITAL, LAPTOPS, BOTH)] == [1, 1, 1]
    assert [learnt.hops(question) for question in (CAPITAL, LAPTOPS, BOTH)] == [0, 1, 2]
    assert learnt == AdaptiveRAG.learn([tmp_path / "runs"] * 20)
    assert learnt.none.keys() == AdaptiveRAG.learn(traces[1]).none.keys()
    with pytest.raises(UsageError, match="No trace shows"):
        AdaptiveRAG.learn(traces[3:])


def test_a_weight_for_no_signal_is_refused():
    with pytest.raises(ValueError, match="the signals are bias"):
        AdaptiveRAG(none={"baias": 1})


def test_several_hops_search_again_after_a_correct_grade(make_agent):
    answer = make_agent(ScriptedModel(WRITTEN), extensions=[AdaptiveRAG(several={"bias": 1})]).ask(BOTH)

    assert answer.usage.iterations == 2


def test_no_retrieval_spends_nothing_on_correction_and_is_unverified_only_by_choice(make_agent):
    model = ScriptedModel({"self_knowledge": {"is_general_knowledge": True, "answer": "The capital is Ulaanbaatar."}})

    refused = make_agent(model, extensions=[NEVER]).ask(CAPITAL)

    assert (refused.status, refused.usage.iterations, refused.usage.model_calls) == ("abstained", 1, 0)
    assert make_agent(model, extensions=[NEVER, SelfKnowledge()]).ask(CAPITAL).basis == "model"


def test_a_question_wrongly_taken_to_need_no_retrieval_is_still_answered_from_the_documents(make_agent):
    assert make_agent(extensions=[NEVER]).ask(LAPTOPS).text == "Laptops are replaced every three years [1]."
