"""What each turn of one long conversation adds to the store.

    python -m benchmarks.load_storage DATA

DATA holds squad2/. Ten questions are asked in rotation, so every stretch of twenty turns has the same ones. Each
answer is written and verified, so its passages are in two prompts.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

from benchmarks.load_traffic import TENANTS, Library
from benchmarks.rewording import rewording, verifying
from cragline import Agent, Knowledge, Principal
from cragline.testing import ScriptedModel

STRETCH = 20
#: How far the last stretch may be above the second. The first is smaller, since its turns have less history.
GROWTH = 0.05


def stored_bytes(knowledge):
    """Of the whole database: every table and index."""
    with knowledge.database.read() as connection:
        pages, size = (connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("page_count", "page_size"))
    return pages * size


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--turns", type=int, default=200)
    options = parser.parse_args()
    library, asker = Library(options.data, most_documents=120), Principal(tenant=TENANTS[0])
    questions, stretches = itertools.cycle(library.questions[asker.tenant][:10]), []
    with tempfile.TemporaryDirectory() as store:
        library.stock(store, people=0)
        with Knowledge(store) as knowledge:
            agent = Agent(knowledge, ScriptedModel({"generate": rewording, "verify": verifying, "*": "{}"}))
            for first in range(1, options.turns, STRETCH):
                before, calls = stored_bytes(knowledge), 0
                for question in itertools.islice(questions, STRETCH):
                    calls += agent.ask(question, thread_id="long", principal=asker).usage.model_calls
                stretches.append((stored_bytes(knowledge) - before) / STRETCH)
                each = f"{stretches[-1] / 1000:.1f} kB and {calls / STRETCH:.1f} chat calls each"
                print(f"turns {first} to {first + STRETCH - 1}: {each}", flush=True)
    is_flat = stretches[-1] <= stretches[1] * (1 + GROWTH)
    print("pass" if is_flat else "FAIL", " storage for each turn is flat")
    return 0 if is_flat else 1


if __name__ == "__main__":
    sys.exit(main())
