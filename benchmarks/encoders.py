"""CPU time and error of each default model in int8 against fp32, and its share of the measured int8 peak.

Usage: python benchmarks/encoders.py DATA/squad2 [PAIRS]
"""

import json
import os
import random
import sys
import tempfile
import time
import timeit
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnx

from cragline.models.encoders import cache
from cragline.models.encoders.graph import Graph
from cragline.models.encoders.runtime import Session
from cragline.models.local import Models

ROLES = {
    "embedder": lambda model, question, text: model.embed_passages([text])[0],
    "reranker": lambda model, question, text: model.score(question, [text])[0],
    "reader": lambda model, question, text: model.read(question, [text])[0].margin,
    "checker": lambda model, question, text: model.entail([(text, text.partition(". ")[0])])[0].entails,
}


def sample(folder, count):
    def texts(name):
        with (folder / name).open(encoding="utf-8") as lines:
            return {row["_id"]: row["text"] for row in map(json.loads, lines)}

    questions, passages = texts("queries.jsonl"), texts("corpus.jsonl")
    rows = [line.split() for line in min((folder / "qrels").iterdir()).read_text().splitlines()[1:]]
    return [(questions[row[0]], passages[row[1]]) for row in random.Random(1).sample(rows, count)]


def measure(role, precision, pairs):
    """The outputs, the CPU seconds for one pair, and the tokens that the model read for one."""
    os.environ["CRAGLINE_PRECISION"] = precision
    model = getattr(Models(), role)
    ROLES[role](model, *pairs[0])
    with patch.object(Session, "run", autospec=True, side_effect=Session.run) as run:
        began = time.process_time()
        outputs = np.array([ROLES[role](model, *pair) for pair in pairs])
        seconds = time.process_time() - began
    return outputs, seconds / len(pairs), sum(len(call.args[1]) for call in run.call_args_list) / len(pairs)


def operations(role):
    """Int8 operations for one token. A classifier's last three products are for the first token only."""
    path = cache.place(getattr(Models(), role)._source, role) / "model.onnx"
    graph = onnx.load(path, load_external_data=False).graph
    sizes = {weight.name: np.prod(weight.dims) for weight in graph.initializer}
    products = [sizes[node.input[1]] for node in graph.node if node.op_type == "DynamicQuantizeMatMul"]
    return 2 * sum(products[:-3] if role in ("reranker", "checker") else products)


def int8_peak(tokens=512, width=1024, repeats=40):
    """Operations a second in the fastest run of one large matrix product."""
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(Path(folder))
        x = graph.op("Gather", np.ones((1, width), np.float32), "ids")
        operands = np.ones((width, width), np.int8), np.ones(width, np.float32)
        session = Session(graph.save(graph.op("com.microsoft.DynamicQuantizeMatMul", x, *operands)))
        seconds = timeit.repeat(lambda: session.run([0] * tokens, [0] * tokens), number=1, repeat=repeats)
        return 2 * tokens * width**2 / min(seconds)


def main(folder, count="20"):
    os.environ["CRAGLINE_THREADS"] = "1"
    pairs = sample(Path(folder), int(count))
    tokens = np.mean([Models().embedder.count_tokens(text) for _, text in pairs])
    peak = int8_peak()
    print(f"{len(pairs)} passages, {tokens:.0f} tokens on average; int8 peak {peak / 1e9:.0f} GOP/s")
    for role in ROLES:
        (exact, slow, _), (found, fast, read) = measure(role, "fp32", pairs), measure(role, "int8", pairs)
        errors = 1 - (exact * found).sum(1) if role == "embedder" else abs(exact - found)
        print(
            f"{role}: fp32 {slow * 1e3:.0f} ms, int8 {fast * 1e3:.0f} ms,",
            f"error mean {errors.mean():.4f}, largest {errors.max():.4f},",
            f"{operations(role) * read / fast / peak:.0%} of the peak",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
