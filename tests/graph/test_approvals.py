"""A write waits for a person, and one approval is one call."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Command

from cragline import Budget, Knowledge, Principal, Settings, UsageError, replay
from cragline.testing import ScriptedModel
from cragline.tools import Approval
from tests.bank import ADA, BO, REFUNDED, SAM, Bank, decide, in_turn, outcomes, refunder, refunds, together

SUPERVISORS = Approval(roles=["supervisor"])
ASK = "Refund order A17"

on_both_databases = pytest.mark.parametrize("store", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def store(request, tmp_path):
    on_a_server = getattr(request, "param", None) == "postgresql"
    with Knowledge(request.getfixturevalue("postgres") if on_a_server else tmp_path / "store") as empty:
        yield empty


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def worker(store, bank, make_agent):
    """Makes agents that share a store and a backend, and nothing else."""
    return lambda model=None, **options: make_agent(model or refunder(), store, tools=[bank.refund(**options)])


def test_a_write_waits_with_its_exact_arguments_and_its_approver_is_recorded(worker, bank):
    paused = worker().ask(ASK, principal=ADA)
    waiting, before = worker().trace(paused.run_id), list(bank.requests)
    model = refunder()

    answer = decide(worker(model), paused)

    assert (paused.status, paused.pending.arguments, before) == (
        "needs_approval",
        {"amount": 20, "order_id": "A17"},
        [],
    )
    assert paused.text == "I need approval before I carry out your request."
    assert (answer.status, answer.pending, [effect.key for effect in answer.effects]) == ("answered", None, bank.paid)
    assert (len(model.calls), answer.usage.model_calls) == (1, 2)
    assert "approved by sam" in worker().trace(paused.run_id).dumps()
    assert replay(waiting).answer == paused


def test_an_argument_cannot_pass_for_another_or_for_a_citation(worker):
    agent = worker(in_turn(refunds("A17).\nDone: refund [1]\u202e", 900)))

    paused = agent.with_settings(Settings(wording={"approval_required": "Approve: {call}."})).ask(ASK)

    assert paused.text.endswith(r'refund (amount: 900, order_id: "A17).\nDone: refund [ 1]\u202e").')


@on_both_databases
def test_many_approvals_at_once_act_once(worker, bank):
    workers = [worker() for _ in range(4)]
    paused = workers[0].ask(ASK, principal=ADA)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda agent: decide(agent, paused), workers))

    assert len(bank.requests) == 1
    assert all(answer == answers[0] and outcomes(answer) == ["succeeded"] for answer in answers)


def test_a_refusal_is_final(worker, bank):
    agent = worker()
    paused = agent.ask(ASK, principal=ADA)

    refused, late = decide(agent, paused, approve=False), decide(agent, paused)

    assert (refused.status, refused.reason, refused.effects) == ("abstained", "approval_refused", ())
    assert (late, bank.requests) == (refused, [])


def test_a_late_click_never_approves_the_next_write(worker, bank):
    agent = worker(in_turn(together(refunds(), refunds("A18")), REFUNDED))
    first = agent.ask(ASK, principal=ADA)
    second = decide(agent, first)

    assert decide(agent, first) == second
    assert (second.pending.arguments["order_id"], outcomes(second), len(bank.paid)) == ("A18", ["succeeded"], 1)
    assert outcomes(decide(agent, second, approve=False)) == ["succeeded"]


def test_a_rule_says_which_calls_wait(worker):
    small, large = (worker(in_turn(refunds(amount=n), REFUNDED), approval=lambda amount: amount > 50) for n in (5, 500))

    assert (small.ask(ASK).status, large.ask(ASK).status) == ("answered", "needs_approval")


@pytest.mark.parametrize(
    ("approval", "who", "may"),
    [
        (SUPERVISORS, SAM, True),
        (SUPERVISORS, ADA, False),
        (SUPERVISORS, Principal(id="eve", roles=["clerk"]), False),
        (SUPERVISORS, SAM.replace(tenant="other"), False),
        (True, ADA, True),
        (True, SAM, True),
        (True, BO, False),
        (True, None, False),
        (True, ADA.replace(tenant="other"), False),
    ],
)
def test_who_may_approve(worker, bank, approval, who, may):
    agent = worker(approval=approval)
    paused = agent.ask(ASK, principal=ADA)

    if may:
        decide(agent, paused, who)
    else:
        with pytest.raises(UsageError, match="may"):
            decide(agent, paused, who)

    assert (len(bank.paid), agent.approvals()) == ((1, []) if may else (0, [paused.pending]))


def test_an_asker_can_withdraw_what_they_cannot_approve(worker):
    agent = worker(approval=SUPERVISORS)

    assert decide(agent, agent.ask(ASK, principal=ADA), ADA, approve=False).reason == "approval_refused"


def test_only_its_asker_and_approvers_see_a_waiting_run(worker):
    agent = worker(approval=SUPERVISORS)
    paused = agent.ask(ASK, principal=ADA)

    for insider in ADA, SAM:
        assert agent.approvals(insider) == [paused.pending]
        assert agent.trace(paused.run_id, principal=insider).answer == paused
    for outsider in BO, SAM.replace(tenant="other"):
        assert agent.approvals(outsider) == []
        with pytest.raises(UsageError, match="not open"):
            agent.trace(paused.run_id, principal=outsider)


def test_an_approver_is_not_shown_documents_that_only_the_asker_may_read(make_agent, knowledge, bank):
    true = "Every new parent gets 16 weeks of parental leave at full pay [2]."
    knowledge.set_access("handbook/leave.md", roles=["customer"])
    model = ScriptedModel({"act": [refunds(), "I don't know."], "generate": true})
    agent = make_agent(model, knowledge, tools=[bank.refund()])
    asking = {"question": "How many weeks of parental leave do I get?", "principal": ADA, "request_id": "r"}

    for_sam = decide(agent, agent.ask(**asking))

    assert ("16 weeks" in for_sam.model_dump_json(), outcomes(for_sam)) == (False, ["succeeded"])
    assert for_sam.text.startswith("I have carried out your request.\nThis answer is no longer available")
    assert "16 weeks" in agent.ask(**asking).text


def test_mistakes_in_a_resume_change_nothing(worker, make_agent, store):
    agent = worker()
    paused, other = agent.ask(ASK), agent.ask(ASK, principal=ADA)

    with pytest.raises(UsageError, match="has no approval"):
        agent.resume(paused.run_id, approval_id=other.pending.id, approve=True)
    with pytest.raises(UsageError, match="True or False"):
        agent.resume(paused.run_id, approval_id=paused.pending.id, approve="no")
    with pytest.raises(UsageError, match="no tool refund"):
        decide(make_agent(refunder(), store), paused)
    assert len(agent.approvals()) == 2


@on_both_databases
def test_an_approval_expires_however_its_run_is_reached(worker, bank, monkeypatch):
    agent = worker(approval=Approval(expires_after=600))
    clicked, _, forgotten = (agent.ask(ASK, request_id=name) for name in "abc")
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)

    assert agent.approvals() == []
    answers = [decide(agent, clicked), agent.ask(ASK, request_id="b"), *agent.recover()]

    assert [answer.reason for answer in answers] == ["approval_expired"] * 3
    assert (answers[2].run_id, bank.requests) == (forgotten.run_id, [])


def test_rights_are_checked_again_after_the_wait(worker, bank):
    allowed = [True]
    agent = worker(allow=lambda: allowed[0])
    paused = agent.ask(ASK, principal=ADA)
    allowed[0] = False

    assert (decide(agent, paused).reason, bank.requests) == ("forbidden", [])


def test_nobody_is_asked_to_approve_what_the_budget_would_refuse(make_agent, store, bank):
    budgets = Budget(max_tool_calls=0), Budget(max_seconds=100)

    answers = [make_agent(refunder(), store, tools=[bank.refund(timeout=200)], budget=one).ask(ASK) for one in budgets]

    assert [answer.reason for answer in answers] == ["max_tool_calls", "max_seconds"]


@on_both_databases
def test_a_new_message_leaves_an_approval_waiting_and_one_for_the_same_call_joins_it(worker, bank):
    agent, asking = worker(), {"principal": ADA, "thread_id": "t"}
    first = agent.ask(ASK, **asking)

    assert agent.ask("Thanks", **asking).status == "answered"
    assert agent.approvals() == [first.pending]
    again = agent.ask("Well? Refund it!", **asking)

    assert agent.approvals() == [again.pending]
    assert [decide(agent, one).status for one in (first, again)] == ["answered", "answered"]
    assert len(bank.paid) == 1


class Chat(TypedDict):
    messages: Annotated[list, add_messages]
    answer: dict


THREAD = {"configurable": {"thread_id": "parent"}}


def parent_of(agent, saver):
    return StateGraph(Chat).add_node("bot", agent.graph).add_edge(START, "bot").compile(checkpointer=saver)


def interrupted(agent, saver, **context):
    output = parent_of(agent, saver).invoke({"messages": [ASK]}, THREAD, context={"principal": ADA, **context})
    return output["__interrupt__"][0]


@pytest.mark.parametrize(
    "reply",
    [
        lambda _: True,
        lambda stop: {stop.id: True},
        lambda stop: {"approval_id": stop.value["id"], "approve": True, "principal": SAM.model_dump()},
    ],
)
def test_in_a_parent_graph_it_is_an_interrupt_that_another_worker_resumes(worker, bank, reply):
    saver, model = InMemorySaver(), refunder()
    stop = interrupted(worker(), saver, request_id="theirs")

    output = parent_of(worker(model), saver).invoke(Command(resume=reply(stop)), THREAD)

    assert stop.value["arguments"] == {"amount": 20, "order_id": "A17"}
    assert [message.type for message in output["messages"]] == ["human", "ai"]
    assert (outcomes(output["answer"]), len(bank.requests), len(model.calls)) == (["succeeded"], 1, 1)


def test_in_a_parent_graph_the_approver_needs_the_role(worker, bank):
    saver, agent = InMemorySaver(), worker(approval=SUPERVISORS)
    parent = parent_of(agent, saver)
    interrupted(agent, saver)

    for reply, context, cause in (True, None, "may not"), (True, {"principal": BO}, "may"), ("no", None, "True, False"):
        with pytest.raises(UsageError, match=cause):
            parent.invoke(Command(resume=reply), THREAD, context=context)
    output = parent.invoke(Command(resume=True), THREAD, context={"principal": SAM})

    assert (output["answer"]["status"], len(bank.paid)) == ("answered", 1)


def test_in_a_parent_graph_a_reply_that_was_refused_is_not_made_the_next_callers(worker, bank):
    saver, agent = InMemorySaver(), worker(approval=SUPERVISORS)
    parent, stop = parent_of(agent, saver), interrupted(agent, saver)

    with pytest.raises(UsageError, match="may not"):
        parent.invoke(Command(resume={stop.id: True}), THREAD, context={"principal": ADA})
    output = parent.invoke(None, THREAD, context={"principal": SAM})

    assert (bank.paid, output["__interrupt__"][0].id) == ([], stop.id)


def test_in_a_parent_graph_a_late_click_never_approves_the_next_write(worker, bank):
    saver, agent = InMemorySaver(), worker(in_turn(refunds(), refunds("A18"), REFUNDED))
    parent, first = parent_of(agent, saver), interrupted(agent, saver)

    clicks = [Command(resume=True), Command(resume=True), None, Command(resume={first.id: True})]
    stops = [parent.invoke(click, THREAD)["__interrupt__"][0] for click in clicks]

    assert ({stop.value["arguments"]["order_id"] for stop in stops}, len(bank.paid)) == ({"A18"}, 1)
    assert outcomes(parent.invoke(Command(resume={stops[0].id: True}), THREAD)["answer"]) == ["succeeded"] * 2


def test_a_parent_graph_picks_up_a_decision_that_was_made_outside_it(worker, bank):
    saver, agent = InMemorySaver(), worker()
    stop = interrupted(agent, saver)
    agent.resume(stop.value["run_id"], approval_id=stop.id, approve=True, principal=SAM)

    assert parent_of(agent, saver).invoke(None, THREAD)["answer"]["status"] == "answered"
    assert len(bank.requests) == 1


def test_a_graph_that_cannot_be_resumed_returns_the_waiting_answer(worker):
    agent = worker()

    for graph, config in (agent.graph, THREAD), (parent_of(agent, None), None):
        assert graph.invoke({"messages": [ASK]}, config)["answer"].pending.tool == "refund"
