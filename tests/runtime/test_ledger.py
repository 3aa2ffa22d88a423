"""A write happens at most once, and the answer tells what the ledger knows."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from cragline import Budget, Knowledge, UsageError
from cragline.graph import wiring
from cragline.storage.ledger import row_of
from cragline.storage.runs import forget_runs
from cragline.tools import Forbidden, NotFound, OutcomeUnknown, RateLimited, Reconciled, Unavailable
from tests.bank import ADA, BO, QUICK, REFUNDED, Bank, after, decide, in_turn, outcomes, refunder, refunds, together

ASK = "Refund order A17"
LINES = {
    "succeeded": "I have carried out",
    "failed": "I could not carry out your request.",
    "unknown": "I don't know whether your request went through.",
}
IDEMPOTENT = {"idempotent": True}


def lost_reply():
    return after(OutcomeUnknown())


def not_found():
    raise NotFound()


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return request.getfixturevalue("postgres") if request.param == "postgresql" else tmp_path / "store"


@pytest.fixture
def store(location):
    with Knowledge(location) as empty:
        yield empty


@pytest.fixture
def worker(store, make_agent):
    def make(bank, model=None, budget=None, **options):
        tools = [bank.refund(**{"approval": False, **options})]
        return make_agent(model or refunder(), store, tools=tools, settings=QUICK, budget=budget)

    return make


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("options", "faults", "requests", "paid", "outcome", "reason"),
    [
        ({}, [Unavailable(), RateLimited(retry_after=0)], 3, 1, "succeeded", None),
        ({}, [Unavailable()] * 4, 4, 0, "failed", "unavailable"),
        ({}, [Forbidden()], 1, 0, "failed", "forbidden"),
        ({}, [lost_reply()], 1, 1, "unknown", "outcome_unknown"),
        ({}, [OutcomeUnknown(retryable=True)], 1, 0, "unknown", "outcome_unknown"),
        (IDEMPOTENT, [lost_reply(), Unavailable()], 3, 1, "succeeded", None),
        (IDEMPOTENT, [lost_reply(), NotFound()], 2, 1, "unknown", "outcome_unknown"),
        (IDEMPOTENT, [lost_reply(), *[Unavailable()] * 3], 4, 1, "unknown", "outcome_unknown"),
        (IDEMPOTENT, [after(KeyError("bug"))], 1, 1, "unknown", "outcome_unknown"),
        ({**IDEMPOTENT, "key_lifetime": 5}, [lost_reply()], 1, 1, "unknown", "outcome_unknown"),
        ({"reconcile": lambda: Reconciled.happened(REFUNDED)}, [lost_reply()], 1, 1, "succeeded", None),
        ({"reconcile": lambda: Reconciled.happened()}, [after(KeyError("bug"))], 1, 1, "succeeded", "internal_error"),
        ({"reconcile": lambda: Reconciled.never()}, [OutcomeUnknown()], 1, 0, "failed", "never_happened"),
        ({"reconcile": not_found}, [OutcomeUnknown()], 1, 0, "unknown", "outcome_unknown"),
        ({"reconcile": lambda: False}, [lost_reply()], 1, 1, "unknown", "outcome_unknown"),
    ],
)
def test_what_becomes_of_a_write(worker, options, faults, requests, paid, outcome, reason):
    bank = Bank(*faults)

    answer = worker(bank, **options).ask(ASK)

    assert (len(bank.requests), len(bank.paid), outcomes(answer), answer.reason) == (requests, paid, [outcome], reason)
    assert set(bank.requests) == {answer.effects[0].key}
    told = [name for name, line in LINES.items() if line in answer.text]
    assert told + ["succeeded"] * (REFUNDED[:-1] in answer.text) == [outcome]  # once, by the agent or by the model


def test_a_tool_that_hangs_has_an_unknown_outcome(worker):
    bank = Bank((ended := threading.Event()).wait)

    answer = worker(bank, timeout=0.05).ask(ASK)
    ended.set()

    assert (answer.status, answer.reason, outcomes(answer)) == ("failed", "outcome_unknown", ["unknown"])


def test_a_new_request_gets_a_new_key_and_the_same_request_none(worker):
    agent = worker(bank := Bank(), **IDEMPOTENT)

    for request_id in "aab":
        agent.ask(ASK, request_id=request_id)

    assert len(bank.requests) == len(bank.paid) == 2


def test_the_same_call_in_several_requests_at_once_is_made_for_each(worker):
    agent = worker(bank := Bank(*[lambda: time.sleep(0.1)] * 3))

    with ThreadPoolExecutor(3) as pool:
        assert [answer.status for answer in pool.map(agent.ask, [ASK] * 3)] == ["answered"] * 3
    assert len(bank.paid) == 3


def test_a_write_starts_only_if_its_whole_time_out_fits(worker):
    answer = worker(bank := Bank(), budget=Budget(max_seconds=100), timeout=101).ask(ASK)

    assert (answer.status, answer.reason, answer.effects, bank.requests) == ("out_of_budget", "max_seconds", (), [])


def test_an_unknown_outcome_blocks_the_run_and_that_askers_same_call_until_it_is_settled(worker):
    bank = Bank(lost_reply())
    first = worker(bank, in_turn(together(refunds(), refunds("A18")))).ask(ASK, principal=ADA)
    agent, key = worker(bank), first.effects[0].key

    blocked = [one.ask(ASK, principal=ADA) for one in (agent, worker(bank, approval=True))]

    assert ([answer.reason for answer in blocked], len(bank.requests)) == (["earlier_outcome_unknown"] * 2, 1)
    assert agent.ask(ASK, principal=BO).status == "answered"
    assert [row.key for row in agent.ledger.latest(outcome="unknown")] == [key]
    agent.ledger.settle(key, "succeeded", by="olga")
    assert agent.ask(ASK, principal=ADA).status == "answered"
    with pytest.raises(UsageError, match="has succeeded already"):
        agent.ledger.settle(key, "failed", by="olga")


def test_a_write_in_flight_cannot_be_settled(worker):
    def settle():
        with pytest.raises(UsageError, match="still on write"):
            agent.ledger.settle(bank.paid[0], "failed", by="olga")

    agent = worker(bank := Bank(settle))

    assert outcomes(agent.ask(ASK)) == ["succeeded"]


def test_an_operator_stops_writes_in_every_worker_even_approved_ones(worker):
    agent, operator = worker(bank := Bank(), approval=True), worker(bank).ledger
    paused = agent.ask(ASK)

    operator.stop_writes(by="olga")
    stopped = [decide(agent, paused), agent.ask(ASK)]
    operator.allow_writes()
    operator.stop_writes(tenant="other", by="olga")

    assert ([answer.reason for answer in stopped], bank.requests) == (["writes_stopped"] * 2, [])
    assert decide(agent, agent.ask(ASK)).status == "answered"


def hung_up(worker, **options):
    """The caller goes away while the backend is at work."""
    started, ended = threading.Event(), threading.Event()
    agent = worker(bank := Bank(lambda: (started.set(), ended.wait())), **options)

    async def hang_up():
        asking = asyncio.create_task(agent.aask(ASK))
        await asyncio.to_thread(started.wait)
        asking.cancel()
        await asyncio.gather(asking, return_exceptions=True)

    asyncio.run(hang_up())
    ended.set()
    return agent, bank


@pytest.mark.parametrize(("options", "requests", "outcome"), [({}, 1, "unknown"), (IDEMPOTENT, 2, "succeeded")])
def test_a_cancelled_write_is_unknown_until_its_run_is_finished(worker, options, requests, outcome):
    agent, bank = hung_up(worker, **options)
    before = [row.outcome for row in agent.ledger.latest()]

    [answer] = agent.recover()

    assert (before, outcomes(answer), len(bank.requests), len(bank.paid)) == (["unknown"], [outcome], requests, 1)
    assert agent.recover() == []


def test_an_unfinished_run_takes_an_operators_word(worker):
    agent, bank = hung_up(worker, **IDEMPOTENT)
    agent.ledger.settle(bank.paid[0], "succeeded", by="olga")

    [answer] = agent.recover()

    assert (answer.status, outcomes(answer), len(bank.requests)) == ("answered", ["succeeded"], 1)


def test_a_run_is_recovered_only_by_an_agent_that_has_its_tools(worker, make_agent, store):
    hung_up(worker)

    assert make_agent(refunder(), store).recover() == []


def test_a_paused_run_that_cannot_retrace_its_steps_goes_on_and_repeats_no_write(worker, monkeypatch):
    async def upgraded(turn, step):
        return await route(replace(turn, opening=turn.opening.replace(question="In other words")), step)

    bank, model = Bank(), in_turn(refunds(), refunds("A18", 900), REFUNDED)
    paused = worker(bank, model, approval=lambda amount: amount > 100).ask(ASK)
    route, edge = wiring.NODES["route"]
    with monkeypatch.context() as upgrade:
        upgrade.setitem(wiring.NODES, "route", (upgraded, edge))
        agent = worker(bank, model)

    answer = decide(agent, paused)

    assert (answer.status, outcomes(answer), len(bank.requests)) == ("answered", ["succeeded"] * 2, 2)
    assert answer.path.count("resume") == 1


def test_a_forgotten_user_leaves_keys_and_outcomes_and_no_arguments(worker, store):
    agent = worker(bank := Bank())
    agent.ask(ASK, principal=ADA, request_id="r")
    worker(bank, approval=True).ask(ASK, principal=ADA)

    with store.database.write() as connection:
        forget_runs(connection, tenant="default", user="ada")
    again = agent.ask(ASK, principal=ADA, request_id="r")

    row = row_of(store.database, bank.paid[0])
    assert [(one.key, one.arguments, one.outcome) for one in again.effects] == [(bank.paid[0], {}, "succeeded")]
    assert ("A17" in repr(row), agent.approvals(), len(bank.requests)) == (False, [], 1)
