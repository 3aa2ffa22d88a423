"""Feedback, and cragline report."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import select, update
from typer.testing import CliRunner

from cragline import Agent, Document, Knowledge, Principal, Settings, UsageError
from cragline.cli import application
from cragline.core.chat import Price
from cragline.models.local import Models
from cragline.reports.drift import drift
from cragline.reports.questions import Meanings
from cragline.reports.rows import RunRow
from cragline.storage import retention
from cragline.storage.tables.feedback import feedback
from cragline.storage.tables.runs import runs
from cragline.telemetry import Metrics
from cragline.testing import ScriptedModel
from tests import judges
from tests.bank import ADA, BO

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."


def report(store, *flags):
    return CliRunner().invoke(application(), ["report", "--store", str(store), *flags], catch_exceptions=False).stdout


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_feedback_is_the_askers_own_and_goes_with_its_run(database, request, tmp_path):
    store = request.getfixturevalue("postgres") if database == "postgresql" else tmp_path / "store"

    def comments():
        with knowledge.database.read() as connection:
            return sorted(connection.scalars(select(feedback.c.comment)))

    with Knowledge(store) as knowledge:
        agent = Agent(knowledge)
        adas, bos = (agent.ask("Hello", principal=who, request_id="r").run_id for who in (ADA, BO))
        agent.feedback(adas, helpful=True, comment="first", principal=ADA)
        agent.feedback(adas, helpful=False, comment="second\0thought", principal=ADA)
        agent.feedback(bos, helpful=True, principal=BO)
        agent.feedback(bos, helpful=None, principal=BO)
        for stranger in BO, Principal(id="ada", tenant="other"):
            with pytest.raises(UsageError, match="own asker"):
                agent.feedback(adas, helpful=True, principal=stranger)
        with pytest.raises(UsageError, match="4,000 characters"):
            agent.feedback(adas, helpful=True, comment="x" * 4001, principal=ADA)
        with pytest.raises(UsageError, match="not 'no'"):
            agent.feedback(adas, helpful="no", principal=ADA)
        assert comments() == ["second thought"]
        assert [one["comment"] for one in json.loads(report(store, "--json"))["complaints"]] == ["second thought"]

        agent.feedback(bos, helpful=True, comment="kept", principal=BO)
        knowledge.forget(user="ada")
        assert comments() == ["kept"]
        with pytest.raises(UsageError, match="has no run"):
            agent.feedback(adas, helpful=True, principal=ADA)
        retention.prune(knowledge.database, time.time() + 1, None)
        assert comments() == []
        assert "There are no runs" in report(store)


def test_the_report_agrees_with_the_metrics_and_names_the_gaps_that_are_still_open(knowledge):
    store, metrics = knowledge.database.folder, Metrics()
    model = ScriptedModel({"generate": TRUE.replace("16", "40"), "repair": TRUE, "*": "{}"})
    writer = Agent(knowledge, model, price=Price(input=2, output=10), observers=[metrics])
    canary = Agent(knowledge, settings=Settings(variant="quoting"), observers=[metrics])
    old, written = writer.ask(LEAVE), writer.ask(LEAVE)
    for question, asker in (
        ("Is there a dog park?", ADA),
        ("Is there a dog park?", BO),
        ("is there a park for dogs", BO),
    ):
        refused = canary.ask(question, principal=asker)
    canary.feedback(refused.run_id, helpful=False, comment="Woof\x1b[2J [bold]", principal=BO)
    writer.feedback(old.run_id, helpful=None, comment="太长" * 200)
    assert canary.ask("What is the locker fee?").status == "abstained"
    knowledge.upsert([Document(id="lockers", text="The locker fee is 12 pounds a month.")])
    assert canary.ask("What is the locker fee?").status == "answered"
    canary.ask("Hello", principal=Principal(tenant="other"))
    with knowledge.database.write() as connection:
        connection.execute(update(runs).where(runs.c.id == old.run_id).values(started_at=time.time() - 3 * 86400))

    made, text = json.loads(report(store, "--json")), report(store)

    def counted(name, **labels):
        return metrics.registry.get_sample_value(f"cragline_{name}_total", {"variant": "default", **labels})

    default, quoting = (made["variants"][name] for name in ("default", "quoting"))
    assert default["totals"]["claims"]["unsupported"] == counted("claims", verdict="unsupported") == 2
    assert default["totals"]["cost_usd"] == pytest.approx(counted("cost_usd", model="ScriptedModel"))
    assert default["totals"]["cost_usd"] == pytest.approx(old.usage.cost_usd + written.usage.cost_usd)
    assert (made["by"], [day["runs"] for day in default["trend"].values()]) == ("day", [1, 1])
    assert (quoting["totals"]["statuses"], quoting["totals"]["unhelpful"]) == ({"abstained": 4, "answered": 1}, 1)
    [gap] = made["unanswered"]
    assert (gap["question"], gap["askers"], gap["variants"]) == ("Is there a dog park?", 2, {"quoting": 3})
    assert "3×  Is there a dog park?" in text and '"Woof[2J [bold]"' in text and "Too few runs to tell" in text
    assert "太长" * 149 + "太…" in text
    narrower = json.loads(report(store, "--json", "--since", "1d", "--all-tenants"))["variants"]
    assert {name: variant["totals"]["runs"] for name, variant in narrower.items()} == {"quoting": 6, "default": 1}
    with pytest.raises(UsageError, match="--since cannot be yesterday"):
        report(store, "--since", "yesterday")


def test_the_report_tells_how_often_the_judge_failed_its_canary(knowledge):
    honest = judges.honest({"16 weeks": "16 weeks of parental leave"})
    model = ScriptedModel(
        {"generate": "You get 16 weeks of parental leave [1].", "verify": [honest, judges.agreeable, honest, honest]}
    )
    for _ in range(4):
        Agent(knowledge, model).ask(LEAVE)

    totals = json.loads(report(knowledge.database.folder, "--json"))["variants"]["default"]["totals"]

    assert (totals["verifying_calls"], totals["searches"]) == ({"trusted": 3, "canary": 1}, 4)
    assert "verifying calls believed 75% not: canary 25%" in " ".join(report(knowledge.database.folder).split())


def test_drift_is_told_from_chance():
    usual = [LEAVE, "When do refunds arrive?", "How do I reset my password?", "What is the hotel limit?"]
    random, meanings = np.random.default_rng(1), Meanings(Models().embedder.embed_query)

    def traffic(questions, spread):
        blank = RunRow("run", 0, "default", ADA, "", None, None, {}, None, "")
        drawn = zip(random.choice(questions, 100), random.normal(0.6, spread, 100), strict=True)
        return [replace(blank, question=str(question), scores={"relevance": score}) for question, score in drawn]

    steady = drift(traffic(usual, 0.05), traffic(usual, 0.05), meanings)
    moved = drift(traffic(usual, 0.05), traffic([*usual, *["Will the merger mean layoffs?"] * 2], 0.2), meanings)

    assert {name: one.drifted for name, one in steady.items()} == {"questions": False, "relevance": False}
    assert {name: one.drifted for name, one in moved.items()} == {"questions": True, "relevance": True}
    assert [asked.question for asked in moved["questions"].new] == ["Will the merger mean layoffs?"]
    assert (moved["questions"].earlier, moved["questions"].later) == (0, moved["questions"].new[0].times / 100)
