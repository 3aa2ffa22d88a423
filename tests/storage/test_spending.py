"""A tenant's daily cap holds over workers, hang-ups, crashes and approvals."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest
from langchain_core.messages import AIMessage
from sqlalchemy import select, update

from cragline import Agent, Budget, Price, Principal, Refused, Settings, UsageError
from cragline.agent import Internals
from cragline.core.budget import Cap
from cragline.knowledge.erasure import forget_retrieved
from cragline.storage import spending
from cragline.storage.conversations import ConversationStore
from cragline.storage.tables.limits import spending as totals
from cragline.storage.tables.runs import runs
from cragline.testing import ScriptedModel
from tests.bank import ADA, Bank, decide, refunds

WORST = 5000
ASK = "Refund order A17"
#: Ends a run after one call of 3,000 tokens, with no local model needed.
NO_TOOL = AIMessage("Which one?", usage_metadata={"input_tokens": 2900, "output_tokens": 100, "total_tokens": 3000})


@pytest.fixture(params=["sqlite", "postgresql"])
def worker(request, tmp_path):
    store = request.getfixturevalue("postgres") if request.param == "postgresql" else tmp_path / "store"

    def make(cap, model=None, **options):
        settings = Settings(daily=cap, budget=Budget(max_tokens=WORST))
        return Agent(
            None, model or ScriptedModel(NO_TOOL), tools=[Bank().refund()], settings=settings, store=store, **options
        )

    return make


on_sqlite = pytest.mark.parametrize("worker", ["sqlite"], indirect=True)


def counted(agent):
    with Internals(agent).world.database.read() as connection:
        return sum(connection.scalars(select(totals.c.tokens)))


def refusal(ask, *args, **options):
    with pytest.raises(Refused) as raised:
        ask(*args, **options)
    assert (raised.value.code, raised.value.status) == ("daily_cap", 429)
    return raised.value


@asynccontextmanager
async def waiting_for_its_model(agent, model, **asking):
    task = asyncio.create_task(agent.aask(ASK, **asking))
    while not model.calls:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    yield
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def test_a_run_starts_only_if_its_worst_case_fits_the_day(worker, monkeypatch):
    model = ScriptedModel(NO_TOOL)
    one, other = worker(Cap(tokens=8000), model), worker(Cap(tokens=8000), model)
    first = one.ask(ASK, request_id="r1")
    other.ask(ASK)

    assert "midnight" in str(refusal(one.ask, ASK, request_id="r3"))
    assert (counted(one), len(model.calls)) == (6000, 2)
    assert other.ask(ASK, request_id="r1") == first
    assert one.ask(ASK, principal=Principal(tenant="acme")).usage.model_calls == 1
    tomorrow = spending.today() + 1
    monkeypatch.setattr(spending, "today", lambda: tomorrow)
    assert one.ask(ASK, request_id="r3").usage.model_calls == 1


def test_workers_that_race_cannot_pass_the_cap_together(worker):
    agents = [worker(Cap(tokens=3 * WORST), ScriptedModel(refunds())) for _ in range(2)]

    def ask(number):
        try:
            return agents[number % 2].ask(ASK).status
        except Refused as refused:
            return refused.code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(ask, range(8))) == ["daily_cap"] * 5 + ["needs_approval"] * 3


def test_a_hang_up_is_charged_for_its_call_in_flight_and_reserves_again_to_go_on(worker):
    slow = ScriptedModel(NO_TOOL, delay=3600)
    agent, other = worker(Cap(tokens=7000), slow), worker(Cap(tokens=7000))

    async def hang_up():
        async with waiting_for_its_model(agent, slow, request_id="r1"):
            assert counted(agent) == WORST
            assert refusal(other.ask, ASK).retry_after == 5

    asyncio.run(hang_up())
    lost = counted(agent)
    other.ask(ASK)

    assert slow.calls[0].max_tokens < lost < WORST
    refusal(other.ask, ASK, request_id="r1")
    assert counted(agent) == lost + 3000


@on_sqlite
def test_a_dead_workers_run_is_settled_by_whoever_recovers_it_with_its_lost_call(worker):
    slow = ScriptedModel(NO_TOOL, delay=3600)
    agent, uncapped = worker(Cap(tokens=WORST), slow), worker(Cap())

    async def stall():
        async with waiting_for_its_model(agent, slow):
            with Internals(agent).world.database.write() as connection:
                connection.execute(update(runs).values(leased_until=1.0, epoch=runs.c.epoch + 1))
            return await uncapped.arecover()

    [answer] = asyncio.run(stall())

    assert answer.usage.model_calls == 2
    assert counted(agent) == answer.usage.input_tokens + answer.usage.output_tokens > 3000


@on_sqlite
def test_an_approval_is_never_refused_for_the_cap(worker):
    agent = worker(Cap(tokens=WORST), ScriptedModel([refunds(), ""]))
    waiting = agent.ask(ASK, principal=ADA)
    refusal(agent.ask, ASK)

    answer = decide(agent, waiting, ADA)

    assert [effect.outcome for effect in answer.effects] == ["succeeded"]
    assert counted(agent) == answer.usage.input_tokens + answer.usage.output_tokens


@on_sqlite
def test_dollars_are_reserved_at_the_dearest_rate(worker):
    agent = worker(Cap(cost_usd=0.05 + 0.0039), price=Price(input=1, output=10))

    assert [agent.ask(ASK).usage.cost_usd for _ in range(2)] == [0.0039, 0.0039]
    refusal(agent.ask, ASK)


@on_sqlite
def test_a_model_with_no_price_needs_a_cap_on_tokens(worker):
    with pytest.raises(UsageError, match="cap tokens too"):
        worker(Cap(cost_usd=5)).ask(ASK)
    assert worker(Cap(cost_usd=5, tokens=WORST)).ask(ASK).usage.cost_usd is None


@pytest.mark.parametrize("ending", ["conversation deleted", "user forgotten"])
def test_a_waiting_run_that_is_erased_keeps_only_what_it_spent(worker, ending):
    agent = worker(Cap(tokens=WORST), ScriptedModel(refunds()))
    database = Internals(agent).world.database
    waiting = agent.ask(ASK, principal=ADA, thread_id="t")
    assert counted(agent) == WORST

    if ending == "conversation deleted":
        ConversationStore(database, ADA).delete("t")
    else:
        forget_retrieved(database, ADA.tenant, [], ADA.id)

    assert counted(agent) == waiting.usage.input_tokens + waiting.usage.output_tokens > 0


@on_sqlite
def test_a_run_that_is_erased_during_a_call_is_charged_for_that_call(worker):
    slow = ScriptedModel(NO_TOOL, delay=3600)
    agent = worker(Cap(tokens=WORST), slow)

    async def delete():
        async with waiting_for_its_model(agent, slow, principal=ADA, thread_id="t"):
            ConversationStore(Internals(agent).world.database, ADA).delete("t")

    asyncio.run(delete())

    assert slow.calls[0].max_tokens < counted(agent) < WORST
