"""Stores of any size, made from a few thousand real chunks without embedding anything.

A made chunk is the start of one real chunk and the end of another, so that no two are copies, which a search would
collapse. Its vector is the same mixture of their vectors, with noise.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cragline import Document, Knowledge
from cragline.core.documents import Chunk
from cragline.knowledge import catalogue
from cragline.knowledge.edit import Embedded, editing
from cragline.knowledge.store import new_generation
from cragline.storage.database import batches

CHUNKS_A_DOCUMENT = 10
#: Each role may read every nth document.
ROLES = {"100%": 1, "10%": 10, "1%": 100, "0.1%": 1000}
#: The share of a made chunk that comes from the first of its two real ones.
FIRST = 0.6
NOISE = 0.01
AT_ONCE = 10_000


class Made(NamedTuple):
    text: str
    vector: np.ndarray


def roles_of(document: int) -> list[str]:
    return [role for role, step in ROLES.items() if document % step == 0]


def made(real_stores: list[Path], count: int) -> Iterator[list[Made]]:
    real = []
    for store in real_stores:
        with Knowledge(store, create=False) as knowledge, knowledge.database.read() as connection:
            real += catalogue.entries(connection)
    words = [entry.passage.text.split() for entry in real]
    starts = [
        f"{entry.passage.title}. {' '.join(w[: int(FIRST * len(w))])}" for entry, w in zip(real, words, strict=True)
    ]
    ends = [" ".join(w[int(FIRST * len(w)) :]) for w in words]
    vectors, random = np.stack([entry.vector for entry in real]), np.random.default_rng(0)
    for done in range(0, count, AT_ONCE):
        first, second = random.integers(len(real), size=(2, min(AT_ONCE, count - done)))
        mixed = FIRST * vectors[first] + (1 - FIRST) * vectors[second]
        mixed += NOISE * random.standard_normal(mixed.shape, np.float32)
        mixed /= np.linalg.norm(mixed, axis=1, keepdims=True)
        yield [Made(f"{starts[a]} {ends[b]}", vector) for a, b, vector in zip(first, second, mixed, strict=True)]


def fill(knowledge: Knowledge, real_stores: list[Path], count: int) -> None:
    """A document's id is its number, and the nth chunk made has the id n."""
    generation = new_generation(knowledge.models.embedder)
    with editing(knowledge.database) as edit:
        edit.set(live=generation)
        keys = []
        for parts in (parts for many in made(real_stores, count) for parts in batches(many, CHUNKS_A_DOCUMENT)):
            about = {"source": "", "digest": "", "chunking": "structure", "access": {"roles": roles_of(len(keys))}}
            keys.append(edit.put("default", Document(id=str(len(keys)), text=""), None, **about))
            chunks = [Embedded(Chunk(start=0, end=len(text), text=text), "", True, vector) for text, vector in parts]
            edit.add_chunks(keys[-1], generation, chunks)
        edit.log("default", keys)


def export(folder: Path, real_stores: list[Path], count: int) -> None:
    """The same chunks as plain files, for a peer to load."""
    every = [one for many in made(real_stores, count) for one in many]
    np.save(folder / "vectors.npy", np.stack([one.vector for one in every]))
    with (folder / "chunks.jsonl").open("w", encoding="utf-8") as file:
        for at, one in enumerate(every):
            row = {"id": at + 1, "title": "", "text": one.text, "roles": roles_of(at // CHUNKS_A_DOCUMENT)}
            print(json.dumps(row), file=file)
