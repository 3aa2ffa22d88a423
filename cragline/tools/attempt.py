"""One attempt at someone else's code, which may block, hang or ignore cancellation."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from cragline.core.errors import ToolError

T = TypeVar("T")

_running: set[asyncio.Task[Any]] = set()  # the loop holds tasks weakly, and an abandoned one must still unwind


async def attempt(work: Callable[[], Any], timeout: float, late: ToolError) -> Any:
    """The value of sync or async `work`, or `late` raised after `timeout` seconds, whether or not the work stops."""
    task = asyncio.create_task(_value(work))
    _running.add(task)
    task.add_done_callback(_forget)
    try:
        done, _ = await asyncio.wait([task], timeout=timeout)
    finally:
        task.cancel()
    if not done:
        raise late
    if task.cancelled():
        raise RuntimeError("The tool cancelled itself.")  # a bare CancelledError would pass for the caller's own
    return task.result()


async def in_thread(work: Callable[[], T]) -> T:
    """Run `work` in a daemon thread of its own. In a pool, one that hangs would starve the rest and block exit."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(_carried(error))

    threading.Thread(target=contextvars.copy_context().run, args=[run], name="cragline-tool", daemon=True).start()
    return await asyncio.wrap_future(future)


async def _value(work: Callable[[], Any]) -> Any:
    value = work() if inspect.iscoroutinefunction(work) else await in_thread(work)
    try:
        # A lambda or a decorator can hide an async function, whose effect has not happened until it is awaited.
        return await value if inspect.isawaitable(value) else value
    except SystemExit as error:
        raise _carried(error) from error


def _carried(error: BaseException) -> Exception:
    """SystemExit would stop the event loop, and a future cannot hold StopIteration."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    carrier = RuntimeError(f"The tool raised {error!r}.")
    carrier.__cause__ = error
    return carrier


def _forget(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()
