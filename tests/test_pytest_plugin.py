import subprocess
import sys

import pytest

from cragline import Agent, Settings, Trace

SUITE = (
    "- {name: greets, ask: Hello!, expect: {facts: hello}}\n- {name: is rude, ask: Hello!, expect: {facts: go away}}"
)


@pytest.fixture
def project(tmp_path):
    def run(files, *more):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        # The plugin is found by its entry point, and the machine's other plugins are left out.
        flags = ["-q", "-Werror", "--disable-plugin-autoload", "-p", "cragline", "--continue-on-collection-errors"]
        command = [sys.executable, "-c", "import cragline, pytest; pytest.main()", *flags, *more]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    return run


def test_traces_and_scenarios_run_as_tests(project, tmp_path):
    agent = Agent(store=tmp_path / "store")
    trace = agent.trace(agent.ask("Hello!").run_id)
    changed = type(trace)(trace.opening, trace.entries, trace.answer.replace(text="Hi."))
    earlier = Agent(store=tmp_path / "store", settings=Settings(wording={"greeting": "Howdy!"}))

    printed = project(
        {
            "pytest.ini": "[pytest]\ncragline_folders = runs\ncragline_agent = bot:agent\ncragline_trials = 2",
            "bot.py": "from cragline import Agent\nagent = Agent()",
            "runs/same.jsonl": trace.dumps(),
            "runs/changed.jsonl": changed.dumps(),
            "runs/other-settings.jsonl": earlier.trace(earlier.ask("Hello!").run_id).dumps(),
            "runs/suite.yaml": SUITE,
            "runs/misspelt.yaml": "- {name: a, aks: b}",
            "elsewhere.yaml": SUITE,
        }
    )

    assert "3 failed, 2 passed, 1 error" in printed
    assert "- text: Howdy!" in printed
    assert "FAILED runs/changed.jsonl::replay" in printed
    assert "is rude: 2 of 2 failed" in printed
    assert "--agent bot:agent --only 'is rude' --seed 0" in printed
    assert "misspelt.yaml, line 1: `aks` is not a key here" in printed


def test_a_trace_of_another_release_passes_on_its_answer_and_a_flag_accepts_a_change(project, tmp_path):
    agent = Agent(store=tmp_path / "store")
    trace = agent.trace(agent.ask("Hello!").run_id)
    older = trace.opening.replace(version="0.0.1")
    files = {
        "pytest.ini": "[pytest]\ncragline_folders = runs",
        "runs/same.jsonl": Trace(older, trace.entries, trace.answer.replace(path=("gone",))).dumps(),
        "runs/changed.jsonl": Trace(older, trace.entries, trace.answer.replace(text="Hi.")).dumps(),
    }

    printed = project(files)

    assert ("1 failed, 1 passed" in printed, "another release, cragline 0.0.1" in printed) == (True, True)
    assert "2 passed" in project({}, "--cragline-update")
    assert Trace.load(tmp_path / "runs/changed.jsonl").answer.text == trace.answer.text


def test_a_project_that_does_not_use_it_is_left_alone(project):
    test = (
        "import sys\n"
        "def test_it():\n"
        "    assert 'cragline.pytest_plugin' in sys.modules\n"
        "    assert not {'pydantic', 'yaml', 'langgraph', 'cragline.evals'} & set(sys.modules)"
    )

    printed = project({"pytest.ini": "[pytest]", "test_it.py": test, "suite.yaml": SUITE, "data.jsonl": "{}"})

    assert printed.splitlines()[-1].startswith("1 passed in")
