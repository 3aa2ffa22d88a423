"""Runs of real models, which release 0.1 recorded. They are never recorded again."""

from pathlib import Path

import pytest

from benchmarks.ollama_runs import MODELS, QUESTIONS
from cragline import Trace, replay

TRACES = Path(__file__).parents[2] / "traces"
#: The runs whose answer has changed since, with the status and the words that they have now.
CHANGED = {}


@pytest.mark.parametrize("run", [f"{model}-{question}" for model in MODELS for question in QUESTIONS])
def test_a_real_models_run_replays_to_its_answer(run):
    result = replay(Trace.load(TRACES / f"{run}.jsonl"))

    assert result.release == "0.1.0"
    if run in CHANGED:
        status, words = CHANGED[run]
        assert (result.outcome, result.answer.status, words in result.answer.text) == ("changed", status, True)
    else:
        assert result.same, result.difference
