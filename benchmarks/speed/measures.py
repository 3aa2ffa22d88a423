"""One function for each group of the table's rows. Each runs cragline and its peer in turn, on the same inputs."""

import json
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from bench import HERE
from side import WARM_UP, rows

from cragline import Models
from cragline.models.encoders.download import download
from cragline.models.encoders.sources import source_of

CRAGLINE = Path(sys.executable).with_name("cragline")
SIZES, PEER_SIZES = (2_000, 20_000, 100_000, 1_000_000), (2_000, 20_000)
#: The fastest settings that leave a peer's outputs as they are. `kernels` in this file compares them with the rest.
FASTEST = {"kernels": "onednn", "batch": 1}
#: The quickest batch for Haystack's ranker on the machine of docs/measurements.md.
RANKED_AT_ONCE = 4
#: The reader of Haystack's tutorials is of this size. Otherwise it gets cragline's, which has half the layers.
BASE_READER = "deepset/roberta-base-squad2"


def answer(bench):
    questions = bench.sample("squad2", 40)
    given = {"weights": bench.weights, "corpus": bench.corpus("squad2"), "questions": questions}
    given |= FASTEST | {"batch": RANKED_AT_ONCE}
    larger_reader = {"reader": download(source_of(BASE_READER))}
    found = {
        "cragline": bench.side("cragline", "answer", store=bench.store("squad2"), questions=questions),
        "haystack": bench.side("haystack", "answer", **given),
        "haystack base": bench.side("haystack", "answer", **given | {"weights": bench.weights | larger_reader}),
        "haystack int8": bench.side("haystack", "answer", **given | {"kernels": "int8"}),
    }
    return {name: side | _marks(questions, side["results"]) for name, side in found.items()}


def _marks(questions, said):
    """An answer is right if it holds a labelled span."""
    given = [(row["metadata"]["answers"], text) for row, text in zip(questions[WARM_UP:], said, strict=True) if text]
    right = sum(any(span.lower() in text.lower() for span in spans) for spans, text in given)
    return {"right": right, "wrong": len(given) - right}


def ingestion(bench):
    abstracts = rows(bench.data / "scifact/corpus.jsonl")[: bench.size(1200)]
    runs = []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            path = _written(abstracts, folder)
            line, seconds = bench.run(CRAGLINE, "ingest", path, "--store", f"{folder}/store", "--json")
            runs.append(seconds)
    count, corpus = json.loads(line)["embedded"], bench.corpus("scifact")
    few = min(count, 512)

    def fastembed(tokens, **options):
        return bench.side("fastembed", "embed", folder=bench.onnx(tokens), corpus=corpus, **options)

    return {
        "chunks": count,
        "cragline": {"rate": count * len(runs) / sum(runs), "rates": [count / seconds for seconds in runs]},
        "fastembed": fastembed(256, count=count, parts=3, batch=1, apart=True),
        "fastembed stock": fastembed(256, count=few, parts=2, batch=256, apart=False),
        "fastembed 128": fastembed(128, count=few, parts=2, batch=256, apart=False),
        "haystack": bench.side("haystack", "ingest", weights=bench.weights, corpus=corpus, count=few, **FASTEST),
    }


def _written(documents, folder):
    path = Path(folder, "corpus.jsonl")
    path.write_text("".join(f"{json.dumps(row)}\n" for row in documents), encoding="utf-8")
    return path


def search(bench):
    queries, found = bench.data / "squad2/queries.jsonl", {"cragline": {}, "recipe": {}}
    for size in SIZES if bench.share == 1 else SIZES[:1]:
        store, more = _scaled(bench, size), ["--rerank"] + ["--memory"] * (size == 100_000)
        line, _ = bench.run(sys.executable, HERE / "scale.py", "measure", store, queries, *more)
        found["cragline"][size] = json.loads(line)
        if size in PEER_SIZES:
            given = {"weights": bench.weights, "corpus": store, "questions": rows(queries)[: WARM_UP + bench.size(20)]}
            found["recipe"][size] = bench.side("recipe", "search", roles=["100%", "10%"], **given)
    return found


def _scaled(bench, size):
    def fill(folder):
        real = [bench.store(name) for name in ("squad2", "hotpotqa", "clapnq")]
        more = ["--chunks", size] + ["--export"] * (size in PEER_SIZES)
        bench.run(sys.executable, HERE / "scale.py", "build", real[0].parent, folder, *more)

    return bench.kept(f"scale/{size}", fill)


def check(bench):
    claims = bench.sample("scifact-claims", 50, "claims.jsonl")
    claims = [row | {"quote": row["evidence"].split("\n")[1].split(". ")[0] + "."} for row in claims]
    peer = bench.side("pytorch", "check", weights=bench.weights, claims=claims, kernels=FASTEST["kernels"])
    found = bench.side("cragline", "check", claims=claims) | {"pytorch": peer}
    for side in found.values():
        side["right"] = sum(r["supported"] == said for r, said in zip(claims[WARM_UP:], side["results"], strict=True))
    return found


def chat(bench):
    found, count = {}, Models().embedder.count_tokens
    for name in "squad2", "clapnq":
        questions = bench.sample(name, 40, keep=lambda row: row["metadata"]["answerable"])
        given = {"weights": bench.weights, "corpus": bench.corpus(name), "questions": questions}
        found[name] = {
            "cragline": bench.side("cragline", "chat", store=bench.store(name), questions=questions),
            "recipe": bench.side("recipe", "chat", **given | FASTEST),
        }
        for side in found[name].values():
            for turn in side["results"]:
                turn["calls"] = [(purpose, count(prompt)) for purpose, prompt in turn["calls"]]
    return found


def start(bench):
    """Each command runs once untimed, so that its files are in the page cache and its modules compiled."""
    questions = [row["text"] for row in bench.sample("squad2", 4, keep=lambda row: row["metadata"]["answerable"])]
    store, peer = bench.store("squad2"), {"weights": bench.weights, "corpus": bench.corpus("squad2"), "batch": 1}
    return {
        "help": [bench.run(CRAGLINE, "--help")[1] for _ in range(1 + bench.size(20))][1:],
        "ask": [bench.run(CRAGLINE, "ask", question, "--store", store)[1] for question in questions][1:],
        "haystack": [bench.timed_side("haystack", "cold", question=one, **peer)[1] for one in questions[:4]][1:],
    }


def memory(bench):
    """Of ingestion. That of a serving worker is measured with `search`."""
    paragraphs, found = rows(bench.data / "hotpotqa/corpus.jsonl"), {}
    for size in bench.size(5_000), bench.size(40_000):
        copies = (row | {"_id": n, "title": f"Copy {n}"} for n, row in enumerate(islice(cycle(paragraphs), size)))
        with tempfile.TemporaryDirectory() as folder:
            found[size] = bench.side("cragline", "ingest", path=_written(copies, folder), store=f"{folder}/store")
    return found


def encoders(bench):
    command = sys.executable, HERE.parent / "encoders.py", bench.data / "squad2", bench.size(10)
    return bench.run(*command)[0]


def kernels(bench):
    """Haystack's answer under each setting that was tried for it. This is not part of the table."""
    given = {"weights": bench.weights, "corpus": bench.corpus("squad2"), "questions": bench.sample("squad2", 5)}
    tried = [("stock", 16), ("stock", 1), ("onednn", 4), ("onednn", 1)]
    return {f"{name}, {n}": bench.side("haystack", "answer", kernels=name, batch=n, **given) for name, n in tried}


TABLE = [answer, ingestion, search, check, chat, start, memory, encoders]
