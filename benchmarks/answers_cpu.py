"""The CPU time of a quoted answer, with whichever release of cragline is first on the path.

    python benchmarks/answers_cpu.py SET STORE [COUNT]

It asks the first COUNT questions of the set's second half. STORE is filled if it is new.
"""

import json
import statistics
import sys
import time
from pathlib import Path

from cragline import Agent, Knowledge


def main(folder, store, count=60):
    rows = [json.loads(line) for line in Path(folder, "queries.jsonl").read_text().splitlines()]
    is_new, knowledge = not Path(store).exists(), Knowledge(store)
    if is_new:
        knowledge.ingest(Path(folder, "corpus.jsonl"))
    agent, times = Agent(knowledge), []
    for row in rows[:5]:  # these load the models
        agent.ask(row["text"])
    for row in rows[len(rows) // 2 :][: int(count)]:
        began = time.process_time()
        agent.ask(row["text"])
        times.append(1000 * (time.process_time() - began))
    print(f"median {statistics.median(times):.0f} ms, mean {statistics.fmean(times):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
