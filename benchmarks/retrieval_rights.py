"""Recall of dense search for an asker who may read a sliver of a large store, against an exact search.

    python benchmarks/retrieval_rights.py REAL_STORE QUERIES.jsonl NEW_STORE [--chunks 100000]

The vectors are perturbed copies of those in REAL_STORE. Everything else is the product's own path: the catalogue,
the replica built with its HNSW graph in a subprocess, and `Knowledge.search`.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from sqlalchemy import select

from cragline import Document, Knowledge, Principal
from cragline.core.documents import Chunk
from cragline.knowledge.catalogue import VECTOR_TYPE
from cragline.knowledge.edit import Embedded, editing
from cragline.knowledge.store import new_generation
from cragline.storage.database import batches
from cragline.storage.tables.catalogue import chunks

CHUNKS_A_DOCUMENT = 10
#: Each role may read every nth document.
ROLES = {"0.1%": 1000, "1%": 100, "10%": 10, "100%": 1}
NOISE = 0.02


def perturbed(real: Knowledge, count: int) -> np.ndarray:
    with real.database.read() as connection:
        stored = np.stack([np.frombuffer(blob, VECTOR_TYPE) for blob in connection.scalars(select(chunks.c.vector))])
    random = np.random.default_rng(0)
    vectors = stored[random.integers(len(stored), size=count)]
    vectors += NOISE * random.standard_normal(vectors.shape, np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def fill(knowledge: Knowledge, vectors: np.ndarray) -> None:
    """A chunk's text is its row number in `vectors`."""
    generation = new_generation(knowledge.models.embedder)
    with editing(knowledge.database) as edit:
        edit.set(live=generation)
        keys = []
        for number, rows in enumerate(batches(range(len(vectors)), CHUNKS_A_DOCUMENT)):
            access = {"roles": [role for role, step in ROLES.items() if number % step == 0], "users": []}
            about = {"source": "", "digest": "", "chunking": "structure", "access": access}
            keys.append(edit.put("default", Document(id=str(number), text=""), None, **about))
            parts = [Embedded(Chunk(start=0, end=0, text=str(row)), "", True, vectors[row]) for row in rows]
            edit.add_chunks(keys[-1], generation, parts)
        edit.log("default", keys)


def recall(knowledge: Knowledge, vectors: np.ndarray, queries: list[str], role: str) -> dict:
    rows = np.flatnonzero(np.arange(len(vectors)) // CHUNKS_A_DOCUMENT % ROLES[role] == 0)
    readable, shares, seconds = vectors[rows], [], []
    for query in queries:
        exact = rows[np.argsort(-(readable @ knowledge.models.embedder.embed_query(query)))[:10]]
        began = time.process_time()
        hits = knowledge.search(query, principal=Principal(roles=[role]), mode="dense", rerank=False)
        seconds.append(time.process_time() - began)
        shares.append(len({int(hit.text) for hit in hits} & set(exact)) / 10)
    return {"may_read": role, "recall@10": round(np.mean(shares), 4), "cpu_ms": round(1000 * np.median(seconds), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("real_store", "queries", "new_store"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--chunks", type=int, default=100_000)
    given = parser.parse_args()
    queries = [json.loads(line)["text"] for line in given.queries.read_text(encoding="utf-8").splitlines()[:100]]
    with Knowledge(given.real_store, create=False) as real, Knowledge(given.new_store) as knowledge:
        vectors = perturbed(real, given.chunks)
        if not knowledge.documents():
            fill(knowledge, vectors)
        knowledge.warm()
        for role in ROLES:
            print(json.dumps(recall(knowledge, vectors, queries, role)), flush=True)


if __name__ == "__main__":
    main()
