"""Where Edge replicas live. Edge lets one process open a folder, so each takes a numbered slot and holds its lock.

    index/<index name>/<slot>.lock
    index/<index name>/<slot>/<shard>/

`main` builds one shard, in a subprocess.
"""

import atexit
import itertools
import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cragline.core.errors import StoreError
from cragline.core.record import digest
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import CatalogueState, Generation
from cragline.knowledge.index.contract import follow, index_name, is_in_history
from cragline.knowledge.index.edge import EdgeIndex
from cragline.storage.database import Database

#: A shard of fewer chunks is built in about the time that a second interpreter takes to start.
SUBPROCESS_FROM = 5000


class Slot:
    """The first free slot, which is usually one that an earlier process left up to date."""

    def __init__(self, database: Database, generation: Generation) -> None:
        self._database, self._generation = database, generation
        home = root(database) / index_name(generation)
        try:
            home.mkdir(parents=True, exist_ok=True)
            self.folder, self._lock = next(_free(home / str(number) for number in itertools.count()))
        except OSError as error:
            raise StoreError(f"The index cannot be kept in {home} ({error.strerror}); make it writable.") from error

    def open(self, state: CatalogueState) -> EdgeIndex:
        """The shard that the last process left, if it is whole and followed this catalogue. Otherwise a new one."""
        index = self._left_behind()
        if index and not self._suits(index, state):
            index.close()
            index = None
        for other in self.folder.glob("*/"):  # first, since they take the room that a new one needs
            if index is None or other != index.folder:
                shutil.rmtree(other, ignore_errors=True)
        if index is None:
            self._make_ready(index := self.build())
        return index

    def build(self) -> EdgeIndex:
        """A new shard beside the one in use, which can be searched meanwhile."""
        folder = self.folder / uuid.uuid4().hex
        try:
            return self._build(folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def replace(self, worn: EdgeIndex, fresh: EdgeIndex) -> None:
        shutil.rmtree(worn.folder, ignore_errors=True)
        self._make_ready(fresh)

    def release(self) -> None:
        self._lock.release()

    @property
    def _ready(self) -> Path:
        """Names the shard that is in use."""
        return self.folder / "ready"

    def _left_behind(self) -> EdgeIndex | None:
        name = self._ready.read_text(errors="replace") if self._ready.is_file() else None
        return next((EdgeIndex.load(shard) for shard in self.folder.glob("*/") if shard.name == name), None)

    def _make_ready(self, index: EdgeIndex) -> None:
        with suppress(OSError):  # the next process then builds its own
            self._ready.write_text(index.folder.name)

    def _suits(self, index: EdgeIndex, state: CatalogueState) -> bool:
        with self._database.read() as connection:
            return index.marks.erased == state.erased and is_in_history(connection, index.cursor())

    def _build(self, folder: Path) -> EdgeIndex:
        with self._database.read() as connection:
            small = catalogue.chunk_count(connection, self._generation) < SUBPROCESS_FROM
        if small:
            return _fill(folder, self._database, self._generation)
        failure = _fill_elsewhere(folder, self._database, self._generation)
        if not failure and (index := EdgeIndex.load(folder)):
            return index
        raise StoreError(f"The index could not be built ({failure or 'unreadable'}); check the free disk and memory.")


def root(database: Database) -> Path:
    if database.folder:
        return database.folder / "index"
    url = database.engine.url
    return user_cache() / "index" / digest([url.host, url.port, url.database, dict(url.query)])


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cragline"


def sweep(database: Database, *spared: Generation | None) -> int:
    """Delete this machine's replicas, and give the number that cannot be because a process holds them."""
    names = {index_name(generation) for generation in spared if generation}
    slots = [slot for slot in root(database).glob("*/*") if slot.is_dir() and slot.parent.name not in names]
    held = len(slots)
    for slot, lock in _free(iter(slots)):
        shutil.rmtree(slot, ignore_errors=True)
        lock.release()
        held -= 1
    return held


def _free(slots: Iterator[Path]) -> Iterator[tuple[Path, FileLock]]:
    for slot in slots:
        lock = FileLock(slot.with_suffix(".lock"), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        yield slot, lock


def _fill(folder: Path, database: Database, generation: Generation) -> EdgeIndex:
    with database.read() as connection:
        chunks, erased = catalogue.chunk_count(connection, generation), catalogue.state(connection).erased
    index = EdgeIndex.create(folder, generation.dimensions, chunks, erased)
    follow(index, database, generation)
    index.optimise()
    index.seal()
    return index


def _fill_elsewhere(folder: Path, database: Database, generation: Generation) -> str | None:
    """Gives the cause, if it failed. The order goes through standard input, since arguments would show a password."""
    location = str(database.folder or database.engine.url.render_as_string(hide_password=False))
    command = [sys.executable, "-P", "-c", f"from {__name__} import main; main()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment) as child:
        atexit.register(child.kill)
        try:
            errors = child.communicate(json.dumps([str(folder), location, generation]))[1]
        finally:
            atexit.unregister(child.kill)
            child.kill()
    return (errors.strip().rpartition("\n")[2] or f"exit status {child.returncode}") if child.returncode else None


def main() -> None:
    folder, location, generation = json.load(sys.stdin)
    _fill(Path(folder), Database(location, create=False), Generation(*generation)).close()
