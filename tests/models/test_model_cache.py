import os
import subprocess
import sys

import pytest

from cragline.models.encoders import precision, sources
from cragline.models.encoders.download import download
from cragline.models.local import Models

SCORE = "from cragline.models.local import Models; print(Models(reranker={!r}).reranker.score('ferry', ['A ferry.']))"


@pytest.fixture(scope="module")
def folder():
    return str(download(sources.source_of(sources.RERANKER)))


def offline(model, **variables):
    command, env = [sys.executable, "-c", SCORE.format(model)], os.environ | {"HF_HUB_OFFLINE": "1"} | variables
    return subprocess.Popen(command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_two_processes_build_at_once_in_silence_and_damage_is_repaired(folder, tmp_path):
    first, second = [run.communicate() for run in [offline(folder, CRAGLINE_CACHE=str(tmp_path)) for _ in range(2)]]
    assert first == second == (first[0], "")
    (weights,) = tmp_path.glob("models/*/weights.bin")
    weights.write_bytes(bytes(weights.stat().st_size))
    assert offline(folder, CRAGLINE_CACHE=str(tmp_path)).communicate() == first


def test_no_network_for_the_first_download_is_one_sentence(tmp_path):
    _, error = offline(sources.RERANKER, CRAGLINE_CACHE=str(tmp_path)).communicate()
    assert "ModelLoadError: Cannot reach Hugging Face to download" in error.splitlines()[-1]


def test_a_build_that_strays_from_fp32_falls_back(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CRAGLINE_CACHE", str(tmp_path))
    monkeypatch.setitem(precision.TOLERANCE, "reranker", 1e-6)
    assert Models(reranker=folder).reranker._encoder.card.precision == "fp32"
