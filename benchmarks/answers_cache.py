"""Keeps the local models' outputs on disk, so that fitting again costs seconds."""

import json
import sqlite3
import threading
from pathlib import Path

from pydantic_core import to_json

from cragline.core.record import digest
from cragline.core.signals import Entailment, Reading
from cragline.models.encoders.checker import Checker
from cragline.models.encoders.reader import Reader
from cragline.models.encoders.reranker import LocalReranker


def remember(path: Path) -> None:
    """From now on, in this process. Delete the file when a model is built differently."""
    database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF; CREATE TABLE IF NOT EXISTS outputs (key PRIMARY KEY, value)"
    )
    lock = threading.Lock()

    def wrap(kind, method, restore):
        compute = getattr(kind, method)

        def one(model, shared, item):
            key = digest([model.name, *shared, item])
            with lock:
                row = database.execute("SELECT value FROM outputs WHERE key = ?", (key,)).fetchone()
            if row is None:
                row = [to_json(compute(model, *shared, [item])[0])]
                with lock:
                    database.execute("INSERT OR IGNORE INTO outputs VALUES (?, ?)", (key, row[0]))
            return restore(json.loads(row[0]))

        setattr(kind, method, lambda model, *given: [one(model, given[:-1], item) for item in given[-1]])

    wrap(LocalReranker, "score", float)
    wrap(Reader, "read", Reading.model_validate)
    wrap(Checker, "entail", Entailment.model_validate)
