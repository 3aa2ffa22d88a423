"""Calling the application's own retriever or reranker, which may be asynchronous, may hang, and may fail."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from cragline.core.errors import CallError, UsageError
from cragline.core.loop import in_own_thread, run_sync
from cragline.models.encoders.provided import may_pass

#: A generator is read no further than this.
MOST_RESULTS = 1000


def checked_timeout(seconds: float) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds < float("inf"):
        raise UsageError(f"`timeout` is {seconds!r}; give a number of seconds above 0.")
    return seconds


def call_foreign(role: str, work: Callable[[], Any], seconds: float) -> Any:
    """Raises `CallError` with the code `ROLE_unavailable`, which may pass, or `ROLE_error`."""
    try:
        return run_sync(_within(work, seconds))
    except CallError:
        raise
    except Exception as error:
        # Its words may hold a key or another's text, and these reach the journal. The cause is there for the log.
        status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
        said = f"The {role} failed with {type(error).__name__}{f' (HTTP {status})' if status else ''}."
        code = f"{role}_unavailable" if may_pass(error) else f"{role}_error"
        raise CallError(said, code=code, retryable=may_pass(error)) from error


async def _within(work: Callable[[], Any], seconds: float) -> Any:
    from langchain_core.runnables.config import var_child_runnable_config

    def whole() -> Any:
        result = work()
        return list(islice(result, MOST_RESULTS)) if isinstance(result, Iterator) else result

    var_child_runnable_config.set(None)  # or the passages would appear in a parent graph's events
    async with asyncio.timeout(seconds):
        result = await in_own_thread(whole)
        return await result if inspect.isawaitable(result) else result
