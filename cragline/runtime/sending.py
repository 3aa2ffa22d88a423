"""One attempt at a write:    may it be sent? → commit the intent → send → commit the outcome

The gate retries attempts like any other's. Each starts from the ledger, so it makes no difference whether the one
before it failed in this process or died in another.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cragline.core.answer import Outcome
from cragline.core.errors import CallError, CraglineError, OutcomeUnknown, OutOfBudget, ToolError
from cragline.core.log import logger
from cragline.core.record import Record
from cragline.core.tools import DONE, Arguments, ToolResult
from cragline.runtime.call import Attempt, World
from cragline.runtime.entries import Failure
from cragline.storage import ledger
from cragline.storage.ledger import Intent, Row
from cragline.tools import ToolContext
from cragline.tools.contract import Contract

Send = Callable[[], Awaitable[ToolResult]]

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Sending:
    """The attempts at one write, each recorded in the ledger before it is sent."""

    attempt: Attempt
    tool: Contract
    intent: Intent
    ctx: ToolContext
    spare_seconds: float

    async def once(self, arguments: Arguments, send: Send) -> ToolResult:
        """Send the write if that is safe and return its result, which is the ledger's if it has succeeded already."""
        while True:
            row = await asyncio.to_thread(ledger.row_of, self.attempt.world.database, self.intent.key)
            if row and row.outcome == "succeeded":
                return ToolResult.model_validate(row.reply or {"text": DONE})
            in_doubt = row is not None and row.outcome == "unknown"
            if row:
                self._check_may_repeat(row)
            if not in_doubt:  # if the first request landed, a rule might now refuse the very thing that it allowed
                with their_code():
                    await self.tool.authorize(arguments, self.ctx)
            if await self._intend(row, self.spare_seconds if in_doubt else 0.0):
                return await self._send(send, in_doubt)
            await asyncio.sleep(POLL_SECONDS)

    def _check_may_repeat(self, row: Row) -> None:
        card = self.tool.card
        if row.outcome == "failed":
            failure = Failure.model_validate(row.reply).exception() if row.reply else never_happened(card.name)
            if not failure.retryable:
                raise failure
        elif not card.idempotent or time.time() + card.timeout > row.first_sent_at + card.key_lifetime:
            raise OutcomeUnknown(f"{card.name} may have acted already, and might act again if it were sent again.")

    async def _intend(self, seen: Row | None, spare_seconds: float) -> bool:
        """Record the intent to send. Returns False while another run has the same call in flight."""
        card, lease = self.tool.card, self.attempt.lease
        if self.attempt.seconds_left() - spare_seconds < card.timeout:
            raise too_late(card.name, card.timeout)
        self.attempt.world.breaker.check(card.name)
        found = await asyncio.to_thread(ledger.intend, lease, self.intent, seen, card.timeout, urgent=card.hands_off)
        _refuse(found)
        return found is None

    async def _send(self, send: Send, in_doubt: bool) -> ToolResult:
        try:
            result = await send()
        except OutcomeUnknown as error:
            await self._conclude("unknown", Failure.of(error))
            error.retryable = self.tool.card.idempotent
            raise
        except ToolError as error:
            # This attempt did nothing, which says nothing of an earlier one.
            await self._conclude("unknown" if in_doubt else "failed", Failure.of(error))
            raise
        except Exception:
            await self._conclude("unknown", None)
            raise
        await self._conclude("succeeded", result)
        return result

    async def _conclude(self, outcome: Outcome, reply: Record | None) -> None:
        key, data = self.intent.key, reply.model_dump(mode="json") if reply else None
        await asyncio.to_thread(ledger.conclude, self.attempt.lease, key, outcome, data)
        logger(run_id=self.intent.run_id).info("write", tool=self.intent.tool, key=key, outcome=outcome)


@contextmanager
def their_code() -> Iterator[None]:
    """Treat a cragline error from the application's code as a bug, unless it is a `ToolError`."""
    try:
        yield
    except ToolError:
        raise
    except CraglineError as error:
        raise RuntimeError(f"{type(error).__name__}: {error}") from error


def refuse_if_blocked(world: World, intent: Intent) -> None:
    """Raise `ToolError` if writes are stopped, or an earlier outcome of this call is unknown."""
    with world.database.read() as connection:
        _refuse(ledger.obstacle(connection, intent))


def too_late(tool: str, timeout: float) -> OutOfBudget:
    return OutOfBudget(f"The {timeout:g} s that {tool} may take do not fit max_seconds.", code="max_seconds")


def never_happened(tool: str) -> CallError:
    return ToolError(f"{tool} did not take effect, and no longer can.", code="never_happened")


def _refuse(obstacle: ledger.Obstacle | None) -> None:
    if obstacle == "writes_stopped":
        raise ToolError("An operator has stopped writes; `cragline effects allow` lets them go on.", code=obstacle)
    if obstacle == "earlier_outcome_unknown":
        raise ToolError("An earlier write may have acted; settle it with `cragline effects settle`.", code=obstacle)
