"""How often, and after how long, a failed call is tried again."""

from pydantic import Field

from cragline.core.record import Record


class Retry(Record):
    """The settings for retries and circuit breakers. The run's budget also bounds the retries."""

    attempts: int = Field(default=4, ge=1)
    first_wait: float = Field(default=0.5, ge=0)
    longest_wait: float = Field(default=8.0, ge=0)
    #: After this many outages in a row, a tool is tried only once in every `cooldown` seconds, by all runs together.
    outages: int = Field(default=5, ge=1)
    cooldown: float = Field(default=30.0, ge=0)

    def wait(self, failures: int, retry_after: float | None, jitter: float) -> float:
        """Seconds to wait, given a `jitter` between 0 and 1. It is never less than the other side asked for."""
        ceiling = min(self.longest_wait, self.first_wait * 2.0 ** min(failures - 1, 32))
        if retry_after is not None:
            return max(retry_after, 0) + jitter * self.first_wait / 2
        return ceiling * (1 + jitter) / 2
