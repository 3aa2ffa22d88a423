"""Every error that cragline raises.

CraglineError
├── UsageError              the caller's mistake; the message says how to mend it
│   ├── StoreError          the store is missing, damaged, newer, or built with another embedder
│   ├── ReadError           a file cannot be read as a document
│   ├── ModelLoadError      a local model cannot be fetched or built
│   └── TraceError          a trace is cut off, edited or newer
├── Refused                 not now; ask again after `retry_after`, with the same request id
│   └── StoreUnavailable    the store is down, locked, or on a full disk
└── CallError               a call through the gate failed; the journal records it like a result
    ├── OutOfBudget         it did not fit what was left, or ran into the deadline
    ├── Blocked             a hook's signal that a text may not pass
    ├── ModelError          a chat or embedding provider failed; `code` says how
    └── ToolError           a tool's signal
        ├── Unavailable         nothing happened; try again
        ├── RateLimited         nothing happened; try again after `retry_after`
        ├── OutcomeUnknown      the request left and no reply came
        ├── InvalidArguments    the model may mend them
        ├── NotFound
        └── Forbidden           never retried, never worked around
"""

import math
from typing import Any


class CraglineError(Exception):
    """The base of every error that cragline raises."""


class UsageError(CraglineError, ValueError):
    """The caller's mistake. The message is one sentence that names the cause and the fix."""


class StoreError(UsageError):
    """The store cannot be opened as asked."""


class ReadError(UsageError):
    """A file cannot be read as a document."""


class ModelLoadError(UsageError):
    """A local model cannot be fetched or built."""


class TraceError(UsageError):
    """A trace cannot be replayed as it is."""


class Refused(CraglineError):
    """The request was turned away for now. Ask again after `retry_after` seconds, with the same request id.

    `status` is 429 when the caller asks too much, as with the `code` `daily_cap`, and 503 when the service is at fault.
    """

    def __init__(self, message: str, *, code: str, retry_after: float, status: int = 429) -> None:
        super().__init__(message)
        self.code, self.status = code, status
        #: Whole seconds, as the Retry-After header takes them.
        self.retry_after = max(1, math.ceil(retry_after))


class StoreUnavailable(Refused):
    """The store cannot be reached, is locked, or cannot be written. A run that it stops can be carried on."""

    #: The writes that the stopped run had sent, as `Effect`s. The message tells of them too.
    effects: tuple[Any, ...] = ()

    def __init__(self, message: str) -> None:
        super().__init__(message, code="store_unavailable", retry_after=2, status=503)

    def __str__(self) -> str:
        return " ".join(filter(None, [super().__str__(), self.effects_told]))

    @property
    def effects_told(self) -> str:
        """A sentence on each write that the run had sent before it stopped."""
        told = {"succeeded": "succeeded", "failed": "did not take effect", "unknown": "may have taken effect"}
        return " ".join(f"Before that, {effect.tool} {told[effect.outcome]}." for effect in self.effects)


class CallError(CraglineError):
    """A call through the gate failed. `code` is stable, and becomes an answer's `reason` when it ends the run."""

    code = "call_failed"
    retryable = False
    #: Whether the other side may have done, and charged for, the work.
    billable = False

    def __init__(
        self,
        message: str = "",
        *,
        code: str | None = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.retryable = self.retryable if retryable is None else retryable
        self.retry_after = retry_after


class OutOfBudget(CallError):
    """A call did not fit the budget. `code` names the limit, such as `max_tokens` or `max_seconds`."""


class Blocked(CallError):
    """Raised by a hook. The run ends `abstained`, and the message, if there is one, is shown to the asker."""

    code = "blocked"


class ModelError(CallError):
    """A call to a chat model or a hosted embedder failed.

    `code` is one of `model_unavailable`, `model_rate_limited`, `model_auth`, `model_quota`, `model_not_found`,
    `context_overflow`, `model_refused`, `content_filtered`, `malformed_call`, `reasoning_too_long` and `model_error`;
    or, for a hosted embedder, `embedder_unavailable` or `embedder_error`.
    """

    code = "model_error"

    def __init__(self, message: str = "", *, billable: bool = False, **details: Any) -> None:
        super().__init__(message, **details)
        self.billable = billable


class ToolError(CallError):
    """A tool's signal that it did not do what was asked."""

    code = "tool_error"


class Unavailable(ToolError):
    """The service could not be reached, so nothing happened."""

    code = "unavailable"
    retryable = True


class RateLimited(ToolError):
    """The service refused for now, so nothing happened. `retry_after` is in seconds."""

    code = "rate_limited"
    retryable = True


class OutcomeUnknown(ToolError):
    """The request left and no reply came: the effect may or may not have happened."""

    code = "outcome_unknown"


class InvalidArguments(ToolError):
    """The arguments are wrong. The message goes back to the model, which may mend them."""

    code = "invalid_arguments"


class NotFound(ToolError):
    """What the arguments name does not exist."""

    code = "not_found"


class Forbidden(ToolError):
    """The asker may not do this."""

    code = "forbidden"
