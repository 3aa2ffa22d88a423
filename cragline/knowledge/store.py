"""An open store: its catalogue, the models that it was built with, and this process's view of its index."""

import os
import threading
import uuid
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from cragline.core.errors import StoreError, UsageError
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import CatalogueState, Generation, Vector
from cragline.knowledge.edit import editing
from cragline.knowledge.index import replicas
from cragline.knowledge.index.follower import Follower, Replica, open_follower
from cragline.knowledge.notes import Annotator
from cragline.models.local import Embedder, Models
from cragline.storage.database import Database

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from qdrant_client import QdrantClient

    from cragline.models.encoders.shortened import Shortened

    EmbedderSpec = str | Path | Embeddings | Shortened

T = TypeVar("T")

#: Replicas that came through a fork. They are the parent's, and Edge would write to one that was closed or collected.
_inherited: list[Follower] = []


class View(NamedTuple):
    """What one search works with. A reindex that switches meanwhile does not mix its vectors in."""

    database: Database
    models: Models
    follower: Follower
    #: Whether the index has every change.
    current: bool

    def warm(self) -> None:
        self.models.embedder.warm()
        self.models.reranker.warm()

    def embed_query(self, query: str) -> Vector:
        return checked([self.models.embedder.embed_query(query)], self.follower.generation)[0]


class Store:
    def __init__(
        self, database: Database, models: Models, qdrant: "str | QdrantClient | None", annotators: dict[str, Annotator]
    ) -> None:
        self.database, self.annotators = database, annotators
        #: An embedder that the caller named must match the store. Models left unnamed follow it, through a reindex too.
        self._given = models
        self._made: tuple[dict[str, str], Models] = ({}, models)
        self._qdrant = qdrant
        self._client = None if isinstance(qdrant, str) else qdrant
        #: None or one. A list, so that the finalizer can hold it without holding the store.
        self._followers: list[Follower] = []
        self._opening = threading.RLock()
        weakref.finalize(self, _abandon, self._followers)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=partial(_disown, self._followers))
        if "embedder" in models.named:
            self.models(self.state())

    def state(self) -> CatalogueState:
        return catalogue.state_now(self.database)

    def lag(self) -> int | None:
        """The changes that this process's index has yet to take in, or None while it has no index open."""
        return next((max(self.state().change - one.index.cursor().change, 0) for one in list(self._followers)), None)

    def models(self, state: CatalogueState) -> Models:
        if state.live and "embedder" in self._given.named and self._given.embedder.name != state.live.embedder:
            raise StoreError(
                f"The store {self.database.name} was built with the embedder {state.live.embedder}, not "
                f"{self._given.embedder.name}; use that one, or switch with `cragline reindex --embedder NAME`."
            )
        remembered = {role: name for role, name in _remembered(state).items() if role not in self._given.named}
        made_for, models = self._made
        if remembered != made_for:
            models = self._given if self._suits(remembered) else self.choose(state)
            self._made = remembered, models
        return models

    def choose(self, state: CatalogueState, **changes: Any) -> Models:
        """The store's models, except for those that the caller named and those in `changes`."""
        try:
            return Models(**_remembered(state) | self._given.named | changes)
        except UsageError as error:
            if changes:
                raise
            raise StoreError(f"The store {self.database.name} needs a model that it was built with. {error}") from error

    def settings(self, state: CatalogueState, models: Models | None) -> dict[str, Any]:
        """What the store should remember from now on."""
        named = {role: getattr(models, role).name for role in models.named if role != "embedder"} if models else {}
        return state.settings | named | ({"qdrant": self._qdrant} if isinstance(self._qdrant, str) else {})

    def generation(self) -> Generation:
        """The live generation, begun now if this is the first ingestion."""
        state = self.state()
        if state.live and self.settings(state, None) == state.settings:
            return state.live
        if client := self.client(state):
            from cragline.knowledge.index.server import reach

            reach(client)  # a wrong URL must not be remembered
        first = state.live or new_generation(self._given.embedder)
        with editing(self.database) as edit:
            models = None if edit.state.live else self._given
            edit.set(live=edit.state.live or first, settings=self.settings(edit.state, models))
        return self.generation()

    def look(self, work: Callable[[View], T], nothing: T) -> T:
        """Do `work` on the index, and again if a reindex switched under it. An empty store gives `nothing`."""
        while (state := self.state()).live and state.change:
            try:
                result = work(self._view(state, state.live))
            except Exception:
                if self.state().live == state.live:
                    raise
            else:
                if self.state().live == state.live:
                    return result
        return nothing

    def settle(self, *, wait: bool = False) -> None:
        """Bring the index up to this process's own writes. With `wait`, open it and compact it too if that is due."""
        state = self.state()
        if state.live and (self._followers or wait or self.client(state)):
            follower = self.follower(state, state.live)
            follower.catch_up()
            follower.tidy(state, wait=wait)

    def renew_index(self) -> int:
        """After an erasure: delete the idle replicas and rebuild ours. Gives the number that other processes hold."""
        held = replicas.sweep(self.database) - sum(isinstance(follower, Replica) for follower in self._followers)
        self.settle(wait=True)
        return held

    def switched(self, new_models: dict[str, Any], *, retired: Generation | None) -> None:
        self._given = Models(**self._given.named | new_models)
        self._made = {}, self._given
        self.settle(wait=True)
        replicas.sweep(self.database, self.state().live)
        self.drop_collection(retired)

    def drop_collection(self, generation: Generation | None) -> None:
        if generation and (client := self.client(self.state())):
            from cragline.knowledge.index.server import ServerIndex

            ServerIndex(client, self.database, generation).drop()

    def follower(self, state: CatalogueState, generation: Generation) -> Follower:
        with self._opening:
            if self._followers and self._followers[0].generation.id != generation.id:
                self.close_index()
                replicas.sweep(self.database, generation, state.pending)
            if not self._followers:
                self._followers.append(open_follower(self.database, generation, state, self.client(state)))
            return self._followers[0]

    def client(self, state: CatalogueState) -> "QdrantClient | None":
        url = state.settings.get("qdrant") if self._qdrant is None else self._qdrant
        if self._client is None and url and isinstance(url, str):
            from cragline.knowledge.index.server import connect

            self._client = connect(url)
        return self._client

    def close_index(self) -> None:
        with self._opening:
            while self._followers:
                self._followers.pop().close()

    def _view(self, state: CatalogueState, live: Generation) -> View:
        models, follower = self.models(state), self.follower(state, live)
        current = follower.approach(state)
        follower.tidy(state, wait=False)
        return View(self.database, models, follower, current)

    def _suits(self, remembered: dict[str, str]) -> bool:
        return all(getattr(self._given, role).name == name for role, name in remembered.items())


def _remembered(state: CatalogueState) -> dict[str, Any]:
    others = {role: state.settings[role] for role in ("reranker", "reader", "checker") if role in state.settings}
    return others | ({"embedder": state.live.embedder} if state.live else {})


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
    while followers:
        followers.pop().abandon()


def _disown(followers: list[Follower]) -> None:
    _inherited.extend(followers)
    followers.clear()
