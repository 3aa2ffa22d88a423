import json
import shutil
from dataclasses import replace

import pytest
from langchain_core.messages import HumanMessage
from typer.testing import CliRunner

from cragline.cli import application
from cragline.core.errors import UsageError
from cragline.testing.judge_trial import TRIALS
from tests import judges
from tests.vendors import Provider, Refuse, Say, split_words

OPENAI = "openai:house-model"


def doctor(*arguments):
    result = CliRunner().invoke(application(), ["doctor", *map(str, arguments), "--json"], catch_exceptions=False)
    findings = json.loads(result.stdout)["findings"]
    return (
        result.exit_code,
        {found["check"]: found["status"] for found in findings if found["status"] != "ok"},
        findings,
    )


def judging(reply):
    return lambda exchange: Say(json.dumps(reply([HumanMessage(exchange.body["messages"][-1]["content"])])))


def believing(*sentences):
    """Honest about the canaries, and about all else but these."""
    return judging(judges.honest({one: trial.source for trial in TRIALS for one in trial if one in sentences}))


TRUE = [trial.true for trial in TRIALS]


def able(exchange):
    if "<claim" in exchange.prompt:
        return believing(*TRUE)(exchange)
    if exchange.body.get("tools"):
        return Say(tool=("get_weather", '{"city": "Paris"}'))
    if "JSON Schema" in exchange.prompt:
        return Say('{"city": "Paris"}')
    return Say("Once upon a time. " * 20 if "story" in exchange.prompt else "Grass is green.")


def examine(provider, *more):
    return doctor("--model", OPENAI, "--base-url", f"{provider.url}/v1", *more)


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(("spec", "path"), [(OPENAI, "/v1"), ("anthropic:house-model", ""), ("ollama:llama", "")])
def test_a_sound_local_model_lacks_only_a_price(spec, path):
    with Provider(able) as provider:
        code, faults, findings = doctor("--model", spec, "--base-url", provider.url + path)
    assert (code, faults, len(provider.exchanges)) == (0, {"price": "warning"}, 7)
    checks = ["reply", "streaming", "usage", "output cap", "structured output", "tool call", "price", "window"]
    assert [finding["check"] for finding in findings] == [*checks, "judge"]
    assert findings[-1]["detail"] == "fit to judge: it caught 3 of 3 faults and kept 3 of 3 true claims"


@pytest.mark.parametrize(
    ("judge", "told"),
    [
        (judging(judges.agreeable), "3 of 3 times, the verifying call misjudged a test sentence"),
        (believing(*TRUE, TRIALS[0].false), "it caught 2 of 3 faults and kept 3 of 3"),
        (believing(*TRUE[1:]), "it caught 3 of 3 faults and kept 2 of 3"),
        (Refuse(401, "Incorrect key"), "failed with model_auth"),
    ],
)
def test_a_judge_that_is_not_fit_fails_and_is_told_what_to_do(judge, told):
    with Provider(judge) as provider:
        code, faults, [finding] = doctor("--judge", OPENAI, "--base-url", f"{provider.url}/v1")
    assert (code, faults) == (1, {"judge": "failed"})
    assert told in finding["detail"] and "--check local" in finding["detail"]


@pytest.mark.parametrize("change", [{}, {"reports_usage": False}, {"streams": False}], ids=str)
def test_a_server_that_ignores_the_cap_fails(change):
    with Provider(lambda exchange: replace(able(exchange), **change), obeys=()) as provider:
        code, faults, _ = examine(provider)
    assert (code, faults["output cap"]) == (1, "failed")


def test_a_server_that_adds_a_long_prompt_of_its_own_fails():
    with Provider(able, tokenize=lambda text: split_words(text) + ["x"] * 500 * ("im_start" in text)) as provider:
        code, faults, _ = examine(provider)
    assert (code, faults["usage"]) == (1, "failed")


def test_what_a_weak_server_lacks_is_a_warning():
    with Provider(Say("Grass is green.", reports_usage=False, streams=False)) as provider:
        code, faults, _ = examine(provider)
    lacking = ["streaming", "usage", "output cap", "structured output", "tool call", "price", "judge"]
    assert (code, faults) == (0, dict.fromkeys(lacking, "warning"))


def test_a_refused_parameter_is_left_out_as_it_would_be_in_a_run():
    with Provider(Refuse(400, "temperature is not supported"), able) as provider:
        assert examine(provider)[:2] == (0, {"price": "warning"})


def test_a_wrong_key_fails_at_the_first_call():
    with Provider(Refuse(401, "Incorrect \x1b[2Jkey")) as provider:
        result = CliRunner().invoke(application(), ["doctor", "--model", OPENAI, "--base-url", f"{provider.url}/v1"])
    assert (result.exit_code, len(provider.exchanges)) == (1, 1)
    assert result.stdout.split()[:2] == ["failed", "reply"]
    assert "check that OPENAI_API_KEY is right" in result.stdout and "\x1b[2J" not in result.stdout


def test_a_server_that_never_finishes_fails():
    with Provider(Say(fault="stall")) as provider:
        code, _, [finding] = examine(provider, "--max-seconds", 1)
    assert code == 1 and "wait longer with --max-seconds" in finding["detail"]


def test_a_base_url_needs_a_model():
    with pytest.raises(UsageError, match="name one with --model"):
        doctor("--base-url", "http://127.0.0.1:8000")


def test_without_a_model_it_checks_the_local_models_the_store_and_the_index(handbook_store, tmp_path):
    code, faults, findings = doctor("--store", shutil.copytree(handbook_store, tmp_path / "store"))
    assert (code, faults) == (0, {})
    assert [found["check"] for found in findings] == [
        "embedder",
        "reranker",
        "reader",
        "checker",
        "draft checker",
        "store",
        "index",
    ]


def test_having_no_store_yet_is_a_warning_and_makes_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctor()[:2] == (0, {"store": "warning"})
    assert not list(tmp_path.iterdir())


def test_a_named_store_that_is_missing_fails(tmp_path):
    assert doctor("--store", tmp_path / "nowhere")[:2] == (1, {"store": "failed"})
