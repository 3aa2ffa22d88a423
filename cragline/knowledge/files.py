"""Files and folders into the catalogue: their ids, their rights, and which of them need reading at all."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from cragline.core.documents import Document
from cragline.core.errors import ReadError
from cragline.core.record import digest
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Listing
from cragline.knowledge.edit import Edit, editing
from cragline.knowledge.ingestion import Incoming, Ingestion
from cragline.knowledge.readers import read, walk
from cragline.policies.access import Access
from cragline.storage.tables.catalogue import documents, path_access, stamps

#: Called with the files done, the number of files, and the documents seen so far.
Progress = Callable[[int, int, int], None]

#: A larger file is not hashed, so that one past a reader's limit is refused at once.
LARGEST_STAMPED = 1 << 28
#: Stamps are saved this many at a time, so that an interrupted ingestion need not read those files again.
STAMPS_AT_ONCE = 200
FILE = "file:"


class Folders:
    """One ingestion of some paths."""

    def __init__(self, ingestion: Ingestion, paths: Sequence[Path], access: Access | None) -> None:
        self._ingestion, self._tenant, self._access = ingestion, ingestion.tenant, access
        self._database = ingestion.store.database
        self._roots = [located(path) for path in paths]
        self._files = self._found(paths)
        #: Part of every stamp, since a later release may read the same bytes better.
        self._release = version("cragline")
        #: The source of each document that this ingestion has met.
        self._seen: dict[str, str] = {}
        self._broken: set[str] = set()
        self._stamps: dict[str, tuple[str, int]] = {}
        self._rules: dict[str, Access] = {}

    def ingest(self, *, prune: bool, progress: Progress) -> None:
        self._apply_access()
        if self._files:
            self._ingestion.store.generation()
        for done, (source, (path, root)) in enumerate(self._files.items()):
            for _ in self._take(source, path, root):
                progress(done, len(self._files), len(self._seen))
            if len(self._stamps) >= STAMPS_AT_ONCE:
                self._save_stamps()
        self._ingestion.flush()
        if prune:
            self._prune()
        self._save_stamps()
        progress(len(self._files), len(self._files), len(self._seen))

    def _found(self, paths: Sequence[Path]) -> dict[str, tuple[Path, Path]]:
        """Each file once, by its source, with the root that it was found under. The store's own are passed over."""
        found: dict[str, tuple[Path, Path]] = {}
        for given, root in zip(paths, self._roots, strict=True):
            for path in walk([given]):
                place = root / path.relative_to(given)
                if not (self._database.folder and place.is_relative_to(self._database.folder.resolve())):
                    found.setdefault(source_of(place), (path, root))
        return found

    def _apply_access(self) -> None:
        """Before anything is read, so that a file that is unchanged, broken or gone takes the new rights too."""
        with editing(self._database) as edit:
            if self._access:
                for root in self._roots:
                    self._set_rule(edit, source_of(root), self._access)
            rules = edit.connection.execute(select(path_access).where(path_access.c.tenant == self._tenant))
            self._rules = {row.path: Access(**row.access) for row in rules}

    def _set_rule(self, edit: Edit, source: str, access: Access) -> None:
        mine = path_access.c.tenant == self._tenant
        edit.connection.execute(delete(path_access).where(mine, _under(path_access.c.path, source)))
        edit.connection.execute(insert(path_access).values(tenant=self._tenant, path=source, access=dict(access)))
        stored = catalogue.listings(edit.connection, self._tenant, _under(documents.c.source, source))
        self._ingestion.regranted.update(doc_id for doc_id, old in stored.items() if old.access != access)
        edit.set_access(self._tenant, list(stored.values()), access)

    def _take(self, source: str, path: Path, root: Path) -> Iterator[None]:
        stamp = self._stamp(path)
        with self._database.read() as connection:
            stored = catalogue.listings(connection, self._tenant, documents.c.source == source)
            unchanged = stamp and stamp == connection.scalar(select(stamps.c.stamp).where(*self._stamped(source)))
        cut_as_asked = all(self._ingestion.chunking in (None, old.chunking) for old in stored.values())
        if unchanged and cut_as_asked and self._seen.keys().isdisjoint(stored):
            self._seen |= dict.fromkeys(stored, source)
            self._ingestion.count_kept(stored)
            yield
            return
        before = len(self._seen)
        for item in read(path):
            self._add(item, source, path, root, stored)
            yield
        if stamp and source not in self._broken:
            self._stamps[source] = stamp, len(self._seen) - before

    def _add(self, item: Document | ReadError, source: str, path: Path, root: Path, stored: dict[str, Listing]) -> None:
        if isinstance(item, ReadError):
            return self._fail(source, str(item))
        is_row = path.suffix.lower() in (".jsonl", ".ndjson")
        doc_id = catalogue.storable(item.id) if is_row else next(iter(stored), None) or self._new_id(source, root)
        if doc_id in self._seen:
            other = self._files[self._seen[doc_id]][0]
            return self._fail(source, f"{path} repeats the id {doc_id!r} from {other}; give each document its own.")
        self._seen[doc_id] = source
        return self._ingestion.add(Incoming(item.replace(id=doc_id), source, self._access, self._inherited(source)))

    def _new_id(self, source: str, root: Path) -> str:
        """The path from the root's own name down, with as many folders before it as make it unlike any other."""
        steps = source.removeprefix(FILE).split("/")
        shortest = len(steps) - len(source_of(root).rstrip("/").split("/")) + 1
        ids = ["/".join(steps[-length:]) for length in range(shortest, len(steps) + 1)]
        with self._database.read() as connection:
            taken = catalogue.named(connection, self._tenant, ids)
        return next((doc_id for doc_id in ids if doc_id not in taken and doc_id not in self._seen), source)

    def _inherited(self, source: str) -> Access:
        """The rights of the nearest folder that was given any, so that leaving out --roles publishes nothing."""
        while source and source not in self._rules:
            source = source.rpartition("/")[0]
        return self._rules.get(source, Access())

    def _fail(self, source: str, sentence: str) -> None:
        self._broken.add(source)
        self._ingestion.report.failures.append(sentence)

    def _prune(self) -> None:
        for root in self._roots:
            with self._database.read() as connection:
                stored = catalogue.listings(connection, self._tenant, _under(documents.c.source, source_of(root)))
            self._ingestion.remove([old for old in stored.values() if self._is_gone(old)])

    def _is_gone(self, stored: Listing) -> bool:
        """What could not be read, or lies in a folder that could not be listed, is not known to be gone."""
        if stored.source in self._files:
            return stored.id not in self._seen and stored.source not in self._broken
        try:
            Path(stored.source.removeprefix(FILE)).stat()
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False

    def _stamp(self, path: Path) -> str | None:
        try:
            if not path.is_file() or path.stat().st_size > LARGEST_STAMPED:
                return None
            with path.open("rb") as file:
                return digest([hashlib.file_digest(file, "sha256").hexdigest(), self._release])
        except OSError:
            return None  # the reader says why

    def _save_stamps(self) -> None:
        self._ingestion.flush()
        with editing(self._database) as edit:
            for source, (stamp, count) in self._stamps.items():
                edit.connection.execute(delete(stamps).where(*self._stamped(source)))
                # Rows that the file has lost are still stored until --prune, which must then read it to find them.
                if self._stored_count(edit.connection, source) == count:
                    edit.connection.execute(insert(stamps).values(tenant=self._tenant, source=source, stamp=stamp))
        self._stamps.clear()

    def _stored_count(self, connection: Connection, source: str) -> int:
        query = select(func.count()).where(documents.c.tenant == self._tenant, documents.c.source == source)
        return connection.execute(query).scalar_one()

    def _stamped(self, source: str) -> list[ColumnElement[bool]]:
        return [stamps.c.tenant == self._tenant, stamps.c.source == source]


def located(path: Path) -> Path:
    """Links among the folders are resolved, so that two ways to one file give one document. A file keeps its name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def source_of(path: Path) -> str:
    return FILE + path.as_posix().encode(errors="backslashreplace").decode()


def _under(column: ColumnElement[str], source: str) -> ColumnElement[bool]:
    """LIKE would ignore case in SQLite."""
    folder = source.rstrip("/") + "/"
    return (column == source) | (func.substr(column, 1, len(folder)) == folder)
