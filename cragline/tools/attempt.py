"""One attempt at someone else's code, which may block, hang or ignore cancellation."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from cragline.core.loop import carried, in_own_thread
from cragline.tools.results import abridge

_running: set[asyncio.Task[Any]] = set()  # the loop holds tasks weakly, and an abandoned one must still unwind


async def attempt(work: Callable[[], Any], timeout: float, late: Exception) -> Any:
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
    if error := task.exception():
        abridge(error)
    return task.result()


async def _value(work: Callable[[], Any]) -> Any:
    value = work() if inspect.iscoroutinefunction(work) else await in_own_thread(work)
    try:
        # A lambda or a decorator can hide an async function, whose effect has not happened until it is awaited.
        return await value if inspect.isawaitable(value) else value
    except SystemExit as error:
        raise carried(error) from error


def _forget(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()
