"""How far behind a worker is, and the cheaper settings that it then answers with."""

import asyncio
import time
from typing import NamedTuple

from cragline.graph.settings import Settings
from cragline.runtime.cores import cores

SEARCH_DEPTH = 20
RERANK_DEPTH, RERANK_TOKENS = 4, 800

_FIRST_GUESS = 0.1
#: About how many of the latest questions the average is over.
_REMEMBERED = 200
#: In seconds. A longer pass of the event loop shows that it has other work, for which runs wait.
_SHORT_PASS = 0.003
#: How many runs go on in a second however long the passes are, since that work may be the application's own.
_LEAST_RATE = 25
#: With no more questions than this under way, a worker has no use for turns.
FEW_QUESTIONS = 16


class _Waiter(NamedTuple):
    asked_at: float
    queued_at: float
    future: asyncio.Future[None]


class Turnstile:
    """Lets one run go on after each short pass of the event loop: the one whose question came first.

    Runs that are all ready would otherwise make each pass long, and a refusal or a health check takes several.
    """

    def __init__(self) -> None:
        self._waiting: list[_Waiter] = []
        self._opened_at = 0.0

    @property
    def longest_wait(self) -> float:
        return time.monotonic() - min(waiter.queued_at for waiter in self._waiting) if self._waiting else 0.0

    async def wait(self, asked_at: float) -> None:
        loop, now = asyncio.get_running_loop(), time.monotonic()
        if not self._waiting:
            self._opened_at = now
            loop.call_soon(self._open, now)
        self._waiting.append(waiter := _Waiter(asked_at, now, loop.create_future()))
        try:
            await waiter.future
        except asyncio.CancelledError:
            self._waiting = [other for other in self._waiting if other is not waiter]
            raise

    def _open(self, pass_began: float) -> None:
        now = time.monotonic()
        if count := max(now - pass_began < _SHORT_PASS, int((now - self._opened_at) * _LEAST_RATE)):
            self._waiting.sort(key=lambda waiter: waiter.asked_at)
            going, self._waiting, self._opened_at = self._waiting[:count], self._waiting[count:], now
            for waiter in going:
                if not waiter.future.cancelled():
                    waiter.future.set_result(None)
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._open, now)


class Backlog:
    """Seconds of work that the cores have been promised and have not done.

    The queue alone would tell too late: a burst of questions may all be waiting for a chat model, and reach the
    cores a second later. So each question is booked at the recent average as it is let in.
    """

    def __init__(self) -> None:
        self.turnstile = Turnstile()
        self._average, self._count = _FIRST_GUESS, 1
        self._booked_until = 0.0
        self._seen: float | None = None

    @property
    def seconds(self) -> float:
        return max(self._booked_until - time.monotonic(), cores().longest_wait, self.turnstile.longest_wait)

    def book(self) -> float:
        self._seen = self._seen or _worked()
        self._booked_until = time.monotonic() + self.seconds + self._average
        return self._average

    def cancel(self, booked: float) -> None:
        self._booked_until -= booked

    def ended(self, *, was_last: bool) -> None:
        seen, self._seen = self._seen or 0.0, _worked()
        self._count = min(self._count + 1, _REMEMBERED)
        self._average += (self._seen - seen - self._average) / self._count
        if was_last:
            self._booked_until = 0.0


def _worked() -> float:
    """Called on the event loop, which does most of the work of an answer that needs no reranker."""
    return cores().busy_seconds + time.thread_time()


def stepped_down(settings: Settings, level: int) -> Settings:
    """Rights, grading and checking are never touched. A step that would change nothing is not announced."""
    search, budget, k, cuts = settings.search, settings.budget, settings.k, []
    if level >= 1 and search.depth > max(SEARCH_DEPTH, 2 * k):
        search = search.replace(depth=SEARCH_DEPTH)
        cuts.append("The server was busy, so the search looked at fewer passages.")
    if level >= 2 and search.rerank_depth > RERANK_DEPTH:
        search = search.replace(rerank_depth=RERANK_DEPTH, rerank_tokens=min(search.rerank_tokens, RERANK_TOKENS))
        search = search.replace(breadth=min(search.breadth, k))
        cuts.append("The server was busy, so fewer passages were read.")
    if level >= 3 and budget.max_iterations > 1:
        budget = budget.replace(max_iterations=1)
        cuts.append("The server was busy, so the question was searched for only once.")
    return settings.replace(search=search, budget=budget, cuts=(*settings.cuts, *cuts))
