"""Runs of real models. When a prompt or a policy changes, record them again with benchmarks/ollama_runs.py."""

from pathlib import Path

import pytest

from benchmarks.ollama_runs import MODELS, QUESTIONS
from cragline import Trace, replay

TRACES = Path(__file__).parents[2] / "traces"


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("model", MODELS)
def test_a_real_models_run_replays(model, question):
    assert replay(Trace.load(TRACES / f"{model}-{question}.jsonl")).difference is None
