"""Runs traces and scenarios as tests, in the folders that `cragline_folders` names.

pytest loads this in every project that has cragline installed, so nothing else is imported until such a test is met.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.evals import Scenario


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("cragline_folders", "Folders of cragline traces (.jsonl) and scenarios (.yaml).", type="paths")
    parser.addini("cragline_agent", "The agent, as module:name. Traces are replayed with its settings.")
    parser.addini("cragline_trials", "How often each scenario is played. All must pass.", default="1")
    parser.addini("cragline_allow_writes", "Call the real write tools.", type="bool", default=False)
    parser.addoption("--cragline-update", action="store_true", help="Record again the cragline traces that differ.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_ours = file_path.suffix in (".jsonl", ".yaml", ".yml") or file_path.name.endswith("scenarios.py")
    folders = parent.config.getini("cragline_folders") if is_ours else []
    if any(file_path.resolve().is_relative_to(folder.resolve()) for folder in folders):
        return _File.from_parent(parent, path=file_path)
    return None


class _File(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        if self.path.suffix == ".jsonl":
            yield _Item.from_parent(self, name="replay", run=partial(_replay, self.path, self.config))
            return
        from cragline.evals.loading import load

        try:
            scenarios = load(self.path)
        except UsageError as error:
            raise self.CollectError(str(error)) from error
        for one in scenarios:
            yield _Item.from_parent(self, name=one.name, run=partial(_play, one, self.path, self.config))


class _Item(pytest.Item):
    def __init__(self, *, run: Callable[[], str | None], **node: Any) -> None:
        super().__init__(**node)
        self._run = run

    def runtest(self) -> None:
        try:
            wrong = self._run()
        except UsageError as error:
            wrong = str(error)
        if wrong:
            pytest.fail(wrong, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"


def _replay(trace: Path, config: pytest.Config) -> str | None:
    """With the recorded settings, a change to the application's own prompt or threshold could fail no test."""
    from cragline.traces.replay import accept, replay

    if spec := config.getini("cragline_agent"):
        from cragline.cli.loading import load_object
        from cragline.evals.sandbox import staged

        with staged(load_object(spec, flag="cragline_agent")) as (agent, _):
            result = replay(trace, settings=agent.settings)
    else:
        result = replay(trace)
    updated = config.getoption("cragline_update") and accept(result, trace)
    return None if result.same or updated else result.difference


def _play(scenario: "Scenario", suite: Path, config: pytest.Config) -> str:
    from cragline.cli.loading import load_object
    from cragline.evals import evaluate, tables

    agent, trials, writes = (config.getini(f"cragline_{name}") for name in ("agent", "trials", "allow_writes"))
    if not agent or not str(trials).isdecimal():
        raise UsageError("Scenarios need cragline_agent = module:name, and a whole number if cragline_trials is set.")
    report = evaluate(load_object(agent, flag="cragline_agent"), [scenario], trials=int(trials), allow_writes=writes)
    again = tables.reproducing(suite, agent=agent, allow_writes=writes)
    lines = [
        line for title, trial in tables.first_failures(report) for line in (title, *tables.explained(trial, again))
    ]
    return "\n".join(lines if len(report.trials) == report.planned else [*lines, *report.notes])
