"""What every side of the comparison shares. `python with_NAME.py TASK` reads JSON options and prints JSON."""

import json
import os
import sys
import time
from pathlib import Path

THREADS = int(os.environ.get("CRAGLINE_THREADS", "2"))
#: Calls made before the clock starts, on items that are not timed.
WARM_UP = 2


def rows(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def timed(work, items):
    """The wall and CPU milliseconds of `work` on each item after the warm-up, and what it gave."""
    found = {"ms": [], "cpu_ms": [], "results": []}
    for item in items:
        wall, cpu = time.perf_counter(), time.process_time()
        found["results"].append(work(item))
        found["ms"].append(1000 * (time.perf_counter() - wall))
        found["cpu_ms"].append(1000 * (time.process_time() - cpu))
    return {name: values[WARM_UP:] for name, values in found.items()}


def rates(work, items, parts):
    """Items a second, over all of them and over each of so many parts."""
    seconds, size = [], -(-len(items) // parts)
    for start in range(0, len(items), size):
        began = time.perf_counter()
        work(part := items[start : start + size])
        seconds.append((len(part), time.perf_counter() - began))
    return {"rate": len(items) / sum(taken for _, taken in seconds), "rates": [n / taken for n, taken in seconds]}


def serve(*tasks):
    task = {task.__name__: task for task in tasks}[sys.argv[1]]
    print(json.dumps(task(**json.load(sys.stdin))))
