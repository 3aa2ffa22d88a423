"""Runs of real models, which release 0.1 recorded. They are never recorded again."""

from pathlib import Path

import pytest

from benchmarks.ollama_runs import MODELS, QUESTIONS
from cragline import Trace, replay

TRACES = Path(__file__).parents[2] / "traces"
#: The runs whose answer has changed since, with the status and the words that they have now.
CHANGED = {
    # A rule asked back. Today the writer is asked, and the trace holds no reply.
    "smollm2-135m-near-miss": ("failed", "the chat model is not available"),
    "smollm2-1.7b-near-miss": ("failed", "the chat model is not available"),
    # Its reply is true and beside the point, which no longer makes a relevance score refuse it.
    "smollm2-135m-yes-or-no": ("answered", "within 30 days of delivery"),
    # The reasons that the model made up are no longer shown.
    "smollm2-135m-fact": ("answered", "16 weeks"),
}


@pytest.mark.parametrize("run", [f"{model}-{question}" for model in MODELS for question in QUESTIONS])
def test_a_real_models_run_replays_to_its_answer(run):
    result = replay(Trace.load(TRACES / f"{run}.jsonl"))

    assert result.release == "0.1.0"
    if run in CHANGED:
        status, words = CHANGED[run]
        assert (result.outcome, result.answer.status, words in result.answer.text) == ("changed", status, True)
    else:
        assert result.same, result.difference


def test_a_small_models_made_up_reasons_are_left_out():
    assert replay(Trace.load(TRACES / "smollm2-135m-fact.jsonl")).answer.text == "The answer is 16 weeks [1]."
