"""Making a call for real: attempts, waits and the deadline, each inside the budget."""

import asyncio
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, Generic, TypeVar

from tenacity import AsyncRetrying

from cragline.core.budget import Budget, Spend
from cragline.core.errors import CallError, CraglineError, OutOfBudget
from cragline.core.log import logger
from cragline.models.retries import is_retryable, retrying
from cragline.policies.retry import Retry
from cragline.runtime.call import Attempt, Call, World
from cragline.runtime.clock import Clock
from cragline.runtime.counts import ChatCall
from cragline.runtime.entries import Called, Failure, Opening, Place, Reserved
from cragline.runtime.gate import Gate
from cragline.runtime.hooks import provider_hook
from cragline.runtime.intercepting import intercepted

T = TypeVar("T")


class Live:
    """Makes the calls that a run's journal does not hold, and returns their records."""

    def __init__(
        self, world: World, opening: Opening, budget: Budget, retry: Retry, clock: Clock, observers: Iterable[Any] = ()
    ) -> None:
        self.world, self.budget, self.retry, self.clock = world, budget, retry, clock
        self.slots = asyncio.Semaphore(budget.max_concurrency)
        self.log = logger(run_id=opening.run_id)
        self._opening = opening
        self._meters = [meter for one in observers if (meter := getattr(one, "__cragline_spent__", None))]

    async def __call__(self, gate: Gate, place: Place, call: Call[Any]) -> Called:
        if call.prepare and call.kind not in self.world.prepared:
            with self.clock.paused():
                if await asyncio.to_thread(call.prepare, self.world):
                    self.world.prepared.add(call.kind)
        with gate.journal.lease.telling_effects() if gate.journal.lease else nullcontext():
            record = await _Attempts(self, gate, place, call).record()
        outcome = record.failure.code if record.failure else "ok"
        self.log.debug("call", node=place.node, kind=call.kind, outcome=outcome, tokens=record.spend.tokens)
        return record

    async def perform(self, place: Place, call: Call[T], attempt: Attempt) -> T:
        """Make one attempt. This is the only place at which a run calls out."""
        with provider_hook(self.world.hooks, self._opening.principal):
            result: T = await intercepted(place, call)(attempt)
        return result

    def count(self, call: Call[Any], spent: Spend) -> None:
        """Report a chat call's cost to the metrics at once, since a run that is hung up on may never end."""
        for meter in self._meters if spent.model_calls else ():
            meter(self._opening, str(call.request.get("model")), spent)


class _Attempts(Generic[T]):
    """The tries of one call. It starts holding the gate's reservation, and ends holding none."""

    def __init__(self, live: Live, gate: Gate, place: Place, call: Call[T]) -> None:
        self.live, self.gate, self.place, self.call = live, gate, place, call
        self.deadline = live.budget.max_seconds - call.spare_seconds
        self.holding = True
        self.sent = False
        self.spend = Spend()
        self.retried: list[Failure] = []
        self.streamed: list[str] = []
        #: Attempts that were sent, gave no reply, and are charged at the worst case.
        self.unanswered = 0
        self.each_unanswered = call.worst.replace(bytes=0, estimated=bool(call.worst.tokens))

    async def record(self) -> Called:
        started = self.live.clock.now()
        if lost := self.gate.journal.find(self.place):  # a worker died during this call
            self._settle(lost.spend.replace(estimated=bool(lost.spend.tokens)))
        outcome: dict[str, Any]
        try:
            result = await self._until_deadline()
            self._recharge(result)
            outcome = {"result": self.call.write(result), "sources": sorted(set(self.call.sources(result)))}
        except CallError as error:
            outcome = {"failure": Failure.of(error)}
        finally:
            self._settle(Spend())
            for _ in range(self.unanswered):
                self.live.count(self.call, self.each_unanswered)
        return Called(
            place=self.place,
            kind=self.call.kind,
            request=self.call.request_data,
            request_hash=self.call.request_hash,
            retried=tuple(self.retried),
            streamed="".join(self.streamed),
            spend=self.spend,
            started=started,
            at=self.live.clock.now(),
            **outcome,
        )

    async def _until_deadline(self) -> T:
        attempts = retrying(
            AsyncRetrying, self.live.retry, when=self._is_retryable, can_wait=self._can_wait, on_retry=self._note_retry
        )
        late = OutOfBudget(f"The run reached max_seconds={self.live.budget.max_seconds:g}.", code="max_seconds")
        if self._seconds_left() <= 0:
            raise late
        try:
            async with asyncio.timeout(self._seconds_left()), self.live.slots:
                return await attempts(self._attempt)
        except TimeoutError:
            raise late from None

    async def _attempt(self) -> T:
        call = self.call
        if not self.holding and (refusal := self.gate.balance.reserve(call.worst)):
            raise refusal
        self.holding, self.sent = True, False
        if call.is_paid:
            self.gate.journal.add(Reserved(place=self.place, spend=self.spend + call.worst, at=self.live.clock.now()))
            await self.gate.journal.commit()
        # Until the other side says otherwise, it is taken to have done all the work.
        spent = self.each_unanswered
        try:
            result = await self._guarded()
            spent = call.cost(result) if call.cost else call.worst
            return result
        except CallError as error:
            if not error.billable and not self.streamed:
                spent = Spend(model_calls=call.worst.model_calls, tool_calls=call.worst.tool_calls)
            raise
        except CraglineError:
            raise
        except Exception as bug:
            self.live.log.exception("bug", node=self.place.node, kind=call.kind)
            raise CallError(f"{type(bug).__name__}: {bug}", code="internal_error") from bug
        finally:
            spent = spent if self.sent else Spend()
            self._settle(spent)
            if spent is self.each_unanswered:
                self.unanswered += 1
            else:
                self.live.count(call, spent)

    def _recharge(self, reply: Any) -> None:
        """Charge the attempts that got no reply for the prompt's real size, now that a reply has told it."""
        if not (self.unanswered and isinstance(self.call, ChatCall)) or reply.estimated:
            return
        before = self.each_unanswered
        self.each_unanswered = now = self.call.within(reply.input_tokens).worst.replace(estimated=True)
        change = Spend(input_tokens=now.input_tokens - before.input_tokens, cost_usd=now.cost_usd - before.cost_usd)
        for _ in range(self.unanswered):
            self.gate.balance.spent += change
            self.spend += change

    async def _guarded(self) -> T:
        attempt = Attempt(self.live.world, self._stream, self.gate.journal.lease, self._seconds_left)

        async def send() -> T:
            self.sent = True
            return await self.live.perform(self.place, self.call, attempt)

        return await (self.call.guard(attempt, send) if self.call.guard else send())

    def _settle(self, spent: Spend) -> None:
        if self.holding:
            self.gate.balance.settle(self.call.worst, spent)
            self.spend += spent
            self.holding = False

    def _stream(self, text: str) -> None:
        self.streamed.append(text)
        if self.call.on_text:
            self.call.on_text(text)

    def _is_retryable(self, error: BaseException) -> bool:
        return is_retryable(error) and not self.streamed

    def _can_wait(self, seconds: float) -> bool:
        return seconds < self._seconds_left() and not self.gate.balance.broken_limit(self.call.worst)

    def _note_retry(self, error: CallError, seconds: float) -> None:
        self.retried.append(Failure.of(error))
        self.live.log.info("retry", kind=self.call.kind, code=error.code, wait=round(seconds, 3))

    def _seconds_left(self) -> float:
        return self.deadline - self.live.clock.now()
