import pytest

from cragline import Agent, Knowledge, Settings
from tests.docs import not_run
from tests.docs.pages import PAGES, ROOT, blocks, commands, name_of, shows


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_page_can_be_followed_as_it_is_written(page, reader):
    for block in blocks(page):
        try:
            reader.follow(block)
        except Exception as error:
            error.add_note(f"In the block at {block.place}")
            raise


@pytest.mark.parametrize("page", [ROOT / "docs" / "checking.md"], ids=name_of)
def test_the_stand_in_model_is_trusted_as_a_judge(page, reader):
    agent = Agent(Knowledge(".cragline"), "openai:gpt-4o-mini", settings=Settings(editing={"judge_checks_all": True}))

    answer = agent.ask("How often are laptops replaced?")

    assert (answer.text, answer.usage.model_calls) == ("Laptops are replaced every three years [1].", 2)
    assert answer.cuts == ()


BROKEN = {
    "python": ("from cragline import Agnet", "cannot import"),
    "python, with other output": ("print('1.5 kg')\n```\n```text\n2.5 kg", "The page shows"),
    "python, with a failed run": (
        "from cragline import Agent, Settings, testing\n"
        "with testing.FaultSchedule([{'kind': 'outage', 'at': 'search'}]):\n"
        "    print(Agent(settings=Settings(retry={'attempts': 1})).ask('What is leave?').text)",
        "ended failed",
    ),
    "console": ("$ cragline --version\ncragline 0.0", "The page shows"),
    "sh": ("cragline settings --all", "exited 2"),
    "sh, which should fail": ("cragline --version    # exits 1", "exited 0"),
    "sh, with another program": ("ls", "neither run nor listed"),
    "sh, with no such extra": ('pip install ".[gpu]"', "gpu"),
    "sh, with no such package": ("pip install cragline", "cragline"),
    "sh, with no such target": ("make docs", "docs"),
    "sh, with half of a script's flag": ("python benchmarks/checker.py DATA --cach FOLDER", "--cach"),
    "sh, with no such flag": ("cragline eval DATA --first 5", "has no --first"),
    "toml": ("[budget]\nmax_token = 5", "max_token"),
    "yaml": ("- {name: a, ask: b, expect: {fact: c}}", "fact"),
    "json": ('{"mcpServers": {"a": {"args": ["mcp", "--role", "b"]}}}', "has no --role"),
    "text": ("Anything.", "neither run nor listed"),
}


@pytest.mark.parametrize("page", PAGES[:1], ids=name_of)
def test_a_broken_example_of_any_kind_fails(page, reader, tmp_path):
    for kind, (text, complaint) in BROKEN.items():
        (broken := tmp_path / "broken.md").write_text(f"```{kind.partition(',')[0]}\n{text}\n```\n", encoding="utf-8")
        [block] = blocks(broken)
        with pytest.raises(Exception, match=complaint):
            reader.follow(block)


def test_nothing_is_excused_that_the_manual_no_longer_shows():
    every = [block for page in PAGES for block in blocks(page)]
    lines = [command.line for block in every if block.language in ("sh", "console") for command in commands(block)]

    assert not_run.COMMANDS.keys() - set(map(not_run.excuse, lines)) == set()
    assert [start for start in not_run.BLOCKS if not any(one.text.lstrip().startswith(start) for one in every)] == []


@pytest.mark.parametrize(
    ("printed", "matches"),
    [
        ("16 weeks [1].\n\nanswered · 12.3 s · run 5f1c0a9b\n", True),
        ("15 weeks [1].\n\nanswered · 0.4 s · run 5f1c0a9b\n", False),
        ("16 weeks [1].\n\nanswered · 0.4 s · run 5f1c0a9b\nTraceback", False),
    ],
)
def test_shown_output_is_held_to_all_but_its_times_and_ids(printed, matches):
    assert shows("16 weeks …\nanswered · 0.4 s · run 12c42f\n", printed) is matches
