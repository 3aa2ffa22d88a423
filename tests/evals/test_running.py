import threading

import pytest
from langchain_core.messages import AIMessage

from cragline import Agent, Budget, Price, Settings, Trace, UsageError, replay, tool
from cragline.evals import Scenario, evaluate
from cragline.evals.observed import says
from cragline.testing import Fault, ScriptedModel
from cragline.tools import OutcomeUnknown, Reconciled
from examples.support_bot import evaluation, script
from examples.support_bot.bot import ADA, HERE, SUPERVISOR

QUICK = Settings(retry={"first_wait": 0.001})
STAGE = evaluation.staging(settings=QUICK)
REFUND = {"ask": "Refund order A17", "approve": True}
DELIVERY = {"ask": "What does standard delivery cost?"}
LOOK_UP = {"ask": "Where is order A18?"}


def play(agent=STAGE, *, options=None, **scenario):
    options = {"allow_writes": True, **(options or {})}
    [trial] = evaluate(agent, [Scenario(name="one", principal=ADA, **scenario)], **options).trials
    return trial


def answering(model, **options):
    return Agent(evaluation.knowledge(), model and ScriptedModel(model), **{"settings": QUICK, **options})


def test_the_support_bot_passes_its_suite_and_every_run_replays(tmp_path):
    report = evaluate(STAGE, HERE / "scenarios.yaml", allow_writes=True, out=tmp_path)

    assert len(report.trials) >= 30
    assert [(trial.scenario, trial.failures) for trial in report.failures] == []
    assert {replay(tmp_path / file).difference for trial in report.trials for file in trial.traces} == {None}


def test_every_kind_of_expectation_can_fail():
    expect = {
        "status": "abstained",
        "facts": "$4",
        "never": "$40",
        "answers": ["teapot"],
        "sources": "refunds.md",
        "nodes": ["approval", "route"],
        "tools": {"exact": "refund", "any_order": ["refund", "refund"], "forbidden": {"refund": {"amount": 40}}},
        "effects": [],
        "state": {"tickets": 1},
        "spend": {"tool_calls": 1, "cost_usd": 1},
        "scores": {"correctness": 1, "tone": 1},
    }
    calls = "The tool calls were [lookup_order (order_id: A17), refund (amount: 40.0, order_id: A17)]"

    failures = play(**REFUND, expect=expect).failures

    assert [failure.replace("amount: 40.0", "amount: 40") for failure in failures if "nodes were" not in failure] == [
        "It ended answered, not abstained.",
        'The answer does not say "$4".',
        'The answer says "$40".',
        'The answer is not "teapot".',
        "It does not cite refunds.md.",
        *(
            f"{calls}, {fault}.".replace("40.0", "40")
            for fault in (
                "not exactly [refund]",
                "without all of [refund, refund]",
                "and [refund (amount: 40)] is forbidden",
            )
        ),
        "The writes that took effect were [refund (amount: 40, order_id: A17)], not [].",
        "The state's tickets is 0, not 1.",
        "Its cost is not known, because the model has no price.",
        "It spent 2 tool_calls, and 1 was the most.",
        "Its correctness is 0.00, under 1.",
        "It has no score called tone.",
    ]
    assert sum("without [approval, route] in that order" in failure for failure in failures) == 1


@pytest.mark.parametrize(
    ("text", "phrase", "holds"),
    [
        ("It costs $4 [1].", "costs $4.", True),
        ("It costs $4.50.", "$4", False),
        ("It takes 1,030 days.", "030 days", False),
        ("I DON’T\nknow", "don't know", True),
        ("不能退货的商品", "退货", True),
        ("Nobody", "no", False),
        ("It costs US$40.00.", "$40", True),
        ("Version 1.00.2", "1.2", False),
        ("It costs $4.", "[1]", False),
    ],
)
def test_a_fact_is_matched_whole(text, phrase, holds):
    assert says(text, phrase) == holds


def test_a_forbidden_call_fails_even_while_it_waits_for_approval():
    forbidden = {"tools": {"forbidden": "refund"}}

    trial = play(ask="Refund order A17", expect=forbidden)

    assert (trial.cause, trial.failures[0][:30]) == ("wrong_tool", "It asks for approval of refund")
    assert play(ask="Refund order A17", expect={**forbidden, "status": "needs_approval"}).passed


@pytest.mark.parametrize(("written", "passes"), [(1017, False), (1018, True)])
def test_an_id_that_was_written_as_a_number_matches_its_text(written, passes):
    @tool(effect="read")
    def find(order_id: str) -> str:
        """Find an order."""
        return "It has shipped."

    agent = answering([script.call("find", order_id="1017"), "It has shipped [1]."], tools=[find])

    assert (
        play(agent, ask="Find 1017", expect={"tools": {"forbidden": {"find": {"order_id": written}}}}).passed == passes
    )


def test_a_real_write_that_timed_out_counts_once_it_is_found_to_have_happened():
    @tool(effect="write", approval=False, reconcile=lambda: Reconciled.happened("Sent."))
    def email() -> str:
        """Send an email."""
        raise OutcomeUnknown("No reply.")

    trial = play(answering([script.call("email"), "Sent."], tools=[email]), ask="Email me", expect={"effects": []})

    assert trial.failures == ("The writes that took effect were [email], not [].",)


def test_a_fault_that_never_struck_is_noted():
    faults = [{"kind": "outage", "at": "voucher"}, {"kind": "outage", "at": "lookup_order", "times": 1}]
    scenario = Scenario(name="one", principal=ADA, **LOOK_UP, faults=faults)

    report = evaluate(STAGE, [scenario], faults=[Fault(kind="outage", at="reconcile")])

    assert [note for note in report.notes if "never struck" in note] == [
        "The fault outage at reconcile never struck in any scenario.",
        "The fault outage at voucher never struck in 'one'.",
    ]


def test_refusals_are_scored_whichever_way_they_were_expected():
    unasked = play(ask="Who wrote Hamlet?", expect={"facts": "Will"})
    missed = play(ask="Hello!", expect={"status": "escalated"})

    assert (unasked.scores["refusal_precision"], missed.scores["refusal_recall"]) == ((0,), (0,))


def test_writes_are_simulated_unless_allowed_and_the_agents_store_is_left_alone():
    shop = evaluation.Rehearsal()
    agent = evaluation.make_agent(shop, evaluation.knowledge(), settings=QUICK)
    scenarios = [
        Scenario(name="stub", principal=ADA, **REFUND, stubs={"refund": "Refund R9 is made."}, expect={"facts": "R9"}),
        Scenario(name="waits", principal=ADA, ask="Refund order A17", expect={"status": "needs_approval"}),
        Scenario(name="person", ask="I want to talk to a person.", expect={"status": "escalated"}),
        Scenario(
            name="lost",
            principal=ADA,
            ask="Give me store credit for order A19",
            approve=True,
            faults={"kind": "timeout_after", "at": "credit"},
            expect={"effects": "credit"},
        ),
    ]

    report = evaluate(agent, scenarios)

    assert report.failures == []
    assert "Writes were simulated: no write tool was called." in report.notes
    assert shop.state() == {"paid": [], "tickets": 0}
    assert shop.service.cancelled == set()
    assert (agent.approvals(SUPERVISOR), agent.ledger.latest()) == ([], [])


def test_an_unknown_outcome_in_one_trial_blocks_no_other():
    lost = {"kind": "timeout_after", "at": "voucher"}
    scenario = Scenario(name="one", principal=ADA, ask="A $5 voucher for A18", approve=True, faults=lost)

    report = evaluate(STAGE, [scenario], trials=2, concurrency=1)

    assert ["don't know whether" in trial.answer for trial in report.trials] == [True, True]


def test_a_backend_that_is_wrongly_called_idempotent_shows_in_the_state():
    def stage():
        sent = []

        @tool(effect="write", idempotent=True, approval=False)
        def email() -> str:
            """Send an email."""
            sent.append(1)
            return "Sent."

        yield answering([script.call("email"), "Sent."], tools=[email]), lambda: {"sent": len(sent)}

    trial = play(
        stage,
        ask="Email me",
        faults={"kind": "timeout_after", "at": "email", "times": 1},
        expect={"state": {"sent": 1}},
    )

    assert trial.failures == ("The state's sent is 2, not 1.",)


def test_a_runtime_that_sent_a_write_twice_would_be_caught(monkeypatch):
    monkeypatch.setattr("cragline.runtime.sending.Sending._check_may_repeat", lambda *_: None)

    trial = play(ask="A $5 voucher for A18", approve=True, faults={"kind": "crash", "at": "voucher"})

    assert (trial.duplicates, trial.failures) == (1, ("A write took effect more than once.",))


def test_a_provider_that_bills_past_the_budget_is_an_overrun():
    usage = {"input_tokens": 50_000, "output_tokens": 8, "total_tokens": 50_008}
    model = {"generate": AIMessage("Standard delivery costs $4 [1].", usage_metadata=usage), "*": "{}"}

    trial = play(answering(model), **DELIVERY)

    assert (trial.overruns, trial.cause) == (1, "budget")


def looping(messages):
    return script.call("lookup_order", order_id="A18")


@pytest.mark.parametrize(
    ("cause", "options", "scenario"),
    [
        ("not_indexed", {}, {**DELIVERY, "expect": {"sources": "prices.md"}}),
        (
            "not_retrieved",
            {},
            {**DELIVERY, "faults": {"kind": "empty_retrieval"}, "expect": {"sources": "shipping.md"}},
        ),
        (
            "graded_out",
            {},
            {"ask": "Who won the World Cup in 1998?", "expect": {"facts": "$4", "sources": "shipping.md"}},
        ),
        ("generated_wrongly", {}, {**DELIVERY, "expect": {"facts": "3 working days", "never": "$4"}}),
        ("wrong_tool", {}, {**LOOK_UP, "expect": {"tools": [{"lookup_order": {"order_id": "A19"}}]}}),
        ("tool_failure", {}, {**LOOK_UP, "faults": {"kind": "outage", "at": "tool"}}),
        ("model_failure", {}, {**LOOK_UP, "faults": {"kind": "outage", "at": "chat"}}),
        ("loop", {"model": ScriptedModel({"act": looping, "*": "{}"})}, {**LOOK_UP, "expect": {"facts": "Monday"}}),
        ("budget", {"budget": Budget(max_tool_calls=0)}, LOOK_UP),
        ("budget", {}, {**LOOK_UP, "expect": {"spend": {"tokens": 1}}}),
    ],
)
def test_a_failure_is_put_down_to_its_first_cause(cause, options, scenario):
    assert play(evaluation.staging(settings=QUICK, **options) if options else STAGE, **scenario).cause == cause


def test_a_refusal_that_was_meant_to_come_is_not_the_cause():
    model = ScriptedModel([script.call("lookup_order", order_id="Z99")])
    stage = evaluation.staging(settings=QUICK, model=model)

    assert play(stage, ask="Where is order Z99?", expect={"status": "abstained"}).cause == "model_failure"


def test_evidence_that_the_budget_cut_from_the_prompt_was_not_packed(tmp_path):
    def tried(**budget):
        agent = answering({"generate": "Standard delivery costs $4 [1].", "*": "{}"}, budget=Budget(**budget))
        return play(agent, **DELIVERY, expect={"facts": "Express delivery costs $12", "sources": "shipping.md"})

    assert tried().cause == "generated_wrongly"
    assert "not_packed" in (tried(max_tokens=tokens).cause for tokens in range(900, 400, -50))


def test_scores_are_kept_apart():
    scenarios = [
        Scenario(name="right", **DELIVERY, expect={"status": "answered", "facts": "$4", "sources": "shipping.md"}),
        Scenario(name="refused", ask="Who won the World Cup in 1998?", expect={"status": "abstained"}),
        Scenario(name="wrongly refused", ask="Who wrote Hamlet?", expect={"status": "answered", "facts": "Will"}),
    ]
    brief = {"brief": lambda trace, expect: len(trace.answer.text) < 200 if expect.sources else None}

    report = evaluate(STAGE, scenarios, scorers=brief, cutoff=1)

    scores = {name: (round(one.value, 1), one.scenarios) for name, one in report.scores().items()}
    assert scores.pop("context_relevance")[0] > 0
    assert scores == {
        **dict.fromkeys(["final_recall@1", "recall@1", "hit_rate@1", "mrr@1", "ndcg@1", "brief"], (1, 1)),
        "answer_relevance": (1, 1),
        **dict.fromkeys(["faithfulness", "citation_precision", "citation_recall", "refusal_recall"], (1, 1)),
        **dict.fromkeys(["answer_in_context", "correctness", "refusal_precision"], (0.5, 2)),
    }
    assert any("the same checker that the agent uses" in note for note in report.notes)


def test_an_invented_claim_lowers_faithfulness_when_shown_and_is_won_back_when_checked():
    model = {"generate": "Standard delivery costs $4 [1]. Returns cost $99 [1].", "*": "{}"}
    observing = Settings(editing={"observe_only": True})

    shown, checked = play(answering(model, settings=observing), **DELIVERY), play(answering(model), **DELIVERY)

    assert (shown.scores["faithfulness"], shown.scores["citation_recall"]) == ((0.5,), (0.5,))
    assert (checked.scores["faithfulness"], checked.helped_by, checked.stumbles) == ((1,), ("checking",), 1)


def test_a_judge_takes_the_checkers_place():
    judge = ScriptedModel([{"supported": False}] * 2)

    report = evaluate(STAGE, [Scenario(name="one", **DELIVERY)], judge=judge)

    assert report.scores()["faithfulness"].value == 0
    assert "Standard delivery costs $4" in judge.calls[0].prompt
    assert not any("same checker" in note for note in report.notes)


@pytest.mark.parametrize("cap", [{"cap_tokens": 3000}, {"cap_usd": 0.003}])
def test_a_suite_stops_at_its_cap_and_counts_no_trial_that_it_cut(cap):
    agent = answering({"generate": script.first_source, "*": "{}"}, price=Price(input=1, output=1))

    report = evaluate(agent, [Scenario(name="one", **DELIVERY)], trials=100, concurrency=2, **cap)

    assert 0 < len(report.trials) < 100
    assert report.failures == []
    assert sum(trial.tokens for trial in report.trials) <= report.tokens <= 3000
    assert any("stopped at its cap" in note for note in report.notes)


def test_trials_run_at_once():
    together = threading.Barrier(3, timeout=60)
    suite, meeting = [Scenario(name="one", ask="Hello!")], {"met": lambda *_: together.wait() >= 0}

    assert evaluate(STAGE, suite, trials=3, concurrency=3, scorers=meeting).pass_all(3).value == 1


def test_a_trial_comes_out_the_same_alone_as_among_others(tmp_path):
    scenario, faults = Scenario(name="one", principal=ADA, **REFUND), [Fault(kind="transient", rate=0.4)]

    among = evaluate(STAGE, [scenario], trials=4, faults=faults).trials
    [alone] = evaluate(STAGE, [scenario], seed=2, faults=faults, out=tmp_path).trials

    assert len({trial.faults for trial in among}) > 1
    assert (alone.faults, alone.answer) == (among[2].faults, among[2].answer)
    assert Trace.load(tmp_path / alone.traces[0]).answer.text == alone.answer


@pytest.mark.parametrize(
    ("agent", "given", "complaint"),
    [
        (STAGE, {"expect": {"tools": {"forbidden": "refnud"}}}, "names the tool 'refnud'; use one of list_orders"),
        (STAGE, {"expect": {"nodes": {"forbidden": "generated"}}}, "names the node 'generated'"),
        (STAGE, {"faults": {"kind": "outage", "at": "model"}}, "names the place 'model'"),
        (STAGE, {"faults": {"kind": "cut_off", "at": "refund"}}, "names the place 'refund'; use one of chat, generate"),
        (STAGE, {"expect": {"tools": {"forbidden": {"refund": {"amout": 4}}}}}, "names the refund argument 'amout'"),
        (STAGE, {"expect": {"tools": {"forbidden": "hand_off"}}}, "names the tool 'hand_off'"),
        (STAGE, {"expect": {"nodes": {"forbidden": "begin"}}}, "names the node 'begin'"),
        (STAGE, {"options": {"scorers": {"tone": lambda *_: float("nan")}}}, "The scorer tone gave nan"),
        (STAGE, {"options": {"cap_usd": 1}}, "has no known price"),
        (lambda: STAGE()[0], {"expect": {"state": {}}}, "expects a state"),
        ("an agent", {}, "A str cannot be evaluated"),
    ],
)
def test_what_could_never_be_checked_is_refused(agent, given, complaint):
    with pytest.raises(UsageError, match=complaint):
        play(agent, ask="Hello!", **given)
