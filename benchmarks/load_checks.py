"""What must hold after load.py's conversations and its flood. Each check gives the faults that it finds."""

from collections import Counter
from statistics import mean, median

from benchmarks.load_traffic import TENANTS

#: How far a worker's own memory may rise from the second fifth of the run to the last.
MEMORY_GROWTH = 0.05
REFUSAL_SECONDS = 0.1


def lost_turns(sql, traffic):
    rows = sql.execute("SELECT tenant, user_id, request_id, id, state, answer FROM runs").fetchall()
    stored = {row[:3]: row[3:] for row in rows}
    for turn in traffic.turns:
        run_id, state, answer = stored.get((turn.tenant, turn.user, turn.request_id), (None, None, None))
        if turn.run_ids != {run_id} or state == "running":
            yield f"{turn} is stored as {run_id}, {state}"
        elif not turn.left and (turn.answer or {}).get("text") != answer["text"]:
            yield f"{turn} is stored with the answer {answer['text']!r}"
        elif answer["status"] in ("failed", "out_of_budget") and answer["reason"] != "outcome_unknown":
            yield f"{turn} ended {answer['status']}: {answer['reason']}"


def lost_documents(sql, traffic):
    stored = {doc_id for (doc_id,) in sql.execute("SELECT id FROM documents")}
    return [f"{doc_id} is not stored" for doc_id in traffic.documents if doc_id not in stored]


def wrong_effects(sql, traffic, payments):
    """Against the payment service's own count."""
    paid = Counter(payment["order_id"] for payment in payments)
    ledger = dict(sql.execute("SELECT arguments ->> 'order_id', outcome FROM effects").fetchall())
    for turn in (turn for turn in traffic.turns if turn.order):
        told = [effect["outcome"] for effect in turn.answer["effects"]] if turn.answer else []
        possible = {"succeeded": [1], "unknown": [0, 1]}.get(outcome := ledger.get(turn.order), [0])
        if paid[turn.order] not in possible or (turn.answer and told != [outcome]):
            yield f"{turn.order} was paid {paid[turn.order]} times; the ledger says {outcome}, and the answer {told}"


def foreign_sources(sql, traffic):
    """In what any run read, cited or not, and in what any client was shown."""
    read = sql.execute("SELECT tenant, doc_id FROM runs JOIN run_sources ON run_id = id").fetchall()
    shown = [
        (turn.tenant, citation["doc_id"])
        for turn in traffic.turns
        for citation in (turn.answer or {}).get("citations", ())
        if citation["kind"] == "document"
    ]
    return [f"{tenant} saw {doc_id}" for tenant, doc_id in read + shown if not doc_id.startswith(f"{tenant}/")]


async def foreign_turns(traffic):
    """Each user's conversation has exactly their turns, in order, and their namesake next door can read none."""
    faults, worker = [], traffic.workers[-1]
    for tenant, user in {(turn.tenant, turn.user) for turn in traffic.turns}:
        own = [run_id for one in traffic.turns if (one.tenant, one.user) == (tenant, user) for run_id in one.run_ids]
        reply = await worker.request("GET", "/v1/conversations/main", traffic.keys[tenant, user])
        if (listed := [turn["run_id"] for turn in reply.json.get("turns", ())]) != own:
            faults.append(f"{user} of {tenant} asked {own}, and is shown {listed}")
        namesake = traffic.keys[TENANTS[TENANTS.index(tenant) - 1], user]
        if own and (await worker.request("GET", f"/v1/runs/{own[0]}", namesake)).status != 404:
            faults.append(f"Another tenant's {user} can read run {own[0]}")
    return faults


def uncounted_spending(sql, billed_tokens):
    """The daily totals are what the finished runs report, and no less than the provider counted."""
    [counted] = sql.execute(
        "SELECT (SELECT sum(tokens) FROM spending) - coalesce(sum(tokens), 0) FROM charges"
    ).fetchone()
    usages = sql.execute("SELECT answer -> 'usage' FROM runs WHERE state = 'finished'")
    reported = sum(usage["input_tokens"] + usage["output_tokens"] for (usage,) in usages)
    [held] = sql.execute("SELECT coalesce(sum(tokens), 0) FROM charges").fetchone()
    if counted != reported or counted + held < billed_tokens:
        yield f"{counted} tokens are counted and {held} held; runs report {reported}, the provider {billed_tokens}"


def fifths(samples):
    size = len(samples) // 5
    return [median(samples[n * size : (n + 1) * size]) for n in range(5)]


def growing_memory(megabytes):
    _, early, *_, late = fifths(megabytes)
    return [f"It rose from {early:.0f} to {late:.0f} MB"] if late > early * (1 + MEMORY_GROWTH) else []


def overload(shots, share_of_peak):
    refused = [one for one in shots if one.status != 200]
    late = sum(one.ended - one.due > REFUSAL_SECONDS for one in refused)
    quiet, loud = (
        mean([one.status == 200 for one in shots if (one.tenant == TENANTS[0]) == is_quiet] or [0])
        for is_quiet in (True, False)
    )
    return {
        "99% of refusals within 100 ms": [f"{late} of {len(refused)} came later"] * (late >= 0.01 * len(refused)),
        "refusals are 429 or 503, with Retry-After": [o for o in refused if o.status not in (429, 503) or not o.got],
        "throughput above 80% of its peak": [f"{share_of_peak:.0%}"] * (share_of_peak <= 0.8),
        "a quiet tenant is served twice as often": [f"{quiet:.0%} against {loud:.0%}"] * (quiet <= 2 * loud),
    }


def spoil(sql):
    """Plant one fault of each kind in the store, to show that the checks would find it."""
    sql.execute("DELETE FROM runs WHERE id = (SELECT min(id) FROM runs WHERE state = 'finished')")
    sql.execute("UPDATE documents SET id = id || '-lost'")
    sql.execute("INSERT INTO run_sources SELECT min(id), 'elsewhere/1' FROM runs")
