import os
from contextlib import ExitStack

import pytest
from langchain_core.embeddings import Embeddings

from cragline import Knowledge, Models


@pytest.fixture
def open_store(tmp_path):
    """Opens the test's own store, as often as it likes, and closes them all afterwards."""
    with ExitStack() as stack:
        yield lambda store=tmp_path / "store", **options: stack.enter_context(Knowledge(store, **options))


@pytest.fixture
def empty(open_store):
    return open_store()


@pytest.fixture(params=["edge", "qdrant-local", "qdrant-server", "postgres-edge", "postgres-qdrant-local"])
def open_anywhere(request, open_store, tmp_path, monkeypatch):
    """The same, on each pairing of catalogue and index."""
    from qdrant_client import QdrantClient

    options = {}
    if request.param.startswith("postgres"):
        options["store"] = request.getfixturevalue("postgres")
        monkeypatch.setattr("cragline.knowledge.index.replicas.user_cache", lambda: tmp_path / "cache")
    if request.param.endswith("local"):
        options["qdrant"] = QdrantClient(":memory:")
    if request.param.endswith("server"):
        options["qdrant"] = os.environ.get("QDRANT_URL") or pytest.skip("Set QDRANT_URL to test a Qdrant server.")
    yield lambda **more: open_store(**options | more)
    if request.param.endswith("server"):
        store = open_store(**options)._store
        store.drop_collection(store.state().live)


@pytest.fixture
def anywhere(open_anywhere):
    return open_anywhere()


class Watched(Embeddings):
    """The real embedder behind LangChain's interface. It records what it embeds, and calls `before` first."""

    def __init__(self):
        self.embedded = []
        self.before = lambda texts: None

    def embed_documents(self, texts):
        self.before(texts)
        self.embedded += texts
        return Models().embedder.embed_passages(texts).tolist()

    def embed_query(self, text):
        return Models().embedder.embed_query(text).tolist()


@pytest.fixture
def watched():
    return Watched()
