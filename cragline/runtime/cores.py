"""The queue for this process's cores, in which searches and the local models take turns.

In the event loop's own pool they would make every journal write wait behind them. Here their queue can also be
measured, which is how a server knows that it is overloaded.
"""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from functools import cache, partial
from typing import TypeVar

from cragline.core.pool import Pool
from cragline.models.encoders.settings import threads

T = TypeVar("T")

#: A job that took longer was waiting for something other than a core, such as a database that restarts.
_LONGEST_JOB = 2.0


class Cores:
    """A thread pool for searches and local models, which measures how busy it is."""

    def __init__(self) -> None:
        #: For how long the queue has been worked on, as if by one lane as fast as all of them.
        self.busy_seconds = 0.0
        self._lanes = threads() + 1  # one is often waiting for the database
        self._pool = Pool(self._lanes, "cragline-core")
        self._lock = threading.Lock()

    async def run(self, work: Callable[[], T], *, is_search: bool = False) -> T:
        """Run `work` on a core. Searches go last, so that an answer that is nearly done overtakes later questions."""
        return await asyncio.wrap_future(self._pool.submit(partial(copy_context().run, self._timed, work), is_search))

    @property
    def longest_wait(self) -> float:
        return self._pool.longest_wait

    def _timed(self, work: Callable[[], T]) -> T:
        started = time.monotonic()
        try:
            return work()
        finally:
            with self._lock:
                self.busy_seconds += min(time.monotonic() - started, _LONGEST_JOB) / self._lanes


@cache
def cores() -> Cores:
    """Return this process's pool."""
    return Cores()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=cores.cache_clear)
