"""Files and folders into the catalogue: their ids, their rights, and which of them need reading at all."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from cragline.core.documents import Document
from cragline.core.errors import ReadError, UsageError
from cragline.core.record import storable
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Listing
from cragline.knowledge.edit import Edit, editing
from cragline.knowledge.ingestion import Incoming, Ingestion
from cragline.knowledge.path_rules import FILE, PathRules, is_gone, located, path_of, source_of
from cragline.knowledge.readers import LEFT_OUT, edition, omissions, read, walk
from cragline.knowledge.readers.failures import NoDocument, UnreadPicture
from cragline.knowledge.readers.own import Reader
from cragline.knowledge.rights import own_access
from cragline.policies.access import Access, narrowest
from cragline.storage.tables.catalogue import documents, stamps

#: Called with the files done, the number of files, and the documents seen so far.
Progress = Callable[[int, int, int], None]

#: A larger file is not hashed, so that one past a reader's limit is refused at once.
LARGEST_STAMPED = 1 << 28
#: Stamps are saved this many at a time, so that an interrupted ingestion need not read those files again.
STAMPS_AT_ONCE = 200


class Folders:
    """One ingestion of some paths."""

    def __init__(
        self, ingestion: Ingestion, paths: Sequence[Path], access: Access | None, readers: Mapping[str, Reader]
    ) -> None:
        self._ingestion, self._tenant, self._access = ingestion, ingestion.tenant, access
        self._database = ingestion.store.database
        self._readers = readers
        self._roots = [located(path) for path in paths]
        self._files = self._found(paths)
        #: Part of every stamp, since a later release may read the same bytes better.
        self._release = version("cragline")
        #: The source of each document that this ingestion has met.
        self._seen: dict[str, str] = {}
        self._broken: set[str] = set()
        self._stamps: dict[str, tuple[str, int]] = {}
        self._rules = self._apply_access()

    def ingest(self, *, prune: bool, progress: Progress) -> None:
        if self._files:
            self._ingestion.store.generation()
        for done, (source, (path, _)) in enumerate(self._files.items()):
            for _document in self._take(source, path):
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

    def _apply_access(self) -> PathRules:
        """Rights narrow before anything is read. They widen only as each file is read, lest old text be published."""
        moves = self._restricted_moves()
        with editing(self._database) as edit:
            rules = PathRules(edit, self._tenant)
            if self._access:
                for root in self._roots:
                    rules.set(edit, source_of(root), self._access)
            for old, new in moves:
                rules.carry(edit, old.source, new, old.access)
            if self._access:
                self._narrow(edit, rules)
        return rules

    def _narrow(self, edit: Edit, rules: PathRules) -> None:
        """Every file is looked at, since a link elsewhere may point under these paths."""
        narrowed: dict[Access, list[Listing]] = {}
        ruled, given = cache(rules.of), {old.key for old in self._stored(edit.connection)}
        for old in self._all_stored(edit.connection):
            overruled = self._is_named(old.source) or (old.key in given and old.access.is_open)
            access = narrowest(old.access, ruled(old.source)).replace(inherited=True)
            if (old.access.inherited or overruled) and access != old.access:
                narrowed.setdefault(access, []).append(old)
                self._ingestion.regranted.add(old.id)
        for access, stored in narrowed.items():
            edit.set_access(self._tenant, stored, access)

    def _is_named(self, source: str) -> bool:
        """Whether rights were given for this very file."""
        return self._access is not None and source in self._files and source_of(self._files[source][1]) == source

    def _restricted_moves(self) -> list[tuple[Listing, str]]:
        """Restricted documents whose file is gone, each with the source of a new file that has the same bytes."""
        with self._database.read() as connection:
            stored = self._all_stored(connection)
            rows = connection.execute(select(stamps).filter_by(tenant=self._tenant))
            hashes = {row.source: row.stamp.partition(" ")[0] for row in rows}
        restricted = {old.source: old for old in stored if not old.access.is_open and old.source in hashes}
        gone = {hashes[source]: old for source, old in restricted.items() if is_gone(source)}
        new = sorted(self._files.keys() - {old.source for old in stored}) if gone else []
        return [(gone[found], source) for source in new if (found := _hash(self._files[source][0])) in gone]

    def _all_stored(self, connection: Connection) -> list[Listing]:
        return list(catalogue.listings(connection, self._tenant, _under(documents.c.source, FILE)).values())

    def _stored(self, connection: Connection) -> list[Listing]:
        conditions = (_under(documents.c.source, source_of(root)) for root in self._roots)
        found = (catalogue.listings(connection, self._tenant, condition).values() for condition in conditions)
        return list({old.key: old for stored in found for old in stored}.values())

    def _take(self, source: str, path: Path) -> Iterator[None]:
        stamp = (found := _hash(path)) and f"{found} {self._release} {edition(path, self._readers)}"
        with self._database.read() as connection:
            stored = catalogue.listings(connection, self._tenant, documents.c.source == source)
            unchanged = stamp and stamp == connection.scalar(select(stamps.c.stamp).where(*self._stamped(source)))
        if unchanged and stored and self._is_as_asked(source, stored) and self._seen.keys().isdisjoint(stored):
            self._seen |= dict.fromkeys(stored, source)
            self._ingestion.count_kept(stored)
            self._report_omissions_again(path, stored)
            yield
            return
        before = len(self._seen)
        for item in read(path, self._readers):
            try:
                incoming = self._incoming(item, source, stored)
            except UsageError as error:
                self._broken.add(source)
                self._report_unread(source, error)
            else:
                self._ingestion.add(incoming)
                self._ingestion.report.omissions += omissions(path, incoming.document.metadata.get(LEFT_OUT))
            yield
        if stamp and source not in self._broken:
            self._stamps[source] = stamp, len(self._seen) - before

    def _report_unread(self, source: str, error: UsageError) -> None:
        """A file that is no document is a failure only if it was asked for by name."""
        (path, root), report = self._files[source], self._ingestion.report
        is_in_folder = source_of(root) != source
        if is_in_folder and isinstance(error, NoDocument):
            report.skipped += 1
        elif is_in_folder and isinstance(error, UnreadPicture):
            report.omissions.append(str(error))
        else:
            report.failures.append(str(error) if isinstance(error, ReadError) else f"{path}: {error}")

    def _report_omissions_again(self, path: Path, stored: dict[str, Listing]) -> None:
        """An unchanged file still lacks what it lacked when it was read."""
        if len(stored) == 1:
            [listing] = stored.values()
            with self._database.read() as connection:
                metadata = catalogue.whole_metadata(connection, listing.key)
            self._ingestion.report.omissions += omissions(path, metadata.get(LEFT_OUT))

    def _is_as_asked(self, source: str, stored: dict[str, Listing]) -> bool:
        access, chunking = self._rules.of(source), self._ingestion.chunking
        return all(
            chunking in (None, old.chunking) and (old.access == access or not old.access.inherited)
            for old in stored.values()
        )

    def _incoming(self, item: Document | ReadError, source: str, stored: dict[str, Listing]) -> Incoming:
        if isinstance(item, ReadError):
            raise item
        (path, root), access = self._files[source], None
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            item, access = own_access(item.replace(id=storable(item.id)))
        else:
            item = item.replace(id=next(iter(stored), None) or self._new_id(source, root))
        if item.id in self._seen:
            other = self._files[self._seen[item.id]][0]
            raise ReadError(f"{path} repeats the id {item.id!r} from {other}; give each document its own.")
        self._seen[item.id] = source
        if not access or access.is_open:
            access = self._rules.of(source) if self._is_named(source) else None
        return Incoming(item, source, access, self._rules.of(source), partial(self._takes_over, source))

    def _takes_over(self, source: str, other: str) -> bool:
        """A row may move between files that are read together or lie together, but not steal another folder's id."""
        together = other in self._files or path_of(other).parent == path_of(source).parent
        return other.startswith(FILE) and (together or is_gone(other))

    def _new_id(self, source: str, root: Path) -> str:
        """The path from the root's own name down, with as many folders before it as make it unlike any other."""
        steps = source.removeprefix(FILE).split("/")
        shortest = len(steps) - len(source_of(root).split("/")) + 1
        ids = ["/".join(steps[-length:]) for length in range(shortest, len(steps) + 1)]
        with self._database.read() as connection:
            taken = catalogue.named(connection, self._tenant, ids)
        return next((doc_id for doc_id in ids if doc_id not in taken and doc_id not in self._seen), source)

    def _prune(self) -> None:
        with self._database.read() as connection:
            stored = self._stored(connection)
        self._ingestion.remove([old for old in stored if self._has_left(old)])

    def _has_left(self, stored: Listing) -> bool:
        if stored.source in self._files:
            return stored.id not in self._seen and stored.source not in self._broken
        return is_gone(stored.source)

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


def _hash(path: Path) -> str | None:
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_STAMPED:
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None  # the reader says why


def _under(column: ColumnElement[str], source: str) -> ColumnElement[bool]:
    """LIKE would ignore case in SQLite."""
    folder = source + "/"
    return (column == source) | (func.substr(column, 1, len(folder)) == folder)
