"""Two `cragline serve` workers on PostgreSQL: conversations through a kill and a restart, an upload, and a flood.

    python -m benchmarks.load DATA

DATA holds squad2/ and clapnq/. It takes about ten minutes, needs Linux and PostgreSQL's server programs, and exits
with 1 if a check fails. docs/measurements.md has the figures.
"""

import argparse
import asyncio
import gc
import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psycopg

from benchmarks import load_checks as checks
from benchmarks.load_rig import Rig
from benchmarks.load_traffic import ROUTES, TENANTS, Library, Traffic, document

#: When, as shares of the run, a worker is killed and the database crashes; and for how many seconds each stays down.
KILL_AT, KILLED_FOR = 0.3, 10
CRASH_AT, CRASHED_FOR = 0.6, 5
#: Questions a second from the tenant that does not take part in the flood.
QUIET_RATE = 0.3
#: Seconds at the start of each rate that are not counted, while the queues fill.
SETTLING = 10
#: The flood's first rate, and the share of a rate from which the workers are said to keep up with it.
FIRST_RATE, KEEPING_UP = 5.0, 0.7


async def during_payments(rig, traffic, worker, act):
    """`act` at the worst moment: money has moved by each of the three routes, and `worker` has not been told.

    Gives the task in which their approvers go on asking.
    """
    loop, acted = asyncio.get_running_loop(), asyncio.Event()
    turns = await asyncio.gather(*map(traffic.wish, TENANTS, itertools.repeat("payer"), ROUTES))
    held = {turn.order for turn in turns}
    all_paid = threading.Barrier(len(held), lambda: (act(), loop.call_soon_threadsafe(acted.set)), timeout=30)

    def hold(order):
        if order in held:
            held.remove(order)
            all_paid.wait()

    rig.payments.on_payment = hold
    approving = asyncio.gather(*(traffic.approve(turn, first=worker) for turn in turns))
    await asyncio.wait_for(acted.wait(), 30)
    return approving


async def break_things(rig, traffic, seconds):
    began, (survivor, victim), done = time.monotonic(), rig.workers, []

    def note(what):
        done.append(f"{what} at {time.monotonic() - began:.0f} s")

    await asyncio.sleep(KILL_AT * seconds)
    approving = await during_payments(rig, traffic, victim, victim.kill)
    note("worker killed")
    await asyncio.sleep(KILLED_FOR)
    await victim.start()
    note("worker back")
    await approving
    await asyncio.sleep(began + CRASH_AT * seconds - time.monotonic())
    approving = await during_payments(rig, traffic, survivor, rig.postgres.crash)
    note("database crashed")
    await asyncio.sleep(CRASHED_FOR)
    await asyncio.to_thread(rig.postgres.start)
    note("database back")
    await approving
    return done


async def watch_memory(worker, until):
    samples = []
    while time.monotonic() < until:
        samples.append(worker.megabytes)
        await asyncio.sleep(1)
    return samples


async def hold_conversations(rig, traffic, options):
    until = time.monotonic() + options.seconds
    people = [who for who in traffic.keys if who[1].startswith("user")][: options.conversations]
    memory, broken, *_ = await asyncio.gather(
        watch_memory(rig.workers[0], until),
        break_things(rig, traffic, options.seconds),
        traffic.ingest(until, every=2),
        *(traffic.converse(*who, until, options.pause) for who in people),
    )
    describe(rig, traffic, options.seconds, broken, memory)
    return await judge(rig, traffic, memory)


def describe(rig, traffic, seconds, broken, memory):
    ended = [turn for turn in traffic.turns if turn.answer]
    print(f"{len(ended)} answers of {len(traffic.turns)} turns in {seconds} s: {len(ended) / seconds:.2f} a second")
    kinds = {"all": ended, "questions": [t for t in ended if not t.order], "payments": [t for t in ended if t.order]}
    for kind, turns in kinds.items():
        print(f"  {kind}, with retries: {spread([turn.ended_at - turn.asked_at for turn in turns], 's')}")
    print("  endings:", dict(Counter(turn.answer["reason"] or turn.answer["status"] for turn in ended)))
    print("  steps down:", dict(Counter(steps_down(turn.answer) for turn in ended)))
    print("  HTTP replies:", dict(traffic.replies))
    print(f"  {', '.join(broken)}; {sum(turn.left for turn in traffic.turns)} turns were left to recovery")
    print(f"  {len(rig.payments.service.payments)} payments, {len(traffic.documents)} documents ingested")
    print("  MB of the surviving worker's own, by fifths:", [round(one) for one in checks.fifths(memory)], flush=True)


async def judge(rig, traffic, memory):
    async def faults(sql, payments, memory):
        return {
            "no acknowledged turn lost": list(checks.lost_turns(sql, traffic)),
            "no acknowledged document lost": checks.lost_documents(sql, traffic),
            "no effect repeated or misreported": list(checks.wrong_effects(sql, traffic, payments)),
            "no document crosses tenants": checks.foreign_sources(sql, traffic),
            "no turn crosses tenants": await checks.foreign_turns(traffic),
            "all spending counted": list(checks.uncounted_spending(sql, rig.chat.tokens)),
            "flat memory": checks.growing_memory(memory),
        }

    with psycopg.connect(rig.postgres.url, autocommit=True) as sql:
        for _ in range(40):  # recovery may still be at work
            if sql.execute("SELECT 1 FROM runs WHERE state = 'running'").fetchone():
                await asyncio.sleep(1)
        paid = rig.payments.service.payments
        found = await faults(sql, paid, memory)
        checks.spoil(sql)
        planted = await faults(sql, [*paid, paid[0]], [one + 200 * n / len(memory) for n, one in enumerate(memory)])
        sql.execute("UPDATE documents SET id = replace(id, '-lost', '')")
    return found | {"each check finds a fault planted for it": [name for name in found if not planted[name]]}


async def ask_during_an_upload(traffic, count):
    """Each question goes to both workers at once, while the first ingests one large request."""
    chance, (tenant, uploader, *_) = random.Random(0), TENANTS

    async def seconds_for(worker, body):
        began = time.monotonic()
        reply = await worker.request("POST", "/v1/ask", traffic.keys[tenant, "user-0"], body)
        return time.monotonic() - began if reply.status == 200 else np.inf

    body = {"documents": [document(uploader, row) for row in traffic.library.later[-count:]]}
    key, began, pairs = traffic.keys[uploader, "supervisor"], time.monotonic(), []
    uploading = asyncio.create_task(traffic.workers[0].request("POST", "/v1/documents", key, body))
    while not uploading.done():
        body = {"question": traffic.library.question(tenant, chance)}
        pairs.append(await asyncio.gather(*(seconds_for(worker, body) for worker in traffic.workers)))
    busy, idle = np.median(pairs, axis=0)
    print(f"{uploading.result().json['added']} documents in one request, within {time.monotonic() - began:.0f} s")
    print(f"  the median of {len(pairs)} questions: {busy:.2f} s at that worker, and {idle:.2f} s at the other")
    return {"an upload slows questions by less than a quarter": [f"{busy / idle:.2f} times"] * int(busy >= 1.25 * idle)}


class Shot(NamedTuple):
    tenant: str
    due: float
    ended: float
    status: int
    #: The answer, or the header Retry-After.
    got: dict | str | None


async def offer(traffic, rate, seconds):
    """Questions at random times, whatever becomes of the earlier ones. Each is timed from when it was due."""
    chance, workers = random.Random(rate), itertools.cycle(traffic.workers)

    async def shoot(tenant, due):
        body = {"question": traffic.library.question(tenant, chance)}
        reply = await next(workers).request("POST", "/v1/ask", traffic.keys[tenant, "user-0"], body)
        got = reply.json if reply.status == 200 else reply.headers.get("retry-after")
        return Shot(tenant, due - began, time.monotonic() - began, reply.status, got)

    shots, began = [], time.monotonic()
    due = began
    while (due := due + chance.expovariate(rate)) < began + seconds:
        await asyncio.sleep(due - time.monotonic())
        tenant = TENANTS[0] if chance.random() < QUIET_RATE / rate else chance.choice(TENANTS[1:])
        shots.append(asyncio.create_task(shoot(tenant, due)))
    return await asyncio.gather(*shots)


async def measure(traffic, rate, seconds):
    cpu = sum(worker.cpu_seconds for worker in traffic.workers)
    shots = await offer(traffic, rate, seconds)
    served, quiet = [one for one in shots if one.status == 200], [one for one in shots if one.tenant == TENANTS[0]]
    cpu = (sum(worker.cpu_seconds for worker in traffic.workers) - cpu) / max(1, len(served))
    throughput = sum(SETTLING <= one.ended < seconds for one in served) / (seconds - SETTLING)
    print(f"offered {rate:.1f} a second: {throughput:.2f} answers a second, {1000 * cpu:.0f} ms of CPU for each")
    print(f"  answers: {spread([one.ended - one.due for one in served], 's')}")
    print(f"  refusals: {spread([1000 * (one.ended - one.due) for one in shots if one.status != 200], 'ms')}")
    late = sum(one.status != 200 and one.ended - one.due > checks.REFUSAL_SECONDS for one in shots)
    print(f"  late refusals: {late}")
    print("  endings:", dict(Counter(one.got["reason"] or one.got["status"] for one in served)))
    print("  steps down:", dict(Counter(steps_down(one.got) for one in served)))
    print("  HTTP replies:", dict(Counter(one.status for one in shots)))
    print(f"  the quiet tenant: {sum(one.status == 200 for one in quiet)} of {len(quiet)} served", flush=True)
    return throughput, shots


async def flood(traffic, options):
    """Double the rate until the answers fall behind it, and then offer five times their peak."""
    gc.freeze()  # the client's own collections would be timed as the server's
    if options.rate:
        await measure(traffic, options.rate, options.step)
        return {}
    rate, peak = FIRST_RATE / 2, 0.0
    while not peak or peak > KEEPING_UP * rate:
        rate *= 2
        peak = max(peak, (await measure(traffic, rate, options.step))[0])
    throughput, shots = await measure(traffic, 5 * peak, 2 * options.step)
    print(f"at five times the peak of {peak:.2f} answers a second: {throughput / peak:.0%} of it")
    bad = [Shot(tenant, due=0, ended=0.2, status=500, got=None) for tenant in TENANTS]
    missed = [name for name, faults in checks.overload(bad, 0.7).items() if not faults]
    return checks.overload(shots, throughput / peak) | {"each check finds a fault planted for it": missed}


def steps_down(answer):
    return sum("The server was busy" in cut for cut in answer["cuts"])


def spread(values, unit):
    if not values:
        return "none"
    points = zip(("p50", "p95", "p99", "max"), np.percentile(values, [50, 95, 99, 100]), strict=True)
    return f"{len(values)}, {', '.join(f'{name} {value:.1f}' for name, value in points)} {unit}"


async def run(rig, options):
    library = Library(options.data, options.documents)
    traffic = Traffic(rig.workers, library.stock(rig.postgres.url, options.conversations), library)
    await asyncio.gather(*(worker.start() for worker in rig.workers))
    passed = True
    for part, size in (
        (lambda: hold_conversations(rig, traffic, options), options.seconds),
        (lambda: ask_during_an_upload(traffic, options.upload), options.upload),
        (lambda: flood(traffic, options), options.step),
    ):
        for name, faults in (await part() if size else {}).items():
            print(f"{'FAIL' if faults else 'pass'}  {name}", *(f"\n        {one}" for one in faults[:5]), flush=True)
            passed &= not faults
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=300, help="of conversations; 0 leaves them out")
    parser.add_argument("--pause", type=float, default=120, help="mean seconds from an answer to the next question")
    parser.add_argument("--upload", type=int, default=250, help="documents in one request; 0 leaves it out")
    parser.add_argument("--step", type=int, default=32, help="seconds at each rate of the flood; 0 leaves it out")
    parser.add_argument("--rate", type=float, help="questions a second: flood at this rate alone, with no checks")
    parser.add_argument("--documents", type=int, help="start with no more than these")
    parser.add_argument("--logs", type=Path, help="a new folder in which to keep the workers' logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.logs or Path(scratch)).mkdir(parents=True, exist_ok=True)
        with Rig(folder.absolute()) as rig:
            return 0 if asyncio.run(run(rig, options)) else 1


if __name__ == "__main__":
    sys.exit(main())
