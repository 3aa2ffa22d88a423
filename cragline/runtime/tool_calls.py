"""The calls that reach tools, approvals and the ledger."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from cragline.core.answer import Effect, Outcome, Pending
from cragline.core.budget import Spend
from cragline.core.errors import CallError, ToolError
from cragline.core.record import Record
from cragline.core.tools import Arguments, Reconciliation, Ruling, ToolCard, ToolResult
from cragline.policies.effects import call_id, idempotency_key
from cragline.runtime.call import Attempt, Call, World
from cragline.runtime.calls import in_thread
from cragline.runtime.entries import Opening
from cragline.runtime.sending import Send, Sending, refuse_if_blocked, their_code
from cragline.storage.ledger import Intent, Row, conclude, row_of
from cragline.tools import ToolContext
from cragline.tools.contract import Contract

T = TypeVar("T")

#: The ledger is read even after the deadline, since every ending must tell what was done.
_GRACE_SECONDS = 3600.0


class Cleared(Record):
    """A call whose arguments are valid."""

    #: In their canonical form.
    arguments: Arguments
    #: The approval that it must wait for, if any.
    pending: Pending | None = None


class Standing(Record):
    """The outcome and result that the ledger holds for one write."""

    outcome: Outcome
    result: ToolResult | None = None


def clearance(opening: Opening, card: ToolCard, raw: Arguments) -> Call[Cleared]:
    """Validate a tool call's arguments, and work out which approval it needs, if any.

    Nobody is asked to approve what would be refused anyway, nor a write whose approval is waiting already.
    """

    async def perform(attempt: Attempt) -> Cleared:
        tool = _tool(attempt.world, card)
        with their_code():
            arguments, terms = tool.validate(raw), None
            if tool.card.approval:
                ctx = _context(opening, card, arguments)
                await tool.authorize(arguments, ctx)
                terms = await tool.approval(arguments, ctx)
        if terms is None:
            return Cleared(arguments=arguments)
        if card.effect == "write":
            await asyncio.to_thread(check_may_write, attempt.world, opening, card, arguments)
            waiting_for = attempt.world.approvals.waiting_for
            if joined := await asyncio.to_thread(waiting_for, opening.principal, card.name, arguments):
                own = joined.replace(run_id=opening.run_id, asker=opening.principal, policy=())
                return Cleared(arguments=arguments, pending=own)
        now = time.time()
        pending = Pending(
            id=secrets.token_hex(16),
            run_id=opening.run_id,
            tool=card.name,
            arguments=arguments,
            asker=opening.principal,
            roles=terms.roles,
            expires_at=now + terms.expires_after,
            asked_at=now,
        )
        return Cleared(arguments=arguments, pending=pending)

    return Call("clearance", {"tool": card.name, "arguments": raw}, Cleared, perform)


def check_may_write(world: World, opening: Opening, card: ToolCard, arguments: Arguments) -> None:
    """Raises a ToolError if the ledger would not let this write start."""
    refuse_if_blocked(world, _intent(opening, card, arguments))


def ruling(pending: Pending) -> Call[Ruling | None]:
    """Look up the decision on an approval. The result is None while it waits."""
    perform = in_thread(lambda world: world.approvals.ruling(pending.id, pending.run_id))
    return Call("approval", {"id": pending.id}, Ruling | None, perform, ask_again=lambda ruled: ruled is None)


def read(opening: Opening, card: ToolCard, arguments: Arguments) -> Call[ToolResult]:
    """Call a read tool, if the asker may and its circuit breaker is closed."""

    async def guard(attempt: Attempt, send: Send) -> ToolResult:
        tool = _tool(attempt.world, card)
        with their_code():
            await tool.authorize(arguments, _context(opening, card, arguments))
        attempt.world.breaker.check(card.name)
        return await _watched(attempt.world, card, send)

    return replace(_use(opening, card, arguments), guard=guard)


def write(opening: Opening, card: ToolCard, arguments: Arguments, *, spare_seconds: float = 0.0) -> Call[ToolResult]:
    """Call a write tool through the ledger, so that it takes effect at most once.

    A second sending must leave `spare_seconds` for what has to follow an outcome that stays unknown.
    """

    async def guard(attempt: Attempt, send: Send) -> ToolResult:
        intent, ctx = _intent(opening, card, arguments), _context(opening, card, arguments)
        sending = Sending(attempt, _tool(attempt.world, card), intent, ctx, spare_seconds)
        return await sending.once(arguments, lambda: _watched(attempt.world, card, send))

    return replace(_use(opening, card, arguments), guard=guard)


def reconcile(opening: Opening, card: ToolCard, arguments: Arguments) -> Call[Reconciliation]:
    """Ask a tool's backend whether a write of unknown outcome happened, and record the answer in the ledger."""
    ctx = _context(opening, card, arguments)

    async def guard(attempt: Attempt, ask: Callable[[], Awaitable[Reconciliation]]) -> Reconciliation:
        row = await asyncio.to_thread(row_of, attempt.world.database, ctx.idempotency_key)
        if row and row.outcome != "unknown":  # an operator, or a worker that died just after, has found out
            return Reconciliation(state="happened" if row.outcome == "succeeded" else "never", result=_result(row))
        found = await ask()
        if found.state != "unknown":
            reply = found.result.model_dump(mode="json") if found.result else None
            outcome: Outcome = "succeeded" if found.state == "happened" else "failed"
            await asyncio.to_thread(conclude, attempt.lease, ctx.idempotency_key, outcome, reply)
        return found

    return Call(
        kind="reconcile",
        request={"tool": card.name, "arguments": arguments},
        returns=Reconciliation,
        perform=_using(card, lambda tool: tool.reconcile(arguments, ctx)),
        guard=guard,
        worst=Spend(tool_calls=1),
    )


def standing(opening: Opening, card: ToolCard, arguments: Arguments) -> Call[Standing | None]:
    """Look a write up in the ledger. The result is None if it was never sent."""
    key = _intent(opening, card, arguments).key

    def perform(world: World) -> Standing | None:
        if (row := row_of(world.database, key)) is None:
            return None
        return Standing(outcome=row.outcome, result=_result(row))

    return Call("ledger", {"key": key}, Standing | None, in_thread(perform), spare_seconds=-_GRACE_SECONDS)


def effects(run_id: str, *, fresh: bool = True) -> Call[tuple[Effect, ...]]:
    """List every write that the run has sent. With `fresh`, a resumed run reads the ledger again."""
    perform = in_thread(lambda world: world.effects(run_id))
    return Call("ledger", {}, tuple[Effect, ...], perform, spare_seconds=-_GRACE_SECONDS, ask_again=lambda _: fresh)


def _use(opening: Opening, card: ToolCard, arguments: Arguments) -> Call[ToolResult]:
    ctx = _context(opening, card, arguments)
    return Call(
        kind="tool",
        request={"tool": card.name, "arguments": arguments, "effect": card.effect},
        returns=ToolResult,
        perform=_using(card, lambda tool: tool.call(arguments, ctx)),
        worst=Spend(tool_calls=1, bytes=4 * card.max_output),
        cost=lambda result: Spend(tool_calls=1, bytes=len(result.text.encode())),
        sources=lambda result: (passage.doc_id for passage in result.passages if passage.kind == "document"),
    )


async def _watched(world: World, card: ToolCard, send: Send) -> ToolResult:
    try:
        result = await send()
    except ToolError as error:
        world.breaker.record(card.name, error)
        raise
    world.breaker.record(card.name)
    return result


def _using(card: ToolCard, use: Callable[[Contract], Awaitable[T]]) -> Callable[[Attempt], Awaitable[T]]:
    async def perform(attempt: Attempt) -> T:
        tool = _tool(attempt.world, card)
        with their_code():
            return await use(tool)

    return perform


def _tool(world: World, card: ToolCard) -> Contract:
    """Return the tool of that name, or raise if it is gone or has changed between reading and writing."""
    tool = world.tools.get(card.name)
    if tool is None or tool.card.effect != card.effect:
        raise CallError(f"The agent no longer has the {card.effect} tool {card.name}.", code="diverged")
    return tool


def _result(row: Row) -> ToolResult | None:
    return ToolResult.model_validate(row.reply) if row.outcome == "succeeded" and row.reply else None


def _intent(opening: Opening, card: ToolCard, arguments: Arguments) -> Intent:
    # A hand-off is one to a run whatever it says, and what it says quotes documents, which the ledger must not keep.
    kept, asker = {} if card.hands_off else arguments, opening.principal
    key = idempotency_key(asker.tenant, opening.run_id, card.name, kept)
    return Intent(key, opening.run_id, asker.tenant, asker.id, card.name, kept, call_id(card.name, kept))


def _context(opening: Opening, card: ToolCard, arguments: Arguments) -> ToolContext:
    key = _intent(opening, card, arguments).key
    return ToolContext(principal=opening.principal, run_id=opening.run_id, idempotency_key=key)
