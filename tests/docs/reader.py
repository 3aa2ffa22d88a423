"""Someone who follows a page from top to bottom, in a folder of their own."""

import io
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from contextlib import closing, nullcontext, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from cragline import Agent, Config, Knowledge
from cragline.cli import main
from cragline.evals.loading import load
from cragline.storage.database import Database
from cragline.storage.runs import Runs
from tests.docs import not_run
from tests.docs.pages import RUN, commands, shows


class Reader:
    """`addresses` maps a pattern for each address in the manual to a function that gives its stand-in's."""

    def __init__(self, addresses, pytest_config):
        self._addresses, self._pytest_config = addresses, pytest_config
        self._names = {"__name__": "manual"}

    def follow(self, block):
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text, encoding="utf-8")
        match block.language:
            case "python":
                self._python(block)
            case "sh" | "console":
                for command in commands(block):
                    self._command(command)
            case "toml" if str(block.file).endswith("cragline-rights.toml"):
                pass  # the page's next ingestion reads it
            case "toml":
                self._settings(block.text)
            case "yaml":
                assert load(_saved(block.text, "shown.yaml"))
            case "json":
                for server in json.loads(block.text).get("mcpServers", {}).values():
                    not_run.cragline_takes(server["args"])
            case "jsonl":
                assert all(json.loads(line) for line in block.text.splitlines())
            case _:
                listed = block.text.lstrip().startswith(tuple(not_run.BLOCKS))
                assert block.file or listed, "This block is neither run nor listed in tests/docs/not_run.py."

    def _python(self, block):
        with redirect_stdout(io.StringIO()) as printed, _no_run_fails(unless=".reason" in block.text):
            if block.file:
                runpy.run_path(block.file)
            else:
                exec(compile(self._local(block.text), block.place, "exec"), self._names)
        _compare(block.output, printed.getvalue())

    def _settings(self, text):
        if options := tomllib.loads(text).get("tool", {}).get("pytest", {}).get("ini_options"):
            for name in options:
                self._pytest_config.getini(name)
        else:
            with Knowledge(".cragline") as knowledge:
                Config.load(_saved(text, "shown.toml")).agent(knowledge)

    def _command(self, command):
        if pattern := not_run.excuse(command.line):
            _, check = not_run.COMMANDS[pattern]
            check(shlex.split(command.line, comments=True))
        elif kept := re.match(r"export (\w+)=\$\((.*)\)", command.line):
            status, printed = self._run(kept[2], errors=io.StringIO())
            assert status == 0
            os.environ[kept[1]] = printed.strip()
        else:
            status, printed = self._run(command.line)
            assert status == command.status, f"`{command.line}` exited {status}:\n{printed}"
            _compare(command.output, printed)

    def _run(self, line, errors=None):
        line = self._local(line)
        words = [os.path.expandvars(word) for word in shlex.split(line, comments=True) if word != "&"]
        if words[0] in ("echo", "mkdir", "curl"):
            assert words[0] != "curl" or "127.0.0.1:" in line, f"`{line}` would leave the test."
            done = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
            return done.returncode, done.stdout
        variables = dict(word.split("=", 1) for word in words if re.match(r"[A-Z_]+=", word))
        if words[0] == "export":
            os.environ.update(variables)
            return 0, ""
        words = words[len(variables) :]
        assert words[0] == "cragline", f"`{line}` is neither run nor listed in tests/docs/not_run.py."
        with patch.dict(os.environ, variables):
            return _cragline(words, errors)

    def _local(self, text):
        for pattern, stand_in in self._addresses.items():
            text = re.sub(pattern, lambda _, stand_in=stand_in: stand_in(), text)
        return text.replace(RUN, _latest_run()) if RUN in text else text


def _no_run_fails(unless):
    """A failed run is an answer and raises nothing, so an example that only prints one would pass."""
    ask = Agent.ask

    def asking(*given, **named):
        answer = ask(*given, **named)
        assert answer.status not in ("failed", "out_of_budget"), f"The run ended {answer.status}: {answer.reason}"
        return answer

    return nullcontext() if unless else patch.object(Agent, "ask", asking)


def _cragline(words, errors):
    printed = io.StringIO()
    with patch.object(sys, "argv", words), redirect_stdout(printed), redirect_stderr(errors or printed):
        try:
            main()
        except SystemExit as ended:
            return ended.code, printed.getvalue()


def _latest_run():
    with closing(Database(".cragline", create=False)) as database:
        return Runs(database).latest("default", limit=1)[0].id


def _saved(text, name):
    Path(name).write_text(text, encoding="utf-8")
    return name


def _compare(shown, printed):
    assert not shown or shows(shown, printed), f"The page shows:\n{shown}\nand this was printed:\n{printed}"
