import difflib
import inspect
import re
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from typer.testing import CliRunner

from cragline.cli import application
from tests.surface import MODULES, SNAPSHOT, Python, surface

ROOT = Path(__file__).parent.parent


def test_the_public_surface_is_the_one_that_was_promised():
    promised, found = SNAPSHOT.read_text(encoding="utf-8").splitlines(), surface().splitlines()

    difference = "\n".join(difflib.unified_diff(promised, found, "promised", "found", lineterm=""))

    assert not difference, (
        f"{difference}\n\nA line with - may break a released program: bring it back. A line with + must be kept for "
        "good: if that is meant, run `python -m tests.surface`, and commit tests/surface.txt."
    )


def test_every_public_class_and_function_has_a_docstring():
    python = Python()
    list(python.lines())

    def is_described(value):
        own = value.__doc__ if isinstance(value, type) else inspect.getdoc(value)
        return bool(own) and not own.startswith(f"{getattr(value, '__name__', '')}(")  # a dataclass's made-up one

    assert len(python.listed) > 200
    assert [name for name, value in python.listed.items() if not is_described(value)] == []


def test_the_docs_and_examples_name_nothing_else():
    files = [
        ROOT / "README.md",
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("examples/**/*.md"),
        *ROOT.glob("examples/**/*.py"),
    ]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    public = {*MODULES, *(f"{module}.{name}" for module in MODULES for name in import_module(module).__all__)}
    inner = "|".join(path.stem for path in (ROOT / "cragline").iterdir())

    imports = re.findall(r"from (cragline[\w.]*) import (\([^)]*\)|[\w, ]+)", text)
    named = {f"{module}.{name}" for module, names in imports for name in re.findall(r"(?<!as )\b(?!as\b)\w+", names)}
    named |= set(re.findall(rf"\bcragline\.(?:{inner})\b(?:\.\w+)?", text))

    assert named - public == set()


def test_the_version_is_told_even_when_the_settings_are_broken():
    told = CliRunner().invoke(application(), ["--version"], env={"CRAGLINE_NO_SUCH_SETTING": "1"})

    assert (told.exit_code, told.output) == (0, f"cragline {version('cragline')}\n")


def test_the_help_is_whole_and_imports_no_heavy_library():
    script = "import atexit, sys, cragline.cli as cli; atexit.register(lambda: print('|', *sys.modules)); cli.main()"

    printed = subprocess.run(
        [sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True
    ).stdout

    shown, _, loaded = printed.rpartition("|")
    assert "ingest" in shown and "..." not in shown.partition("Commands:")[2]
    assert not {"langgraph", "langchain_core", "onnxruntime", "sqlalchemy", "numpy", "qdrant_client"} & set(
        loaded.split()
    )
