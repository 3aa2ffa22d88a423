"""`ask` and `chat`, as a person at a terminal meets them."""

import io
import json
import sys
from types import SimpleNamespace

import pytest

from cragline import Agent, Settings, tool
from cragline.cli import main
from tests.bank import calls, in_turn
from tests.conftest import HANDBOOK

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."


@pytest.fixture
def cragline(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, typed=""):
        monkeypatch.setattr(sys, "argv", ["cragline", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main()
        return (ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def store(handbook):
    return "--store", handbook.database.folder


def test_one_command_answers_from_a_folder(cragline):
    code, out, err = cragline("ask", LEAVE, "--docs", HANDBOOK)

    assert (code, out.splitlines()[0]) == (0, TRUE)
    assert "[1] handbook/leave.md · Leave and time off > Parental leave" in out
    assert "answered" in err


@pytest.mark.parametrize("command", ["ask", "search"])
def test_what_a_windows_pipe_cannot_carry_is_escaped(cragline, monkeypatch, tmp_path, command):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/office.md").write_text("# Office\n\nThe Polish office is in Łódź, above a café.", "utf-8")
    cragline("ingest", "docs")
    monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))

    code, *_ = cragline(command, "Where is the Polish office?")

    assert code == 0
    assert r"\u0141ód\u017a, above a café" in pipe.buffer.getvalue().decode("cp1252")


def test_a_refusal_exits_zero(cragline, store):
    code, out, _ = cragline("ask", "Does the company pay for a gym membership?", "--json", *store)

    assert (code, json.loads(out)["status"]) == (0, "abstained")


def test_a_batch_prints_one_line_a_row_and_uses_history(cragline, store, tmp_path):
    history = [{"role": "user", "content": "What is the hotel limit in London?"}]
    rows = [{"_id": "a", "text": LEAVE}, {"_id": "b", "text": "And in Edinburgh?", "metadata": {"history": history}}]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))

    first, second = map(json.loads, cragline("ask", "--batch", "rows.jsonl", *store)[1].splitlines())

    assert (first["id"], first["text"], second["id"]) == ("a", TRUE, "b")
    assert "£150" in second["text"]


def test_a_run_is_exported_and_replayed(cragline, store):
    run_id = json.loads(cragline("ask", LEAVE, "--json", *store)[1])["run_id"]

    assert cragline("trace", "export", run_id, "-o", "run.jsonl", *store)[0] == 0
    assert cragline("replay", "run.jsonl")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--batch"),
        ([" "], "empty"),
        (["why " * 9999], "limit"),
        ([LEAVE], "cragline ingest"),
        (["--batch", "rows.jsonl", "--thread", "t"], "--thread"),
        ([LEAVE, "--store", "postgresql://u:secret@127.0.0.1:port/x"], "write it like postgresql://user"),
        ([LEAVE, "--docs", "missing"], "missing"),
        ([LEAVE, "--max-tokens", "-1"], "--max-tokens"),
        ([LEAVE, "--max-seconds", "nan"], "--max-seconds"),
        ([LEAVE, "--base-url", "http://127.0.0.1:1"], "--model"),
        ([LEAVE, "--model", "ollama:x", "--price", "cheap"], "--price"),
        ([LEAVE, "--model", "nobody:x"], "nobody"),
    ],
)
def test_a_mistake_gets_one_sentence_and_leaves_nothing_behind(cragline, tmp_path, arguments, cause):
    code, out, err = cragline("ask", *arguments)

    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not list(tmp_path.iterdir())


def test_a_documents_text_cannot_drive_the_terminal(cragline, tmp_path):
    (tmp_path / "door.txt").write_text("The office door code is [red]4821[/red] \x1b[2J from Monday.")

    out = cragline("ask", "What is the office door code?", "--docs", "door.txt")[1]

    assert "[red]4821" in out
    assert "\x1b" not in out


def test_chat_follows_up_and_starts_over(cragline, store):
    typed = "What is the hotel limit in London?\n\nAnd in Manchester?\n/new\nThanks!\n"

    code, out, _ = cragline("chat", *store, typed=typed)

    assert code == 0
    assert out.index("£190") < out.index("£130") < out.index("welcome")


def test_chat_shows_a_customer_no_raw_record(cragline, knowledge, monkeypatch):
    @tool(effect="read")
    def find_order(order_id: str) -> dict:
        """Look up an order."""
        return {"status": "Order A17 was shipped on 3 May.", "address": "9 Elm Road"}

    model = in_turn(calls("find_order", order_id="A17"), "Order A17 was shipped on 3 May.")
    agent = Agent(knowledge, model, tools=[find_order], settings=Settings(wording={"record": "Your account"}))
    monkeypatch.setitem(sys.modules, "shop", SimpleNamespace(agent=agent))

    _, out, err = cragline("chat", "--agent", "shop:agent", typed="Where is order A17?\n")

    assert "3 May [1].\n\n[1] Your account\n" in out
    assert not any(raw in out + err for raw in ("find_order", "status", "Elm"))


def test_a_row_that_cannot_be_asked_is_named(cragline, tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"_id": "q7", "text": "why " * 9999}))

    assert "Row q7 of rows.jsonl: The question has" in cragline("ask", "--batch", "rows.jsonl")[2]


def test_a_store_that_fails_after_it_has_opened_gets_one_sentence(cragline, knowledge):
    with knowledge.database.write() as connection:
        connection.exec_driver_sql("DROP TABLE journal")

    code, _, err = cragline("ask", "Thanks!", "--json", "--store", knowledge.database.folder)

    assert (code, err) == (1, "cragline: The store failed (no such table: journal); `cragline doctor` checks it.\n")
