"""Record runs of every kind, and replay them in a process with no store, models, tools or network.

    python -m benchmarks.replay [--runs 500] [--folder traces/]

The agent, its store, the index and the local models are real. The chat model is a script, and faults come from a seed.
"""

import argparse
import json
import logging
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

HANDBOOK = Path(__file__).parent.parent / "examples" / "handbook"
#: A question, and the sentence that answers it.
FACTS = [
    ("How many weeks of parental leave do I get?", "Every new parent gets 16 weeks of parental leave at full pay"),
    ("How many days of paid holiday do I get?", "Full-time employees get 28 days of paid holiday a year"),
    ("How many unused holiday days carry over?", "Up to 5 unused days carry over to the next year"),
    ("How soon must an expense claim be submitted?", "Claims must be submitted within 45 days of the purchase"),
    ("How long must a password be?", "A password must be at least 14 characters long"),
    ("How soon must I report a lost laptop?", "Report a lost or stolen laptop to the help desk within 24 hours"),
    ("How long is sick leave paid in full?", "Sick leave is paid in full for up to 30 days a year"),
    ("How long do refunds take to arrive?", "Refunds take 5 to 7 working days to arrive"),
]
UNANSWERABLE = ["Who won the 1998 World Cup?", "What is the capital of Peru?", "How tall is a giraffe?"]

#: What a run must be like to count as one of its kind.
KINDS = {
    "quoted": lambda trace: trace.answer.status == "answered" and not trace.answer.usage.model_calls,
    "written": lambda trace: trace.answer.status == "answered" and "generate" in _purposes(trace),
    "repaired": lambda trace: "repair" in _purposes(trace),
    "refused": lambda trace: trace.answer.status == "abstained",
    "parallel": lambda trace: any(call.kind == "search" and call.place.ordinal > 1 for call in trace.calls),
    "retried": lambda trace: any(call.retried for call in trace.calls),
    "deadline": lambda trace: trace.answer.reason == "max_seconds",
    "tools": lambda trace: any(call.kind == "tool" for call in trace.calls),
    "paused": lambda trace: trace.answer.status == "needs_approval",
    "approvals": lambda trace: any(call.kind == "approval" and call.result for call in trace.calls),
    "crashed": lambda trace: trace.answer is None,
    "resumed": lambda trace: trace.answer is not None,
}
#: A change, the kinds that it must make a difference to, and the nodes that may be named.
CHANGES = [
    ({"grading.confident": 1.0}, ["quoted"], ("grade", "rewrite")),
    ({"grading.incorrect": 1.0}, ["quoted", "written", "repaired"], ("grade",)),
    ({"prompts.generate": "Answer in rhyme."}, ["written", "repaired"], ("generate",)),
    ({"prompts.repair": "Try again."}, ["repaired"], ("generate",)),
    ({"prompts.act": "Call tools."}, ["tools", "paused", "approvals"], ("route",)),
]
HEAVY = ("onnxruntime", "qdrant_client", "qdrant_edge", "tokenizers", "httpx", "openai", "langgraph", "langchain_core")


def _purposes(trace):
    return {call.request.get("purpose") for call in trace.calls}


def _model(kind, dice, sentence):
    from cragline.testing import ScriptedModel
    from examples.support_bot.script import choose

    true = f"{sentence} [1]."
    false = re.sub(r"\d+", lambda number: str(int(number[0]) + dice.choice([100, 200, 300])), sentence) + " [1]."
    first = false if kind == "repaired" or (kind != "written" and dice.random() < 0.3) else true
    queries = {"queries": [question for question, _ in dice.sample(FACTS, 3)]}
    script = {
        "generate": first,
        "repair": dice.choice([true, true, false]),
        "rewrite": queries,
        "act": choose,
        "*": "{}",
    }
    return ScriptedModel(script, delay=3600 if kind == "deadline" else 0)


def _tools(dice):
    from cragline import tool

    @tool(effect="read")
    def lookup_order(order_id: str) -> str:
        """Look up an order."""
        return f"Order {order_id} is a kettle that cost $40."

    @tool(effect="write", idempotent=dice.random() < 0.5)
    def refund(order_id: str, amount: float) -> str:
        """Refund an order."""
        return f"A refund of ${amount:g} was issued for order {order_id}."

    return [lookup_order, refund]


def record(knowledge, kind, seed):
    """The trace of one run, which is likely to be of this kind."""
    from cragline import Agent, Principal, Settings
    from cragline.storage.leases import LeaseLost
    from cragline.testing.faults import FaultSchedule

    dice = random.Random(f"{kind} {seed}")
    question, sentence = dice.choice(FACTS)
    acts = kind in ("tools", "paused", "approvals") or (
        kind in ("retried", "crashed", "resumed") and dice.random() < 0.5
    )
    if acts:
        question = f"{'Where is' if kind == 'tools' else 'Refund'} order A{dice.randrange(10, 20)}"
    elif kind in ("refused", "parallel"):
        question = dice.choice(UNANSWERABLE)
    seconds = dice.uniform(0.01, 0.3) if kind == "deadline" else 600
    # With one round, the writer's prompt is the same however much of the time the search has taken.
    budget = {"max_seconds": seconds, "max_iterations": 1 if kind == "deadline" else 3}
    settings = Settings(k=dice.choice([4, 8]), retry={"first_wait": 0.001}, budget=budget)
    model = None if kind in ("quoted", "refused") else _model(kind, dice, sentence)
    agent = Agent(knowledge, model, tools=_tools(dice) if acts else (), settings=settings)
    asker = Principal(id=f"{kind}-{seed}-{time.time_ns()}")
    rates = {
        "transient": {"retried": 0.5, "tools": 0.2, "approvals": 0.2, "parallel": 0.2}.get(kind, 0),
        "crash": 0.5 * (kind in ("crashed", "resumed")),
    }

    def play():
        answer = agent.ask(question, principal=asker, request_id="r1")
        if answer.pending and kind != "paused":
            agent.resume(answer.run_id, approval_id=answer.pending.id, approve=dice.random() < 0.8, principal=asker)
        return True

    with FaultSchedule(
        [{"kind": fault, "rate": rate} for fault, rate in rates.items()], seed=f"{kind} {seed}"
    ) as faults:
        ended = False
        while not ended:
            with suppress(LeaseLost):
                ended = play()
            ended |= kind == "crashed"
    [run] = agent._world.runs.latest("default", user=asker.id, limit=1)
    has_crashed = any(fault.kind == "crash" for fault in faults.injected)
    return agent.trace(run.id) if has_crashed or not rates["crash"] else None


def of_kind(knowledge, kind, seed):
    for attempt in range(50):
        if (trace := record(knowledge, kind, f"{seed}.{attempt}")) and KINDS[kind](trace):
            return trace
    raise AssertionError(f"50 seeds in a row gave no {kind} run")


def record_all(folder, runs):
    from benchmarks.answers_cache import remember
    from cragline import Knowledge

    logging.getLogger("cragline").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, Knowledge(Path(scratch) / "store") as knowledge:
        remember(Path(scratch) / "outputs.db")
        knowledge.ingest(HANDBOOK)
        for seed in range(runs):
            for kind in KINDS:
                if not (path := folder / kind / f"{seed}.jsonl").exists():
                    of_kind(knowledge, kind, seed).save(path)


def _forbid(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "sqlite3.connect"):
        raise AssertionError(f"a replay tried {event}")


def replay_all(folder):
    sys.addaudithook(_forbid)
    from cragline import Trace, replay

    print(f"Started in {time.process_time():.1f} s of CPU.\n")
    print("| Kind | Runs | Identical | Runs a second |\n| --- | --- | --- | --- |")
    totals = Counter()
    for kind in KINDS:
        counts, began = Counter(), time.process_time()
        for path in (folder / kind).glob("*.jsonl"):
            trace = Trace.load(path)
            result = replay(trace)
            is_identical = result.outcome == "same" and trace.answer in (None, result.answer)
            counts.update(runs=1, identical=is_identical)
            if not is_identical:
                print(path, result.difference, file=sys.stderr)
        counts["seconds"] = time.process_time() - began
        totals += counts
        print(f"| {kind} | {counts['runs']} | {counts['identical']} | {counts['runs'] / counts['seconds']:.0f} |")
    print(f"| all | {totals['runs']} | {totals['identical']} | {totals['runs'] / totals['seconds']:.0f} |")
    print("\n| Change | Runs | Reported at the right node |\n| --- | --- | --- |")
    wrong = totals["runs"] - totals["identical"]
    for changes, kinds, nodes in CHANGES:
        named = Counter(
            replay(path, changes=changes).node for kind in kinds for path in (folder / kind).glob("*.jsonl")
        )
        right = sum(named[node] for node in nodes)
        wrong += named.total() - right
        print(f"| {json.dumps(changes)} | {named.total()} | {right}: {dict(named)} |")
    print(f"\nImported of {', '.join(HEAVY)}: {', '.join(name for name in HEAVY if name in sys.modules) or 'none'}.")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=500, help="of each kind; with 0, replay what the folder holds")
    parser.add_argument("--folder", type=Path, help="where to keep the traces")
    given = parser.parse_args()
    if not given.runs:
        raise SystemExit(bool(replay_all(given.folder)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        record_all(folder, given.runs)
        afresh = [sys.executable, "-m", "benchmarks.replay", "--runs", "0", "--folder", folder]
        raise SystemExit(subprocess.run(afresh, check=False).returncode)


if __name__ == "__main__":
    main()
