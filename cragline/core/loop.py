"""The event loop behind the synchronous API.

The async path is written once. Synchronous callers run it on one background loop, which also works where a loop is
already running, as in a notebook, and keeps the HTTP clients' connection pools on a loop that never closes.
"""

import asyncio
import os
import queue
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id, since a fork leaves the thread behind


def background_loop() -> asyncio.AbstractEventLoop:
    """Return this process's background event loop, starting it on first use."""
    with _starting:
        if os.getpid() not in _loops:
            _loops[os.getpid()] = loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="cragline", daemon=True).start()
        return _loops[os.getpid()]


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Wait for `work` from synchronous code. Ctrl-C cancels it."""
    loop = background_loop()
    if asyncio._get_running_loop() is loop:
        work.close()
        raise RuntimeError(
            "A synchronous cragline call inside an async tool would wait for itself; await its async form."
        )
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return future.result()
    finally:
        future.cancel()


def iterate_sync(items: AsyncGenerator[T]) -> Generator[T]:
    """Iterate over `items` from synchronous code. They are buffered, so a slow reader uses up no deadline."""
    made: queue.SimpleQueue[tuple[T] | None] = queue.SimpleQueue()

    async def make() -> None:
        async for item in items:
            made.put((item,))

    making = asyncio.run_coroutine_threadsafe(make(), background_loop())
    making.add_done_callback(lambda _: made.put(None))
    try:
        while boxed := made.get():
            yield boxed[0]
        making.result()
    finally:
        making.cancel()


async def in_own_thread(work: Callable[[], T]) -> T:
    """Run blocking code that may hang in a daemon thread, where it cannot starve the loop's pool or block exit."""
    future: Future[T] = Future()
    threading.Thread(target=copy_context().run, args=[settle, future, work], name="cragline-call", daemon=True).start()
    return await asyncio.wrap_future(future)


def settle(future: Future[T], work: Callable[[], T]) -> None:
    """Do the work and give `future` its outcome, unless that was cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(carried(error))


def carried(error: BaseException) -> Exception:
    """Return an error that a future can hold. SystemExit would stop the event loop, and StopIteration is refused."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    carrier = RuntimeError(f"The call raised {error!r}.")
    carrier.__cause__ = error
    return carrier
