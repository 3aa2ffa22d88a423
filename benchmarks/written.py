"""The CPU time of a written answer, with a scripted chat model. It also runs under release 0.1.

    python benchmarks/written.py SET STORE

SET has a queries.jsonl, and STORE holds its corpus. Each way of writing gets other questions of the set's second half,
or of the whole of a small set, so that none is served by what an earlier one left in a cache.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from pathlib import Path

from rewording import quoting, rewording, verifying

from cragline import Agent, Budget, Knowledge
from cragline.testing import ScriptedModel

DECISIONS = {"grade": {"answerable": True}, "rewrite": {"queries": []}, "repair": "I don't know."}
SCRIPTS = {
    "a quotation": {"generate": quoting},
    "reworded, with a verifying call": {"generate": rewording, "verify": verifying},
    "reworded, with the local check": {"generate": rewording},
}
SMALL_SET = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("store")
    parser.add_argument("--questions", type=int, default=12, help="for each way of writing")
    options = parser.parse_args()
    rows = list(map(json.loads, (options.set / "queries.jsonl").read_text(encoding="utf-8").splitlines()))
    rows = rows[len(rows) // 2 :] if len(rows) > SMALL_SET else rows
    questions = [row["text"] for row in rows if row["metadata"]["answerable"]]
    knowledge = Knowledge(options.store, create=False)
    knowledge.models.warm()
    for at, (name, script) in enumerate(SCRIPTS.items()):
        agent = Agent(knowledge, ScriptedModel(script | DECISIONS), budget=Budget(max_seconds=900))
        agent.ask(questions[-1])
        times, endings = [], Counter()
        for question in questions[:-1][at :: len(SCRIPTS)][: options.questions]:
            began = time.process_time()
            endings[agent.ask(question).status] += 1
            times.append(1000 * (time.process_time() - began))
        mean, median = statistics.mean(times), statistics.median(times)
        print(f"{name}: mean {mean:.0f} ms, median {median:.0f} ms; {dict(endings)}", flush=True)


if __name__ == "__main__":
    main()
