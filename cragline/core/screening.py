"""The provider hook, for text that leaves from deep inside a search: for a hosted embedder or reranker."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

Screen = Callable[[Sequence[str]], list[str]]

_ACTIVE: ContextVar[Screen] = ContextVar("screen", default=list)


@contextmanager
def screening(screen: Screen) -> Iterator[None]:
    before = _ACTIVE.set(screen)
    try:
        yield
    finally:
        _ACTIVE.reset(before)


def screened(texts: Sequence[str]) -> list[str]:
    """`texts` as they may be sent. It blocks, and lets the hook's `CallError` through."""
    return _ACTIVE.get()(texts)
