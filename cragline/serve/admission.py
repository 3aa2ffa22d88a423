"""Admission: whether a question is taken on, and with how much effort."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cragline.agent import Agent, Internals
from cragline.core.budget import Cap
from cragline.core.errors import Refused
from cragline.core.principal import Principal
from cragline.policies import overload
from cragline.policies.budget import worst_case
from cragline.policies.limits import Limits, TenantLimits
from cragline.serve.overload import FEW_QUESTIONS, Backlog, stepped_down
from cragline.storage import rates
from cragline.storage.rates import Rate


class Admission:
    """One for each worker, used from one event loop. Shedding waits for neither a thread nor the store."""

    def __init__(self, agent: Agent, limits: Limits = Limits()) -> None:
        self._agent, self._limits = agent, limits
        self._running: Counter[str] = Counter()
        self._backlog = Backlog()
        self._agents: dict[tuple[int, Cap], Agent] = {(0, agent.settings.daily): agent}
        #: When the rates that are used up next allow a request, so that a flood does not reach the store.
        self._barred: dict[Rate, float] = {}
        world = Internals(agent).world
        self._database = world.database
        cards = [model.card for model in world.chat.values()]
        for cap in (agent.settings.daily, *(own.daily for own in limits.tenants.values() if own.daily)):
            worst_case(agent.settings.budget, cards, cap)  # a cap that cannot hold is an error now

    @property
    def running(self) -> int:
        return self._running.total()

    @property
    def level(self) -> int:
        """How many steps down a question would be answered now."""
        return overload.level(self._backlog.seconds / self._limits.max_backlog)

    @asynccontextmanager
    async def question(self, principal: Principal, *, resuming: bool = False) -> AsyncIterator[Agent]:
        """The agent to ask, or `Refused`. A run that is being resumed was taken on already, and is not shed."""
        tenant = principal.tenant
        self._check_barred(principal)
        if not resuming and (refusal := overload.refusal(self._pressure(), tenant, self._running, random.random())):
            raise refusal
        agent, booked = self._agent_for(tenant, self.level), self._backlog.book()
        self._running[tenant] += 1
        try:
            await self.request(principal)
            yield agent
        except Refused:
            self._backlog.cancel(booked)
            raise
        else:
            self._backlog.ended(was_last=self.running == 1)
        finally:
            self._running -= Counter([tenant])

    async def turn(self, asked_at: float) -> None:
        """Wait until the run of a question that came at this time may go on."""
        if self.running > FEW_QUESTIONS:
            await self._backlog.turnstile.wait(asked_at)

    async def request(self, principal: Principal) -> None:
        """Count one request against the rate limits, or raise `Refused`."""
        self._check_barred(principal)
        if not (applying := self._rates(principal)):
            return
        if used_up := await asyncio.to_thread(rates.take, self._database, applying):
            now = time.time()
            self._barred = {rate: until for rate, until in self._barred.items() if until > now} | used_up
            raise _too_fast(*used_up.popitem())

    def _check_barred(self, principal: Principal) -> None:
        for rate in self._rates(principal):
            if (until := self._barred.get(rate, 0.0)) > time.time():
                raise _too_fast(rate, until)

    def _rates(self, principal: Principal) -> list[Rate]:
        own = self._own(principal.tenant)
        limits = (
            (principal.id, own.user_per_minute or self._limits.user_per_minute),
            (None, own.per_minute or self._limits.per_minute),
        )
        return [Rate(principal.tenant, user, per_minute) for user, per_minute in limits if per_minute]

    def _pressure(self) -> float:
        return max(self._backlog.seconds / self._limits.max_backlog, self.running / self._limits.max_questions)

    def _agent_for(self, tenant: str, level: int) -> Agent:
        cap = self._own(tenant).daily or self._agent.settings.daily
        if (level, cap) not in self._agents:
            settings = stepped_down(self._agent.settings, level).replace(daily=cap)
            self._agents[level, cap] = self._agent.with_settings(settings)
        return self._agents[level, cap]

    def _own(self, tenant: str) -> TenantLimits:
        return self._limits.tenants.get(tenant) or TenantLimits()


def _too_fast(rate: Rate, until: float) -> Refused:
    message = f"This {'user' if rate.user else 'tenant'} may send {rate.per_minute} requests a minute; slow down."
    return Refused(message, code="rate_limited", retry_after=until - time.time())
