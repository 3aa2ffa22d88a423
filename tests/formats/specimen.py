"""Writes a small store, as this release keeps one, to an SQL file beside this script.

    python -m tests.formats.specimen

Each release adds its own file. Once released, a file is never written again: it stands for the stores that users have.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from langchain_core.messages import AIMessage

from cragline import Agent, Document, Knowledge, Principal, tool
from cragline.graph.parts import local_models
from cragline.policies.calibration import Calibration
from cragline.runtime.entries import release
from cragline.storage.calibration import save_calibration
from cragline.storage.keys import Keys
from cragline.testing import ScriptedModel
from cragline.tools import Approval

HERE = Path(__file__).parent
ADA = Principal(id="ada", tenant="acme", roles=["staff"])
POLICY = Document(id="returns", title="Returns", text="Ropes can be returned within 30 days of delivery.")
QUESTION = "Within how many days can ropes be returned?"
CENTURY = 100 * 365 * 86_400


def shop(knowledge, refunded):
    @tool(approval=Approval(expires_after=CENTURY))
    def refund(order_id: str) -> str:
        """Refund an order."""
        refunded.append(order_id)
        return f"Order {order_id} was refunded."

    def reply(messages):
        if messages[-1].type == "tool":
            return messages[-1].text
        order_id = next(one for one in ("A16", "A17") if one in messages[-1].text)
        return AIMessage("", tool_calls=[{"name": "refund", "args": {"order_id": order_id}, "id": "call"}])

    return Agent(knowledge, ScriptedModel({"act": reply, "*": {}}), tools=[refund])


def fill(knowledge):
    knowledge.upsert(POLICY, tenant="acme", roles=["staff"])
    knowledge.faq.add("Where is the shop?", "At 4 Crag Lane.", tenant="acme")
    fitted = Calibration(models=local_models(knowledge.models), slope=1.1, intercept=0.2, threshold=0.45)
    save_calibration(knowledge.database, fitted)
    Keys(knowledge.database).create(ADA)

    quoting = Agent(knowledge)
    answer = quoting.ask(QUESTION, principal=ADA, thread_id="returns", request_id="question")
    quoting.feedback(answer.run_id, helpful=True, comment="Clear.", principal=ADA)

    acting = shop(knowledge, [])
    paused = acting.ask("Refund order A16", principal=ADA, request_id="refunded")
    acting.resume(paused.run_id, approval_id=paused.pending.id, approve=True, principal=ADA)
    acting.ask("Refund order A17", principal=ADA, request_id="paused")


def restore(dump, folder):
    folder.mkdir()
    with closing(sqlite3.connect(folder / "cragline.db")) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {dump.read_text(encoding='utf-8')}")
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        with Knowledge(store) as made:
            fill(made)
        with closing(sqlite3.connect(Path(store, "cragline.db"))) as connection:
            (HERE / f"store-{release()}.sql").write_text("\n".join(connection.iterdump()) + "\n", encoding="utf-8")
