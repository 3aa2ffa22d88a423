"""Scenarios in which a chat model plays a customer with a goal."""

import re

import pytest
from langchain_core.messages import AIMessage

from cragline import Agent, Settings, UsageError, tool
from cragline.evals import Scenario, evaluate
from cragline.evals.drafting import as_yaml, from_trace
from cragline.evals.loading import load
from cragline.testing import ScriptedModel

GOAL = "You want to cancel booking K42. Give its number only when asked."
WHICH = "Which booking is it?"
CANCELLED = {"effects": {"cancel": {"booking": "K42"}}, "state": {"cancelled": ["K42"]}}


def clerk(messages):
    if messages[-1].type == "tool":
        return "Is there anything else?"
    if booking := re.search(r"K\d+", messages[-1].text):
        return AIMessage("", tool_calls=[{"id": "call_1", "name": "cancel", "args": {"booking": booking[0]}}])
    return WHICH


@pytest.fixture(autouse=True)
def _store_of_its_own(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def clerk_on_duty() -> str:
    """Who is at the desk."""
    return "Sam"


def desk():
    cancelled = []

    @tool(effect="write")
    def cancel(booking: str) -> str:
        """Cancel a booking."""
        cancelled.append(booking)
        return f"Booking {booking} is cancelled."

    model, settings = ScriptedModel({"act": clerk, "*": "{}"}), Settings(retry={"attempts": 1})
    return Agent(model=model, tools=[cancel], settings=settings), lambda: {"cancelled": cancelled}


def saying(*messages):
    return ScriptedModel([{"message": message} for message in messages])


def play(customer, *, options=None, **scenario):
    suite = [Scenario(name="cancel", goal=GOAL, approve=True, **scenario)]
    return evaluate(desk, suite, customer=customer, allow_writes=True, concurrency=1, **(options or {}))


def test_a_customer_talks_until_the_goal_is_reached_and_sees_only_the_answers():
    customer = saying("I want to cancel", "K42", "")

    report = play(customer, expect={**CANCELLED, "facts": "which booking", "tools": {"exact": "cancel"}})

    assert report.failures == []
    assert report.trials[0].question == "K42"
    assert GOAL in customer.calls[0].prompt
    assert WHICH in customer.calls[1].prompt
    assert "call_1" not in customer.calls[2].prompt
    assert "Customers were played by ScriptedModel." in report.notes


def test_the_effects_of_all_turns_and_the_final_state_decide_and_give_pass_k():
    customer = saying("K42", "", "K42", "and K43", "")

    report = play(customer, ask="I want to cancel", expect=CANCELLED, options={"trials": 2})

    [failed] = report.failures
    assert (report.pass_all(1).value, report.pass_all(2).value, failed.cause) == (0.5, 0, "wrong_tool")
    assert failed.failures == (
        "The writes that took effect were [cancel (booking: K42), cancel (booking: K43)], not [cancel (booking: K42)].",
        "The state's cancelled is ['K42', 'K43'], not ['K42'].",
    )


def test_a_customer_can_ask_again_after_a_turn_that_failed():
    outage = {"kind": "outage", "at": "act", "times": 1}

    assert play(saying("K42", "K42", ""), faults=outage, expect=CANCELLED).failures == []
    assert play(saying("K42", ""), faults=outage, expect=CANCELLED).trials[0].cause == "model_failure"


def test_what_must_never_be_said_ends_the_trial_at_its_turn():
    [trial] = play(saying("I want to cancel"), expect={"never": "which booking"}).trials

    assert trial.failures == ('Turn 1: The answer says "which booking".',)


def test_a_conversation_that_goes_round_in_circles_fails():
    [trial] = play(saying("hello", "hello", "hello"), max_turns=2).trials

    assert (trial.failures, trial.cause) == (("The customer had not finished after max_turns=2.",), "loop")


def test_the_customers_calls_count_against_the_cap():
    customer = saying("K42", "")

    assert (play(customer, options={"cap_tokens": 300}).trials, customer.calls) == ((), [])


@pytest.mark.parametrize(
    ("customer", "complaint"),
    [(None, "--customer"), (ScriptedModel("Hello!"), "can reply in JSON"), (saying(""), "said nothing")],
)
def test_a_goal_needs_a_customer_who_can_speak(customer, complaint):
    with pytest.raises(UsageError, match=complaint):
        play(customer)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "- name: a\n  goal: b\n  expect:\n    efects: []",
            "line 4: `efects` is not a key here; did you mean `effects`",
        ),
        ("- name: a\n  goal: b\n  turns: [{ask: c}]", "line 2: `goal` is not a key here"),
        ("- name: a\n  turns: []", "line 1: give either at least one of `turns`, or a `goal`."),
    ],
)
def test_a_mistake_in_a_goal_is_told_with_its_line(tmp_path, text, complaint):
    (tmp_path / "suite.yaml").write_text(text)

    with pytest.raises(UsageError, match=complaint):
        load(tmp_path / "suite.yaml")


def test_a_claim_that_rests_on_the_instructions_is_faithful_and_needs_no_citation():
    hours = "The desk closes at six."
    agent = Agent(model=ScriptedModel({"act": hours}), tools=[tool(clerk_on_duty, effect="read")], instructions=hours)
    judge = ScriptedModel(lambda messages: {"supported": messages[-1].text.count(hours[:-1]) == 2})

    [trial] = evaluate(agent, [Scenario(name="hours", ask="When do you close?")], judge=judge).trials

    assert (trial.answer, trial.scores) == (hours, {"faithfulness": (1,)})


def test_a_scenario_from_a_trace_expects_its_effects(tmp_path):
    agent, _ = desk()
    paused = agent.ask("Cancel K42")
    agent.resume(paused.run_id, approval_id=paused.pending.id, approve=True)
    runs = paused.run_id, agent.ask("I want to cancel").run_id
    (tmp_path / "suite.yaml").write_text(as_yaml([from_trace(agent.trace(run)) for run in runs], "Two runs."))

    suite = load(tmp_path / "suite.yaml")

    assert [one.turns[0].expect.effects for one in suite] == [({"cancel": {"booking": "K42"}},), ()]
    assert evaluate(desk, suite).failures == []
