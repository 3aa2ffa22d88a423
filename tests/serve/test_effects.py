"""Approvals, and what hang-ups, dead workers, outages and shutdowns do to runs that spend and write."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy.exc import OperationalError

import cragline
from cragline import Agent, Principal
from cragline.serve import completions, streams
from cragline.storage.database import Database
from cragline.testing import ScriptedModel
from cragline.tools import Approval
from tests.bank import ADA, BO, QUICK, REFUNDED, SAM, Bank, refunder, refunds
from tests.serve.serving import LEAVE, ask, events, problem, serving, until

REFUND = "Refund order A17"


class Gated(ScriptedModel):
    """From its call number `holds_at` on it waits to be released, and notes when it is cut off."""

    holds_at: int = 1
    seen: list = []

    async def _astream(self, *args, **options):
        self.seen.append("called")
        try:
            while self.seen.count("called") >= self.holds_at and "released" not in self.seen:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        except asyncio.CancelledError:
            self.seen.append("cut off")
            raise
        async for chunk in super()._astream(*args, **options):
            yield chunk


class HeldBank(Bank):
    """It pays at once, and replies when it is released."""

    def __init__(self):
        self.release = threading.Event()
        super().__init__(lambda: self.release.wait(120))


def teller(knowledge, bank, model=None, approval=False):
    tool = bank.refund(effect="write", approval=approval, timeout=200)
    budget = cragline.Budget(max_seconds=600)
    return Agent(knowledge, model or refunder(), tools=[tool], settings=QUICK, budget=budget)


def only_turn(client):
    [turn] = client.get("/v1/conversations/t").json()["turns"]
    return turn


def outcomes(answer):
    return [effect["outcome"] for effect in answer["effects"]]


def hang_up(connection):
    """It returns once the server has seen it."""
    connection.shutdown(socket.SHUT_WR)
    while connection.recv(4096):
        pass


def test_only_a_named_role_of_the_same_tenant_approves_and_the_refund_is_made_once(knowledge):
    bank = Bank()
    with serving(teller(knowledge, bank, approval=Approval(roles=["supervisor"]))) as server:
        ada, bo, sam, foreign = map(server.client, (ADA, BO, SAM, SAM.replace(tenant="other")))
        (name, waiting), (_, done) = ask(ada, REFUND, thread_id="t", stream=True)[-2:]
        pending = waiting["pending"]
        assert (name, pending) == ("approval", done["answer"]["pending"])
        listed = [client.get("/v1/approvals").json()["approvals"] for client in (ada, sam, bo, foreign)]
        assert listed == [[pending], [pending], [], []]

        path, yes = f"/v1/runs/{pending['run_id']}/approvals/{pending['id']}", {"approve": True}
        refusals = [problem(client.post(path, json=yes)) for client in (ada, bo, foreign)]
        assert refusals == [(403, "missing_role"), (404, "not_found"), (404, "not_found")]
        assert sam.post(path, json={"approve": "no"}).status_code == 422
        assert not bank.paid

        approved = sam.post(path, json=yes).json()
        assert sam.post(path, json=yes).json() == approved == only_turn(ada)["answer"]
        assert (outcomes(approved), len(bank.requests)) == (["succeeded"], 1)

        second = ask(ada, REFUND)["pending"]
        refused = ada.post(f"/v1/runs/{second['run_id']}/approvals/{second['id']}", json={"approve": False}).json()
        assert "not approved" in refused["text"] and len(bank.requests) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_cuts_the_model_off_and_only_a_retry_carries_the_run_on(knowledge, stream):
    model = Gated("Every new parent gets 16 weeks of paid parental leave [1].")
    with serving(Agent(knowledge, model)) as server:
        with server.begun("/v1/ask", {"question": LEAVE, "thread_id": "t", "stream": stream}, {"Idempotency-Key": "k"}):
            until(lambda: model.seen)
        until(lambda: not server.agent._world.runs.unfinished())
        assert server.agent.recover() == []
        assert model.seen == ["called", "cut off"]
        turn = only_turn(server.client())
        assert turn["answer"] is None

        model.seen.append("released")
        retried = ask(server.client(), key="k", thread_id="t")
        assert (retried["run_id"], retried["status"]) == (turn["run_id"], "answered")


@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_during_a_write_records_its_outcome_and_spends_no_more(knowledge, stream):
    bank, model = HeldBank(), refunder()
    with serving(teller(knowledge, bank, model)) as server:
        body = {"question": REFUND, "thread_id": "t", "stream": stream}
        with server.begun("/v1/ask", body, {"Idempotency-Key": "k"}) as connection:
            until(lambda: bank.paid)
            hang_up(connection)
        client = server.client()
        assert only_turn(client)["answer"] is None
        bank.release.set()
        answer = until(lambda: only_turn(client)["answer"])
        assert outcomes(answer) == ["succeeded"] and answer["text"] == "I have carried out your request."
        assert server.agent.recover() == []
        assert ask(client, REFUND, key="k", thread_id="t") == answer
        assert (len(model.calls), len(bank.requests)) == (1, 1)
        assert cragline.replay(server.agent.trace(answer["run_id"])).difference is None


def test_a_hang_up_after_a_write_cuts_the_model_off_and_still_tells_the_effect(knowledge):
    model = Gated([refunds(), REFUNDED], holds_at=2)
    with serving(teller(knowledge, Bank(), model)) as server:
        with server.begun("/v1/chat/completions", {"messages": [{"role": "user", "content": REFUND}]}):
            until(lambda: len(model.seen) == 2)
        runs = server.agent._world.runs
        answer = until(lambda: runs.latest("default", limit=1)[0].answer)
        assert (outcomes(answer), model.seen) == (["succeeded"], ["called", "called", "cut off"])


def test_a_front_end_that_retries_or_regenerates_writes_once(knowledge, monkeypatch):
    def complete(content, **more):
        body = {"messages": [{"role": "user", "content": content}], **more}
        return server.client().post("/v1/chat/completions", json=body).json()["cragline"]

    bank = HeldBank()
    with serving(teller(knowledge, bank)) as server:
        with server.begun("/v1/chat/completions", {"messages": [{"role": "user", "content": REFUND}]}):
            until(lambda: bank.paid)
        threading.Timer(0.2, bank.release.set).start()
        retried = complete(REFUND)
        assert (outcomes(retried), complete(REFUND), len(bank.requests)) == (["succeeded"], retried, 1)
        assert complete("Hello")["run_id"] != complete("Hello")["run_id"]
        assert complete(REFUND, user="another")["run_id"] != retried["run_id"]
        monkeypatch.setattr(completions, "RETRY_SECONDS", 0)
        assert complete(REFUND)["run_id"] != retried["run_id"]


def test_deleting_a_conversation_withdraws_its_approval_and_keeps_the_record_of_its_write(knowledge):
    def approve(pending):
        return client.post(f"/v1/runs/{pending['run_id']}/approvals/{pending['id']}", json={"approve": True})

    bank = Bank()
    with serving(teller(knowledge, bank, approval=True)) as server:
        client = server.client()
        approve(paid := ask(client, REFUND, thread_id="t")["pending"])
        waiting = ask(client, REFUND, thread_id="t")["pending"]
        assert client.delete("/v1/conversations/t").status_code == 204
        assert client.get("/v1/conversations").json() == {"conversations": []}
        assert (approve(waiting).status_code, len(bank.requests)) == (404, 1)
        assert server.agent._world.approvals.ruling(paid["id"]).by == "anonymous"
        assert cragline.replay(server.agent.trace(paid["run_id"])).difference is None


def test_the_server_finishes_a_run_that_was_left_after_its_approval(knowledge):
    bank = Bank()
    agent = teller(knowledge, bank, approval=True)
    with serving(agent, recover_seconds=0.05) as server:
        client = server.client()
        pending = ask(client, REFUND, thread_id="t")["pending"]
        agent._world.approvals.decide(pending["id"], approve=True, by=Principal())  # and there its worker died
        answer = until(lambda: only_turn(client)["answer"])
        assert (outcomes(answer), len(bank.requests)) == (["succeeded"], 1)


@pytest.mark.parametrize("stays", [True, False])
def test_a_shutdown_waits_for_a_write_whether_or_not_its_client_does(knowledge, stays):
    bank = HeldBank()
    with (server := serving(teller(knowledge, bank))), server.begun("/v1/ask", {"question": REFUND}) as connection:
        until(lambda: bank.paid)
        if not stays:
            hang_up(connection)
        server.shut_down()
        until(lambda: not server.is_listening)
        threading.Timer(0.5, bank.release.set).start()
        assert connection.recv(12) == (b"HTTP/1.1 200" if stays else b"")
    [run] = server.agent._world.runs.latest("default", limit=1)
    assert outcomes(run.answer) == ["succeeded"]


def test_an_outage_is_a_503_or_a_last_event_and_the_retry_gets_the_same_run(knowledge, monkeypatch):
    def down(*_, **__):
        raise OperationalError("SELECT", None, OSError("db.internal refused the connection"))

    model = Gated("Every new parent gets 16 weeks of paid parental leave [1].")
    monkeypatch.setattr(streams, "PING_SECONDS", 0.001)
    monkeypatch.setattr("cragline.storage.leases.LEASE_SECONDS", 1.0)
    with serving(Agent(knowledge, model)) as server, ThreadPoolExecutor(1) as pool:
        client, body = server.client(ADA), {"question": LEAVE, "stream": True}
        streaming = pool.submit(client.post, "/v1/ask", json=body, headers={"Idempotency-Key": "k"})
        until(lambda: model.seen)
        with monkeypatch.context() as outage:
            for name, failing in (("read", down), ("write", down), ("is_up", lambda _: False)):
                outage.setattr(Database, name, failing)
            model.seen.append("released")
            text = streaming.result().text
            replies = [client.post("/v1/ask", json=body), client.get("/v1/conversations"), client.get("/readyz")]
            assert client.get("/healthz").status_code == 200
        assert [(problem(one), one.headers["Retry-After"]) for one in replies] == [((503, "unavailable"), "2")] * 3
        (_, first), *_, (name, last) = events(text)
        assert (name, last["error"]["code"]) == ("error", "unavailable")
        assert ": ping" in text and "db.internal" not in text
        assert ask(client, key="k")["run_id"] == first["run_id"]
        assert client.get("/readyz").status_code == 200


def test_an_approver_reviews_refuses_with_a_reason_and_finds_their_decision_again(knowledge):
    agent = teller(knowledge, Bank(), approval=Approval(roles=["supervisor"]))
    with serving(agent) as server:
        ada, sam, bo = (server.client(one) for one in (ADA, SAM, BO))
        pending = ask(ada, REFUND)["pending"]
        review, path = f"/v1/approvals/{pending['id']}", f"/v1/runs/{pending['run_id']}/approvals/{pending['id']}"

        assert sam.get(review).json()["conversation"] == [{"role": "user", "content": REFUND}]
        assert (bo.get(review).status_code, "file://" in sam.get(review).text) == (404, False)
        agent.ledger.stop_writes(by="olga")
        assert sam.post(path, json={"approve": True}).json()["reason"] == "writes_stopped"
        refused = sam.post(path, json={"approve": False, "reason": "It is worn."}).json()

        assert refused["text"].endswith("It is worn.")
        assert ada.post(path, json={"approve": False}).json()["rulings"][0]["by"] == "sam"
        [decision] = sam.get("/v1/decisions").json()["decisions"]
        assert (decision["ruling"]["reason"], bo.get("/v1/decisions").json()) == ("It is worn.", {"decisions": []})
