"""The journal: the stored record of a run's calls and decisions, from which it is resumed or replayed."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property

from pydantic import TypeAdapter
from sqlalchemy import Connection

from cragline.core.budget import Spend
from cragline.runtime.entries import Called, Decided, Entry, Place, Reserved
from cragline.storage.database import retried
from cragline.storage.forgetting import unless_forgotten
from cragline.storage.journals import Packed, Packer, append_entries
from cragline.storage.leases import Lease

ENTRIES = TypeAdapter(list[Entry])


class Journal:
    """A run's entries, in memory. With a lease they are also written to the store; without one, this is a replay."""

    def __init__(self, entries: Iterable[Entry] = (), lease: Lease | None = None) -> None:
        self.entries = list(entries)
        self.lease = lease
        self._latest = {entry.place: entry for entry in self.entries if not isinstance(entry, Decided)}
        self._decided = {(entry.node, entry.visit) for entry in self.entries if isinstance(entry, Decided)}
        #: The bounds on prompts' tokens that this run has gone by.
        self.bounds = bounds(self.entries)
        self._new_bounds: dict[str, int] = {}
        self._saved = len(self.entries)
        #: The entries after those that are saved, as far as they are packed. The stream cannot take one back.
        self._packed: list[Packed] = []
        self._saving = threading.Lock()

    @cached_property
    def _packer(self) -> Packer:
        return Packer()

    def rest(self) -> None:
        """Free the compressor's memory. A later save begins a new stream."""
        vars(self).pop("_packer", None)

    def find(self, place: Place) -> Reserved | Called | None:
        """Return the latest reservation or record at `place`."""
        return self._latest.get(place)

    def add(self, entry: Entry) -> None:
        """Add an entry, which the next commit writes. A free call that a crash loses is made again."""
        if not isinstance(entry, Decided):
            self._latest[entry.place] = entry
        elif (entry.node, entry.visit) in self._decided:
            return  # a resumed run makes its decisions a second time
        self.entries.append(entry.replace(bounds=self._new_bounds) if self._new_bounds else entry)
        self._new_bounds = {}

    def add_bound(self, key: str, tokens: int) -> None:
        """Keep a bound on a prompt's tokens. It is stored with the next entry, so nothing that rests on it is alone."""
        self.bounds[key] = self._new_bounds[key] = tokens

    async def commit(self) -> None:
        """Write the new entries to the store, unless this is a replay."""
        if self.lease:
            await asyncio.to_thread(self.save, self.lease.write)

    @retried
    def save(self, transaction: Callable[[], AbstractContextManager[Connection]]) -> None:
        """Write what is new, in one of the lease's transactions."""
        assert self.lease
        with self._saving:
            saved, new = self.entries[: self._saved], self.entries[self._saved :]
            self._packed += map(self._packer.pack, ENTRIES.dump_python(new[len(self._packed) :], mode="json"))
            unlisted = sources(new) - sources(saved)
            with unless_forgotten(self.lease, transaction, unlisted) as connection:
                append_entries(connection, self.lease.run_id, len(saved), self._packed, unlisted)
            self._saved, self._packed = self._saved + len(new), []

    @property
    def spent(self) -> Spend:
        """What every call has cost. A reservation that was never settled counts in full."""
        return sum((entry.spend for entry in list(self._latest.values())), Spend())

    @property
    def seconds(self) -> float:
        """The run's active seconds at its latest entry."""
        return max((entry.at for entry in self.entries), default=0.0)


def bounds(entries: Iterable[Entry]) -> dict[str, int]:
    """Return the token bounds that these entries hold."""
    return {key: tokens for entry in entries for key, tokens in entry.bounds.items()}


def sources(entries: Iterable[Entry]) -> set[str]:
    """Return the ids of the documents that these entries were made from."""
    return {doc_id for entry in entries if isinstance(entry, Called) for doc_id in entry.sources}
