"""Models for a container that cannot download or write."""

import json
import os
import subprocess
import sys

from typer.testing import CliRunner

from cragline import Models
from cragline.cli import application
from cragline.models.encoders import settings
from tests.conftest import HANDBOOK


def files(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_a_prepared_cache_answers_with_downloads_off_and_is_not_written(tmp_path, monkeypatch):
    Models().warm()
    cache = tmp_path / "cache"
    (cache / "cragline-downloads" / "weights").mkdir(parents=True)
    (cache / "downloads").mkdir()  # the user's own
    # Building all four again would take a minute, so they come from the suite's own cache.
    (cache / "models").mkdir()
    for built in (settings.cache_folder() / "models").glob("*/"):
        (cache / "models" / built.name).symlink_to(built)
    monkeypatch.setenv("CRAGLINE_CACHE", str(cache))
    monkeypatch.setattr("cragline.models.encoders.encoder._loaded", {})

    assert CliRunner().invoke(application(), ["prepare"], catch_exceptions=False).exit_code == 0
    assert sorted(path.name for path in cache.iterdir()) == ["downloads", "models"]

    before, ask = files(cache), ["ask", "How many weeks of parental leave do I get?", "--docs", HANDBOOK, "--json"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    done = subprocess.run([sys.executable, "-m", "cragline", *ask], env=offline, cwd=tmp_path, capture_output=True)
    assert "16 weeks" in json.loads(done.stdout)["text"], done.stderr
    assert files(cache) == before
