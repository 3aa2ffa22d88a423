"""Owning a run: starting or taking it over, keeping its lease alive, and giving it up."""

import asyncio
import re
import threading
import time
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from cragline.core.answer import Answer
from cragline.core.budget import Budget, Cap
from cragline.core.chat import ModelCard
from cragline.core.errors import StoreError, StoreUnavailable, UsageError
from cragline.core.log import logger
from cragline.core.loop import background_loop
from cragline.core.principal import Principal
from cragline.core.record import Record, salvaged
from cragline.policies.budget import worst_case
from cragline.runtime.call import World
from cragline.runtime.clock import Clock
from cragline.runtime.conversation import has_lost_tools
from cragline.runtime.counts import Counts
from cragline.runtime.entries import FORMAT, Opening, is_of_this_release, release
from cragline.runtime.hooks import HOOK_FAILED
from cragline.runtime.journal import ENTRIES, Journal, sources
from cragline.storage import leases
from cragline.storage.approvals import await_approval
from cragline.storage.leases import Lease, LeaseLost
from cragline.storage.runs import StoredRun, has_acted, no_run
from cragline.storage.spending import Allowance

Started = TypeVar("Started", bound="Run | StoredRun | None")

#: Between two looks at a run that another worker has. Long waits are the cheap ones, so many can wait at once.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
#: How long a worker goes on trying to record a write that succeeded. After that its outcome stays unknown.
UNSAVED_SECONDS = 86_400


@dataclass
class Run:
    """One execution of a run. With no lease on its journal it is a replay, and writes nothing."""

    opening: Opening
    journal: Journal
    clock: Clock = field(default_factory=Clock)
    #: False when the journal holds text that the asker has since lost the right to read.
    readable: bool = True
    closed: bool = False
    counts: Counts = field(default_factory=Counts)
    #: The chat models that it began with, if the worker that has taken it over has others, or other prices.
    former_models: tuple[ModelCard, ...] | None = None
    is_taken_over: bool = False

    def __post_init__(self) -> None:
        if lease := self.journal.lease:
            lease.seconds_left = partial(_seconds_left, self.opening, self.clock)

    async def close(self, answer: Answer | None = None) -> None:
        """Give the run up. Without an answer it stays unfinished, for anyone to take over."""
        lease, closed, self.closed = self.journal.lease, self.closed, True
        if closed or lease is None:
            return
        try:
            if answer:
                await asyncio.shield(asyncio.to_thread(_end, self.journal, lease, answer))
            elif not lease.is_failing:  # a store that has just failed is not waited for a second time
                with suppress(StoreUnavailable):
                    await asyncio.shield(asyncio.to_thread(_leave, self.journal, lease))
        finally:
            self.journal.rest()
            if lease.is_failing:
                later = partial(_leave_later, self.journal, lease)
                threading.Thread(target=later, name="cragline-leaving", daemon=True).start()


def _seconds_left(opening: Opening, clock: Clock) -> float:
    return Budget.model_validate(opening.settings["budget"]).max_seconds - clock.now()


def _leave(journal: Journal, lease: Lease) -> None:
    if lease.unsaved:
        with lease.database.write(brief=True) as connection:
            for success in lease.unsaved.values():
                connection.execute(success)
        lease.unsaved.clear()
    with suppress(LeaseLost):
        journal.save(partial(_leaving, journal, lease))


def _leave_later(journal: Journal, lease: Lease) -> None:
    """Give the run up once the store is back. A lease runs out by itself, so only a success is worth a long wait."""
    until = time.monotonic() + (UNSAVED_SECONDS if lease.unsaved else leases.LEASE_SECONDS)
    for pause in _pauses():
        with suppress(StoreUnavailable, StoreError):
            return _leave(journal, lease)
        if time.monotonic() > until:
            break
        time.sleep(pause)
    return None


def _end(journal: Journal, lease: Lease, answer: Answer) -> None:
    try:
        journal.save(partial(_ending, journal, lease, answer))
    except LeaseLost:
        if not lease.was_given_up():
            raise


@contextmanager
def _ending(journal: Journal, lease: Lease, answer: Answer) -> Iterator[Connection]:
    """Store the answer. A paused run keeps its reservation, so that the daily cap cannot refuse it later."""
    state = "paused" if answer.pending else "finished"
    with lease.last_write(state=state, answer=answer.model_dump(mode="json")) as connection:
        yield connection
        if answer.pending:
            await_approval(connection, answer.pending)
        elif lease.allowance:
            lease.allowance.settle(connection, journal.spent, for_good=True)


@contextmanager
def _leaving(journal: Journal, lease: Lease) -> Iterator[Connection]:
    with lease.last_write() as connection:
        yield connection
        if lease.allowance and not has_acted(connection, lease.run_id):
            lease.allowance.settle(connection, journal.spent, for_good=False)


async def begin(world: World, opening: Opening) -> Run | Answer:
    """Start a run. For a request id seen before, return that run's answer, or the run itself if its worker died."""
    found = await _never_dropped(asyncio.to_thread(_begin, world, opening, Clock()))
    if isinstance(found, Run):
        return await _in_turn(world, found)
    if found.state != "erased" and _asks_otherwise(found.opening, opening):
        raise UsageError(f"request_id {opening.request_id!r} was used for another question; give each its own.")
    return await join(world, found.id, opening.principal)


def _asks_otherwise(first: dict[str, Any], again: Opening) -> bool:
    """Return whether a request id came with another question before.

    Where the question hook failed the words are not known, and a retry told to take a new id could act twice.
    """
    codes = (first.get("refusal") or {}).get("code"), again.refusal and again.refusal.code
    return first["question"] != again.question and HOOK_FAILED not in codes


async def join(world: World, run_id: str, asker: Principal | None = None) -> Run | Answer:
    """Wait for a run's answer, or take it over once it is unfinished and nobody holds it.

    `asker` is the run's own principal with the roles that they have now, where those are known.
    """
    pauses = _pauses()
    while stored := await asyncio.to_thread(_woken, world, run_id):
        if stored.state != "running":
            return await asyncio.to_thread(_answer_of, world, stored, asker)
        if run := await take(world, stored, asker):
            return run
        await asyncio.sleep(next(pauses))
    raise no_run(run_id)


def _woken(world: World, run_id: str) -> StoredRun | None:
    """Read the run, after expiring its approval if that is due. Another worker may have been first to do so."""
    stored = world.runs.get(run_id)
    if stored is None or stored.state != "paused":
        return stored
    world.approvals.expire(run_id)
    return world.runs.get(run_id)


async def take(world: World, stored: StoredRun, asker: Principal | None = None) -> Run | None:
    """Take over a stored run, or return None if another worker holds it."""
    run = await _never_dropped(asyncio.to_thread(_reopen, world, stored, asker))
    return run and await _in_turn(world, run)


def is_newer(stored: StoredRun) -> bool:
    """Return whether a later release began the run, as happens during a rolling upgrade."""
    ours, theirs = ([*map(int, re.findall(r"\d+", one)[:2])] for one in (release(), stored.opening.get("version", "")))
    return theirs > ours or stored.opening.get("format", FORMAT) > FORMAT


def check_not_newer(stored: StoredRun) -> None:
    """Raise `StoreError` if a later release began the run, which may rely on settings that this one lacks."""
    if is_newer(stored):
        raise StoreError(
            f"Run {stored.id} was begun by cragline {stored.opening['version']} and this is {release()}; upgrade it."
        )


def shown_to(reader: Principal, answer: Answer, world: World) -> Answer:
    """Return the answer as `reader` may see it now. If its sources are gone or closed, only its effects are left."""
    if world.still_stands(reader, answer) and not _rests_on_closed_tools(world, reader, answer):
        answer = answer.replace(pending=answer.pending and world.with_readable_policy(answer.pending, [reader]))
        answer = answer.replace(related=world.still_offered(reader, answer.related))
        # A cut can name a word from a document that the run read and did not cite.
        return answer if world.may_read(reader, world.runs.sources(answer.run_id)) else answer.replace(cuts=())
    return withheld(answer.run_id).replace(effects=answer.effects, rulings=answer.rulings, usage=answer.usage)


def _rests_on_closed_tools(world: World, reader: Principal, answer: Answer) -> bool:
    """Return whether the answer rests on a read tool for which `reader` has no role. A write's result is open."""
    cited = {citation.doc_id for citation in answer.citations if citation.kind == "tool"}
    return bool(cited & world.reads_closed_to(reader)) or has_lost_tools(world, answer.run_id, reader)


def withheld(run_id: str) -> Answer:
    """Return the answer that stands in for one whose sources are gone or closed to its reader."""
    text = "This answer is no longer available, because its sources or your access have changed."
    return Answer(status="failed", reason="sources_withdrawn", text=text, run_id=run_id)


def _answer_of(world: World, stored: StoredRun, asker: Principal | None) -> Answer:
    if stored.answer is None:
        return withheld(stored.id).replace(effects=world.effects(stored.id))
    reader = asker or Principal.model_validate(stored.opening["principal"])
    return shown_to(reader, Answer.model_validate(stored.answer), world)


def _begin(world: World, opening: Opening, clock: Clock) -> Run | StoredRun:
    """Store a new run, or return the one with its request id. The wait for the store's lock counts on `clock`."""
    ids = opening.run_id, opening.principal, opening.request_id, opening.thread_id
    wait = max(_seconds_left(opening, clock) + leases.GRACE_SECONDS, 0)
    found = world.runs.begin(*ids, opening.model_dump(mode="json"), _allowance(opening), wait=wait)
    return Run(opening, Journal(lease=found), clock) if isinstance(found, Lease) else found


def _reopen(world: World, stored: StoredRun, asker: Principal | None) -> Run | None:
    check_not_newer(stored)
    opening = for_this_worker(world, stored)
    waiting = Clock()
    lease = Lease.take(world.runs.database, stored.id, _allowance(opening), wait=_seconds_left(opening, waiting))
    if lease is None:
        return None
    lease.effects |= {effect.key: effect for effect in world.effects(stored.id)}
    journal = Journal(ENTRIES.validate_python(world.runs.entries(stored.id)), lease)
    readable = is_readable(world, opening, asker, sources(journal.entries))
    began_with = opening_of(stored).setup.chat_models
    former = None if _billed(began_with) == _billed(opening.setup.chat_models) else tuple(began_with.values())
    clock = Clock(journal.seconds + waiting.now())
    return Run(opening, journal, clock, readable, former_models=former, is_taken_over=True)


def is_readable(world: World, opening: Opening, asker: Principal | None, documents: set[str]) -> bool:
    """Return whether the asker still has the roles that the run began with, and may read its documents."""
    asker = asker or opening.principal
    return set(asker.roles) >= set(opening.principal.roles) and world.may_read(asker, documents)


def opening_of(stored: StoredRun) -> Opening:
    """Read a stored run's opening, without the fields and limits that this release no longer has."""
    opening = salvaged(Opening, stored.opening)[0]
    settings: dict[str, Any] = opening.settings
    groups: dict[str, type[Record]] = {"budget": Budget, "daily": Cap}
    limits = {
        name: salvaged(group, settings.get(name, {}))[0].model_dump(mode="json") for name, group in groups.items()
    }
    return opening.replace(settings=settings | limits)


def for_this_worker(world: World, stored: StoredRun) -> Opening:
    """Return the opening that a run goes on with, in which the chat models and their prices are this worker's."""
    opening = opening_of(stored)
    setup, cards = opening.setup, {job: model.card for job, model in world.chat.items()}
    if is_of_this_release(opening) and _billed(setup.chat_models) == _billed(cards):
        return opening
    unpriced = next((card.name for card in cards.values() if card.price is None), None)
    if unpriced and Budget.model_validate(opening.settings["budget"]).max_cost_usd is not None:
        raise UsageError(f"Run {stored.id} has a max_cost_usd, and the price of {unpriced} is not known; give it.")
    worst_case(Budget(), list(cards.values()), Cap.model_validate(opening.settings["daily"]))  # raises likewise
    labels = {name: tool.card.label for name, tool in world.tools.items()}
    tools = tuple(card.replace(label=labels.get(card.name, card.label)) for card in setup.tools)
    models = dict.fromkeys(setup.chat_models) | cards
    return opening.replace(setup=setup.replace(**models, tools=tools, has_documents=world.knowledge is not None))


def _billed(cards: Mapping[str, ModelCard]) -> object:
    """Return each model's name and price. One server may tell two workers different windows."""
    return {job: (card.name, card.price) for job, card in cards.items()}


def _allowance(opening: Opening) -> Allowance | None:
    """Return the run's share of the daily cap, from its own settings and not from this worker's."""
    cap = Cap.model_validate(opening.settings.get("daily", {}))
    models = list(opening.setup.chat_models.values())
    worst = worst_case(Budget.model_validate(opening.settings["budget"]), models, cap)
    return Allowance(opening.run_id, opening.principal.tenant, cap, worst) if worst else None


async def _never_dropped(leasing: Coroutine[Any, Any, Started]) -> Started:
    """Await `leasing`, and release the run if the caller hangs up meanwhile. It would pass for a dead worker's."""
    task = asyncio.ensure_future(leasing)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            if isinstance(run := await task, Run):
                await run.close()
        raise


def _pauses() -> Iterator[float]:
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(1.5 * pause, _LONGEST_PAUSE)


async def _in_turn(world: World, run: Run) -> Run:
    """Start the heartbeat, and wait until the earlier turns of the conversation have ended."""
    # On the background loop, so that an application that blocks its own does not look dead.
    asyncio.run_coroutine_threadsafe(_heartbeat(run), background_loop())
    has_thread = run.opening.thread_id is not None
    must_wait, pauses = partial(world.runs.has_turn_ahead, run.opening.run_id), _pauses()
    try:
        with run.clock.paused():
            while has_thread and await asyncio.to_thread(must_wait):  # noqa: ASYNC110 (another process)
                await asyncio.sleep(next(pauses))
        counting = partial(Counts.live, world, run.opening)
        run.counts = await asyncio.to_thread(counting) if has_thread else counting()
    except BaseException:
        await run.close()
        raise
    return run


async def _heartbeat(run: Run) -> None:
    assert run.journal.lease
    while True:
        await asyncio.sleep(leases.LEASE_SECONDS / leases.RENEWALS)
        if run.closed:
            return
        try:
            await asyncio.to_thread(run.journal.lease.renew)
        except LeaseLost:
            return
        except (SQLAlchemyError, StoreError, StoreUnavailable):
            logger(run_id=run.opening.run_id).warning("lease_not_renewed", exc_info=True)
