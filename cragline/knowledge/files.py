"""Files and folders into the catalogue: their ids, and which of them need reading at all."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from sqlalchemy import Connection, delete, func, insert, select

from cragline.core.documents import Document
from cragline.core.errors import ReadError, UsageError
from cragline.core.record import storable
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Listing
from cragline.knowledge.edit import editing
from cragline.knowledge.ingestion import Incoming, Ingestion, Rehearsal, id_taken
from cragline.knowledge.readers import LEFT_OUT, edition, omissions, read, walk
from cragline.knowledge.readers.failures import NoDocument, UnreadPicture
from cragline.knowledge.readers.own import Reader
from cragline.knowledge.rights import fingerprints, own_access, rules_file
from cragline.knowledge.rights.decisions import RightsDecisions
from cragline.knowledge.rights.places import FILE, file_hash, is_gone, located, parent_of, path_of, place_of
from cragline.knowledge.rights.plan import IngestOrder, Plan
from cragline.policies.access import Access
from cragline.storage.tables.catalogue import documents, stamps

#: Called with the files done, the number of files, and the documents seen so far.
Progress = Callable[[int, int, int], None]

#: Stamps are saved this many at a time, so that an interrupted ingestion need not read those files again.
STAMPS_AT_ONCE = 200


class Folders:
    """One ingestion of some paths."""

    def __init__(self, ingestion: Ingestion, order: IngestOrder, readers: Mapping[str, Reader]) -> None:
        self._ingestion, self._tenant, self._database = ingestion, ingestion.tenant, ingestion.store.database
        self._readers, self._dry_run = readers, isinstance(ingestion, Rehearsal)
        self._files, ruled_folders = self._found(order)
        #: The source of each document that this ingestion has met.
        self._seen: dict[str, str] = {}
        self._broken: set[str] = set()
        self._stamps: dict[str, tuple[str, int]] = {}
        self._ids_in = cache(self._read_ids)
        hashes = {source: file_hash(path) for source, (path, _) in self._files.items()}
        with editing(self._database) as edit:
            self._plan = Plan(edit, self._tenant, self._database.folder, order, hashes, ruled_folders)
            if isinstance(ingestion, Rehearsal):
                edit.connection.rollback()
                ingestion.stored = self._plan.stored
        ingestion.regranted |= self._plan.narrowed
        self._decisions = RightsDecisions(self._plan, self._database, self._tenant, dry_run=self._dry_run)
        self._stored: defaultdict[str, dict[str, Listing]] = defaultdict(dict)
        for old in self._plan.stored.values():
            self._stored[old.source][old.id] = old

    def ingest(self, *, prune: bool, progress: Progress) -> None:
        if self._files and not self._dry_run:
            self._ingestion.store.generation()
        for done, (source, (path, _)) in enumerate(self._files.items()):
            for _document in self._take(source, path):
                progress(done, len(self._files), len(self._seen))
            if len(self._stamps) >= STAMPS_AT_ONCE:
                self._save_stamps()
        self._ingestion.flush()
        if prune:
            self._ingestion.remove([old for old in self._plan.stored.values() if self._has_left(old)])
        self._save_stamps()
        self._ingestion.report.held += self._decisions.held
        self._ingestion.report.widened += self._decisions.widened.values()
        progress(len(self._files), len(self._files), len(self._seen))

    def _found(self, order: IngestOrder) -> tuple[dict[str, tuple[Path, Path]], list[Path]]:
        """Each file once, by its source, with the root that it was found under; and the folders that declare rules."""
        found: dict[str, tuple[Path, Path]] = {}
        ruled, store = [], self._database.folder and self._database.folder.resolve()
        for given in order.paths:
            root = located(given)
            for path in walk([given]):
                place = root / path.relative_to(given)
                if place.name == rules_file.NAME:
                    ruled.append(place.parent)
                elif not (store and place.is_relative_to(store)):
                    rules_file.refuse_lookalike(path)
                    found.setdefault(place_of(place), (path, root))
        return found, ruled

    def _take(self, source: str, path: Path) -> Iterator[None]:
        stored, stamp = self._stored[source], self._stamp(path, self._plan.files[source])
        unchanged = stamp and stamp == self._plan.stamps.get(source)
        if unchanged and stored and self._is_as_asked(stored) and self._seen.keys().isdisjoint(stored):
            self._seen |= dict.fromkeys(stored, source)
            self._ingestion.count_kept(stored)
            self._report_omissions_again(path, stored)
            yield
            return
        before, stamp = len(self._seen), self._stamp(path, file_hash(path))  # it may have changed since the plan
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
        if stamp and source not in self._broken and not self._dry_run:
            self._stamps[source] = stamp, len(self._seen) - before

    def _stamp(self, path: Path, found: str | None) -> str | None:
        return found and f"{found} {_release()} {edition(path, self._readers)}"

    def _report_unread(self, source: str, error: UsageError) -> None:
        """A file that is no document is a failure only if it was asked for by name."""
        (path, root), report = self._files[source], self._ingestion.report
        is_in_folder = place_of(root) != source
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

    def _is_as_asked(self, stored: dict[str, Listing]) -> bool:
        """The plan has narrowed what it must. A file that is held back is read again, since it may now be released."""
        return all(self._ingestion.chunking in (None, old.chunking) and not old.access.held for old in stored.values())

    def _incoming(self, item: Document | ReadError, source: str, stored: dict[str, Listing]) -> Incoming:
        if isinstance(item, ReadError):
            raise item
        (path, root), own = self._files[source], None
        if _has_rows(path):
            item, own = own_access(item.replace(id=storable(item.id)))
            own = own if own and not own.is_open else None
        else:
            item = item.replace(id=next(iter(stored), None) or self._new_id(source, root))
        if item.id in self._seen:
            other = self._files[self._seen[item.id]][0]
            raise ReadError(f"{path} repeats the id {item.id!r} from {other}; give each document its own.")
        takes_over = partial(self._takes_over, source, self._decisions.wanted(source, own))
        if (old := self._plan.stored.get(item.id)) and old.source != source and not takes_over(old):
            raise UsageError(id_taken(old))
        self._seen[item.id] = source
        return Incoming(item, source, self._decisions.about(item, source, own, is_row=_has_rows(path)), takes_over)

    def _takes_over(self, source: str, readers: Access, old: Listing) -> bool:
        """A row may have an id that has left its file. With the same readers, it may also replace one beside it."""
        is_alike = old.access.readers == readers
        if not old.source.startswith(FILE):
            return not old.source and (is_alike or readers.is_open)
        together = old.source in self._files or parent_of(old.source) == parent_of(source)
        if (together and is_alike) or is_gone(old.source):
            return True
        ids = self._ids_in(old.source)
        return ids is not None and old.id not in ids

    def _read_ids(self, source: str) -> set[str] | None:
        """The ids in a file of rows, or None if it is not one that can be read whole."""
        ids = set()
        for item in read(path_of(source), self._readers) if _has_rows(path_of(source)) else [None]:
            if not isinstance(item, Document):
                return None
            ids.add(storable(item.id))
        return ids

    def _new_id(self, source: str, root: Path) -> str:
        """The path from the root's own name down, with as many folders before it as make it unlike any other."""
        steps = source.removeprefix(FILE).split("/")
        shortest = len(steps) - len(place_of(root).split("/")) + 1
        ids = ["/".join(steps[-length:]) for length in range(shortest, len(steps) + 1)]
        with self._database.read() as connection:
            taken = {
                doc_id for doc_id, old in catalogue.named(connection, self._tenant, ids).items() if old.source != source
            }
        return next((doc_id for doc_id in ids if doc_id not in taken and doc_id not in self._seen), source)

    def _has_left(self, stored: Listing) -> bool:
        if stored.id in self._seen or not self._plan.has(stored.source):
            return False
        if stored.source in self._files:
            return stored.source not in self._broken
        return is_gone(stored.source)

    def _save_stamps(self) -> None:
        self._ingestion.flush()
        if not self._stamps:
            return
        with editing(self._database) as edit:
            fingerprints.note_read(edit.connection, self._tenant, self._stamps)
            for source, (stamp, count) in self._stamps.items():
                edit.connection.execute(delete(stamps).filter_by(tenant=self._tenant, source=source))
                # Rows that the file has lost are still stored until --prune, which must then read it to find them.
                if self._stored_count(edit.connection, source) == count:
                    edit.connection.execute(insert(stamps).values(tenant=self._tenant, source=source, stamp=stamp))
        self._stamps.clear()

    def _stored_count(self, connection: Connection, source: str) -> int:
        query = select(func.count()).where(documents.c.tenant == self._tenant, documents.c.source == source)
        return connection.execute(query).scalar_one()


@cache
def _release() -> str:
    """Part of every stamp, since a later release may read the same bytes better."""
    return version("cragline")


def _has_rows(path: Path) -> bool:
    return path.suffix.lower().strip() in (".jsonl", ".ndjson")
