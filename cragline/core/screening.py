"""Applying the provider hook to text that a search sends to a hosted embedder or reranker."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

Screen = Callable[[Sequence[str]], list[str]]

_ACTIVE: ContextVar[Screen] = ContextVar("screen", default=list)


@contextmanager
def screening(screen: Screen) -> Iterator[None]:
    """Make `screened` apply `screen` inside this block."""
    before = _ACTIVE.set(screen)
    try:
        yield
    finally:
        _ACTIVE.reset(before)


def screened(texts: Sequence[str]) -> list[str]:
    """Return `texts` as the provider hook leaves them. It blocks, and raises the hook's `CallError`."""
    return _ACTIVE.get()(texts)
