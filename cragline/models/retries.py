"""The retry loop for every call to a model, inside a run or outside one."""

import random
from collections.abc import Callable
from typing import Any, TypeVar

from tenacity import BaseRetrying, RetryCallState, retry_if_exception

from cragline.core.errors import CallError
from cragline.policies.retry import Retry

Loop = TypeVar("Loop", bound=BaseRetrying)

#: The most seconds of a Retry-After header that are honoured where no run's deadline bounds the wait.
LONGEST_RETRY_AFTER = 60.0


def is_retryable(error: BaseException) -> bool:
    """Return whether the error is a `CallError` that another attempt may get past."""
    return isinstance(error, CallError) and error.retryable


def retrying(
    loop: type[Loop],
    policy: Retry = Retry(),
    *,
    when: Callable[[BaseException], bool] = is_retryable,
    can_wait: Callable[[float], bool] | None = None,
    on_retry: Callable[[Any, float], None] = lambda error, seconds: None,
) -> Loop:
    """Return a tenacity loop that retries as `policy` says, and raises the last error when it gives up.

    Args:
        loop: `Retrying`, or `AsyncRetrying` for a coroutine function.
        when: Whether an error is worth another attempt.
        can_wait: Whether the caller can afford a wait of so many seconds, and the attempt after it.
        on_retry: Is given the error and the seconds, before each wait.
    """

    def wait(state: RetryCallState) -> float:
        error = _error(state)
        retry_after = error.retry_after if isinstance(error, CallError) else None
        if can_wait is None and retry_after is not None:
            retry_after = min(retry_after, LONGEST_RETRY_AFTER) or None
        return policy.wait(state.attempt_number, retry_after, random.random())

    def stop(state: RetryCallState) -> bool:
        return state.attempt_number >= policy.attempts or (can_wait is not None and not can_wait(state.upcoming_sleep))

    return loop(
        retry=retry_if_exception(when),
        wait=wait,
        stop=stop,
        before_sleep=lambda state: on_retry(_error(state), state.upcoming_sleep),
        reraise=True,
    )


def _error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
