import json
import random
from collections import Counter
from itertools import combinations

import pytest

from cragline import Agent, UsageError
from cragline.evals import Report, Scenario, Trial, compare, evaluate
from cragline.evals.comparing import side_by_side
from cragline.evals.running import in_turn
from cragline.extending import draft, node
from cragline.techniques import FLARE
from cragline.testing import ScriptedModel
from cragline.text.excerpts import excerpts

REFUND = {
    "ask": "How long does a refund take to arrive?",
    "expect": {"answers": "7 working days", "sources": "refunds.txt"},
}
RIGHT = "Refunds take 5 to 7 working days to arrive [1]."


def difference(measure, before, after):
    def report(values):
        given = ({"seconds": value} if measure == "seconds" else {"scores": {measure: (value,)}} for value in values)
        return Report(
            trials=[Trial(scenario=str(n), seed=0, **one) for n, one in enumerate(given)], planned=len(values)
        )

    return side_by_side({"a": report(before), "b": report(after)})["settings"]["b"]["measures"][measure]["difference"]


def scores(agent, **scenario):
    return evaluate(agent, [Scenario(name="one", **scenario)], cutoff=1).trials[0].scores


@pytest.mark.parametrize(
    ("measure", "count", "pair", "truth"),
    [
        ("right", 20, lambda dice: (0, dice.random() < 0.05), 0.05),
        ("right", 30, lambda dice: (dice.random() < 0.5, dice.random() < 0.6), 0.1),
        ("seconds", 5, lambda dice: (dice.gauss(9, 1), dice.gauss(10, 2)), 1),
        ("seconds", 20, lambda dice: (1, 1 + 2 * (dice.random() < 0.05)), 0.1),
        ("seconds", 20, lambda dice: (1, 1 + dice.lognormvariate(0, 1)), 1.6487),
    ],
    ids=["rare gain", "noisy gain", "few pairs", "rare extra call", "long tail"],
)
def test_an_interval_holds_the_true_difference_about_as_often_as_it_says(measure, count, pair, truth):
    dice = random.Random(1)

    found = [difference(measure, *zip(*(pair(dice) for _ in range(count)), strict=True)) for _ in range(200)]

    assert sum(one["low"] <= truth <= one["high"] for one in found) >= 0.92 * 200


@pytest.mark.parametrize("count", [6, 100])
def test_as_in_the_sign_test_six_pairs_that_differ_one_way_are_clear_and_five_are_not(count):
    verdicts = [difference("right", [1] * count, [0] * n + [1] * (count - n))["verdict"] for n in (0, 5, 6)]

    assert verdicts == ["no clear difference", "no clear difference", "lower"]
    assert difference("right", [0] * 5, [1] * 5)["verdict"] == "no clear difference"


@pytest.mark.parametrize("names", ["ab", "abc", "abcde"])
def test_each_setting_takes_each_place_and_follows_each_other_equally_often(names):
    orders = [in_turn(names, number) for number in range(2 * len(names))]

    assert set(Counter(place for order in orders for place in enumerate(order)).values()) == {2}
    assert set(Counter(pair for order in orders for pair in combinations(order, 2)).values()) == {len(names)}


def test_one_cap_holds_for_all_and_leaves_whole_pairs(handbook):
    agents = {name: Agent(handbook, ScriptedModel(reply)) for name, reply in {"a": RIGHT, "b": "I don't know."}.items()}
    suite = [Scenario(name=str(number), **REFUND) for number in range(20)]

    result = compare(agents, suite, cap_tokens=12_000, concurrency=1)

    first, second = (one["measures"] for one in result["settings"].values())
    assert json.loads(json.dumps(result)) == result
    assert 0 < result["trials"] < result["planned"]
    assert first["tokens"]["values"].keys() == second["tokens"]["values"].keys()
    assert (first["model_calls"]["mean"], first["correctness"]["difference"]) == (1, None)
    assert (second["correctness"]["difference"]["mean"], second["answer_in_context"]["mean"]) == (-1, 1)
    assert result["tokens"] <= 12_000


def test_one_agent_is_no_comparison(handbook):
    with pytest.raises(UsageError, match="two agents or more"):
        compare({"a": Agent(handbook)}, [])


@pytest.mark.parametrize("chosen", [0, 1])
def test_the_answer_is_looked_for_in_the_prompt_of_the_draft_that_was_used(handbook, chosen):
    @node(before="generate", exits=["verify_citations"])
    async def choose(turn, step):
        best = turn.evidence[0]
        other = next(one for one in turn.found if one.doc_id != best.passage.doc_id)
        wrong = best.replace(passage=other, excerpts=tuple(excerpts(other)))
        drafts = [await draft(turn, step, [one]) for one in (wrong, best)]
        return turn.but(draft=drafts[chosen]).go("verify_citations", "chosen")

    agent = Agent(handbook, ScriptedModel("I don't know."), extensions=[choose])

    assert scores(agent, **REFUND)["answer_in_context"] == (chosen,)


def test_final_recall_follows_the_last_ranking_and_recall_the_first_search(handbook):
    @node(before="generate")
    async def demote(turn, step):
        return turn.go("generate", "reversed", ranked=[one.id for one in reversed(turn.found)])

    found = scores(Agent(handbook, extensions=[demote]), **REFUND)

    assert (found["recall@1"], found["final_recall@1"]) == ((1,), (0,))
    assert "answer_in_context" not in found


def test_a_refusal_is_wrong_even_if_it_holds_the_expected_words(handbook):
    found = scores(Agent(handbook), ask="Who wrote Hamlet?", expect={"status": "answered", "answers": "know"})

    assert found["correctness"] == (0,)


def test_an_error_in_mid_suite_keeps_the_trials_before_it(handbook):
    def brittle(trace, expect):
        return 1 / len(expect.facts)

    suite = [Scenario(name=name, ask="Hello!", expect={"facts": ["hello"] * (name != "b")}) for name in "abc"]

    report = evaluate(Agent(handbook), suite, scorers={"brittle": brittle}, concurrency=1)

    assert ([trial.scenario for trial in report.trials], report.planned) == (["a"], 3)
    assert report.notes == ("The suite stopped on ZeroDivisionError in 'b' (division by zero), after 1 of 3 trials.",)
    with pytest.raises(ZeroDivisionError):
        evaluate(Agent(handbook), suite[1:], scorers={"brittle": brittle}, concurrency=1)


def test_a_technique_that_had_no_chat_model_does_not_pass_for_one_with_no_gain(handbook):
    agents = {"plain": Agent(handbook), "flare": Agent(handbook, extensions=[FLARE()])}

    result = compare(agents, [Scenario(name="hello", ask="Hello!")])

    assert any("no chat model" in note for note in result["notes"])
