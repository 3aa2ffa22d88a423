"""One question under way, and what becomes of it when its client hangs up.

A run is cancelled where it stands. `recover()` leaves it, and a retry with its key carries it on.

Once it has begun a write, cancelling would lose the outcome, and `recover()` would take up the spending again. So the
write is seen through and only the chat model is cut off: the run ends by itself, and its answer tells what was done.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any, Self, Unpack

from starlette.requests import ClientDisconnect, Request

from cragline.agent import Asking
from cragline.core.errors import ModelError
from cragline.core.events import Done, Event
from cragline.core.principal import Principal
from cragline.runtime.call import Attempt, Call
from cragline.runtime.entries import Place
from cragline.runtime.intercepting import Onward, intercepting
from cragline.serve.links import without_paths
from cragline.serve.service import Service


class Exchange:
    """The run has a task of its own, so a slow reader uses up neither its deadline nor its place."""

    def __init__(self, service: Service) -> None:
        self._service, self._asked_at = service, time.monotonic()
        self._events: asyncio.Queue[Event | Exception | None] = asyncio.Queue()
        self._is_writing = self._has_hung_up = False
        self._chats: set[asyncio.Timeout] = set()
        self._early: list[Event] = []
        self.run_id = ""

    @classmethod
    async def begin(cls, service: Service, request: Request, question: str, **asking: Unpack[Asking]) -> Self:
        """Waits until the run is named, so that a question that is turned away gets a status and not a stream."""
        exchange = cls(service)
        running = service.start(exchange._run(question, asking))
        watching = service.start(exchange._watch(request, running))
        running.add_done_callback(lambda _: watching.cancel())
        while not exchange.run_id and (event := await exchange._next()):
            exchange._early.append(event)
            exchange.run_id = event.answer.run_id if isinstance(event, Done) else getattr(event, "run_id", "")
        return exchange

    async def events(self) -> AsyncIterator[Event]:
        for early in self._early:
            yield early
        while event := await self._next():
            yield event

    async def _next(self) -> Event | None:
        if isinstance(item := await self._events.get(), Exception):
            raise item
        return item

    async def _run(self, question: str, asking: Asking) -> None:
        try:
            async with self._service.admission.question(asking.get("principal") or Principal()) as agent:
                with intercepting(self._intercept):
                    async with aclosing(agent.astream(question, **asking)) as events:
                        async for event in events:
                            self._events.put_nowait(without_paths(event))
        except Exception as error:
            self._events.put_nowait(error)
        self._events.put_nowait(None)

    async def _watch(self, request: Request, running: asyncio.Task[None]) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._has_hung_up = True
        self._events.put_nowait(ClientDisconnect())
        if not self._is_writing:
            running.cancel()
        for chat in self._chats:
            chat.reschedule(0)

    async def _intercept(self, _place: Place, call: Call[Any], onward: Onward, attempt: Attempt) -> Any:
        # From its clearance on: a cancellation between a write's intent and its sending would leave it unknown.
        tool = attempt.world.tools.get(str(call.request.get("tool")))
        self._is_writing |= tool is not None and tool.card.effect == "write"
        if not self._is_writing:
            await self._service.admission.turn(self._asked_at)
            result = await onward(attempt)
            await self._service.admission.turn(self._asked_at)
            return result
        if not call.worst.model_calls:
            return await onward(attempt)
        if self._has_hung_up:
            raise _hung_up(billable=False)
        try:
            async with asyncio.timeout(None) as chat:
                self._chats.add(chat)
                return await onward(attempt)
        except TimeoutError:
            if chat.expired():
                raise _hung_up(billable=True) from None
            raise
        finally:
            self._chats.discard(chat)


def _hung_up(*, billable: bool) -> ModelError:
    return ModelError("The client hung up.", code="hung_up", billable=billable)
