import json
import shlex
import sys
from xml.etree import ElementTree

import lxml.html
import pytest

from cragline import Agent, Config, Trace
from cragline.cli import main
from cragline.cli.eval.variants import variants
from cragline.evals import Trial, evaluate
from cragline.evals.loading import load
from cragline.evals.tables import reproducing
from cragline.techniques import REPLUG, HyDE
from examples.support_bot import evaluation
from examples.support_bot.bot import ADA, SUPERVISOR, policies
from tests.vendors import Provider

BOT = "--agent", "examples.support_bot.evaluation:stage"
HOSTILE = "<script>alert('x')</script> & \x1b[31m ../up"


@pytest.fixture
def cragline(monkeypatch, capsys, tmp_path):
    """Runs a command in an empty folder, and gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["cragline", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        printed = capsys.readouterr()
        return exit.value.code or 0, printed.out if exit.value.code != 2 else printed.err

    return run


def suite(tmp_path, *scenarios):
    (tmp_path / "suite.yaml").write_text(json.dumps(scenarios))
    return "suite.yaml"


def test_a_failing_trial_prints_a_command_that_fails_the_same_way(cragline, tmp_path):
    voucher = {
        "name": "Ada's voucher",
        "ask": "A $5 voucher for A18",
        "approve": True,
        "expect": {"status": "answered"},
    }
    flags = "--user", "ada", "--trials", 4, "--fault", "timeout_after@voucher=0.5"

    code, printed = cragline("eval", suite(tmp_path, voucher), *BOT, *flags)

    [command] = [line.partition("Again: ")[2] for line in printed.splitlines() if "Again: " in line]
    again, repeated = cragline(*shlex.split(command)[1:])
    assert (code, again) == (1, 1)
    assert "4 of 4 failed" not in printed
    assert "tool_failure" in printed
    assert repeated.splitlines()[1:5] == printed.splitlines()[1:5]


def test_the_reports_agree_link_to_traces_and_keep_text_as_text(cragline, tmp_path):
    scenarios = {"name": "hello", "ask": "Hello!"}, {"name": HOSTILE, "ask": "Hello!", "expect": {"facts": HOSTILE}}

    code, printed = cragline("eval", suite(tmp_path, *scenarios), *BOT, "--trials", 2, "--out", "out")

    summary = json.loads((tmp_path / "out/report.json").read_text())["summary"]
    junit = ElementTree.parse(tmp_path / "out/junit.xml").find("testsuite")
    page = lxml.html.parse(tmp_path / "out/report.html").getroot()
    assert (code, summary["pass^k"]["2"]["value"], junit.get("tests"), junit.get("failures")) == (1, 0.5, "2", "1")
    assert "\x1b" not in printed
    assert page.findtext(".//h1") in printed
    assert (len(page.findall(".//svg")), page.findall(".//script")) == (2, [])
    assert "<script>alert('x')</script> &" in page.text_content()
    assert len(links := set(page.xpath("//@href"))) == 4
    assert {(tmp_path / "out" / link).resolve(strict=True).parent for link in links} == {tmp_path / "out/traces"}


def test_a_baseline_fails_a_real_regression_and_not_an_old_failure(cragline, tmp_path):
    def run(fact, *flags):
        broken = {"name": "broken", "ask": "Hello!", "expect": {"facts": "never"}}
        file = suite(tmp_path, broken, {"name": "hello", "ask": "Hello!", "expect": {"facts": fact}})
        return cragline("eval", file, *BOT, "--trials", 5, *flags)

    assert run("hello", "--out", "before", "--min-pass", 0.5)[0] == 0
    assert run("hello", "--baseline", "before")[0] == 0
    code, printed = run("goodbye", "--baseline", "before/report.json")
    assert code == 1
    assert "Regression: hello fell from 5 of 5 to 0 of 5." in printed


def test_a_data_set_is_ingested_apart_and_scored(cragline, tmp_path):
    (tmp_path / "set/qrels").mkdir(parents=True)
    rows = {
        "corpus": [{"_id": "d1", "title": "Tower", "text": "The tower was built in 1889. It is made of iron."}],
        "queries": [
            {"_id": "q1", "text": "When was the tower built?", "metadata": {"answers": ["1889"], "answerable": True}},
            {"_id": "q2", "text": "Who wrote Hamlet?", "metadata": {"answers": ["Will"], "answerable": True}},
        ],
    }
    for name, listed in rows.items():
        (tmp_path / f"set/{name}.jsonl").write_text("\n".join(map(json.dumps, listed)))
    (tmp_path / "set/qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\nq1\td1\t1\nq2\td2\t1\n")

    code, printed = cragline("eval", "set", "--json")

    summary = json.loads(printed)["summary"]
    assert (code, summary["passed"], summary["causes"]) == (0, 1, {"not_indexed": 1})
    assert summary["scores"]["ndcg@10"]["value"] == 0.5
    assert not (tmp_path / ".cragline").exists()


def test_a_comparison_plays_each_spec_over_the_agent_and_fits_the_terminal(cragline, tmp_path):
    (tmp_path / "other.toml").write_text("k = 3\n[budget]\nmax_iterations = 1\n[techniques.StepBack]")
    specs = "hyde,k=2+instructions='Be brief, please.'", "other.toml k=5 cragline.techniques:HyDE", BOT[1]
    file = suite(tmp_path, *({"name": name, "ask": "Hello!"} for name in "abc"))

    code, printed = cragline("eval", file, *BOT, *(f"--compare={one}" for one in specs), "--limit", "2:", "-o", "out")

    result = json.loads((tmp_path / "out/comparison.json").read_text())
    links = lxml.html.parse(tmp_path / "out/comparison.html").xpath("//@href")
    base, first, second, own = (
        Trace.load((tmp_path / "out" / link).parent / setting["trials"][0]["traces"][0]).opening
        for link, setting in zip(links, result["settings"].values(), strict=True)
    )
    assert (code, list(result["settings"])) == (0, ["base", *specs])
    assert result["settings"]["base"]["measures"]["passed"]["values"] == {"c": 1}
    assert max(map(len, printed.splitlines())) <= 80
    assert "no clear difference" in printed
    assert [list(one.setup.techniques) for one in (base, first, second)] == [[], ["HyDE"], ["StepBack", "HyDE"]]
    assert first.settings == base.settings | {"k": 2, "instructions": "Be brief, please."}
    assert second.settings == base.settings | {"k": 5, "budget": base.settings["budget"] | {"max_iterations": 1}}
    assert (own.settings, own.setup) == (base.settings, base.setup)


def test_a_spec_changes_the_bases_own_techniques_and_keeps_its_server(handbook):
    base = Agent(handbook, extensions=[REPLUG(passages=2), HyDE()])

    with Provider() as provider:
        config = Config(model="ollama:small", base_url=provider.url)
        [variant] = variants(["hyde=off ircot replug.temperature=2 REPLUG model=ollama:large"], config)
        other = variant.over(base)
        setup = other.trace(other.ask("Hello!").run_id).opening.setup

    assert setup.techniques == {"REPLUG": {"passages": 2, "temperature": 2}, "IRCoT": {}}
    assert "large" in setup.model.name


def test_a_judges_agreement_with_labelled_claims_is_measured(cragline, tmp_path):
    rows = [{"claim": "It rains.", "evidence": "It rains.", "supported": label} for label in (True, True, False, False)]
    (tmp_path / "claims.jsonl").write_text("\n".join(map(json.dumps, rows)))
    replies = '{"supported": true}', "Perhaps.", '{"supported": false}', '{"supported": true}'

    with Provider(*replies) as provider:
        judge = "--eval-judge", "ollama:judge", "--eval-judge-url", provider.url
        _, printed = cragline("eval", ".", *judge, "--concurrency", 1, "--json")

    figures = json.loads(printed)
    assert (figures["no_ruling"], figures["supported_kept"], figures["unsupported_caught"]) == (1, 1, 0.5)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--fault", "flood=0.2"], "--fault cannot be flood=0.2"),
        (["--fault", "outage=20"], "a rate from 0 to 1"),
        (["--only", "other"], "no scenario called 'other'"),
        (["--max-tokens", 5], "--max-tokens describes an agent"),
        (["--baseline", "suite.yaml"], "is not a report"),
        (["--scorer", "math:pi"], "cannot be called"),
        (["--out", "suite.yaml"], "cannot be written"),
        (["--limit", "5:2"], "--limit cannot be 5:2"),
        (["--limit", "1:"], "begins after the last scenario"),
        (["--compare", "hide"], "There is no technique 'hide'"),
        (["--compare", "hyde.strength=2"], "HyDE cannot have strength=2"),
        (["--compare", "hyde=off"], "which the base does not have"),
        (["--compare", "priority"], "Priority needs the option order"),
        (["--compare", "priority.order=[1] priority.field=kind"], "Priority cannot have order.0=1"),
        (["--compare", "cragline.techniques:Priority"], "a class that needs options"),
        (["--compare", "relations_tool"], "pass it in your code"),
        (["--compare", "hyde=2"], "TECHNIQUE.OPTION=VALUE"),
        (["--compare", "max_tokens=9"], "did you mean budget.max_tokens?"),
        (["--compare", "k=0"], "The setting k, from --compare, is wrong"),
        (["--compare", "store=other"], "cannot change the store"),
        (["--compare", "model=none"], "tools with no model"),
        (["--compare", "other.toml"], "other.toml cannot be read"),
        (["--compare", "math:pi"], "is no agent"),
        (["--compare", " "], "--compare is empty"),
        (["--compare", "k=4", "--compare", "k=4"], "twice"),
        (["--compare", "k=4", "--min-pass", 0], "--min-pass does not apply"),
    ],
)
def test_a_mistake_in_the_call_exits_2(cragline, tmp_path, flags, complaint):
    code, printed = cragline("eval", suite(tmp_path, {"name": "a", "ask": "Hello!"}), *BOT, *flags)

    assert code == 2
    assert complaint in printed


def test_a_trace_becomes_a_scenario_that_passes_or_one_that_fails_until_mended(cragline, tmp_path, knowledge):
    agent = evaluation.make_agent(evaluation.Rehearsal(), knowledge)
    agent.ask("Hello!", principal=ADA, thread_id="t")
    paused = agent.ask("Refund order A17", principal=ADA, thread_id="t")
    agent.resume(paused.run_id, approval_id=paused.pending.id, approve=True, principal=SUPERVISOR)
    for name, answer in {"a": paused, "b": agent.ask("Where is order A18?", principal=ADA)}.items():
        agent.trace(answer.run_id).save(tmp_path / f"traces/{name}.jsonl")

    cragline("scenarios", "from-traces", "traces", "-o", "good.yaml")
    cragline("scenarios", "from-traces", "traces", "-o", "bad.yaml", "--wrong")

    assert [len(one.history) for one in load("good.yaml")] == [2, 0]
    assert [trial.failures for trial in evaluate(agent, "good.yaml").trials] == [(), ()]
    assert [trial.cause for trial in evaluate(agent, "bad.yaml").trials] == ["wrong_tool", "generated_wrongly"]
    assert cragline("scenarios", "from-traces", "traces", "-o", "bad.yaml")[0] == 2


def test_a_wrong_request_for_approval_becomes_a_failing_scenario_by_its_runs_id(cragline, tmp_path):
    with policies(tmp_path / "store") as knowledge:
        agent = evaluation.make_agent(evaluation.Rehearsal(), knowledge)
        paused = agent.ask("Refund order A17", principal=ADA)

        cragline("scenarios", "from-traces", paused.run_id[:8], "--store", "store", "--wrong", "-o", "bad.yaml")

        assert "asks for approval of refund" in evaluate(agent, "bad.yaml").trials[0].failures[0]


def test_a_model_plays_the_customer_and_a_failure_names_it_in_the_command(cragline, tmp_path):
    file = suite(tmp_path, {"name": "a", "goal": "Learn where order A18 is.", "expect": {"effects": "refund"}})

    with Provider('{"message": "Where is order A18?"}', '{"message": ""}') as provider:
        customer = "--customer", "ollama:customer", "--customer-url", provider.url
        code, printed = cragline("eval", file, *BOT, "--user", "ada", *customer)

    assert (code, len(provider.exchanges)) == (1, 2)
    assert "--customer ollama:customer" in printed


def test_a_duplicate_effect_fails_a_suite_whatever_share_may_fail(cragline, tmp_path, monkeypatch):
    monkeypatch.setattr("cragline.runtime.sending.Sending._check_may_repeat", lambda *_: None)
    file = suite(tmp_path, {"name": "a", "ask": "A $5 voucher for A18", "approve": True})

    code, printed = cragline("eval", file, *BOT, "--user", "ada", "--fault", "crash@voucher", "--min-pass", 0)

    assert (code, "1 duplicate effect " in printed) == (1, True)


def test_the_command_that_a_report_holds_has_no_credential():
    command = reproducing("suite.yaml", base_url="https://app:hunter2@models.example/v1?key=Zq8vT2mXw41LpR7c")

    assert shlex.split(command(Trial(scenario="a", seed=0)))[4] == "https://app@models.example/v1?key=[masked]"


def test_labelled_claims_refuse_a_gate_that_they_would_ignore(cragline, tmp_path):
    (tmp_path / "queries.jsonl").write_text('{"_id": "q1", "text": "Who?"}')

    code, printed = cragline("eval", "queries.jsonl", "--min-pass", 0.9)

    assert (code, "is read as labelled claims" in printed) == (2, True)


def test_drafted_questions_are_marked_and_only_those_that_the_passage_answers_are_kept(cragline, tmp_path):
    (tmp_path / "docs").mkdir()
    for name in "ab":
        (tmp_path / f"docs/{name}.txt").write_text(f"Tower {name} was built in 1889, and it is made of wrought iron.")
    replies = {"question": "How tall is it?", "answer": "300 m"}, {"question": "When was it built?", "answer": "1889."}

    with Provider(*map(json.dumps, replies)) as provider:
        model = "--model", "ollama:writer", "--base-url", provider.url
        cragline("scenarios", "draft", "--docs", "docs", *model, "-o", "draft.yaml")

    [drafted] = load("draft.yaml")
    assert (drafted.name, drafted.origin, drafted.turns[0].expect.facts) == (
        "When was it built?",
        "model-written",
        ("1889",),
    )
