"""Which agents benchmarks/techniques.py compares, on which set and how many questions."""

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from answers import _first_sentence
from answers_fit import open_store

from cragline import Agent, Budget, ChatModel, Document, Knowledge, Settings
from cragline import techniques as t
from cragline.evals.loading import load
from cragline.evals.observed import says
from cragline.extending import node
from cragline.policies.tokens import likely_tokens
from cragline.testing import ScriptedModel

OLLAMA = f"http://{os.environ.get('OLLAMA_HOST', '127.0.0.1:11500')}"
#: One core reads 30 tokens a second, so prompts and replies are short, and no second opinion is asked.
SMALL = Settings(
    answer_tokens=64, grading={"passages": 3, "correct": 0.25}, budget=Budget(max_seconds=3600, max_tokens=16_000)
)
OPENING_PARAGRAPHS = 5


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

    def filled(self, name, **options):
        knowledge = Knowledge(self.work / "stores" / f"{self.folder.name}-{name}", **options)
        knowledge.ingest(self.folder / "corpus.jsonl")
        return knowledge

    def quoting(self, *extensions, knowledge=None):
        return Agent(knowledge or self.knowledge, extensions=extensions, budget=SMALL.budget)

    def writing(self, *extensions):
        return Agent(self.knowledge, self.model, extensions=extensions, settings=SMALL)

    def searching(self, *extensions):
        """The model writes queries, and the run ends where it would write the answer."""
        return self.writing(*extensions, no_writing)

    def scripted(self, *extensions, knowledge=None, **settings):
        model = ScriptedModel({"generate": _first_sentence, "grade": {"answerable": True}, "*": {}})
        settings = Settings(budget=SMALL.budget, **settings)
        return Agent(knowledge or self.knowledge, model, extensions=extensions, settings=settings)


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


class ArbitraryDates(t.Recency):
    """The worst case, since no set has dates: every document has one, and it means nothing."""

    def _value(self, passage):
        return 10_000 + zlib.crc32(passage.doc_id.encode())


def hops(bench):
    return {
        **each(Bench.quoting, t.IterRetGen())(bench),
        "EntityGraph": bench.quoting(t.EntityGraph(), knowledge=bench.filled("entities", annotators=[t.Entities()])),
    }


def sources(bench):
    both = t.Federated(bench.knowledge, other=open_store(bench.folder.with_name("hotpotqa"), bench.work))
    return {"plain": bench.quoting(), "Federated": bench.quoting(knowledge=both)}


def matryoshka(bench):
    embedders = {size: t.Matryoshka("mixedbread-ai/mxbai-embed-xsmall-v1", size) for size in (384, 128)}
    return {f"{n} numbers": bench.quoting(knowledge=bench.filled(n, embedder=one)) for n, one in embedders.items()}


def colbert(bench):
    """COLBERT names a folder to use in place of the model on the hub."""
    scorer = t.ColBERT(os.environ.get("COLBERT", "colbert-ir/colbertv2.0"))
    scored = Knowledge(bench.work / "stores" / bench.folder.name, reranker=scorer)
    return {"plain": bench.quoting(), "ColBERT": bench.quoting(knowledge=scored)}


def notes(bench):
    """Articles' first paragraphs, joined and untitled so that a chunk can lack its context. A prompt holds one."""
    articles = defaultdict(str)
    asked = {one.rpartition("-")[0] for scenario in on_openings(bench.folder) for one in scenario.turns[0].expect.gold}
    for row in map(json.loads, (bench.folder / "corpus.jsonl").read_text().splitlines()):
        if _is_opening(row["_id"]) and (article := row["_id"].rpartition("-")[0]) in asked:
            articles[article] += f"{row['text']}\n\n"
    writers = [kind(bench.model, timeout=3600) for kind in (t.ContextualRetrieval, t.Summaries, t.LikelyQuestions)]
    agents = {}
    for name, annotators in {"plain": [], **{type(one).__name__: [one] for one in writers}}.items():
        knowledge = Knowledge(bench.work / "stores" / f"articles-{name}", annotators=annotators)
        knowledge.upsert(Document(id=article, text=text) for article, text in articles.items())
        agents[name] = bench.scripted(knowledge=knowledge, grading={"passages": 1})
    return agents


def unseen(folder):
    scenarios = load(folder)
    return [one for one in scenarios[len(scenarios) // 2 :] if "answered" in one.turns[0].expect.status]


def on_openings(folder):
    return [one for one in load(folder) if any(map(_is_opening, one.turns[0].expect.gold))]


def _is_opening(doc_id):
    return int(doc_id.rpartition("-")[2]) < OPENING_PARAGRAPHS


class Comparison(NamedTuple):
    data_set: str
    #: None for all.
    questions: int | None
    agents: Callable
    scorers: dict = {}
    suite: Callable = unseen


SIZES = {"source_tokens": source_tokens, "found_tokens": found_tokens, "answer_in_found": answer_in_found}
COMPARISONS = {
    "notes": Comparison("squad2", None, notes, suite=on_openings),
    "matryoshka": Comparison("hotpotqa", None, matryoshka),
    "rewriting": Comparison("scifact", 30, each(Bench.searching, t.HyDE(), t.StepBack(), t.RAGFusion())),
    "colbert": Comparison("hotpotqa", 40, colbert),
    "hops": Comparison("hotpotqa", None, hops),
    "sources": Comparison("squad2", 60, sources),
    "dates": Comparison("hotpotqa", 50, each(Bench.quoting, ArbitraryDates())),
    "compression-squad2": Comparison("squad2", None, each(Bench.scripted, t.Compression()), SIZES),
    "compression-hotpotqa": Comparison(
        "hotpotqa", None, each(Bench.scripted, t.Compression(), t.Compression(ratio=0.75), t.MMR()), SIZES
    ),
    "loops": Comparison("hotpotqa", 20, each(Bench.writing, t.Decomposition(), t.IRCoT(), t.IterRetGen(), t.FLARE())),
    "writing": Comparison(
        "squad2", 24, each(Bench.writing, t.Compression(), t.FirstAndLast(), t.SelfRAG(), t.REPLUG())
    ),
}
