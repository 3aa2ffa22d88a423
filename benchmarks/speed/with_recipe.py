"""The usual LangGraph recipe: hybrid search on local Qdrant, a cross-encoder, and chat calls to grade and check."""

import tempfile
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_qdrant import FastEmbedSparse, QdrantVectorStore, RetrievalMode
from langgraph.checkpoint.sqlite import SqliteSaver
from qdrant_client import QdrantClient, models
from recipe_graph import GRADED, recipe_graph
from script import Scripted
from side import rows, serve, timed
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from with_fastembed import embedder

#: How many passages the cross-encoder reads.
RERANKED = 20
#: The vectors have unit length, and local Qdrant would work that out again for every cosine search.
_DOT = models.Distance.DOT


class _Dense(Embeddings):
    def __init__(self, folder):
        self._model = embedder(folder)

    def embed_documents(self, texts):
        return [vector.tolist() for vector in self._model.embed(texts)]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


def _store(weights, corpus):
    """Local Qdrant, in memory, filled with the vectors that cragline's store holds."""
    chunks, vectors = rows(Path(corpus, "chunks.jsonl")), np.load(Path(corpus, "vectors.npy"))
    sparse = FastEmbedSparse(specific_model_path=corpus, stopwords=set(ENGLISH_STOP_WORDS))  # BM25 has no weights
    client = QdrantClient(":memory:")
    client.create_collection(
        "chunks",
        {"dense": models.VectorParams(size=vectors.shape[1], distance=_DOT)},
        {"bm25": models.SparseVectorParams(modifier=models.Modifier.IDF)},
    )
    terms = sparse.embed_documents([row["text"] for row in chunks])
    points = (
        models.PointStruct(
            id=number,
            vector={"dense": vector.tolist(), "bm25": models.SparseVector(indices=some.indices, values=some.values)},
            payload={"page_content": row["text"], "metadata": {"roles": row["roles"]}},
        )
        for number, (row, vector, some) in enumerate(zip(chunks, vectors, terms, strict=True))
    )
    client.upload_points("chunks", points, batch_size=len(chunks))
    names = {"vector_name": "dense", "sparse_vector_name": "bm25", "sparse_embedding": sparse, "distance": _DOT}
    return QdrantVectorStore(client, "chunks", _Dense(weights["onnx"]), RetrievalMode.HYBRID, **names)


def _retriever(weights, corpus, kernels, batch):
    from with_pytorch import cross_encoder

    store, reranker = _store(weights, corpus), cross_encoder(weights["reranker"], kernels)

    def retrieve(question):
        texts = [found.page_content for found in store.similarity_search(question, RERANKED)]
        return [texts[hit["corpus_id"]] for hit in reranker.rank(question, texts, GRADED, batch_size=batch)]

    return retrieve


def search(weights, corpus, questions, roles):
    store = _store(weights, corpus)

    def as_role(role):
        rights = models.Filter(must=[models.FieldCondition(key="metadata.roles", match=models.MatchAny(any=[role]))])
        return timed(lambda row: len(store.similarity_search(row["text"], 10, filter=rights)), questions)

    return {role: as_role(role) for role in roles}


def chat(weights, corpus, questions, kernels, batch):
    """Each question's chat calls."""
    model = Scripted()
    with tempfile.TemporaryDirectory() as folder, SqliteSaver.from_conn_string(f"{folder}/saved.db") as saver:
        graph = recipe_graph(_retriever(weights, corpus, kernels, batch), model, saver)

        def ask(row):
            model.expect(row)
            state = graph.invoke({"question": row["text"]}, {"configurable": {"thread_id": row["_id"]}})
            return {"answered": state["answer"] is not None, "calls": model.calls}

        return timed(ask, questions)


if __name__ == "__main__":
    serve(search, chat)
