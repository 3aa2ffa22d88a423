"""Search time, recall and memory on large stores, whose chunks are made by mixing real ones.

    python benchmarks/speed/scale.py build REAL_STORES OUT --chunks N [--export]
    python benchmarks/speed/scale.py measure STORE QUERIES.jsonl [--rerank] [--memory]

REAL_STORES holds the stores squad2, hotpotqa and clapnq. `measure` prints one line of JSON, with wall times from the
query's text to its hits. `search` is `Knowledge.retrieve` before reranking, for askers who may read each share of the
store, with the dense stage's recall against an exact search of that share. `reranked` is the whole of
`Knowledge.search`, spelling included. `memory_mb` is the peak resident size of a worker that answers over HTTP.
"""

import argparse
import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scale_store import CHUNKS_A_DOCUMENT, ROLES, export, fill
from sqlalchemy import select

from cragline import Knowledge, Principal
from cragline.knowledge.catalogue import VECTOR_TYPE
from cragline.storage.tables.catalogue import chunks

REAL = ("squad2", "hotpotqa", "clapnq")
TIMED, WARM_UP, SERVED = 100, 10, 24


def build(real_stores: Path, out: Path, count: int, *, exported: bool) -> None:
    real = [real_stores / name for name in REAL]
    with Knowledge(out) as knowledge:
        if not knowledge.documents():
            fill(knowledge, real, count)
        knowledge.warm()
    if exported:
        export(out, real, count)


def similarities(knowledge: Knowledge, queries: list[str]) -> np.ndarray:
    """Of every chunk, in the order of their ids, to every query."""
    asked = np.stack([knowledge.models.embedder.embed_query(query) for query in queries]).T
    with knowledge.database.read() as connection:
        pages = connection.scalars(select(chunks.c.vector).order_by(chunks.c.id)).partitions(10_000)
        return np.vstack([np.frombuffer(b"".join(page), VECTOR_TYPE).reshape(len(page), -1) @ asked for page in pages])


def recall(results: list, exact: np.ndarray, role: str) -> float:
    rows = np.flatnonzero(np.arange(len(exact)) // CHUNKS_A_DOCUMENT % ROLES[role] == 0)
    shares = []
    for result, scores in zip(results, exact.T, strict=True):
        best = set(rows[np.argpartition(-scores[rows], 9)[:10]] + 1)
        dense = sorted((-one.scores["dense"], int(one.id)) for one in result.candidates if "dense" in one.scores)
        if dense:  # a query that is taken for another language has no dense stage
            shares.append(len(best & {chunk for _, chunk in dense[:10]}) / 10)
    return round(float(np.mean(shares)), 4)


def timed(search: Callable[[str], object], queries: list[str]) -> tuple[dict, list]:
    """It warms up on other queries than it times."""
    for query in queries[TIMED:]:
        search(query)
    results, seconds, cpu = [], [], time.process_time()
    for query in queries[:TIMED]:
        began = time.perf_counter()
        results.append(search(query))
        seconds.append(time.perf_counter() - began)
    figures = (*np.percentile(seconds, [50, 95]), (time.process_time() - cpu) / len(seconds))
    return dict(zip(("p50_ms", "p95_ms", "cpu_ms"), (round(1000 * one, 1) for one in figures), strict=True)), results


def serve(store: Path, queries: list[str]) -> int:
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    from cragline import Agent
    from cragline.serve import router

    app, agent = FastAPI(), Agent(Knowledge(store, create=False))
    users = iter(range(len(queries)))
    app.include_router(router(agent, authenticate=lambda: Principal(id=str(next(users)), roles=["100%"])))
    with TestClient(app) as client, ThreadPoolExecutor(2) as askers:
        agent.warm()
        list(askers.map(lambda query: client.post("/v1/ask", json={"question": query}).raise_for_status(), queries))
        agent.knowledge.models.checker.entail([(" ".join(queries), queries[0])])  # quoted answers need no checker
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def measure(store: Path, queries: list[str], *, rerank: bool, memory: bool) -> dict:
    with Knowledge(store, create=False) as knowledge:
        exact = similarities(knowledge, queries[:TIMED])
        figures = {"chunks": len(exact), "search": {}}
        for role in ROLES:
            if len(exact) >= CHUNKS_A_DOCUMENT * ROLES[role]:
                times, found = timed(
                    partial(knowledge.retrieve, principal=Principal(roles=[role]), rerank=False), queries
                )
                figures["search"][role] = times | {"recall@10": recall(found, exact, role)}
        if rerank:
            figures["reranked"] = timed(partial(knowledge.search, principal=Principal(roles=["100%"])), queries)[0]
    if memory:
        with ProcessPoolExecutor(1, get_context("spawn")) as worker:
            figures["memory_mb"] = worker.submit(serve, store, queries[:SERVED]).result()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["build", "measure"])
    parser.add_argument("paths", type=Path, nargs=2)
    parser.add_argument("--chunks", type=int, default=100_000)
    for flag in "--export", "--rerank", "--memory":
        parser.add_argument(flag, action="store_true")
    given = parser.parse_args()
    if given.command == "build":
        return build(*given.paths, given.chunks, exported=given.export)
    store, rows = given.paths[0], given.paths[1].read_text(encoding="utf-8").splitlines()
    queries = [json.loads(row)["text"] for row in rows[: TIMED + WARM_UP]]
    return print(json.dumps(measure(store, queries, rerank=given.rerank, memory=given.memory)))


if __name__ == "__main__":
    main()
