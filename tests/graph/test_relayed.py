"""Whole runs with a strong model's drafts and rulings, on the documents in benchmarks/answers_workplace.

The questions and replies in relayed.jsonl are model-written. A ruling is kept by its sentence, so a change to the
prompts or the canaries needs no new replies.
"""

import json
import re
from pathlib import Path

import pytest

from cragline import Knowledge
from cragline.testing import ScriptedModel
from tests.judges import claims, honest

FILES = Path(__file__).parents[2] / "benchmarks" / "answers_workplace" / "files"
RUNS = [json.loads(line) for line in Path(__file__).with_name("relayed.jsonl").read_text("utf-8").splitlines()]


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    with Knowledge(tmp_path_factory.mktemp("workplace")) as knowledge:
        knowledge.ingest(FILES)
        yield knowledge


def words(text):
    return re.sub(r"\s?\[\d+\]|^\[[a-z ]+\]", "", text).split()


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run["question"][:40])
def test_a_strong_models_answer_comes_through_whole(make_agent, workplace, run):
    def verify(messages):
        asked = claims(messages).values()
        return honest({text: ruling for text, ruling in run["rulings"].items() if text in asked})(messages)

    model = ScriptedModel({**run["replies"], "verify": verify})

    answer = make_agent(model, workplace).ask(run["question"])

    assert (answer.status, words(answer.text)) == (run["status"], words(run["replies"]["generate"][-1]))
    assert sorted({Path(citation.doc_id).name for citation in answer.citations}) == run["files"]
    assert not [cut for cut in answer.cuts if "local model" in cut or "left out" in cut]
