"""Both promises hold for every corpus after the kinds of change that a later release will make."""

import re
import shutil
import subprocess
import sys

from tests.corpus.record import HERE

ROOT = HERE.parents[1]
ONE_MORE_CALL = "    await step.call(__import__('cragline.runtime.calls').runtime.calls.spelling('', turn.principal))\n"
#: What is changed: where, and to what.
CHANGES = {
    "the prompts": (r"^    (act|generate): str = \($", r'\g<0> "Be brief. "'),
    "a default": (r"rerank_tokens: int = Field\(default=\d+", r"\g<0> + 1"),
    "a request's fields": (r"^class (ChatRequest|Message)\(Record\):$", r"\g<0>\n    added: float = 0.5"),
    "the calls in route": (r"^async def route\(.*:\n", rf"\g<0>{ONE_MORE_CALL}"),
}
PROMISES = "replays_to_its_answer or paused_run_is_approved or crashed_runs"


def test_traces_replay_and_runs_go_on_after_a_prompt_a_default_a_field_and_a_call_have_changed(tmp_path):
    only_code = shutil.ignore_patterns("__pycache__", "*.md", "*.json")
    shutil.copytree(ROOT / "cragline", tmp_path / "cragline", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in "tests/corpus", "tests/formats", "benchmarks", "examples":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=None if "corpus" in folder else only_code)
    made = set()
    for file in (tmp_path / "cragline").rglob("*.py"):
        for name, (where, change) in CHANGES.items():
            code, count = re.subn(where, change, file.read_text(encoding="utf-8"), flags=re.MULTILINE)
            if count:
                file.write_text(code, encoding="utf-8")
                made.add(name)
    assert made == set(CHANGES)

    run = "import sys, pytest, cragline; print(cragline.__file__); sys.exit(pytest.main())"
    flags = ["-q", "--disable-plugin-autoload", "tests/corpus", "-k", PROMISES]
    done = subprocess.run([sys.executable, "-c", run, *flags], cwd=tmp_path, capture_output=True, text=True)

    assert (done.returncode, done.stdout.startswith(str(tmp_path))) == (0, True), done.stdout + done.stderr
