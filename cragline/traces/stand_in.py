"""A replay across releases, where today's graph asks for other calls and the trace stands in for the world."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import JsonValue, ValidationError

from cragline.core.errors import ModelError, ModelLoadError, Unavailable
from cragline.runtime.call import Attempt, Call, World
from cragline.runtime.entries import Called, Failure, Place
from cragline.runtime.gate import Diverged, Gate
from cragline.traces.recorded import Recorded, instant

_LOCAL = ("rerank", "read", "entail")
#: The kinds of call that a run makes for its one question, so that any record of the kind will do.
_OF_THE_RUN = ("history", "faq", "cache", "spelling")
#: The result of a look at the store that the trace does not hold: nothing was there.
_NOTHING: dict[str, JsonValue] = {
    "history": {},
    "spelling": {},
    "faq": None,
    "cache": {"recipe": ["", None, False]},
    "approval": None,
    "ledger": None,
}


class StandIn(Recorded):
    """Answers every call, with the first of these that it has.

    1. The record of that very request.
    2. The world's answer, where live reads are allowed.
    3. A like record: a chat reply of the same purpose, or a search. A tool's result never stands for other arguments.
    4. A local model's answer.
    5. A failure, as if the service were down.
    """

    def __init__(self, *recorded: Any, local_models: Callable[[], World], **options: Any) -> None:
        super().__init__(*recorded, anywhere=True, **options)
        self._local_models = cache(local_models)
        #: The calls that got the result of another request, and those that got none.
        self.substituted: list[Call[Any]] = []
        self.unavailable: list[Call[Any]] = []
        #: How many entries the journal had at the first call that got none.
        self.answered: int | None = None

    def _match(self, place: Place, call: Call[Any]) -> Called | None:
        record = super()._match(place, call)
        if call.kind == "approval":  # a run that was changed while it waited has its ruling at a later place
            record = next((one for one in reversed(self._records.values()) if one.request == call.request_data), None)
        return record if record and _is_readable(record, call) else None

    async def _missing(self, gate: Gate, place: Place, call: Call[Any]) -> Called:
        if call.kind not in _LOCAL:
            with suppress(Diverged):
                return await self._made_live(gate, place, call)
        like = self._like(place, call)
        if like and not self._obstacle(gate, call, like):
            self.substituted.append(call)
            return await self._reused(gate, place, call, _streamed_as(call, like))
        now = gate.seconds
        return gate.play_back(call, instant(place, call, now, **await self._outcome(gate, call)))

    def _like(self, place: Place, call: Call[Any]) -> Called | None:
        def of_kind(records: dict[Place, Called]) -> list[Called]:
            return [one for one in records.values() if one.kind == call.kind and _is_readable(one, call)]

        unused, asked = of_kind(self.unused), call.request_data
        if call.kind == "chat":
            likes = [one for one in unused if one.request["purpose"] == asked["purpose"]]
        elif call.kind == "search":
            # Hits that were scored for another query are a last resort, and only for the same step of the graph.
            likes = [one for one in (*unused, *of_kind(self._records)) if _sought(one.request) == _sought(asked)]
            if _is_ranked(asked):
                others = (one for one in unused if one.place.node == place.node and _is_ranked(one.request))
                likes += sorted(others, key=lambda one: (one.place.visit, one.place.ordinal))
        else:
            likes = of_kind(self._records) if call.kind in _OF_THE_RUN else []
        return next(iter(likes), None)

    async def _outcome(self, gate: Gate, call: Call[Any]) -> dict[str, Any]:
        """The result or the failure of a call that no record answers."""
        if gate.seconds >= self._budget.max_seconds - call.spare_seconds:
            return {"failure": self._late}
        if call.kind in _NOTHING:
            return {"result": _NOTHING[call.kind]}
        if call.kind == "hook" and call.request["purpose"] == "provider" and self._live is None:
            return {"result": call.request_data["texts"]}  # no provider will be sent them
        why = "The trace does not hold this call."
        if call.kind in _LOCAL:
            try:
                return {"result": await self._run_locally(call)}
            except ModelLoadError as error:
                why = str(error)
        self.unavailable.append(call)
        if self.answered is None:
            self.answered = len(gate.journal.entries)
        down = ModelError(why, code="model_unavailable") if call.kind == "chat" else Unavailable(why, retryable=False)
        return {"failure": Failure.of(down)}

    async def _run_locally(self, call: Call[Any]) -> JsonValue:
        """Off the run's clock, so that a slow machine changes no answer."""
        world = self._local_models()
        if call.prepare:
            await asyncio.to_thread(call.prepare, world)
        return call.write(await call.perform(Attempt(world, lambda _: None, None, lambda: self._budget.max_seconds)))

    def _other_models(self, call: Call[Any]) -> str | None:
        """A search that cannot be made again stands, whichever models made it."""
        return None if call.kind == "search" and self._live is None else super()._other_models(call)


def _is_readable(record: Called, call: Call[Any]) -> bool:
    try:
        if record.failure is None:
            call.read(record.result)
    except ValidationError:
        return False
    return True


def _streamed_as(call: Call[Any], record: Called) -> Called:
    """A reply that came whole is handed on whole, if today's call reads it as a stream."""
    result: Any = record.result
    if call.on_text and result and not record.streamed:
        return record.replace(streamed=result.get("text", ""))
    return record


def _sought(request: dict[str, JsonValue]) -> object:
    """What a search looks for, however hard it looks."""
    return request.get("query"), request.get("where"), [name in request for name in ("whole", "wholes", "document")]


def _is_ranked(request: dict[str, JsonValue]) -> bool:
    """Whether it is a search for the best hits, and not a reading of whole documents."""
    return "k" in request
