"""Admission: rates, stepping down and shedding."""

import asyncio
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import pytest
from fastapi import FastAPI, Response

from cragline import Agent, Principal, Refused, Settings, UsageError
from cragline.core.budget import Cap
from cragline.policies import overload
from cragline.policies.limits import Limits
from cragline.runtime.cores import Cores
from cragline.serve.admission import Admission
from cragline.serve.connections import impatient
from cragline.serve.overload import Turnstile, stepped_down
from cragline.testing import ScriptedModel
from tests.serve.serving import Server, problem, serving, until

LEAVE = "How many weeks of parental leave do I get?"
ADA, BO, CY = (Principal(id=name, tenant="acme") for name in ("ada", "bo", "cy"))
STRANGER = Principal(id="ada", tenant="birch")


async def code_of(admitting):
    try:
        await admitting
    except Refused as refused:
        return refused.code, refused.status


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_rates_are_shared_by_workers_and_a_refusal_uses_up_nothing(kind, request, tmp_path):
    store = request.getfixturevalue("postgres") if kind == "postgresql" else tmp_path
    limits = Limits(per_minute=3, user_per_minute=2, tenants={"birch": {"user_per_minute": 1}})
    workers = [Admission(Agent(store=store), limits) for _ in range(2)]

    async def send(*askers):
        return [await code_of(workers[n % 2].request(asker)) for n, asker in enumerate(askers)]

    no = "rate_limited", 429
    assert asyncio.run(send(ADA, ADA, ADA, ADA, BO, CY, STRANGER, STRANGER)) == [None, None, no, no, None, no, None, no]
    with pytest.raises(Refused, match="user may send 2 requests a minute") as raised:
        asyncio.run(workers[0].request(ADA))
    assert 1 <= raised.value.retry_after <= 30


def test_each_limit_reaches_the_client_as_a_status_and_the_operator_as_a_count(knowledge):
    limits = Limits(user_per_minute=1, tenants={"birch": {"daily": Cap(tokens=0)}})
    with serving(Agent(knowledge, ScriptedModel("Hello.")), limits=limits, max_request_bytes=100) as server:
        ada, hello = server.client(ADA), {"question": "Hello", "stream": True}
        undeclared = ada.post("/v1/ask", content=iter([b" " * 60] * 2))
        first, second = (ada.post("/v1/ask", json=hello) for _ in range(2))
        capped = server.client(STRANGER).post("/v1/ask", json=hello)
        counts = ada.get("/metrics").text

    assert (problem(undeclared), first.status_code) == ((413, "too_large"), 200)
    assert (problem(second), problem(capped)) == ((429, "rate_limited"), (429, "daily_cap"))
    assert 1 <= int(second.headers["Retry-After"]) <= 60 and 1 <= int(capped.headers["Retry-After"]) <= 86_400
    assert all(f'"{code}"}} 1.0' in counts for code in ("too_large", "rate_limited", "daily_cap"))


def test_a_burst_steps_down_in_order_says_so_and_is_then_shed(make_agent):
    admission = Admission(make_agent(), Limits(max_backlog=2))

    async def burst():
        agents = []
        async with AsyncExitStack() as held:
            with pytest.raises(Refused) as raised:
                while True:
                    agents.append(await held.enter_async_context(admission.question(Principal())))
            assert (raised.value.code, raised.value.status) == ("overloaded", 503)
            await held.enter_async_context(admission.question(Principal(), resuming=True))
        return list(dict.fromkeys(agents))

    usual, *cheaper = asyncio.run(burst())
    answer = cheaper[-1].ask(LEAVE)

    settings = [agent.settings for agent in cheaper]
    effort = [(s.search.depth, s.search.rerank_depth, s.search.breadth, s.budget.max_iterations) for s in settings]
    assert effort == [(20, 20, 16, 3), (20, 4, 8, 3), (20, 4, 8, 1)]
    assert "16 weeks" in answer.text
    [search] = [call.result for call in usual.trace(answer.run_id).calls if "k" in call.request]
    assert sum("rerank" in candidate["scores"] for candidate in search["candidates"]) <= 4
    assert [cut.startswith("The server was busy") for cut in answer.cuts] == [True] * 3
    assert (
        cheaper[-1].settings.replace(search=usual.settings.search, budget=usual.settings.budget, cuts=())
        == usual.settings
    )
    assert (admission.running, admission.level) == (0, 0)


def test_a_step_that_would_change_nothing_is_not_announced():
    frugal = Settings(search={"depth": 10, "rerank_depth": 4}, budget={"max_iterations": 1})
    assert stepped_down(frugal, 3) == frugal


def test_ready_runs_go_on_one_at_a_time_and_the_oldest_first():
    async def crowd():
        turnstile, passed = Turnstile(), []

        async def run(n):
            await turnstile.wait(asked_at=n)
            passed.append(n)

        runs = [asyncio.create_task(run(n)) for n in reversed(range(50))]
        for _ in range(6):  # about the passes of the loop that a refusal takes
            await asyncio.sleep(0)
        meanwhile = len(passed)
        runs[0].cancel()
        assert turnstile.longest_wait > 0
        await asyncio.wait(runs)
        assert turnstile.longest_wait == 0
        return meanwhile, passed

    meanwhile, passed = asyncio.run(crowd())
    assert meanwhile < 49
    assert passed == list(range(49))


def test_runs_go_on_beside_an_application_that_hogs_the_loop_and_after_their_loop_has_closed():
    turnstile = Turnstile()

    async def crowd(passes):
        runs = [asyncio.create_task(turnstile.wait(asked_at=n)) for n in range(40)]
        for _ in range(passes):
            await asyncio.sleep(0)
            time.sleep(0.1)  # noqa: ASYNC251
        return sum(run.done() for run in runs)

    assert asyncio.run(crowd(1)) == 0
    assert turnstile.longest_wait == 0
    assert asyncio.run(crowd(5)) >= 4


def test_a_crowd_of_questions_that_take_turns_is_answered(knowledge):
    agent = Agent(knowledge, ScriptedModel("Laptops are replaced every three years [1].", delay=1))
    with serving(agent, limits={"max_backlog": 600}) as server, ThreadPoolExecutor(24) as askers:
        asked = [{"question": "How often are laptops replaced?"}] * 24
        replies = list(askers.map(lambda body: server.client().post("/v1/ask", json=body).json(), asked))
    assert {reply["status"] for reply in replies} == {"answered"}


def test_one_tenant_cannot_take_every_place(tmp_path):
    admission = Admission(Agent(store=tmp_path), Limits(max_questions=8))

    async def crowd(*askers):
        async with AsyncExitStack() as held:
            return [await code_of(held.enter_async_context(admission.question(asker))) for asker in askers]

    codes = asyncio.run(crowd(*[ADA] * 7, STRANGER, BO, STRANGER, STRANGER))
    assert codes == [*[None] * 6, ("overloaded", 503), None, ("tenant_busy", 429), None, ("overloaded", 503)]


def test_clients_are_told_to_come_back_at_different_times():
    assert {overload.refusal(1, "acme", {}, chance).retry_after for chance in (0, 0.5, 0.99)} == {1, 2, 3}


def test_a_tenant_has_its_own_cap_and_one_that_cannot_hold_is_an_error_at_start_up(tmp_path):
    agent = Agent(None, ScriptedModel("Hello."), store=tmp_path)
    admission = Admission(agent, Limits(tenants={"acme": {"daily": Cap(tokens=0)}}))

    async def ask(principal):
        async with admission.question(principal) as admitted:
            await admitted.aask("Hello", principal=principal)

    assert [asyncio.run(code_of(ask(asker))) for asker in (ADA, STRANGER)] == [("daily_cap", 429), None]
    with pytest.raises(UsageError, match="cap tokens too"):
        Admission(agent, Limits(tenants={"acme": {"daily": Cap(cost_usd=1)}}))


def test_work_for_the_cores_finishes_answers_before_it_starts_searches(monkeypatch):
    monkeypatch.setenv("CRAGLINE_THREADS", "1")
    cores, gates, order = Cores(), [threading.Event(), threading.Event()], []

    async def queue():
        blocked = [asyncio.create_task(cores.run(gate.wait)) for gate in gates]
        names = "search", "dropped", "check"
        jobs = [asyncio.create_task(cores.run(lambda n=n: order.append(n), is_search=n == "search")) for n in names]
        await asyncio.sleep(0)
        jobs[1].cancel()
        await asyncio.wait([jobs[1]])
        assert cores.longest_wait > 0
        gates[0].set()
        await asyncio.wait(jobs)
        gates[1].set()
        await asyncio.wait(blocked)

    asyncio.run(queue())
    assert (order, cores.longest_wait) == (["check", "search"], 0)


def test_a_body_that_trickles_in_is_refused_and_a_slow_answer_is_not(knowledge):
    agent = Agent(knowledge, ScriptedModel("I don't know.", delay=0.6))
    with serving(agent, client_seconds=0.5) as server:
        with server.begun("/v1/ask", b'{"question": ', length=1000) as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 408")
        assert server.client().post("/v1/ask", json={"question": "What is the capital of Peru?"}).status_code == 200


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET / HTTP/1.1\r\nHost: loc", b"GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n"],
    ids=["silent", "half of its headers", "not reading"],
)
def test_the_server_hangs_up_on_a_client_that_keeps_it_waiting(sent):
    app = FastAPI()
    app.get("/large")(lambda: Response(bytes(20 << 20)))
    with (
        Server(app, http=impatient(0.2), timeout_keep_alive=3600) as server,
        socket.create_connection(server.address) as client,
    ):
        client.sendall(sent)
        if sent.endswith(b"\n"):  # its own buffer is full, so it learns nothing until it reads
            until(lambda: select.select([client], [], [], 0)[0])
            until(lambda: not server.connections)
        else:
            assert client.recv(1) == b""


def test_a_user_who_has_had_their_share_of_formatting_is_refused_and_others_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr("cragline.serve.service.RENDERING_SECONDS_A_MINUTE", 1e-9)
    with serving(Agent(store=tmp_path)) as server:
        ada, bo = server.client(ADA), server.client(BO)
        first, second, other = (client.post("/page/views/markdown", json={"texts": ["a"]}) for client in (ada, ada, bo))
    assert first.json() == other.json() == [[{"tag": "p", "children": ["a"]}]]
    assert problem(second) == (429, "rate_limited")
