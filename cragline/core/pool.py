"""Threads that take the most urgent work first."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from cragline.core.loop import settle

T = TypeVar("T")


class _Job(NamedTuple):
    place: float
    number: int
    queued_at: float
    work: Callable[[], Any]
    future: Future[Any]


class Pool:
    """A thread pool with a priority queue."""

    def __init__(self, threads: int, name: str) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._waiting: list[_Job] = []
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], T], place: float) -> Future[T]:
        """Queue `work`. The lowest `place` runs first, and equals run in the order in which they came."""
        future: Future[T] = Future()
        with self._lock:
            heapq.heappush(self._waiting, _Job(place, next(self._numbers), time.monotonic(), work, future))
        self._threads.submit(self._take_one)
        return future

    @property
    def longest_wait(self) -> float:
        """The seconds for which the oldest job in the queue has waited."""
        with self._lock:
            return time.monotonic() - min(job.queued_at for job in self._waiting) if self._waiting else 0.0

    def _take_one(self) -> None:
        with self._lock:
            job = heapq.heappop(self._waiting)
        settle(job.future, job.work)
