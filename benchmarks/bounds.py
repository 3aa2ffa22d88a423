"""What ten times the size of a hostile input costs, in CPU time and memory. Each size has a process of its own.

python -m benchmarks.bounds [CASE...]
"""

import dataclasses
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from cragline import Agent, Document, Knowledge, tool
from cragline.core.loop import run_sync
from cragline.testing import ScriptedModel
from examples.support_bot.script import call
from tests.knowledge.stores import Hashing

#: Of a process's own data. It holds the local models too.
MEMORY_CAP = 3 << 30
HANDBOOK = Path(__file__).parent.parent / "examples" / "handbook"
WORDS = "the office opens early and staff may take leave when their manager agrees".split()


@dataclasses.dataclass
class Row:
    id: str
    related: list


def cycle(store: str, size: int):
    """A tool returns one of so many rows that all lead to each other."""
    rows = [Row(f"A{number}", []) for number in range(size)]
    for row in rows:
        row.related = rows
    order = tool(lambda: rows[0], name="order", description="An order.", effect="read")
    model = ScriptedModel(lambda messages: RuntimeError("enough") if messages[-1].type == "tool" else call("order"))
    agent = Agent(model=model, tools=[order], store=store)
    agent.ask("hi")
    return lambda: agent.ask("Show the order")


def question(store: str, size: int):
    """A question of so many characters, each of which is a token."""
    knowledge = Knowledge(store)
    knowledge.ingest(HANDBOOK)
    agent = Agent(knowledge)
    agent.ask("Is parental leave paid?")
    return lambda: agent.ask("a." * (size // 2))


def metadata(store: str, size: int):
    """A page of so many characters, with its HTML in its metadata."""
    chance = random.Random(1)
    text = "".join(" ".join(chance.choices(WORDS, k=9)).capitalize() + ". " for _ in range(size // 52))
    knowledge = Knowledge(store, embedder=Hashing())
    return lambda: knowledge.sync("wiki", [Document(id="page", text=text, metadata={"html": f"<p>{text}</p>"})])


def files(store: str, size: int):
    """So many restricted files, all called index.md, are moved into open folders and held back."""
    chance, folder = random.Random(1), Path(store, "co")
    for number in range(size):
        (folder / f"hr/{number}").mkdir(parents=True)
        (folder / f"hr/{number}/index.md").write_text(" ".join(chance.choices(WORDS, k=60)))
    knowledge = Knowledge(Path(store, "store"), embedder=Hashing())
    knowledge.ingest(folder / "hr", roles="hr")
    for number in range(size):
        (folder / f"hr/{number}").rename(folder / str(number))
    return lambda: knowledge.ingest(folder, prune=True)


CASES = {cycle: 13, question: 790, metadata: 2_000_000, files: 100}


async def loop_seconds() -> float:
    return time.thread_time()


def measure(case, size: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    with tempfile.TemporaryDirectory() as store:
        work = case(store, size)
        began, on_loop = _cpu_seconds(), run_sync(loop_seconds())
        work()
        seconds, on_loop = _cpu_seconds() - began, run_sync(loop_seconds()) - on_loop
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{case.__name__:<9}{size:>11,}{seconds:8.2f} s CPU{on_loop:6.2f} s on the loop{peak:6,} MB", flush=True)


def _cpu_seconds() -> float:
    """With that of the process that builds a large index."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + time.process_time()


if __name__ == "__main__":
    for case, size in CASES.items():
        for times in (1, 10) if case.__name__ in (sys.argv[1:] or [case.__name__]) else ():
            process = multiprocessing.get_context("spawn").Process(target=measure, args=[case, times * size])
            process.start()
            process.join()
