"""What the routes of one router share, and what goes on beside them from start-up to shutdown."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from cragline.agent import Agent, Internals
from cragline.core.errors import Refused
from cragline.core.log import logger
from cragline.core.principal import Principal
from cragline.knowledge import Knowledge
from cragline.policies.serving import Serving
from cragline.serve.admission import Admission
from cragline.serve.errors import Rejection

T = TypeVar("T")

MOST_INGESTIONS = 32
#: The CPU time that one user's chat page may take from a worker.
RENDERING_SECONDS_A_MINUTE = 15.0


class Service:
    def __init__(self, agent: Agent, settings: Serving, on_shed: Callable[[str], None] = lambda _: None) -> None:
        self.agent, self.settings, self.on_shed = agent, settings, on_shed
        internals = Internals(agent)
        self.world, self.shown_to = internals.world, internals.shown_to
        self.database = self.world.database
        self.admission = Admission(agent, settings.limits)
        self._tasks: set[asyncio.Task[Any]] = set()
        # Apart from the loop's pool, so that however many documents wait, questions keep their threads.
        self._ingester = ThreadPoolExecutor(1, "cragline-ingest")
        self._ingestions = 0
        self._renderer = ThreadPoolExecutor(1, "cragline-render")
        #: By tenant and user: when the time that they took for rendering is made up for. Only its thread uses this.
        self._rendering_debts: dict[tuple[str, str], float] = {}

    @property
    def knowledge(self) -> Knowledge:
        if self.agent.knowledge is None:
            raise Rejection(404, "no_documents", "This agent keeps no documents.")
        return self.agent.knowledge

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Work that may outlive its request. A shutdown waits for it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def ingest(self, work: Callable[[], T]) -> T:
        if self._ingestions >= MOST_INGESTIONS:
            raise Rejection(503, "overloaded", "Too many documents are waiting; send these later.", retry_after=10)
        self._ingestions += 1
        try:
            return await asyncio.wrap_future(self._ingester.submit(work))
        finally:
            self._ingestions -= 1

    async def render(self, principal: Principal, work: Callable[[], T]) -> T:
        """Do work for the chat page in its one thread, unless this user has had their share of that."""
        return await asyncio.wrap_future(self._renderer.submit(self._render, (principal.tenant, principal.id), work))

    def _render(self, user: tuple[str, str], work: Callable[[], T]) -> T:
        now, began = time.monotonic(), time.thread_time()
        debts = self._rendering_debts = {other: until for other, until in self._rendering_debts.items() if until > now}
        if (wait := debts.get(user, now) - now - 60) > 0:
            raise Rejection(429, "rate_limited", "This user has sent too much to format; slow down.", retry_after=wait)
        try:
            return work()
        finally:
            debts[user] = debts.get(user, now) + 60 * (time.thread_time() - began) / RENDERING_SECONDS_A_MINUTE

    @asynccontextmanager
    async def lifespan(self, _app: object) -> AsyncIterator[None]:
        await asyncio.to_thread(self.agent.warm)
        recovering = asyncio.create_task(self._keep_recovering())
        try:
            yield
        finally:
            recovering.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=self.settings.drain_seconds)

    async def _keep_recovering(self) -> None:
        while True:
            await asyncio.shield(self.start(self._recover()))
            await asyncio.sleep(self.settings.recover_seconds)

    async def _recover(self) -> None:
        try:
            await self.agent.arecover()
        except Refused as refusal:
            logger().warning("not_recovering", cause=str(refusal))
        except Exception:  # the next look may fare better
            logger().exception("not_recovering")


async def _service(request: Request) -> Service:
    service: Service = request.state.cragline_service
    return service


Served = Annotated[Service, Depends(_service)]
