"""A run outlives its worker, and its trace stands in for everything else."""

import asyncio
import json
import logging
import subprocess
import sys

import pytest
import structlog

from cragline import Settings, Trace, UsageError, replay
from cragline.storage import leases
from cragline.storage.leases import Lease, LeaseLost
from cragline.testing import ScriptedModel

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."
FALSE = TRUE.replace("16", "26")

DIES_IN_THE_REPAIR = f"""
import os, signal, sys
from cragline import Agent, Knowledge
from cragline.storage import leases
from cragline.testing import ScriptedModel

leases.LEASE_SECONDS = 2
model = ScriptedModel({{"generate": {FALSE!r}, "repair": lambda _: os.kill(os.getpid(), signal.SIGKILL)}})
Agent(Knowledge(sys.argv[1]), model).ask({LEAVE!r}, request_id="r1")
"""


def test_a_killed_run_is_finished_from_its_journal_and_refunds_nothing(make_agent, knowledge):
    died = subprocess.run([sys.executable, "-c", DIES_IN_THE_REPAIR, knowledge.database.folder], check=False)
    model = ScriptedModel({"repair": TRUE})
    agent = make_agent(model, knowledge)
    [crashed] = agent._world.runs.latest("default", limit=5)
    cut_short = agent.trace(crashed.id)

    answer = agent.ask(LEAVE, request_id="r1")

    assert died.returncode == -9
    assert cut_short.answer is None
    assert replay(cut_short).same
    assert (answer.text, answer.run_id) == (TRUE, crashed.id)
    assert [call.purpose for call in model.calls] == ["repair"]
    assert answer.usage.model_calls == 3
    assert answer.usage.output_tokens > model.calls[0].max_tokens


def test_a_caller_that_hangs_up_stops_the_run_and_can_finish_it_later(make_agent):
    slow = ScriptedModel(TRUE, delay=3600)

    async def hang_up():
        asking = asyncio.create_task(make_agent(slow).aask(LEAVE, request_id="hung-up"))
        while not slow.calls:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        asking.cancel()
        await asyncio.gather(asking, return_exceptions=True)

    asyncio.run(hang_up())
    answer = make_agent(ScriptedModel(TRUE)).ask(LEAVE, request_id="hung-up")

    assert (answer.text, answer.usage.model_calls) == (TRUE, 2)


def test_a_stalled_worker_cannot_write_after_another_took_over(make_agent, knowledge, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 600)
    agent = make_agent(knowledge=knowledge)

    def stall(_):
        [run] = agent._world.runs.latest("default", limit=1)
        with knowledge.database.write() as connection:
            connection.exec_driver_sql("UPDATE runs SET leased_until = 0")
        assert Lease.take(knowledge.database, run.id)
        return TRUE

    with pytest.raises(LeaseLost):
        make_agent(ScriptedModel(stall), knowledge).ask(LEAVE)


@pytest.fixture
def exported(make_agent, tmp_path):
    agent = make_agent(ScriptedModel(TRUE))
    agent.trace(agent.ask(LEAVE).run_id).save(tmp_path / "run.jsonl")
    return tmp_path / "run.jsonl"


def test_a_changed_prompt_diverges_at_its_node(exported):
    result = replay(exported, settings=Settings(prompts={"generate": "Answer in rhyme."}))

    assert not result.same
    assert "generate" in result.difference


def test_a_trace_saved_on_windows_still_loads(exported):
    before = Trace.load(exported)
    exported.write_bytes(b"\xef\xbb\xbf" + exported.read_bytes().replace(b"\n", b"\r\n"))

    assert Trace.load(exported) == before


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: "".join(text.splitlines(keepends=True)[:-1]), "cut off"),
        (lambda text: text.replace("16 weeks", "26 weeks"), "edited"),
        (lambda text: text.replace('"format": 2', '"format": 99'), "upgrade"),
        (lambda text: json.dumps({"hello": 1}), "not a trace"),
    ],
)
def test_a_damaged_trace_says_what_is_wrong(exported, damage, cause):
    exported.write_text(damage(exported.read_text(encoding="utf-8")), encoding="utf-8")

    with pytest.raises(UsageError, match=cause):
        replay(exported)


def test_logs_carry_the_run_id_and_print_nothing_unasked(make_agent, caplog, capsys):
    with caplog.at_level(logging.DEBUG, logger="cragline"):
        answer = make_agent().ask(LEAVE)

    ours = [record.getMessage() for record in caplog.records if record.name == "cragline"]
    assert len(ours) > len(answer.path)
    assert all(f"run_id={answer.run_id}" in message for message in ours)
    assert capsys.readouterr().out == ""
    assert not structlog.is_configured()
