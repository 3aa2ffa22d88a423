"""Keeps models' outputs on disk, so that fitting or measuring again costs seconds."""

import json
import sqlite3
import threading
from pathlib import Path

from pydantic_core import to_json

from cragline import ChatModel
from cragline.core.chat import ChatReply
from cragline.core.record import digest
from cragline.core.signals import Entailment, Reading
from cragline.models.encoders.checker import Checker
from cragline.models.encoders.reader import Reader
from cragline.models.encoders.reranker import LocalReranker


def remember(path: Path) -> None:
    """From now on, in this process. Delete the file when a model is built differently."""
    database, lock = _opened(path), threading.Lock()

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


def remember_replies(path: Path) -> None:
    """Of Ollama's models. Settings that send the same prompt get the same reply, and are charged its tokens."""
    database, complete = _opened(path), ChatModel.complete

    async def remembered(model, request, on_text=None, **options):
        if not model.card.name.startswith("ollama:"):
            return await complete(model, request, on_text, **options)
        whole = request.replace(logprobs=True)
        key = digest([model.card.name, whole.model_dump(mode="json")])
        if (row := database.execute("SELECT value FROM outputs WHERE key = ?", (key,)).fetchone()) is None:
            row = [to_json(await complete(model, whole, lambda _: None, **options))]
            database.execute("INSERT OR IGNORE INTO outputs VALUES (?, ?)", (key, row[0]))
        reply = ChatReply.model_validate_json(row[0])
        if on_text:
            on_text(reply.text)
        return reply if request.logprobs else reply.replace(chances=())

    ChatModel.complete = remembered


def _opened(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF; CREATE TABLE IF NOT EXISTS outputs (key PRIMARY KEY, value)"
    )
    return database
