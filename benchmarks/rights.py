"""Seeded sequences of moves, edits, copies, links, prunes, interruptions and changes of rules.

python -m benchmarks.rights [--sequences 10000] [--steps 4] [--first 0]
"""

import argparse
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from cragline import Knowledge
from tests.knowledge.office import catalogue_only, play
from tests.knowledge.stores import Hashing

SEQUENCES_A_STORE = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--steps", type=int, default=4, help="between the first ingestion and the last")
    arguments = parser.parse_args()
    seeds, counts = range(arguments.first, arguments.first + arguments.sequences), Counter()
    for start in range(0, len(seeds), SEQUENCES_A_STORE):
        with (
            tempfile.TemporaryDirectory() as home,
            Knowledge(Path(home, "store"), embedder=Hashing()) as knowledge,
            catalogue_only(),
        ):
            for seed in seeds[start : start + SEQUENCES_A_STORE]:
                try:
                    counts += play(knowledge, Path(home).resolve(), seed, arguments.steps)
                except Exception:
                    traceback.print_exc(limit=-1)
                    counts["failed"] += 1
        done = min(start + SEQUENCES_A_STORE, len(seeds))
        print(f"{done:,} sequences, {counts['failed']:,} failed, {time.process_time():.0f} s of CPU", flush=True)
    print(", ".join(f"{name} {count:,}" for name, count in sorted(counts.items())))
    sys.exit(bool(counts["failed"]))


if __name__ == "__main__":
    main()
