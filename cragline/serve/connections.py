"""A time limit for clients that send their headers slowly or stop reading. uvicorn has none."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol


def impatient(seconds: float) -> type[asyncio.Protocol]:
    """uvicorn's HTTP protocol, which hangs up on a client that keeps it waiting for this long."""

    class Impatient(H11Protocol):
        _reading: asyncio.TimerHandle | None = None
        _writing: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._time_the_request()

        def data_received(self, data: bytes) -> None:
            answered = self.cycle
            super().data_received(data)
            if self.cycle is not answered and self._reading:
                self._reading.cancel()
                self._reading = None
            self._time_the_request()

        def pause_writing(self) -> None:
            super().pause_writing()
            self._writing = self.loop.call_later(seconds, self.transport.abort)

        def resume_writing(self) -> None:
            super().resume_writing()
            if self._writing:
                self._writing.cancel()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            for timer in filter(None, (self._reading, self._writing)):
                timer.cancel()

        def _time_the_request(self) -> None:
            """While no request is being served. The routes limit the time that a body takes."""
            if self._reading is None and (self.cycle is None or self.cycle.response_complete):
                self._reading = self.loop.call_later(seconds, self.transport.abort)

    return Impatient
