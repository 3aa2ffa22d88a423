"""Writes the fastest graph that agrees with fp32 on this machine."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cragline.models.encoders import probes, settings
from cragline.models.encoders.card import Role
from cragline.models.encoders.checkpoint import Checkpoint
from cragline.models.encoders.graph import Graph
from cragline.models.encoders.int8 import Int8Graph
from cragline.models.encoders.runtime import Floats, Session
from cragline.models.encoders.transformer import Head, write_transformer
from cragline.models.encoders.vocabulary import TOKENIZER, EncoderInput, Vocabulary

#: How far int8 may stray: in cosine distance for an embedder, in root-mean-square logits for the rest.
TOLERANCE: dict[Role, float] = {"embedder": 0.01, "reranker": 0.3, "reader": 0.5, "checker": 0.3}


def write_graph(checkpoint: Checkpoint, role: Role, head: Head, folder: Path) -> dict[str, object]:
    """Returns the card's `precision` and `error`."""
    if settings.precision() == "int8":
        vocabulary = Vocabulary(folder / TOKENIZER)
        tuning, checking = (_inputs(vocabulary, role, each) for each in (probes.TUNING, probes.CHECKING))
        peaks, expected = _observe(checkpoint, head, folder, tuning, checking)
        # The feed-forward blocks' outputs are the layers with the wildest inputs.
        calm = {name: peak for name, peak in peaks.items() if "attention" in name or "intermediate" in name}
        for precision, quantised in (("int8", peaks), ("mixed", calm)):
            graph = Int8Graph(folder, quantised)
            error = _error(role, _outputs(graph.save(write_transformer(graph, checkpoint, head)), checking), expected)
            if error <= TOLERANCE[role]:
                return {"precision": precision, "error": error}
    exact = Graph(folder)
    exact.save(write_transformer(exact, checkpoint, head))
    return {"precision": "fp32", "error": 0.0}


def _inputs(vocabulary: Vocabulary, role: Role, samples: Sequence[probes.Probe]) -> list[EncoderInput]:
    def texts(probe: probes.Probe) -> list[tuple[str, ...]]:
        if role == "embedder":
            return [(probe.question,), (probe.passage,)]
        return [(probe.passage, probe.claim) if role == "checker" else (probe.question, probe.passage)]

    return [vocabulary.frame(*map(vocabulary.ids, each)) for probe in samples for each in texts(probe)]


def _observe(
    checkpoint: Checkpoint, head: Head, folder: Path, tuning: Sequence[EncoderInput], checking: Sequence[EncoderInput]
) -> tuple[dict[str, Floats], list[Floats]]:
    """From the fp32 model: each linear layer's input peaks on `tuning`, and the outputs for `checking`."""
    graph = Graph(folder)
    output = write_transformer(graph, checkpoint, head)
    peaks = [graph.op("ReduceMax", graph.op("Abs", x), axes=[0, 1], keepdims=0) for x in graph.linear_inputs.values()]
    session = Session(graph.save(output, *peaks))
    seen = zip(*(session.run(each.ids, each.types)[1:] for each in tuning), strict=True)
    highest = {name: np.max(layer, axis=0) for name, layer in zip(graph.linear_inputs, seen, strict=True)}
    return highest, [session.run(each.ids, each.types)[0].ravel() for each in checking]


def _outputs(path: Path, inputs: Sequence[EncoderInput]) -> list[Floats]:
    session = Session(path)
    return [session.run(each.ids, each.types)[0].ravel() for each in inputs]


def _error(role: Role, found: Sequence[Floats], expected: Sequence[Floats]) -> float:
    if role == "embedder":
        pairs = zip(found, expected, strict=True)
        return float(np.max([1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs]))
    return float(np.sqrt(np.square(np.concatenate(found) - np.concatenate(expected)).mean()))
