"""Standing between the gate and the world, as a test or an evaluation does."""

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
    """For the runs that this thread or task starts, and no others. The first is the nearest to the gate."""
    before = _ACTIVE.set((*_ACTIVE.get(), *interceptors))
    try:
        yield
    finally:
        _ACTIVE.reset(before)


def intercepted(place: Place, call: Call[Any]) -> Onward:
    onward: Onward = call.perform
    for interceptor in reversed(_ACTIVE.get()):
        onward = partial(interceptor, place, call, onward)
    return onward
