"""A circuit breaker, which spares a service that is down and the askers who would wait for it."""

import threading
from collections.abc import Callable

from cragline.core.errors import CallError, OutcomeUnknown, Unavailable

OPEN = "circuit_open"


class Breaker:
    """After `failures` outages in a row, lets one call to that service through every `cooldown` seconds."""

    def __init__(self, clock: Callable[[], float], *, failures: int = 5, cooldown: float = 30.0) -> None:
        self._clock, self._failures, self._cooldown = clock, failures, cooldown
        self._lock = threading.Lock()
        self._outages: dict[str, tuple[int, float]] = {}  # how many in a row, and when the next trial is due

    def check(self, name: str) -> None:
        """Raises Unavailable, with the code `circuit_open`, unless a call may start now."""
        with self._lock:
            count, due = self._outages.get(name, (0, 0.0))
            if count < self._failures:
                return
            if (wait := due - self._clock()) > 0:
                raise Unavailable(f"{name} is down and was not tried.", code=OPEN, retryable=False, retry_after=wait)
            self._outages[name] = count, self._clock() + self._cooldown

    def record(self, name: str, error: CallError | None = None) -> None:
        """Note how a call ended. Any reply, even a refusal, shows that the service is up."""
        with self._lock:
            if not isinstance(error, Unavailable | OutcomeUnknown):
                self._outages.pop(name, None)
            elif error.code != OPEN:
                count, _ = self._outages.get(name, (0, 0.0))
                self._outages[name] = count + 1, self._clock() + self._cooldown
