"""Which agents benchmarks/techniques.py compares, on which set and how many questions."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from answers import _first_sentence
from answers_fit import open_store

from cragline import Agent, Budget, ChatModel, Settings
from cragline import techniques as t
from cragline.evals.observed import says
from cragline.extending import node
from cragline.policies.tokens import likely_tokens
from cragline.testing import ScriptedModel

OLLAMA = f"http://{os.environ.get('OLLAMA_HOST', '127.0.0.1:11500')}"
#: One core reads 30 tokens a second, so prompts and replies are short, and no second opinion is asked.
SMALL = Settings(
    answer_tokens=64, grading={"passages": 3, "correct": 0.25}, budget=Budget(max_seconds=3600, max_tokens=16_000)
)


@node(before="generate")
async def no_writing(turn, step):
    return turn.refuse("only_searched")


class Bench:
    def __init__(self, folder, work):
        self.folder, self.work = folder, work

    @cached_property
    def knowledge(self):
        return open_store(self.folder, self.work)

    @cached_property
    def model(self):
        return ChatModel("ollama:smollm2-360m", base_url=OLLAMA)

    def quoting(self, *extensions, knowledge=None):
        return Agent(knowledge or self.knowledge, extensions=extensions, budget=SMALL.budget)

    def writing(self, *extensions):
        return Agent(self.knowledge, self.model, extensions=extensions, settings=SMALL)

    def searching(self, *extensions):
        """The model writes queries, and the run ends where it would write the answer."""
        return self.writing(*extensions, no_writing)

    def scripted(self, *extensions):
        model = ScriptedModel({"generate": _first_sentence, "grade": {"answerable": True}, "*": {}})
        return Agent(self.knowledge, model, extensions=extensions, budget=SMALL.budget)


def each(agent, *techniques):
    """The plain agent of that kind, and one with each technique."""
    chosen = {"plain": (), **{repr(one) if one.model_fields_set else type(one).__name__: (one,) for one in techniques}}
    return lambda bench: {name: agent(bench, *extensions) for name, extensions in chosen.items()}


def source_tokens(trace, _):
    prompts = [
        call.request["messages"][1]["content"] for call in trace.calls if call.request.get("purpose") == "generate"
    ]
    return likely_tokens(prompts[0].rpartition("Question:")[0]) if prompts else None


def found_tokens(trace, _):
    return sum(likely_tokens(f"{hit['title']}\n{hit['text']}") for hit in _hits(trace))


def answer_in_found(trace, expect):
    found = " ".join(f"{hit['title']} {hit['text']}" for hit in _hits(trace))
    answers = [answer for answer in expect.answers if answer.lower() not in ("yes", "no")]
    return any(says(found, answer) for answer in answers) if answers else None


def _hits(trace):
    return {hit["id"]: hit for call in trace.calls if call.kind == "search" for hit in call.result["hits"]}.values()


class Comparison(NamedTuple):
    data_set: str
    #: None for all.
    questions: int | None
    agents: Callable
    scorers: dict = {}


SIZES = {"source_tokens": source_tokens, "found_tokens": found_tokens, "answer_in_found": answer_in_found}
COMPARISONS = {
    "compression-squad2": Comparison("squad2", None, each(Bench.scripted, t.Compression()), SIZES),
    "compression-hotpotqa": Comparison(
        "hotpotqa", None, each(Bench.scripted, t.Compression(), t.Compression(ratio=0.75)), SIZES
    ),
    "rewriting": Comparison("scifact", 40, each(Bench.searching, t.HyDE(), t.StepBack(), t.RAGFusion())),
    "loops": Comparison("hotpotqa", 20, each(Bench.writing, t.Decomposition(), t.IRCoT(), t.IterRetGen(), t.FLARE())),
    "writing": Comparison(
        "squad2", 24, each(Bench.writing, t.Compression(), t.FirstAndLast(), t.SelfRAG(), t.REPLUG())
    ),
}
