"""An open store: its catalogue, the models that it was built with, and this process's view of its index."""

import copy
import threading
import uuid
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from cragline.core.errors import StoreError, UsageError
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Generation, State, Vector
from cragline.knowledge.edit import editing
from cragline.knowledge.index.follower import Follower, open_follower
from cragline.models.local import Embedder, Models
from cragline.storage.database import Database

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from qdrant_client import QdrantClient

    EmbedderSpec = str | Path | Embeddings


class View(NamedTuple):
    """What one search works with. A reindex that switches meanwhile does not mix its vectors in."""

    database: Database
    models: Models
    index: Follower
    #: Whether the index has every change.
    current: bool

    def embed_query(self, query: str) -> Vector:
        return checked([self.models.embedder.embed_query(query)], self.index.generation)[0]

    def is_multilingual(self, role: Literal["embedder", "reranker"]) -> bool:
        return "multilingual" in getattr(self.models, role).name or "mmarco" in getattr(self.models, role).name


class Store:
    def __init__(self, database: Database, models: Models | None, qdrant: "str | QdrantClient | None") -> None:
        self.database = database
        #: Models that the caller chose must match the store. Otherwise they follow it, through a reindex too.
        self._chosen = models is not None
        self.known_models = models or Models()
        self._qdrant = qdrant
        self._client = None if isinstance(qdrant, str) else qdrant
        self._followers: list[Follower] = []
        self._opening = threading.RLock()
        self._finalizer = weakref.finalize(self, _abandon, self._followers)
        self.models(self.state())

    def state(self) -> State:
        with self.database.read() as connection:
            return catalogue.state(connection)

    def models(self, state: State) -> Models:
        with self._opening:
            if state.live and self.known_models.embedder.name != state.live.embedder:
                self.known_models = self._remembered(state, state.live)
            return self.known_models

    def generation(self) -> Generation:
        """The live generation, begun now if this is the first ingestion."""
        state = self.state()
        models = self.models(state)
        if state.live and self._settings(state) == state.settings:
            return state.live
        self.client(state)
        first = state.live or new_generation(models.embedder)
        with editing(self.database) as edit:
            edit.set(live=edit.state.live or first, settings=self._settings(edit.state))
        return self.generation()

    def view(self) -> View | None:
        """None while nothing has been ingested."""
        state = self.state()
        if not state.live or not state.change:
            return None
        follower = self.follower(state, state.live)
        current = follower.approach(state)
        follower.tidy(state, wait=False)
        return View(self.database, self.models(state), follower, current)

    def settle(self, *, wait: bool = False) -> None:
        """Bring the index up to this process's own writes. With `wait`, compact it too if that is due."""
        state = self.state()
        if state.live and (self._followers or wait or self.client(state)):
            follower = self.follower(state, state.live)
            follower.catch_up()
            follower.tidy(state, wait=wait)

    def follower(self, state: State, generation: Generation) -> Follower:
        with self._opening:
            if not self._followers or self._followers[-1].generation.id != generation.id:
                self._followers.append(open_follower(self.database, generation, state, self.client(state)))
            return self._followers[-1]

    def client(self, state: State) -> "QdrantClient | None":
        url = state.settings.get("qdrant") if self._qdrant is None else self._qdrant
        if self._client is None and url and isinstance(url, str):
            from cragline.knowledge.index.server import connect

            self._client = connect(url)
        return self._client

    def close_index(self) -> None:
        with self._opening:
            while self._followers:
                self._followers.pop().close()

    def _settings(self, state: State) -> dict[str, str]:
        reranker = {"reranker": self.known_models.reranker.name} if not state.live else {}
        return state.settings | reranker | ({"qdrant": self._qdrant} if isinstance(self._qdrant, str) else {})

    def _remembered(self, state: State, live: Generation) -> Models:
        if self._chosen:
            raise StoreError(
                f"The store {self.database.name} was built with the embedder {live.embedder}, not "
                f"{self.known_models.embedder.name}; use that one, or switch with `cragline reindex --embedder NAME`."
            )
        try:
            return Models(embedder=live.embedder, reranker=state.settings.get("reranker"))
        except UsageError as error:
            raise StoreError(
                f"The store {self.database.name} was built with the embedder {live.embedder}, which cannot be loaded "
                "by name; pass it as Knowledge(embedder=...), or switch with `cragline reindex --embedder NAME`."
            ) from error


def with_embedder(models: Models | None, embedder: "EmbedderSpec | None") -> Models | None:
    if embedder is None:
        return models
    changed = copy.copy(models or Models())
    changed.embedder = Models(embedder=embedder).embedder
    return changed


def new_generation(embedder: Embedder, chunking: str | None = None) -> Generation:
    return Generation(uuid.uuid4().hex[:16], embedder.name, embedder.dimensions, chunking)


def checked(vectors: Sequence[Vector] | Vector, generation: Generation) -> list[Vector]:
    """Qdrant accepts NaN, which would then spoil the order of every search."""
    if not all(vector.shape == (generation.dimensions,) and np.isfinite(vector).all() for vector in vectors):
        raise StoreError(
            f"The embedder {generation.embedder} gave a vector that is not {generation.dimensions} finite numbers; "
            "check the model, or switch with `cragline reindex --embedder NAME`."
        )
    return list(vectors)


def _abandon(followers: list[Follower]) -> None:
    for follower in followers:
        follower.abandon()
