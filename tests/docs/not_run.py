"""All that the manual shows and the tests do not run, each with its reason and with what is checked instead."""

import re
import tomllib

import yaml
from typer.main import get_command

from cragline.cli import application
from tests.docs.pages import ROOT

#: By how they begin.
BLOCKS = {
    "reserve budget →": "a diagram",
    "---\nconfig:": "the graph's own drawing, which test_references.py compares",
    "draft ─►": "a diagram",
    "POST /chat": "a diagram, whose spans tests/telemetry checks",
}


def cragline_takes(words):
    """The command exists, and has every flag."""
    command = get_command(application())
    for word in words:
        if word.startswith("-"):
            flags = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
            assert word.partition("=")[0] in {*flags, "--help"}, f"cragline {command.name} has no {word}"
        elif inner := getattr(command, "commands", None):
            assert word in inner, f"{command.name or 'cragline'} has no command {word}"
            command = inner[word]


def _command(words):
    cragline_takes(words[1:])


def _extras(words):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for listed in re.findall(r"\[(.*?)]", words[-1]):
        assert set(listed.split(",")) <= project["optional-dependencies"].keys(), f"{listed} names no extra"
    assert words[-1].partition("[")[0] in (".", f"cragline-{project['version']}-py3-none-any.whl"), words[-1]


def _target(words):
    assert re.search(rf"^{words[1]}:", (ROOT / "Makefile").read_text(), re.MULTILINE), f"no target {words[1]}"


def _script(words):
    name = words[2].replace(".", "/") if words[1:2] == ["-m"] else words[words[0] == "python"]
    file = next(path for path in (ROOT / f"{name}.py", ROOT / name / "__main__.py", ROOT / name) if path.is_file())
    for flag in (word for word in words if word.startswith("--")):
        assert f'"{flag}"' in file.read_text(), f"{name} has no {flag}"


def _compose(words):
    services = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]
    if "run" in words:
        cragline_takes(words[words.index("worker") + 1 :])
    assert words[-1].startswith("-") or set(words) & services.keys()


def _served_example(words):
    assert (ROOT / "examples" / "langgraph_server" / (words[1] if words[0] == "python" else "langgraph.json")).is_file()


def _paths(words):
    assert all((ROOT / word).exists() for word in words[1:] if "/" in word or word == "deploy")


COMMANDS = {
    r"pip install ": ("it needs a package registry; test_wheel.py builds the wheel", _extras),
    r"make ": ("it installs packages, or is what runs this", _target),
    r"\.ci/run": ("it is what runs this", _paths),
    r"cd deploy$": ("it is for Docker", _paths),
    r"cd examples/langgraph_server$": ("it is for LangGraph's server", _paths),
    r"(python auth\.py|langgraph dev) ": ("tests/examples/test_langgraph_server.py runs them", _served_example),
    r"docker compose ": ("CI has no Docker", _compose),
    r"(python (-m )?)?benchmarks[./]": ("it takes minutes, and most need data sets or Ollama", _script),
    r"JUDGE=FOLDER python SHARED/": ("it comes with the data sets, and needs a judge's replies", lambda words: None),
    r"python -m examples\.support_bot": ("tests/examples/test_support_bot.py runs its tour", _script),
    r"cragline .*\bDATA\b": ("it needs a data set", _command),
    r"\S+ cragline prepare": (
        "it downloads the models again; tests/cli/test_prepare.py runs it",
        lambda w: _command(w[1:]),
    ),
    r"cragline doctor --qdrant": ("tests/knowledge/test_server.py runs it, against the same stand-in", _command),
}


def excuse(line):
    """The pattern that lists this command, if one does."""
    return next((pattern for pattern in COMMANDS if re.match(pattern, line)), None)
