"""The queue for this process's cores, in which searches and the local models take turns.

In the event loop's own pool they would make every journal write wait behind them. Here their queue can also be
measured, which is how a server knows that it is overloaded.
"""

import asyncio
import heapq
import itertools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from cragline.core.loop import carried
from cragline.models.encoders.settings import threads

T = TypeVar("T")

#: A job that took longer was waiting for something other than a core, such as a database that restarts.
_LONGEST_JOB = 2.0


class _Job(NamedTuple):
    is_search: bool
    number: int
    queued_at: float
    work: Callable[[], Any]
    future: Future[Any]


class Cores:
    def __init__(self) -> None:
        #: For how long the queue has been worked on, as if by one lane as fast as all of them.
        self.busy_seconds = 0.0
        self._lanes = threads() + 1  # one is often waiting for the database
        self._pool = ThreadPoolExecutor(self._lanes, thread_name_prefix="cragline-core")
        self._waiting: list[_Job] = []
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    async def run(self, work: Callable[[], T], *, is_search: bool = False) -> T:
        """Searches go last: an answer that is nearly done must not queue again behind questions that came later."""
        future: Future[T] = Future()
        job = _Job(is_search, next(self._numbers), time.monotonic(), partial(copy_context().run, work), future)
        with self._lock:
            heapq.heappush(self._waiting, job)
        self._pool.submit(self._take_one)
        return await asyncio.wrap_future(future)

    @property
    def longest_wait(self) -> float:
        with self._lock:
            return time.monotonic() - min(job.queued_at for job in self._waiting) if self._waiting else 0.0

    def _take_one(self) -> None:
        with self._lock:
            job = heapq.heappop(self._waiting)
        if not job.future.set_running_or_notify_cancel():
            return
        started = time.monotonic()
        try:
            job.future.set_result(job.work())
        except BaseException as error:
            job.future.set_exception(carried(error))
        with self._lock:
            self.busy_seconds += min(time.monotonic() - started, _LONGEST_JOB) / self._lanes


@cache
def cores() -> Cores:
    return Cores()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=cores.cache_clear)
