"""A run's active time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Seconds since the run began, without the time between its executions or the time spent loading models."""

    def __init__(self, already: float = 0.0) -> None:
        self._origin = time.monotonic() - already
        self._pauses = 0
        self._paused_at = 0.0

    def now(self) -> float:
        """Return the active seconds so far."""
        return round((self._paused_at if self._pauses else time.monotonic()) - self._origin, 6)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock inside this block. Pauses may overlap."""
        if not self._pauses:
            self._paused_at = time.monotonic()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._origin += time.monotonic() - self._paused_at
