"""The gate's way out during a replay: the trace answers, and the world only when told to, and only to be read."""

import asyncio
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from cragline.core.budget import Budget, Spend
from cragline.core.errors import OutOfBudget
from cragline.policies.budget import broken_limit
from cragline.policies.retry import Retry
from cragline.runtime.call import Call
from cragline.runtime.entries import Called, Failure, Place, Setup
from cragline.runtime.gate import Diverged, Gate, Outside
from cragline.runtime.trace import Trace

#: The kinds of call that change nothing, besides a tool that reads. No other is ever made by a replay.
READS = frozenset(
    {
        "search",
        "spelling",
        "chat",
        "rerank",
        "read",
        "entail",
        "clearance",
        "approval",
        "hook",
        "look_up",
        "faq",
        "cache",
    }
)
#: The local models behind each kind of call, which its request does not name.
_MODELS = {
    "search": ("embedder", "reranker"),
    "rerank": ("reranker",),
    "read": ("reader",),
    "entail": ("checker", "draft_checker"),
}


@dataclass(frozen=True)
class Departure:
    """A call that the recorded run did not make at this place."""

    place: Place
    asked: Call[Any]
    recorded: Called | None
    #: Why a record of this very request cannot stand for it.
    obstacle: str | None = None


def only_reads(call: Call[Any]) -> bool:
    return call.kind in READS or (call.kind == "tool" and call.request["effect"] == "read")


def instant(place: Place, call: Call[Any], now: float, **outcome: Any) -> Called:
    """The record of a call that took no time and cost nothing."""
    asked: dict[str, Any] = {"kind": call.kind, "request": call.request_data, "request_hash": call.request_hash}
    return Called(place=place, **asked, **outcome, spend=Spend(), started=now, at=now)


class Recorded:
    """With `anywhere`, a request may be answered by its record from another place in the run."""

    def __init__(
        self, trace: Trace, setup: Setup, budget: Budget, retry: Retry, *, anywhere: bool, live: Outside | None
    ) -> None:
        self._opening, self._setup, self._budget, self._retry = trace.opening, setup, budget, retry
        self._anywhere, self._live = anywhere, live
        self._records = {record.place: record for record in trace.calls}
        #: The records that no call has asked for yet.
        self.unused = dict(self._records)
        self.departures: list[Departure] = []
        self.live_calls = 0

    async def __call__(self, gate: Gate, place: Place, call: Call[Any]) -> Called:
        if call.kind == "ledger" and not call.request:
            return gate.play_back(call, self._effects(place, call, gate.seconds))
        record = self._match(place, call)
        obstacle = self._obstacle(gate, call, record) if record else None
        if record is None or obstacle or record.place != place:
            self.departures.append(Departure(place, call, self._records.get(place), obstacle))
        if record is None or obstacle:
            return await self._missing(gate, place, call)
        return await self._reused(gate, place, call, record)

    async def _reused(self, gate: Gate, place: Place, call: Call[Any], record: Called) -> Called:
        self.unused.pop(record.place, None)
        if self.departures:
            now = gate.seconds
            record = record.replace(place=place, started=now, at=round(now + record.at - record.started, 6))
            await asyncio.sleep(0)  # so that parallel calls all start from the same moment
        record = record.replace(request=call.request_data, request_hash=call.request_hash)
        return gate.play_back(call, self._within_deadline(call, record))

    def _match(self, place: Place, call: Call[Any]) -> Called | None:
        """An unused record comes first: a tool that was read before and after a write said two things."""
        elsewhere = (*self.unused.values(), *reversed(self._records.values())) if self._anywhere else ()
        candidates = (self._records.get(place), *elsewhere)
        return next((one for one in candidates if one and call.matches(one)), None)

    def _obstacle(self, gate: Gate, call: Call[Any], record: Called) -> str | None:
        if call.kind == "clearance" and _rules(self._opening.setup, call) != _rules(self._setup, call):
            return "the tool's parameters or its need of approval have changed"
        return self._other_models(call) or self._other_attempts(gate, record) or self._other_deadline(call, record)

    def _other_models(self, call: Call[Any]) -> str | None:
        for job in _MODELS.get(call.kind, ()):
            now = self._setup.local_models.get(job)
            if self._opening.setup.local_models.get(job, now) != now:  # an older release had fewer jobs
                return f"it was recorded with another {job}"
        return None

    def _other_attempts(self, gate: Gate, record: Called) -> str | None:
        attempts, allowed = len(record.retried) + 1, self._was("retry", "attempts")
        if attempts > self._retry.attempts:
            return f"it took {attempts} attempts, and retry.attempts is {self._retry.attempts}"
        if record.failure and record.failure.retryable and attempts == allowed != self._retry.attempts:
            return f"it was given up after {attempts} attempts, and retry.attempts is {self._retry.attempts}"
        attempts = max(attempts, record.spend.model_calls)  # with those of a worker that died
        limit = broken_limit(self._budget, gate.balance.spent, record.spend) if attempts > 1 else None
        if limit and getattr(self._budget, limit) != self._was("budget", limit):
            return f"its {attempts} attempts do not fit {limit}"
        return None

    def _other_deadline(self, call: Call[Any], record: Called) -> str | None:
        seconds = self._budget.max_seconds
        if seconds == (before := self._was("budget", "max_seconds")):
            return None
        if record.failure and record.failure.code == "max_seconds" and seconds > before:
            return "it was cut off at a deadline that is now later"
        cards = (card for card in self._setup.tools if call.kind == "tool" and card.name == call.request["tool"])
        if any(card.effect == "write" and record.started + card.timeout > seconds for card in cards):
            return "the time that the write may take no longer fits max_seconds"
        return None

    def _within_deadline(self, call: Call[Any], record: Called) -> Called:
        """As the call would have ended under a deadline other than the recorded one."""
        seconds = self._budget.max_seconds
        deadline = seconds - call.spare_seconds
        if seconds == self._was("budget", "max_seconds") or record.at <= deadline:
            return record
        spend = call.worst.replace(bytes=0) if record.started < deadline else Spend()
        ended = max(deadline, record.started)
        return record.replace(result=None, failure=self._late, streamed="", spend=spend, at=ended)

    @property
    def _late(self) -> Failure:
        return Failure.of(OutOfBudget(f"The run reached max_seconds={self._budget.max_seconds:g}.", code="max_seconds"))

    def _effects(self, place: Place, call: Call[Any], now: float) -> Called:
        """What the ledger held, less the writes that this replay has not come to."""
        record = self._records.get(place)
        skipped = [one.request for one in self.unused.values() if one.kind == "tool"]
        if record and not (skipped or self.departures):
            return record
        readings: list[Any] = [one.result for one in self._records.values() if call.matches(one)]
        held: Any = record.result if record else next(reversed(readings), None)
        left = [one for one in held or [] if not any(_is_effect_of(one, request) for request in skipped)]
        return instant(place, call, now, result=left)

    async def _missing(self, gate: Gate, place: Place, call: Call[Any]) -> Called:
        """Answer a call that has no record, or raise `Diverged`."""
        try:
            return await self._made_live(gate, place, call)
        except Diverged:
            if not (self._anywhere and "wholes" in call.request):
                raise
        # How far passages may grow follows the window and the budget, and a what-if on those must need no store.
        searches = (one for one in self._records.values() if one.request.get("wholes") == call.request_data["wholes"])
        if grown := next((one for one in searches if one.spend.bytes <= call.worst.bytes), None):
            return await self._reused(gate, place, call, grown)
        return gate.play_back(call, instant(place, call, gate.seconds, result={"order": []}))  # as they were found

    async def _made_live(self, gate: Gate, place: Place, call: Call[Any]) -> Called:
        if self._live is None or not only_reads(call):
            raise Diverged(place, call, self._records.get(place))
        record = await self._live(gate, place, call)
        self.live_calls += 1
        return record

    def _was(self, group: str, name: str) -> Any:
        settings: Any = self._opening.settings
        return settings.get(group, {}).get(name)


def _rules(setup: Setup, call: Call[Any]) -> object:
    return [(card.parameters, card.approval) for card in setup.tools if card.name == call.request["tool"]]


def _is_effect_of(effect: dict[str, JsonValue], request: dict[str, JsonValue]) -> bool:
    """The ledger keeps none of a hand-off's arguments."""
    return effect["tool"] == request["tool"] and effect["arguments"] in ({}, request["arguments"])
