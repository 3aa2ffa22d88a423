"""cragline, with its default settings."""

import re
import resource
import time
from pathlib import Path

import numpy as np
from script import Scripted
from side import serve, timed

from cragline import Agent, Knowledge, Models
from cragline.cli.verify import verdict_on
from cragline.core.documents import Passage

#: A hosted model's pace, of about 60 tokens a second.
SECONDS_A_WORD = 0.02


def _agent(store, model=None):
    agent = Agent(Knowledge(store, create=False), model)
    agent.warm()
    return agent


def answer(store, questions):
    agent = _agent(store)

    def ask(row):
        found = agent.ask(row["text"])
        return found.text if found.status == "answered" else None

    return timed(ask, questions)


def check(claims):
    checker = Models().checker

    def by_model(row):
        return checker.entail([(row["evidence"], row["claim"])])[0].entails > 0.5

    def whole(row, claim):
        passage = Passage(id="1", doc_id="1", text=row["evidence"], start=0, end=len(row["evidence"]))
        return verdict_on(claim, [passage], "", checker).label == "supported"

    return {
        "model": timed(by_model, claims),
        "whole": timed(lambda row: whole(row, row["claim"]), claims),
        "quote": timed(lambda row: whole(row, row["quote"]), claims),
    }


def chat(store, questions):
    """Each question's chat calls."""
    model = Scripted(seconds_a_word=SECONDS_A_WORD)
    agent = _agent(store, model)

    def ask(row):
        model.expect(row)
        events = [(event, time.perf_counter()) for event in agent.stream(row["text"])]
        found, shown = events[-1][0].answer, [(one, at) for one, at in events if one.type == "sentence"]
        answered = found.status == "answered"
        wait = 1000 * (shown[0][1] - model.sentence_ends[0]) if answered and model.sentence_ends else None
        return {"answered": answered, "calls": model.calls, "wait_ms": wait, "sentences": len(model.sentence_ends)}

    return timed(ask, questions)


def ingest(path, store):
    """Peak megabytes of this process and of the one that builds the index. Vectors are random, to save the time."""
    models = Models()
    embedder = models.embedder
    embedder.embed_passages(["Loaded, like the model of a real ingestion."])
    embedder.embed_passages = lambda texts: np.random.default_rng().standard_normal((len(texts), 384), np.float32)
    with Knowledge(store, models=models) as knowledge:
        chunks = knowledge.ingest(path).embedded
    own = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return {
        "chunks": chunks,
        "mb": own // 1024,
        "builder_mb": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024,
    }


if __name__ == "__main__":
    serve(answer, check, chat, ingest)
