"""Haystack's hybrid pipeline with its ranker and extractive reader, at the depths of its two tutorials."""

import re
from pathlib import Path

import numpy as np
from haystack import Document, Pipeline
from haystack.components.joiners import DocumentJoiner
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever, InMemoryEmbeddingRetriever
from haystack.components.writers import DocumentWriter
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack_integrations.components.embedders.sentence_transformers import (
    SentenceTransformersDocumentEmbedder,
    SentenceTransformersTextEmbedder,
)
from haystack_integrations.components.rankers.sentence_transformers import SentenceTransformersSimilarityRanker
from haystack_integrations.components.readers.transformers import TransformersExtractiveReader
from side import rates, rows, serve, timed
from with_pytorch import use

#: Each retriever gives its default of 10 passages to the ranker, and the reader reads this many of them.
READ = 3
_BREAK = re.compile(r"(?<=[.!?])\s+|\n")


def _store(corpus):
    store, vectors = InMemoryDocumentStore(return_embedding=False), np.load(Path(corpus, "vectors.npy"))
    store.write_documents(
        [
            Document(id=str(row["id"]), content=row["text"], meta={"title": row["title"]}, embedding=vector.tolist())
            for row, vector in zip(rows(Path(corpus, "chunks.jsonl")), vectors, strict=True)
        ]
    )
    return store


def _pipeline(weights, corpus, kernels, batch, read):
    store, pipeline = _store(corpus), Pipeline()
    parts = {
        "embedder": SentenceTransformersTextEmbedder(model=weights["embedder"], progress_bar=False),
        "dense": InMemoryEmbeddingRetriever(store),
        "bm25": InMemoryBM25Retriever(store),
        "joiner": DocumentJoiner(),
        "ranker": SentenceTransformersSimilarityRanker(model=weights["reranker"], top_k=read, batch_size=batch),
        "reader": TransformersExtractiveReader(model=weights["reader"], top_k=1),
    }
    for name, part in parts.items():
        pipeline.add_component(name, part)
    pipeline.connect("embedder.embedding", "dense.query_embedding")
    for source, target in ("dense", "joiner"), ("bm25", "joiner"), ("joiner", "ranker"), ("ranker", "reader"):
        pipeline.connect(f"{source}.documents", f"{target}.documents")
    pipeline.warm_up()
    for model in parts["ranker"]._cross_encoder, parts["reader"].model:
        use(kernels, model)
    return pipeline


def _ask(pipeline, question):
    """The sentences that hold the reader's span, since cragline's answers are marked as whole sentences too."""
    given = {name: {"query": question} for name in ("bm25", "ranker", "reader")} | {"embedder": {"text": question}}
    if (found := pipeline.run(given)["reader"]["answers"][0]).data is None:
        return None
    text, span = found.document.content, found.document_offset
    return _BREAK.split(text[: span.start])[-1] + found.data + _BREAK.split(text[span.end :])[0]


def answer(weights, corpus, questions, kernels, batch, read=READ):
    pipeline = _pipeline(weights, corpus, kernels, batch, read)
    return timed(lambda row: _ask(pipeline, row["text"]), questions)


def cold(weights, corpus, question, batch):
    return _ask(_pipeline(weights, corpus, "stock", batch, READ), question)


def ingest(weights, corpus, count, kernels, batch):
    """Embedding and writing chunks that are already cut, with the model loaded."""
    embedder = SentenceTransformersDocumentEmbedder(model=weights["embedder"], batch_size=batch, progress_bar=False)
    pipeline = Pipeline()
    pipeline.add_component("embedder", embedder)
    pipeline.add_component("writer", DocumentWriter(InMemoryDocumentStore()))
    pipeline.connect("embedder", "writer")
    pipeline.warm_up()
    use(kernels, embedder.embedding_backend.model)
    chunks = [Document(id=str(row["id"]), content=row["text"]) for row in rows(Path(corpus, "chunks.jsonl"))[:count]]
    embedder.run(chunks[:2])  # the first call is slow, and fastembed is spared it too
    return rates(lambda part: pipeline.run({"embedder": {"documents": part}}), chunks, 2)


if __name__ == "__main__":
    serve(answer, cold, ingest)
