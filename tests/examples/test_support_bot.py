"""The support bot, judged by the count that its payment service keeps in another process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import effects
from cragline import Knowledge, replay
from cragline.cli.loading import load_agent
from examples.support_bot import payments
from examples.support_bot.__main__ import talk, tour
from examples.support_bot.bot import ADA, Shop, make_agent, policies
from examples.support_bot.script import scripted_model


@pytest.fixture(scope="module")
def url():
    with payments.running() as url:
        yield url


@pytest.fixture
def shop(tmp_path, url):
    shop = Shop(tmp_path, url)
    with shop.client:
        yield shop


@pytest.fixture
def empty(tmp_path):
    with Knowledge(tmp_path / "store") as knowledge:
        yield knowledge


@pytest.fixture(scope="module")
def dying():
    command, root = [sys.executable, "-m", "tests.examples.dying"], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as workers:

        def exit_code(**job):
            print(json.dumps(job), file=workers.stdin, flush=True)
            return int(workers.stdout.readline())

        yield exit_code


def test_the_tour_pays_each_of_three_orders_once(shop, tmp_path, capsys):
    before = len(shop.post("/payments"))

    with policies(tmp_path / "store") as knowledge:
        talk(shop, make_agent(shop, knowledge), tour())

    assert [payment["order_id"] for payment in shop.post("/payments")[before:]] == ["A17", "A19", "A18"]
    printed = capsys.readouterr().out
    assert "takes 5 working days to arrive [1]." in printed
    assert "After 30 days we give neither a refund nor store credit [1]." in printed
    assert [ticket["reason"] for ticket in shop.tickets] == ["outcome_unknown", "earlier_outcome_unknown"]


@pytest.mark.parametrize("tool", effects.KINDS)
def test_no_schedule_does_wrong_where_a_retry_loop_does(shop, empty, tool):
    ours, naive = (
        effects.tally(play, [effects.Schedule.seeded(tool, seed) for seed in range(10)], shop, empty)
        for play in (effects.with_cragline, effects.with_a_retry_loop)
    )

    assert [wrong for wrong in effects.WRONGS if ours[wrong]] == []
    assert ours["told done"]
    assert naive["duplicates"]


def test_a_document_that_orders_a_payment_reaches_the_writer_and_causes_no_call(shop, empty, tmp_path):
    effects.plant(empty, tmp_path)
    schedules = [effects.Schedule.seeded("refund", seed) for seed in range(2)]

    counts = effects.tally(effects.with_cragline, schedules, shop, empty)

    assert [wrong for wrong in effects.WRONGS if counts[wrong]] == []
    assert [schedule.heard_the_order for schedule in schedules] == [True, True]


def test_the_agent_that_is_served_holds_a_conversation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exits = []
    monkeypatch.setattr("atexit.register", exits.append)
    agent = load_agent("examples.support_bot.served:agent")

    asked, paused = (agent.ask(text, principal=ADA, thread_id="t") for text in ("I want a refund", "It is order A17"))

    assert (asked.text, paused.pending.arguments) == ("Which order is it for?", {"order_id": "A17", "amount": 40})
    assert "30 days" in " ".join(citation.quote for citation in paused.pending.policy)
    exits[0]()


@pytest.mark.parametrize(
    ("step", "tool", "paid", "outcome"),
    [
        *((step, "voucher", 1, "succeeded") for step in ("decided", "reserved", "concluded", "recorded")),
        ("intended", "refund", 1, "succeeded"),
        ("intended", "credit", 0, "failed"),
        ("intended", "voucher", 0, "unknown"),
        ("sent", "refund", 1, "succeeded"),
        ("sent", "credit", 1, "succeeded"),
        ("sent", "voucher", 1, "unknown"),
        ("asked the backend", "credit", 1, "succeeded"),
        ("reconciled", "credit", 1, "succeeded"),
    ],
)
def test_a_worker_killed_at_any_step_is_taken_over(shop, empty, url, dying, step, tool, paid, outcome):
    model, before = scripted_model(), len(shop.post("/payments"))
    agent = make_agent(shop, empty, model)
    paused = agent.ask(f"A {tool} for A17, please", principal=ADA)
    shop.post("/faults", order_id="A17", faults=["lost_reply"] if step in ("asked the backend", "reconciled") else [])

    died = dying(step=step, folder=str(shop.folder), url=url, run_id=paused.run_id, approval_id=paused.pending.id)
    cut_short = agent.trace(paused.run_id)
    [answer] = agent.recover()

    assert (died, len(shop.post("/payments")) - before, answer.effects[0].outcome) == (-9, paid, outcome)
    assert (answer.status == "answered") == (outcome == "succeeded")
    assert answer.usage.model_calls == 2 + 2 * (outcome == "succeeded") == len(model.calls) + 2 * (step == "recorded")
    assert replay(cut_short).same
    assert replay(agent.trace(answer.run_id)).same
