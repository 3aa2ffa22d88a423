import json
import tomllib

import pytest
from typer.testing import CliRunner

from cragline import Agent, Budget, Config, Price, Principal, Settings, UsageError
from cragline.cli import application

FILE = """
instructions = "Sei höflich."
k = 4

[budget]
max_tokens = 5000
max_seconds = 20
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*words):
    return CliRunner().invoke(application(), words, catch_exceptions=False).stdout


def test_the_environment_lies_over_the_file_and_code_over_both(folder, monkeypatch):
    (folder / "cragline.toml").write_text(FILE)
    monkeypatch.setenv("CRAGLINE_BUDGET__MAX_TOKENS", "6000")
    monkeypatch.setenv("CRAGLINE_K", "5")
    monkeypatch.setenv("CRAGLINE_VARIANT", "2026")
    monkeypatch.setenv("CRAGLINE_PRICE", '{"input": 1, "output": 2}')
    monkeypatch.setenv("CRAGLINE_SERVER__ORIGINS", '["https://help.example.com"]')
    monkeypatch.setenv("CRAGLINE_MODEL", "")

    config = Config.load(k=6)

    assert config.budget == Budget(max_tokens=6000, max_seconds=20)
    assert (config.k, config.variant, config.price, config.model) == (6, "2026", Price(input=1, output=2), None)
    assert config.server.origins == ("https://help.example.com",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_any_other(folder, encoding):
    (folder / "cragline.toml").write_text(FILE, encoding=encoding, newline="\r\n")

    assert Config.load().instructions == "Sei höflich."


def test_variables_from_an_env_file_saved_on_windows_read_like_any_other(folder, monkeypatch):
    for name, value in {"STORE": "data", "MASK_CREDENTIALS": "False", "MODEL": ""}.items():
        monkeypatch.setenv(f"CRAGLINE_{name}", f"{value}\r")

    assert Config.load() == Config(store="data", mask_credentials=False)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "[budget]\nmax_token = 5",
            "no setting budget.max_token, which cragline.toml sets; did you mean budget.max_tokens",
        ),
        ("max_seconds = 5", "did you mean budget.max_seconds"),
        ("[server.jwt]\nisuer = 'me'", "did you mean server.jwt.issuer"),
        ("k = 0", "The setting k, from cragline.toml, is wrong: input should be greater"),
        ("budget = 5", "The setting budget, from cragline.toml, is wrong"),
        ("[judge]\nwindow = 5", "The setting judge.name, from cragline.toml, is wrong: field required"),
        ("judge = 5", "The setting judge, from"),
        ("[budget]\nmax_cost_usd = true", "budget.max_cost_usd, from cragline.toml, is wrong: give a finite number"),
        ("fallback_seconds = inf", "give a finite number"),
        ("[server]\norigins = 'https://example.com'", "should be a list"),
        (r'store = "C:\temp\new"', "put a Windows path in single quotes"),
        ("k = ", "cannot be read .*line 1|cannot be read .*end of document"),
    ],
)
def test_a_mistake_in_the_file_is_named(folder, text, said):
    (folder / "cragline.toml").write_text(text)

    with pytest.raises(UsageError, match=said):
        Config.load()


def test_a_variable_changes_one_option_of_a_technique_and_keeps_the_rest(folder, monkeypatch):
    (folder / "cragline.toml").write_text("[techniques.SelfRAG]\ndrafts = 2\n[techniques.FirstAndLast]")
    monkeypatch.setenv("CRAGLINE_TECHNIQUES__SELF_RAG__USEFUL", "0.5")
    monkeypatch.setenv("CRAGLINE_TECHNIQUES__SELF_RAG__RETRIEVE", "0")

    agent = Config.load().agent()
    chosen = agent.trace(agent.ask("Hello").run_id).opening.setup.techniques

    assert list(chosen.items()) == [("SelfRAG", {"drafts": 2, "useful": 0.5, "retrieve": 0}), ("FirstAndLast", {})]
    assert Config.load(techniques={}).techniques == {}


def test_a_misspelt_variable_is_an_error_and_those_of_kubernetes_are_not(folder, monkeypatch):
    for name, value in {"SERVICE_HOST": "10.0.0.1", "PORT": "tcp://10.0.0.1:80", "DB_PORT_80_TCP_PORT": "80"}.items():
        monkeypatch.setenv(f"CRAGLINE_{name}", value)
    assert Config.load() == Config()

    monkeypatch.setenv("CRAGLINE_BUDGET_MAX_TOKENS", "5")
    with pytest.raises(UsageError, match="CRAGLINE_BUDGET_MAX_TOKENS sets; did you mean CRAGLINE_BUDGET__MAX_TOKENS"):
        Config.load()


def test_a_named_file_must_exist_and_its_store_lies_beside_it(folder, monkeypatch):
    monkeypatch.setenv("CRAGLINE_CONFIG", "etc/bot.toml")
    with pytest.raises(UsageError, match=r"bot\.toml cannot be read"):
        Config.load()

    (folder / "etc").mkdir()
    (folder / "etc/bot.toml").write_text("store = 'data'")
    assert Config.load().store == "etc/data"


def test_no_secret_reaches_a_trace_the_help_or_the_printed_settings(folder, monkeypatch, handbook):
    monkeypatch.setenv("CRAGLINE_STORE", "postgresql://bot:hunter2/+@db.invalid/bot")
    monkeypatch.setenv("CRAGLINE_QDRANT", "https://hunter2@qdrant.invalid")
    monkeypatch.setenv("CRAGLINE_SERVER__JWT", json.dumps({"issuer": "me", "audience": "us", "secret": "hunter2" * 5}))
    agent = Agent(handbook, settings=Config.load())

    shown = [repr(agent.trace(agent.ask("Hello").run_id)), repr(Config.load()), run("ask", "--help"), run("settings")]

    assert "hunter2" not in "".join(shown)
    assert tomllib.loads(shown[-1])["store"] == "postgresql://bot:[masked]@db.invalid/bot"


def test_the_printed_settings_load_again(folder):
    (folder / "cragline.toml").write_text(run("settings"))

    assert Config.load() == Config()


def test_commands_use_the_configured_store_and_settings_and_flags_win(folder, knowledge):
    (folder / "cragline.toml").write_text("store = 'store'\n[wording]\ngreeting = 'Hallo!'\n[budget]\nmax_bytes = 1")

    assert json.loads(run("ask", "Hello", "--json"))["text"] == "Hallo!"
    assert "Hello" in run("trace", "list")
    assert json.loads(run("ask", "When are laptops replaced?", "--json"))["reason"] == "max_bytes"
    assert json.loads(run("ask", "When are laptops replaced?", "--json", "--max-bytes", "9000"))["reason"] is None


def test_a_changed_copy_is_checked_and_keeps_the_rest_of_a_group():
    settings = Settings(grading={"passages": 2}, k=4).replace(grading={"confident": 0.8}, variant="strict")

    assert settings == Settings(grading={"passages": 2, "confident": 0.8}, k=4, variant="strict")
    assert "enabled" not in settings.replace(cache={"by_meaning": True}).cache.model_fields_set
    assert Principal().replace(roles=["b", "a"]).roles == ("a", "b")
    for wrong in ({"kk": 4}, {"k": 0}, {"grading": {"confidant": 0.8}}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            settings.replace(**wrong)
