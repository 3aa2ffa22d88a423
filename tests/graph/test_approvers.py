"""What an approver is given and told, and approvals that several askings share."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from cragline import Agent, Document, Knowledge, Price, Principal, Settings, UsageError, tool
from cragline.cli import main
from cragline.extending import Hooks, node
from cragline.storage.conversations import ConversationStore
from cragline.storage.leases import LeaseLost
from cragline.testing import FaultSchedule, ScriptedModel
from cragline.tools import NotFound, OutcomeUnknown
from tests.bank import ADA, BO, REFUNDED, SAM, SHIPPED, Bank, after, calls, decide, outcomes, refunder, refunds
from tests.graph.test_approvals import ASK, SUPERVISORS, THREAD, interrupted, on_both_databases, parent_of
from tests.graph.test_approvals import bank as bank
from tests.graph.test_approvals import store as store
from tests.graph.test_approvals import worker as worker

KIM = Principal(id="kim", roles=["supervisor", "customer"])
RULE = "An order can be refunded within 30 days of delivery."


def clerk():
    """Looks up or refunds the order that the last message names."""

    def act(messages):
        if messages[-1].type == "tool":
            return messages[-1].text
        *_, order = (text := messages[-1].text).split()
        return refunds(order) if "Refund" in text else calls("lookup", order_id=order)

    return ScriptedModel({"act": act, "policy": {"quotes": [RULE], "forbids": False}, "*": "{}"})


def said(review):
    return [(message.role, message.content) for message in review.conversation]


def stored(agent, answer):
    return agent.trace(answer.run_id).answer


@on_both_databases
@pytest.mark.parametrize("through", [0, 2])
def test_askings_from_any_conversation_share_one_approval_and_one_write(worker, bank, through):
    agent = worker(approval=SUPERVISORS)
    asked = [agent.ask(ASK, principal=ADA, thread_id=thread) for thread in ("web", "phone", None)]
    others = agent.ask(ASK, principal=BO)

    assert {answer.pending.id for answer in asked} == {agent.approvals(ADA)[0].id} != {others.pending.id}
    assert len(agent.approvals()) == 2
    decide(agent, asked[through])

    told = [stored(agent, answer) for answer in asked]
    assert (len(bank.requests), agent.approvals()) == (1, [others.pending])
    assert all(one.status == "answered" and [effect.key for effect in one.effects] == bank.paid for one in told)
    assert [decided.outcome for decided in agent.decided(SAM)] == ["succeeded"]
    assert agent.ask(ASK, principal=ADA).pending.id != asked[0].pending.id


@on_both_databases
def test_a_shared_approval_that_is_given_through_each_run_at_once_pays_once(worker, bank):
    workers = [worker() for _ in range(3)]
    asked = [agent.ask(ASK, principal=ADA) for agent in workers]

    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(decide, workers, asked))

    assert ([outcomes(answer) for answer in answers], len(bank.requests)) == ([["succeeded"]] * 3, 1)


@pytest.mark.parametrize(("fault", "outcome"), [(after(OutcomeUnknown()), "unknown"), (NotFound(), "failed")])
def test_both_askings_are_told_of_a_write_that_went_wrong(worker, bank, fault, outcome):
    agent, bank.faults = worker(), [fault]
    first, again = (agent.ask(ASK, principal=ADA) for _ in range(2))

    answer = decide(agent, first)

    assert (outcomes(answer), stored(agent, again).effects, len(bank.requests)) == ([outcome], answer.effects, 1)
    assert stored(agent, again).text == answer.text


def test_a_joined_run_is_finished_after_the_first_ones_worker_has_died(worker, bank):
    agent = worker()
    first, again = (agent.ask(ASK, principal=ADA) for _ in range(2))
    with FaultSchedule([{"kind": "crash", "at": "act"}]), pytest.raises(LeaseLost):
        decide(agent, first)

    recovered = [*agent.recover(), *agent.recover()]

    assert [(one.run_id, outcomes(one)) for one in recovered] == [(one.run_id, ["succeeded"]) for one in (first, again)]
    assert len(bank.requests) == 1


def test_deleting_the_first_conversation_leaves_the_other_waiting(store, bank):
    agent = Agent(store, refunder(), tools=[bank.refund()])
    _, again = (agent.ask(ASK, principal=ADA, thread_id=thread) for thread in "ab")

    ConversationStore(store.database, ADA).delete("a")

    assert agent.approvals() == [again.pending]
    assert (outcomes(decide(agent, again)), len(bank.paid)) == (["succeeded"], 1)


def test_approvals_that_were_asked_for_in_the_same_moment_still_pay_once(worker, bank, monkeypatch):
    monkeypatch.setattr("cragline.storage.approvals.ApprovalStore.waiting_for", lambda *_: None)
    agent = worker()
    asked = [agent.ask(ASK, principal=ADA) for _ in range(2)]

    assert asked[0].pending.id != asked[1].pending.id
    assert ([outcomes(decide(agent, one)) for one in asked], len(bank.requests)) == ([["succeeded"]] * 2, 1)


def test_every_asking_is_told_the_reason_for_a_refusal_as_text(worker, bank):
    agent = worker()
    first, again = (agent.ask(ASK, principal=ADA) for _ in range(2))
    refuse = {"approval_id": first.pending.id, "approve": False, "principal": SAM}

    with pytest.raises(UsageError, match="at most 2,000 characters"):
        agent.resume(first.run_id, **refuse, reason="no" * 1001)
    answer = agent.resume(first.run_id, **refuse, reason="It is worn [1]; {action} password=hunter2\0")

    assert (answer.reason, stored(agent, again).text, bank.requests) == ("approval_refused", answer.text, [])
    assert "The reason given: It is worn" in answer.text
    assert "{action} password=[masked]" in answer.text
    assert "[1]" not in answer.text


def test_a_late_decision_is_told_who_decided_first(worker):
    agent = worker(approval=SUPERVISORS)
    paused = agent.ask(ASK, principal=ADA)
    decide(agent, paused)

    [ruling] = decide(agent, paused, KIM, approve=False).rulings

    assert (ruling.approval_id, ruling.state, ruling.by) == (paused.pending.id, "approved", "sam")
    assert ([one.ruling for one in agent.decided(SAM)], agent.decided(KIM)) == ([ruling], [])
    assert agent.decided(SAM.replace(tenant="other")) == []


def test_a_review_has_the_conversation_the_times_and_the_like_calls(make_agent, store, bank):
    agent = make_agent(clerk(), store, tools=[bank.lookup(), bank.refund(approval=SUPERVISORS)])
    began, asking = time.time(), {"principal": ADA, "thread_id": "t"}
    decide(agent, agent.ask(ASK, principal=ADA))
    decide(agent, agent.ask("Refund A18", principal=ADA), approve=False)
    agent.ask("Refund A19", principal=BO)
    shipped = agent.ask("Where is A17", **asking)
    paused = agent.ask(ASK, **asking)

    agent.ask("Where is A18", principal=BO, thread_id="t")
    agent.ask("Where is A19", **asking)

    review = agent.review(paused.pending.id, principal=SAM)

    assert review.said_since == ("Where is A19",)
    assert said(review) == [("user", "Where is A17"), ("assistant", shipped.text), ("user", ASK)]
    assert began <= review.asked_at == pytest.approx(review.expires_at - 86_400)
    like = [(one.arguments["order_id"], one.is_same, one.state) for one in review.like_calls]
    assert like == [("A17", True, "succeeded"), ("A18", False, "refused")]
    for stranger in BO, SAM.replace(tenant="other"):
        with pytest.raises(UsageError, match="no approval"):
            agent.review(paused.pending.id, principal=stranger)


@pytest.mark.parametrize("closed", [{"roles": ["customer"]}, {"allow": lambda ctx: "customer" in ctx.principal.roles}])
def test_an_approver_is_not_shown_what_a_tool_told_only_the_asker(make_agent, store, bank, closed):
    agent = make_agent(clerk(), store, tools=[bank.lookup(**closed), bank.refund(approval=SUPERVISORS)])
    agent.ask("Where is A17", principal=ADA, thread_id="t")
    paused = agent.ask(ASK, principal=ADA, thread_id="t")

    for_sam, for_kim = (agent.review(paused.pending.id, principal=one) for one in (SAM, KIM))

    assert said(for_sam) == [("user", "Where is A17"), ("assistant", None), ("user", ASK)]
    assert SHIPPED[:-1] in said(for_kim)[1][1]
    assert SHIPPED in agent.trace(paused.run_id, principal=KIM).dumps()
    if "roles" in closed:
        with pytest.raises(UsageError, match="not open"):
            agent.trace(paused.run_id, principal=SAM)


def test_an_approver_is_not_shown_the_answers_in_a_history_that_was_passed(worker):
    agent, history = worker(), [{"role": "user", "content": "Pay?"}, {"role": "assistant", "content": "Secret."}]
    paused = agent.ask(ASK, principal=ADA, history=history)

    assert said(agent.review(paused.pending.id, principal=SAM)) == [
        ("user", "Pay?"),
        ("assistant", None),
        ("user", ASK),
    ]
    assert ("assistant", "Secret.") in said(agent.review(paused.pending.id, principal=ADA))


def test_an_approver_is_shown_only_the_policy_that_they_may_read(store, bank):
    store.upsert(Document(id="returns", text=RULE), roles=["customer"])
    agent, saver = Agent(store, clerk(), tools=[bank.refund(approval=SUPERVISORS)]), InMemorySaver()
    stop = interrupted(agent, saver)

    for reader, quotes in (KIM, [RULE]), (SAM, []):
        for shown in agent.approvals(reader)[0], agent.review(stop.id, principal=reader):
            assert [cited.quote for cited in shown.policy] == quotes
    assert ("policy" in stop.value, stop.value["conversation"]) == (False, [{"role": "user", "content": ASK}])

    reply = {"approve": False, "principal": SAM.model_dump(), "reason": "Too late."}
    answer = parent_of(agent, saver).invoke(Command(resume={stop.id: reply}), THREAD)["answer"]
    assert answer["text"].endswith("The reason given: Too late.")
    assert RULE not in agent.decided(SAM)[0].model_dump_json()


def another_refund(bank):
    @tool
    def refund(order_id: str, amount: float, currency: str) -> str:
        """Refund an order."""

    return {"tools": [refund]}


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (another_refund, "no longer takes these arguments"),
        (lambda bank: {"tools": [bank.refund(timeout=500)]}, "do not fit max_seconds"),
        (lambda _: {"hooks": Hooks()}, "began with a provider hook"),
        (lambda _: {"price": None}, "price of ScriptedModel is not known"),
    ],
)
def test_an_agent_that_cannot_go_on_leaves_the_approval_waiting(store, bank, changed, cause):
    parts = {"tools": [bank.refund()], "hooks": Hooks(provider=lambda text, _: text), "price": Price(input=1, output=1)}
    agent = Agent(store, refunder(), **parts, settings=Settings(budget={"max_cost_usd": 1}))
    paused = agent.ask(ASK, principal=ADA)

    with pytest.raises(UsageError, match=cause):
        decide(Agent(store, refunder(), **parts | changed(bank)), paused)

    assert (agent.approvals(), outcomes(decide(agent, paused))) == ([paused.pending], ["succeeded"])


def test_an_approval_outlasts_stopped_writes_and_a_document_that_is_closed_for_a_while(store, bank):
    store.upsert(Document(id="returns", text=RULE))
    agent = Agent(store, clerk(), tools=[bank.refund()])
    paused = agent.ask(ASK, principal=ADA)

    agent.ledger.stop_writes(by="olga")
    stopped = decide(agent, paused)
    agent.ledger.allow_writes()
    store.set_access("returns", roles=["staff"])
    closed = decide(agent, paused)
    store.set_access("returns", roles=["customer"])

    assert [(one.status, one.reason) for one in (stopped, closed)] == [
        ("failed", "writes_stopped"),
        ("failed", "sources_withdrawn"),
    ]
    assert "its approval still waits" in stopped.cuts[0]
    assert (outcomes(decide(agent, paused)), len(bank.paid)) == (["succeeded"], 1)


def test_a_resumed_run_is_priced_as_the_model_that_it_now_calls(store, bank):
    paused = Agent(store, refunder(), tools=[bank.refund()], price=Price(input=1, output=1)).ask(ASK, principal=ADA)

    answer = decide(Agent(store, refunder(), tools=[bank.refund()], price=Price(input=100, output=100)), paused)

    before, after_it = (one.usage.input_tokens + one.usage.output_tokens for one in (paused, answer))
    assert answer.usage.cost_usd == pytest.approx((before + 100 * (after_it - before)) / 1e6)
    assert (answer.text.startswith(REFUNDED[:-1]), after_it > before, len(bank.paid)) == (True, True, 1)


def test_a_node_that_was_added_during_the_wait_does_not_stop_the_write(store, bank):
    @node(before="route")
    async def refuse_all(turn, step):
        return turn.refuse("closed")

    paused = Agent(store, refunder(), tools=[bank.refund()]).ask(ASK, principal=ADA)

    answer = decide(Agent(store, refunder(), tools=[bank.refund()], extensions=[refuse_all]), paused)

    assert (answer.status, outcomes(answer), "resume" in answer.path) == ("answered", ["succeeded"], True)


def test_the_command_line_shows_and_decides_approvals(tmp_path, monkeypatch, capsys):
    def cragline(*arguments, typed=()):
        lines = iter([*typed, "/quit"])
        monkeypatch.setattr("builtins.input", lambda _: next(lines))
        monkeypatch.setattr(sys, "argv", ["cragline", *arguments])
        with pytest.raises(SystemExit):
            main()
        return "".join(capsys.readouterr())

    bank = Bank()
    with Knowledge(tmp_path) as knowledge:
        agent = Agent(knowledge, clerk(), tools=[bank.refund(approval=SUPERVISORS)])
        monkeypatch.setattr("cragline.cli.agent_flags.load_agent", lambda _: agent)
        chat, store = ("chat", "--agent", "bot:agent"), ("--store", str(tmp_path))

        asker = cragline(*chat, "--user", "ada", typed=[ASK, "/approve", "Refund A18"])
        waiting = cragline("effects", "waiting", *store)
        first, second = (pending.id[:6] for pending in agent.approvals())
        typed = [
            "/approve",
            f"/refuse {first} It is worn.",
            "/waiting",
            f"/approve {first}",
            "/refuse 0f0f No",
            "/approve",
        ]
        approver = cragline(*chat, "--user", "sam", "--roles", "supervisor", typed=typed)
        decided = json.loads(cragline("effects", "decided", "--json", *store))["decisions"]

    assert ("It waits for supervisor" in asker, "ada may not approve this" in asker) == (True, True)
    assert f"    user: {ASK}\n    user, since: Refund A18\n    a like call, " in waiting
    assert (approver.count("See /waiting"), "The reason given: It is worn." in approver, len(bank.paid)) == (
        3,
        True,
        1,
    )
    rulings = [(one["id"][:6], one["ruling"]["reason"], one["outcome"]) for one in decided]
    assert rulings == [(second, None, "succeeded"), (first, "It is worn.", None)]
