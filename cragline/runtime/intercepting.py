"""Interceptors, with which tests and evaluations change or replace the attempts at a run's calls."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from cragline.runtime.call import Attempt, Call
from cragline.runtime.entries import Place

Onward = Callable[[Attempt], Awaitable[Any]]
#: Gives the result of one attempt, with or without passing the attempt on.
Interceptor = Callable[[Place, Call[Any], Onward, Attempt], Awaitable[Any]]

_ACTIVE: ContextVar[tuple[Interceptor, ...]] = ContextVar("interceptors", default=())


@contextmanager
def intercepting(*interceptors: Interceptor) -> Iterator[None]:
    """Intercept the calls of the runs that this thread or task starts in this block. The first given runs first."""
    before = _ACTIVE.set((*_ACTIVE.get(), *interceptors))
    try:
        yield
    finally:
        _ACTIVE.reset(before)


def intercepted(place: Place, call: Call[Any]) -> Onward:
    """Return the call's `perform`, wrapped in the active interceptors."""
    onward: Onward = call.perform
    for interceptor in reversed(_ACTIVE.get()):
        onward = partial(interceptor, place, call, onward)
    return onward
