"""Recall and cost of HNSW graphs of several strengths, on vectors as crowded as those of the largest made store.

    python benchmarks/speed/hnsw.py SET STORE

The million chunks of scale.py are made from about 3,000 real ones, so each has some 300 close neighbours. Here fewer
real chunks give the same crowding at a size that builds in a minute. STORE holds the corpus of SET.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import qdrant_edge as edge
from scale_store import FIRST, NOISE
from side import rows

from cragline import Knowledge
from cragline.knowledge import catalogue

CROWD = 300
#: As many as a search asks for, and how many of those count.
DEPTH, TOP = 50, 10


def made(real, count):
    random = np.random.default_rng(0)
    first, second = random.integers(len(real), size=(2, count))
    mixed = FIRST * real[first] + (1 - FIRST) * real[second]
    mixed += NOISE * random.standard_normal(mixed.shape, np.float32)
    return mixed / np.linalg.norm(mixed, axis=1, keepdims=True)


def built(folder, vectors, m, ef_construct):
    config = edge.EdgeConfig(
        vectors={"dense": edge.EdgeVectorParams(vectors.shape[1], edge.Distance.Dot)},
        hnsw_config=edge.HnswIndexConfig(m=m, ef_construct=ef_construct, full_scan_threshold=10),
        quantization_config=edge.ScalarQuantizationConfig(edge.ScalarType.Int8, quantile=0.99),
        wal_enabled=False,
    )
    shard = edge.EdgeShard.create(folder, config)
    for start in range(0, len(vectors), 5000):
        points = [edge.Point(at, {"dense": vector}) for at, vector in enumerate(vectors[start : start + 5000], start)]
        shard.update(edge.UpdateOperation.upsert_points(points))
    shard.optimize()
    return shard


def search(shard, query, ef):
    params = edge.SearchParams(hnsw_ef=ef, quantization=edge.QuantizationSearchParams(rescore=True))
    request = edge.QueryRequest(DEPTH, query=edge.Query.Nearest(query.tolist(), "dense"), params=params)
    began = time.process_time()
    found = {point.id for point in shard.query(request)[:TOP]}
    return found, 1000 * (time.process_time() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("store")
    parser.add_argument("--chunks", type=int, default=100_000)
    parser.add_argument("--graphs", nargs="+", default=["16,64", "16,256", "32,128"], help="each as m,ef_construct")
    options = parser.parse_args()
    with Knowledge(options.store, create=False) as knowledge, knowledge.database.read() as connection:
        real = np.stack([entry.vector for entry in catalogue.entries(connection)])
        questions = [row["text"] for row in rows(options.set / "queries.jsonl")[:200]]
        queries = list(map(knowledge.models.embedder.embed_query, questions))
    vectors = made(np.random.default_rng(0).permutation(real)[: options.chunks // CROWD], options.chunks)
    exact = [set(np.argpartition(-scores, TOP)[:TOP]) for scores in np.stack(queries) @ vectors.T]
    for graph in options.graphs:
        with tempfile.TemporaryDirectory() as folder:
            began = time.process_time()
            shard = built(folder, vectors, *map(int, graph.split(",")))
            print(f"m,ef_construct={graph}: built in {time.process_time() - began:.0f} s of CPU")
            for ef in 64, 128, 256:
                found, times = zip(*(search(shard, query, ef) for query in queries), strict=True)
                recall = np.mean([len(ours & true) / TOP for ours, true in zip(found, exact, strict=True)])
                print(f"  ef={ef}: recall@{TOP} {recall:.3f}, p95 {np.percentile(times, 95):.1f} ms of CPU", flush=True)
            shard.close()


if __name__ == "__main__":
    main()
