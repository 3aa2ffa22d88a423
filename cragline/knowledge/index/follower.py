"""Keeps one generation's index close behind the catalogue, without making searches wait long for it."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from cragline.core.errors import StoreUnavailable
from cragline.core.log import logger
from cragline.knowledge.catalogue import CatalogueState, Generation, Vector
from cragline.knowledge.index import replicas
from cragline.knowledge.index.contract import Cursor, Index, LostHistory, follow, is_in_history
from cragline.knowledge.index.edge import EdgeIndex
from cragline.knowledge.keywords import Terms
from cragline.knowledge.scope import Scope
from cragline.storage.database import Database

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

    from cragline.knowledge.index.server import ServerIndex

#: How long a search waits for another process's changes before it goes on without the rest of them.
PATIENCE_SECONDS = 2.0
#: How long after a failed job the next may start, so that a full disk is not tried again by every search.
REST_SECONDS = 10.0


class Job:
    """Work in a background thread, of which one runs at a time."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._resting_until = 0.0

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, work: Callable[[], None]) -> None:
        with self._starting:
            if not self.running and time.monotonic() >= self._resting_until:
                self._thread = threading.Thread(target=self._run, args=[work], name="cragline-index", daemon=True)
                self._thread.start()

    def wait(self, seconds: float | None = None) -> None:
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(seconds)

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception:
            logger().exception("index_update_failed")
            self._resting_until = time.monotonic() + REST_SECONDS


class Follower:
    """Follows into a Qdrant server's collection."""

    def __init__(self, index: Index, database: Database, generation: Generation) -> None:
        self.index, self.database, self.generation = index, database, generation
        self._catching_up = Job()
        self._writing = threading.RLock()

    def catch_up(self) -> None:
        with self._writing:
            try:
                follow(self.index, self.database, self.generation)
            except LostHistory:
                logger().warning("index_rebuilt", cause="it followed changes that the catalogue does not have")
                self._start_again()

    def approach(self, state: CatalogueState) -> bool:
        """Whether the index has reached `state`, after a bounded wait."""
        cursor = self.index.cursor()
        if cursor == Cursor(state.change, state.mark):
            return True
        # An empty index would pass for "there is nothing on this", and one of a lost history points at the wrong text.
        if cursor.change == 0 or not self._is_in_history(cursor):
            self.catch_up()
            return True
        if cursor.change >= state.change:
            return True
        for _ in range(2):  # a job that is already running may have read the log before `state`
            self._catching_up.start(self.catch_up)
            self._catching_up.wait(PATIENCE_SECONDS / 2)
            if self.index.cursor().change >= state.change:
                return True
        return False

    def nearest(self, vector: Vector, scope: Scope, limit: int, ef: int) -> dict[int, float]:
        return self.index.search(vector, scope, limit, ef=ef)

    def matching(self, terms: Terms, scope: Scope, limit: int, also: Collection[int] = ()) -> dict[int, float]:
        """The best BM25 scores by chunk id, and those of the chunks in `also` that have any of the terms."""
        return self.index.search(terms, scope, limit) | (
            self.index.search(terms, scope, len(also), also) if also else {}
        )

    def count(self) -> int:
        return self.index.count()

    def tidy(self, state: CatalogueState, *, wait: bool) -> None:
        """A server compacts itself."""

    def close(self) -> None:
        self._catching_up.wait()

    def abandon(self) -> None:
        """Close, unless that would mean waiting for a background job. This is for the garbage collector and exit."""

    def _is_in_history(self, cursor: Cursor) -> bool:
        with self.database.read() as connection:
            return is_in_history(connection, cursor)

    def _start_again(self) -> None:
        with self.index.writing():
            if not self._is_in_history(self.index.cursor()):  # another worker may have begun to refill it
                cast("ServerIndex", self.index).drop()
        follow(self.index, self.database, self.generation)


class Replica(Follower):
    """Follows into an Edge shard of this process's own, and replaces the shard when it is worn."""

    index: EdgeIndex

    def __init__(self, database: Database, generation: Generation, state: CatalogueState) -> None:
        self._slot = replicas.Slot(database, generation)
        try:
            super().__init__(self._slot.open(state), database, generation)
        except BaseException:
            self._slot.release()
            raise
        self._renewing = Job()
        self._building, self._swapping = threading.Lock(), threading.Lock()
        with suppress(StoreUnavailable):  # on a full disk it can still be searched, and says that it is behind
            self.catch_up()

    def nearest(self, vector: Vector, scope: Scope, limit: int, ef: int) -> dict[int, float]:
        with self._swapping:
            return super().nearest(vector, scope, limit, ef)

    def matching(self, terms: Terms, scope: Scope, limit: int, also: Collection[int] = ()) -> dict[int, float]:
        with self._swapping:
            return self.index.search_also(terms, scope, limit, also) if also else super().matching(terms, scope, limit)

    def tidy(self, state: CatalogueState, *, wait: bool) -> None:
        if wait:
            self._renew(state)
            self.index.seal()
        elif self._is_worn(state):
            self._renewing.start(lambda: self._renew(state))

    def close(self) -> None:
        super().close()
        self._renewing.wait()
        with self._building, self._writing, self._swapping:
            self.index.close()
            self.index.seal()
        self._slot.release()

    def abandon(self) -> None:
        if not (self._catching_up.running or self._renewing.running):
            self.close()

    def _start_again(self) -> None:
        self._swap(self._slot.build())

    def _is_worn(self, state: CatalogueState) -> bool:
        with self._swapping:
            return self.index.is_worn(state.erased)

    def _renew(self, state: CatalogueState) -> None:
        with self._building:
            if self._is_worn(state):
                self._swap(self._slot.build())

    def _swap(self, fresh: EdgeIndex) -> None:
        with self._writing:
            follow(fresh, self.database, self.generation)
            with self._swapping:
                worn, self.index = self.index, fresh
                worn.close()
            self._slot.replace(worn, fresh)


def open_follower(
    database: Database, generation: Generation, state: CatalogueState, client: "QdrantClient | None"
) -> Follower:
    if client is None:
        return Replica(database, generation, state)
    from cragline.knowledge.index.server import ServerIndex

    return Follower(ServerIndex(client, database, generation), database, generation)
