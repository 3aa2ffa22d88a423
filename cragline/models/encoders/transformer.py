"""BERT, RoBERTa and DeBERTa as fused ONNX operators, for one unpadded text."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from cragline.models.encoders.checkpoint import Checkpoint
from cragline.models.encoders.graph import Graph
from cragline.models.encoders.runtime import Floats

#: What a graph returns: one vector (the mean of the tokens, or the first), class logits, or two logits a token.
Head = Literal["mean", "first", "classes", "spans"]


def write_transformer(graph: Graph, checkpoint: Checkpoint, head: Head) -> str:
    """Add the model to `graph` and return the name of its output."""
    model = _Deberta(graph, checkpoint) if checkpoint.family == "deberta-v2" else _Bert(graph, checkpoint)
    x = model.embed()
    layers = checkpoint.config["num_hidden_layers"]
    for number in range(layers):
        x = model.layer(f"encoder.layer.{number}", x, first_only=number == layers - 1 and head in ("first", "classes"))
    return model.head(x, head)


class _Bert:
    projections = ("query", "key", "value")

    def __init__(self, graph: Graph, checkpoint: Checkpoint) -> None:
        self.graph, self.op, self.weights = graph, graph.op, checkpoint
        self.heads: int = checkpoint.config["num_attention_heads"]
        self.epsilon: float = checkpoint.config.get("layer_norm_eps", 1e-12)
        self.length = self.op("Shape", "ids", start=1)

    def embed(self) -> str:
        words = self.graph.look_up(self.weights["embeddings.word_embeddings.weight"], "ids")
        positions = self.weights["embeddings.position_embeddings.weight"][self.weights.first_position :]
        types = self.op("Gather", self.weights["embeddings.token_type_embeddings.weight"], "types")
        return self.add_and_norm(
            "embeddings", words, self.op("Add", self.op("Slice", positions, [0], self.length), types)
        )

    def layer(self, name: str, x: str, *, first_only: bool) -> str:
        """With `first_only`, all tokens are attended to, but only the first is carried on."""
        weights, biases = zip(*(self.pair(f"{name}.attention.self.{part}") for part in self.projections), strict=True)
        projected = self.graph.linear(f"{name}.attention.self", x, np.concatenate(weights), np.concatenate(biases))
        query, key, value = self.graph.op_many("Split", 3, projected, axis=2)
        if first_only:
            x, query = self.first(x), self.first(query)
        attended = self.attend(name, query, key, value, first_only=first_only)
        x = self.add_and_norm(f"{name}.attention.output", self.dense(f"{name}.attention.output.dense", attended), x)
        wide = self.op("com.microsoft.Gelu", self.dense(f"{name}.intermediate.dense", x))
        return self.add_and_norm(f"{name}.output", self.dense(f"{name}.output.dense", wide), x)

    def attend(self, name: str, query: str, key: str, value: str, *, first_only: bool) -> str:
        return self.op("com.microsoft.MultiHeadAttention", query, key, value, num_heads=self.heads)

    def head(self, x: str, head: Head) -> str:
        if head == "spans":
            return self.graph.exact_linear(x, *self.pair("qa_outputs"))
        pooled = self.op("ReduceMean", x, axes=[1], keepdims=0)
        if head != "classes":
            return pooled
        roberta = "classifier.out_proj.weight" in self.weights
        hidden, last = ("classifier.dense", "classifier.out_proj") if roberta else ("pooler.dense", "classifier")
        return self.graph.exact_linear(
            self.activate(self.graph.exact_linear(pooled, *self.pair(hidden))), *self.pair(last)
        )

    def activate(self, pooled: str) -> str:
        return self.op("Tanh", pooled)

    def pair(self, name: str) -> tuple[Floats, Floats]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def dense(self, name: str, x: str) -> str:
        return self.graph.linear(name, x, *self.pair(name))

    def add_and_norm(self, name: str, x: str, skip: str) -> str:
        """Two operators, because the fused SkipLayerNormalization takes five times as long on a CPU."""
        gain, shift = self.pair(f"{name}.LayerNorm")
        return self.op("LayerNormalization", self.op("Add", x, skip), gain, shift, epsilon=self.epsilon)

    def first(self, x: str) -> str:
        return self.op("Slice", x, [0], [1], [1])


class _Deberta(_Bert):
    """Positions enter each layer's attention, as a score for the distance between every two tokens."""

    projections = ("query_proj", "key_proj", "value_proj")

    def __init__(self, graph: Graph, checkpoint: Checkpoint) -> None:
        super().__init__(graph, checkpoint)
        self.width = checkpoint.config["hidden_size"] // self.heads
        self.scale = float((3 * self.width) ** -0.5)  # three scores are summed: content, and position both ways
        table, (gain, shift) = checkpoint["encoder.rel_embeddings.weight"], self.pair("encoder.LayerNorm")
        centred = table - table.mean(1, keepdims=True)
        self.distances = centred / np.sqrt(table.var(1, keepdims=True) + self.epsilon) * gain + shift
        # A short text meets few distances, so only that stretch of the table is multiplied.
        square = self.op("Concat", self.length, self.length, axis=0)
        rows = self.op("Slice", _distance_rows(checkpoint), [0, 0], square)
        nearest = self.op("ReduceMin", rows)
        self.rows = self.op("Expand", self.op("Sub", rows, nearest), [1, self.heads, 1, 1])
        self.low = self.op("Cast", self.op("Reshape", nearest, [1]), to=TensorProto.INT64)
        farthest = self.op("Cast", self.op("Reshape", self.op("ReduceMax", rows), [1]), to=TensorProto.INT64)
        self.high = self.op("Add", farthest, [1])

    def embed(self) -> str:
        words = self.graph.look_up(self.weights["embeddings.word_embeddings.weight"], "ids")
        return self.op("LayerNormalization", words, *self.pair("embeddings.LayerNorm"), epsilon=self.epsilon)

    def attend(self, name: str, query: str, key: str, value: str, *, first_only: bool) -> str:
        rows = self.op("Slice", self.rows, [0], [1], [2]) if first_only else self.rows
        keys = self.op("Slice", self.project(name, "key_proj").transpose(1, 2, 0), self.low, self.high, [2])
        queries = self.op("Slice", self.project(name, "query_proj").transpose(1, 0, 2), self.low, self.high, [1])
        to_position = self.op("GatherElements", self.op("MatMul", self.by_head(query), keys), rows, axis=3)
        scores = self.op("com.microsoft.FusedMatMul", queries, self.by_head(key), transB=1)
        bias = self.op("Add", to_position, self.op("GatherElements", scores, rows, axis=2))
        operands = (query, key, value, "", "", bias)
        return self.op("com.microsoft.MultiHeadAttention", *operands, num_heads=self.heads, scale=self.scale)

    def activate(self, pooled: str) -> str:
        return self.op("com.microsoft.Gelu", pooled)

    def project(self, name: str, part: str) -> Floats:
        """The distances as this layer's queries or keys. They do not depend on the text, so they are stored."""
        weight, bias = self.pair(f"{name}.attention.self.{part}")
        projected = (self.distances @ weight.T + bias) * self.scale
        return np.asarray(projected, np.float32).reshape(-1, self.heads, self.width)

    def by_head(self, x: str) -> str:
        return self.op("Transpose", self.op("Reshape", x, [1, -1, self.heads, self.width]), perm=[0, 2, 1, 3])


def _distance_rows(checkpoint: Checkpoint) -> NDArray[np.int32]:
    """For every two positions, their row in the table of distances: exact when near, logarithmic when far."""
    config, positions = checkpoint.config, np.arange(checkpoint.positions)
    farthest = max(config.get("max_relative_positions", -1), 0) or checkpoint.positions
    span = config["position_buckets"]
    near, distance = span // 2, positions[:, None] - positions
    far = np.ceil(np.log(np.maximum(abs(distance), near) / near) / np.log((farthest - 1) / near) * (near - 1)) + near
    bucket = np.where(abs(distance) <= near, distance, np.sign(distance) * far)
    return np.asarray(np.clip(bucket + span, 0, 2 * span - 1), np.int32)
