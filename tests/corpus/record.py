"""Records the corpus of the installed release, in a folder beside this script that is named for it.

    python -m tests.corpus.record

A release's corpus stands for what its users have recorded and stored, so it is never recorded again.
"""

import logging
import re
import sqlite3
import tempfile
import tomllib
from contextlib import closing, suppress
from pathlib import Path

from langchain_core.messages import AIMessage

import cragline
from benchmarks.ollama_runs import ROOT, stock
from benchmarks.replay import KINDS, of_kind
from cragline import Agent, Document, Knowledge, Principal, tool
from cragline.runtime.entries import release
from cragline.storage.leases import LeaseLost
from cragline.testing import FaultSchedule, ScriptedModel
from cragline.tools import Approval

HERE = Path(__file__).parent
ADA = Principal(id="ada", tenant="acme", roles=["customer"])
SAM = Principal(id="sam", tenant="acme", roles=["supervisor"])
POLICY = Document(id="returns", title="Returns", text="Ropes can be returned within 30 days of delivery.")
QUESTION = "Within how many days can ropes be returned?"
CENTURY = 100 * 365 * 86_400

#: By request id, what was asked in each run of the store that has not ended.
PAUSED = {
    "with-history": "Then refund order A11",
    "after-a-read": "Check and refund order A12",
    "second-approval": "Refund order A13, then A14",
    "two-at-once": "Refund orders A15 and A16 together",
}
CRASHED = {"in-a-write": "Refund order A17", "after-a-write": "Refund order A18", "in-a-draft": QUESTION}
UNKNOWN = "Refund order A19"


def choose(messages):
    """The calls that the last message asks for, a step at a time, and then the last result."""
    start = max(n for n, message in enumerate(messages) if message.type == "human")
    asked, since = messages[start].text, messages[start:]
    orders = re.findall(r"\bA\d+\b", asked)
    steps = [[("refund", {"order_id": order, "amount": 40.5})] for order in orders]
    if "together" in asked:
        steps = [[call for step in steps for call in step]]
    if "Check" in asked:
        steps.insert(0, [("lookup_order", {"order_id": orders[0]})])
    done = sum(message.type == "ai" for message in since)
    if done >= len(steps):
        return messages[-1].text if steps else "I don't know."
    calls = [{"id": f"{name}_{args['order_id']}", "name": name, "args": args} for name, args in steps[done]]
    return AIMessage("", tool_calls=calls)


def shop(knowledge, refunded, model=None, **options):
    """The agent that made the store's runs. Each refund that it sends is added to `refunded`."""

    @tool(effect="read")
    def lookup_order(order_id: str) -> str:
        """Look up an order."""
        return f"Order {order_id} is a rope that cost $40.50."

    @tool(approval=Approval(roles=["supervisor"], expires_after=CENTURY))
    def refund(order_id: str, amount: float) -> str:
        """Refund an order."""
        refunded.append({"order_id": order_id, "amount": amount})
        return f"Order {order_id} was refunded."

    return Agent(knowledge, model or scripted(), tools=[lookup_order, refund], **options)


def scripted():
    return ScriptedModel({"act": choose, "generate": f"{POLICY.text[:-1]} [1].", "*": "{}"})


def approve(agent, pending):
    return agent.resume(pending.run_id, approval_id=pending.id, approve=True, principal=SAM)


def fill(knowledge):
    knowledge.upsert(POLICY, tenant="acme")
    calibration = calibrate(knowledge)
    agent = shop(knowledge, [])

    def ask(question, request_id, **more):
        return agent.ask(question, principal=ADA, request_id=request_id, **more)

    ask(QUESTION, "question", thread_id="returns")
    approve(agent, ask("Check and refund order A10", "refunded", thread_id="returns").pending)
    ask(PAUSED["with-history"], "with-history", thread_id="returns")
    ask(PAUSED["after-a-read"], "after-a-read")
    approve(agent, ask(PAUSED["second-approval"], "second-approval").pending)
    ask(PAUSED["two-at-once"], "two-at-once")

    for request_id, at in ("in-a-write", "refund"), ("after-a-write", "act"):
        pending = ask(CRASHED[request_id], request_id).pending
        with FaultSchedule([{"kind": "crash", "at": at}]), suppress(LeaseLost):
            approve(agent, pending)
    with FaultSchedule([{"kind": "crash", "at": "generate"}]), suppress(LeaseLost):
        ask(CRASHED["in-a-draft"], "in-a-draft")
    pending = ask(UNKNOWN, "unknown").pending
    with FaultSchedule([{"kind": "timeout_after", "at": "refund"}]):
        approve(agent, pending)
    return calibration


def calibrate(knowledge):
    from cragline.graph.parts import local_models
    from cragline.policies.calibration import Calibration
    from cragline.storage.calibration import save_calibration

    calibration = Calibration(models=local_models(knowledge.models), slope=1.1, intercept=0.2, threshold=0.45)
    save_calibration(knowledge.database, calibration)
    return calibration


def record(folder, scratch):
    with stock(scratch) as knowledge:
        traces = {kind: of_kind(knowledge, kind, 0) for kind in KINDS}
    with Knowledge(scratch / "shop") as knowledge:
        calibration = fill(knowledge)
    with closing(sqlite3.connect(scratch / "shop" / "cragline.db")) as database:
        files = {"store.sql": "\n".join(database.iterdump()) + "\n"}
    files["calibration.json"] = calibration.model_dump_json(indent=2) + "\n"
    files |= {f"traces/{kind}.jsonl": trace.dumps() for kind, trace in traces.items()}
    for name, text in files.items():
        if path := next((path for path in (scratch, ROOT) if str(path) in text), None):
            raise SystemExit(f"{name} would hold the path {path}.")
    (folder / "traces").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def main():
    project = tomllib.loads((Path(cragline.__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
    if (version := project["project"]["version"]) != release():
        raise SystemExit(f"The code is {version} and its metadata says {release()}; install it again.")
    if (folder := HERE / version).exists():
        raise SystemExit(f"{folder} exists, and a corpus is never recorded again.")
    logging.getLogger("cragline").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        record(folder, Path(scratch))


if __name__ == "__main__":
    main()
