import json
import sys

import pytest

from cragline.cli import main
from tests.knowledge.stores import write


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in the test's folder, and gives its exit status, output and error output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cragline", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


def found(output):
    return [hit["doc_id"] for hit in json.loads(output)["hits"]]


def test_a_document_goes_in_is_found_is_shown_and_is_forgotten(run, tmp_path):
    write(tmp_path, {"hr/pay.md": "# Pay\n\n[bold]Salaries[/bold] are paid \x1b[2Jmonthly.", "hr/scan.pdf": "broken"})
    asker = ("--tenant", "acme", "--roles", "hr,it")

    status, output, errors = run("ingest", "hr", "--tenant", "acme", "--roles", "hr")
    assert (status, "1 added" in output, "scan.pdf" in errors) == (1, True, True)

    assert found(run("search", "salary", "--json", *asker)[1]) == ["hr/pay.md"]
    assert run("search", "salary", "--json", "--tenant", "acme")[:2] == (0, '{"hits": []}\n')
    for shown in (run("search", "salary", *asker)[1], run("docs", "show", "hr/pay.md", *asker)[1]):
        assert "[bold]Salaries[/bold]" in shown
        assert "\x1b" not in shown
    assert run("docs", "--tenant", "acme")[1:] == ("", "Not shown: 1 restricted; add --roles, --user or --all.\n")
    assert run("docs", "list", *asker)[1].startswith("hr/pay.md\tv1\t")
    assert json.loads(run("docs", "--all", "--json", "--tenant", "acme")[1])["documents"][0]["roles"] == ["hr"]
    assert run("docs", "show", "hr/pay.md", "--tenant", "acme")[0] == 2

    assert run("reindex", "--chunking", "fixed")[0] == 0
    assert run("forget", "hr/pay.md", "--tenant", "acme") == (0, "Documents erased: 1. Runs erased: 0.\n", "")
    assert found(run("search", "salary", "--json", *asker)[1]) == []


def test_where_filters_on_values_and_bounds(run, tmp_path):
    rows = [
        {"_id": f"r{year}", "text": f"Report of {year}.", "metadata": {"year": year}} for year in (2023, 2024, 2025)
    ]
    write(tmp_path, {"rows.jsonl": "\n".join(map(json.dumps, rows))})
    assert run("ingest", "rows.jsonl")[0] == 0
    assert found(run("search", "report", "--json", "--where", "year>2023", "--where", "year<=2024")[1]) == ["r2024"]
    assert len(found(run("search", "report", "--json", "--where", "year=2023", "--where", "year=2025")[1])) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_batch_prints_one_line_a_row(run, knowledge, tmp_path, encoding):
    rows = [{"_id": "q1", "text": "parental leave", "metadata": {"answers": ["x"]}}, {"_id": "q2", "text": "refunds"}]
    (tmp_path / "q.jsonl").write_bytes(("\r\n\r\n".join(map(json.dumps, rows))).encode(encoding))
    lines = run("search", "--batch", "q.jsonl", "-k", 1, "--store", "store")[1].splitlines()
    assert [(json.loads(line)["id"], *found(line)) for line in lines] == [
        ("q1", "handbook/leave.md"),
        ("q2", "handbook/refunds.txt"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "leave"], "There is no store at"),
        (["docs"], "There is no store at"),
        (["forget", "a"], "There is no store at"),
        (["reindex"], "There is no store at"),
        (["ingest", ".", "missing"], "missing does not exist"),
        (["search"], "Give either a query or --batch"),
        (["search", "leave", "--where", "year"], "write KEY=VALUE"),
        (["search", "--batch", "none.jsonl"], "none.jsonl cannot be opened"),
        (["search", "--batch", "broken.jsonl"], "Line 2 of broken.jsonl is not a JSON object"),
        (["search", "--batch", "blank.jsonl"], 'Line 1 of blank.jsonl has no "text"'),
        (["search", "--batch", "history.jsonl"], "history that cannot be read"),
    ],
)
def test_a_mistake_gets_one_sentence_and_makes_no_store(run, tmp_path, arguments, message):
    history = '{"text": "a", "metadata": {"history": ["hi"]}}'
    write(tmp_path, {"broken.jsonl": '{"text": "a"}\n{"te', "blank.jsonl": '{"text": " "}', "history.jsonl": history})
    status, output, errors = run(*arguments)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert not (tmp_path / ".cragline").exists()


def test_an_operator_sees_who_may_read_what_would_widen_and_why(run, tmp_path):
    rules = '[rules]\nhr = { roles = ["hr"] }\n'
    co = write(tmp_path / "co", {"cragline-rights.toml": rules, "hr/pay.md": "Salaries are paid on the last Friday."})
    assert run("ingest", "co", "--dry-run")[0] == 0
    assert not (tmp_path / ".cragline").exists()
    run("ingest", "co")
    assert "  hr  hr (declared in cragline-rights.toml)" in run("rights")[1]
    assert run("rights", "co/hr/pay.md")[1].splitlines() == [
        "co/hr/pay.md may be read by hr.",
        "  The nearest rule, co:hr, is for hr (declared in cragline-rights.toml).",
    ]
    (co / "hr/pay.md").rename(co / "pay.md")

    status, _, errors = run("ingest", "co", "--prune")

    assert (status, "Held back: co/pay.md is open to hr, not to everyone" in errors) == (1, True)
    assert "Would widen co/pay.md: from hr to everyone." in run("ingest", "co", "--widen", "--dry-run")[1]
    assert [one["held"] for one in json.loads(run("rights", "--json")[1])["documents"]] == [True]
    assert run("ingest", "co", "--widen")[0] == 0
    assert run("rights", "pay.md")[1].startswith("co/pay.md may be read by everyone.")
