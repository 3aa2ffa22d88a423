"""cragline trace and cragline replay, as they are typed."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cragline import Agent, Knowledge, Principal, Trace, UsageError, replay, tool
from cragline.cli import application
from cragline.runtime import entries
from cragline.runtime.trace import Closing
from cragline.storage.leases import LeaseLost
from cragline.testing import FaultSchedule, ScriptedModel
from cragline.tools import OutcomeUnknown
from examples.support_bot.script import call
from tests.vendors import Provider

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."


def run(*arguments, exits=0):
    result = CliRunner().invoke(application(), [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result


@pytest.fixture(scope="module")
def recorded(handbook_store, tmp_path_factory):
    """A store, a folder with its default tenant's traces, and the runs' ids."""
    folder = tmp_path_factory.mktemp("recorded")
    with Knowledge(shutil.copytree(handbook_store, folder / "store")) as knowledge:
        quoting, writing = Agent(knowledge), Agent(knowledge, ScriptedModel(TRUE))
        ids = {
            "quoted": quoting.ask(LEAVE).run_id,
            "written": writing.ask(LEAVE, principal=Principal(id="ada@example.com")).run_id,
            "hello": quoting.ask("Hello").run_id,
        }
        for name, run_id in ids.items():
            quoting.trace(run_id).save(folder / "traces" / f"{name}.jsonl")
        ids["acme"] = quoting.ask("Hi\x1b[2J", principal=Principal(tenant="acme")).run_id
    return ("--store", folder / "store"), folder / "traces", ids


def test_each_tenant_sees_only_its_own_runs(recorded):
    store, _, ids = recorded

    listed = json.loads(run("trace", "list", "--json", *store).stdout)["runs"]
    theirs = run("trace", "list", "--tenant", "acme", *store).stdout

    assert [one["run_id"] for one in listed] == [ids["hello"], ids["written"], ids["quoted"]]
    assert theirs.startswith(ids["acme"])
    assert "\x1b" not in theirs + run("trace", "show", ids["acme"], "--tenant", "acme", *store).stdout
    for command in "show", "export":
        with pytest.raises(UsageError, match="Tenant default has no run"):
            run("trace", command, ids["acme"], *store)


def test_show_prints_the_path_and_why_from_a_store_or_a_file(recorded):
    store, traces, ids = recorded

    shown = run("trace", "show", ids["written"][:6], *store).stdout
    data = json.loads(run("trace", "show", traces / "written.jsonl", "--json").stdout)

    assert shown == run("trace", "show", traces / "written.jsonl").stdout
    assert re.search(r"grade → generate +correct, and that is enough \(on topic", shown)
    assert "supported: Every new parent" in shown
    assert [visit["node"] for visit in data["path"]] == data["answer"]["path"]


def test_a_prefix_of_two_runs_is_refused(knowledge):
    agent, first_letters = Agent(knowledge), []
    while len(set(first_letters)) == len(first_letters):
        first_letters.append(agent.ask("Hello").run_id[0])

    with pytest.raises(UsageError, match="More than one"):
        run("trace", "show", first_letters[-1], "--store", knowledge.database.folder)


def test_the_page_is_named_after_the_run(recorded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert run("trace", "show", recorded[1] / "quoted.jsonl", "--html").stdout == "quoted.html\n"
    assert "<mark>Every new parent" in (tmp_path / "quoted.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_export_through_a_shell_loads(recorded, tmp_path, encoding):
    store, traces, ids = recorded

    (tmp_path / "run").write_text(run("trace", "export", ids["quoted"], *store).stdout, encoding=encoding)

    assert Trace.load(tmp_path / "run") == Trace.load(traces / "quoted.jsonl")


def test_a_folder_is_summed_up(recorded):
    traces = recorded[1]

    assert run("replay", traces).stderr == "\n3 runs: 3 same.\n"
    changed = run("replay", traces, "--set", "grading.confident=1", "--set", "prompts.generate=a=b", exits=1)
    rows = [json.loads(line) for line in run("replay", traces, "--model", "x:y", "--json", exits=1).stdout.splitlines()]

    assert "quoted.jsonl: changed, from answered to abstained\n  grade (visit 1) decides otherwise" in changed.stdout
    assert "+ messages[0].content: a=b" in changed.stdout
    assert changed.stderr == "\n3 runs: 1 same; 1 changed; 1 stopped.\n"
    assert [(row["outcome"], row["node"]) for row in rows][::2] == [("same", None), ("stopped", "generate")]


def test_a_damaged_file_does_not_hide_the_others(recorded, tmp_path):
    (tmp_path / "notes.jsonl").write_text("Dear diary")

    result = run("replay", tmp_path, recorded[1], exits=2)

    assert "notes.jsonl is not a trace" in result.stderr
    assert result.stderr.endswith("4 runs: 3 same; 1 unreadable.\n")


def test_a_live_what_if_asks_the_named_server(recorded):
    with Provider(TRUE) as provider:
        flags = "--model", "openai:other", "--base-url", f"{provider.url}/v1", "--live"
        result = run("replay", recorded[1] / "written.jsonl", *flags, exits=1)

    assert "same answer (live calls: 1)" in result.stdout


def test_an_agent_and_a_hook_are_found_in_the_working_folder(recorded, tmp_path, monkeypatch):
    store, traces, ids = recorded
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_bot.py").write_text(
        "from cragline import Agent, Settings\n"
        "def make(): return Agent(settings=Settings(wording={'greeting': 'Howdy!'}))\n"
        "def hide(text): return text.replace('ada@', 'someone@')\n"
    )

    replayed = run("replay", traces / "hello.jsonl", "--agent", "my_bot:make", exits=1).stdout
    exported = run("trace", "export", ids["written"], "--redact-with", "my_bot:hide", *store).stdout

    assert "+ text: Howdy!" in replayed
    assert "ada@" not in exported
    assert '"id": "someone@example.com"' in exported


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--set", "k"], "NAME=VALUE"),
        (["--agent", "json"], "module:name"),
        (["--agent", "no_such_module:agent"], "cannot be imported"),
        (["--agent", "json:loads"], "is no Agent"),
        (["--base-url", "http://localhost"], "--model"),
    ],
)
def test_a_wrong_flag_is_named(recorded, flags, said):
    with pytest.raises(UsageError, match=said):
        run("replay", recorded[1], *flags)


@pytest.mark.parametrize("name", ["quoted", "written"])
def test_a_trace_that_is_crossed_out_still_replays(recorded, tmp_path, name):
    store, _, ids = recorded
    flags = "--redact", r"\w+@example\.com", "--redact", "16", "-o", tmp_path / "run.jsonl"

    result = run("trace", "export", ids[name], *flags, *store)

    assert not re.search("ada@|16 weeks", (tmp_path / "run.jsonl").read_text(encoding="utf-8"))
    assert "00 weeks" in replay(tmp_path / "run.jsonl").answer.text
    assert result.stderr == "Redacted, it still replays the same.\n"


def test_a_trace_without_its_text_keeps_its_shape_and_says_why_it_differs(recorded, tmp_path):
    trace = Trace.load(recorded[1] / "written.jsonl")

    trace.save(tmp_path / "run.jsonl", redact=lambda text: "-")

    assert "parent" not in (tmp_path / "run.jsonl").read_text(encoding="utf-8")
    assert "grade → generate" in run("trace", "show", tmp_path / "run.jsonl").stdout
    assert "was redacted" in replay(tmp_path / "run.jsonl").difference


@pytest.mark.parametrize("where", ["folder", "postgres"])
def test_pruning_spares_unfinished_runs_and_the_ledger_and_repeats_no_effect(where, tmp_path, request):
    store, sent = tmp_path / "store" if where == "folder" else request.getfixturevalue("postgres"), []

    @tool(effect="write", approval=lambda item: item == "paused")
    def order(item: str) -> str:
        """Order an item."""
        sent.append(item)
        if item == "lost":
            raise OutcomeUnknown("No reply.")
        return "It was ordered."

    def choose(messages):
        return "It was ordered." if messages[-1].type == "tool" else call("order", item=messages[-1].text)

    agent = Agent(model=ScriptedModel(choose), tools=[order], store=store)
    answers = {item: agent.ask(item, request_id=item) for item in ("rope", "paused", "lost")}
    agent.ask("Hello")
    agent.ask("Hello", principal=Principal(tenant="acme"))
    with FaultSchedule([{"kind": "crash"}]), pytest.raises(LeaseLost):
        agent.ask("crashed")
    ledger, prune = agent.ledger.latest(), ("trace", "prune", "--store", store, "--older-than")

    assert run(*prune, "30d").stdout == "Dropped 0 runs.\n"
    assert run(*prune, "0s", "--dry-run", "--all-tenants").stdout == "Would drop 3 runs.\n"
    assert run(*prune, "0s").stdout == "Dropped 2 runs.\n"

    left = json.loads(run("trace", "list", "--json", "--store", store).stdout)["runs"]
    assert [one["question"] for one in left] == ["crashed", "lost", "paused"]
    assert agent.ledger.latest() == ledger
    assert agent.ask("rope", request_id="rope").effects == answers["rope"].effects
    assert sent == ["rope", "lost"]
    paused = answers["paused"]
    assert agent.resume(paused.run_id, approval_id=paused.pending.id, approve=True).status == "answered"
    with pytest.raises(UsageError, match="as in 30d"):
        run(*prune, "30")


def test_the_manual_names_every_field_of_the_format():
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
    records = [Closing, entries.Opening, entries.Setup, entries.Place, entries.Failure, entries.Reserved]

    fields = {name for record in (*records, entries.Called, entries.Decided) for name in record.model_fields}

    assert {name for name in fields if f"`{name}`" not in manual} == set()
