"""The text that a tenant's files have held, and which of it is in a new text."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from cragline.knowledge.catalogue import Listing
from cragline.knowledge.edit import editing
from cragline.knowledge.rights import fingerprints, places
from cragline.knowledge.rights.fingerprints import LEAST_SAMPLED, Hashes
from cragline.policies.access import Access, covers
from cragline.storage.database import Database
from cragline.storage.tables.catalogue import former_texts

#: The share of either text that the other must hold. Text that has left its file needs little: it went somewhere.
MOVED_SHARE = 1 / 3
#: Text that is still in its file needs more, since documents made from one template are alike. A short one needs most.
COPIED_SHARE, SHORT_COPIED_SHARE, SHORT = 0.5, 0.9, 16
#: A phrase is looked up in this many of the texts that have the same readers.
_MOST_HOLDERS = 20
EMPTY_FILE = hashlib.sha256().hexdigest()


class Known(NamedTuple):
    place: str
    access: Access
    #: None for a file that was seen and never read.
    doc_id: str | None
    file_hash: str | None
    #: None unless the text is still stored.
    listing: Listing | None = None
    hashes: bytes = b""


class Match(NamedTuple):
    known: Known
    #: Whether the text has left its file. Otherwise this is a copy, or only has the same name.
    has_moved: bool


class KnownTexts:
    """As they were when an ingestion began."""

    def __init__(
        self, connection: Connection, tenant: str, stored: Iterable[Listing], hashes: Mapping[str, str]
    ) -> None:
        self.texts = [Known(old.source, old.access, old.id, hashes.get(old.source), old) for old in stored]
        for row in connection.execute(select(former_texts).filter_by(tenant=tenant).order_by(former_texts.c.noted_at)):
            self.texts.append(Known(row.source, Access(**row.access), row.doc_id, row.file_hash, None, row.hashes))
        self._by_name: defaultdict[str, dict[tuple[str, Access], Known]] = defaultdict(dict)
        self._unread: defaultdict[str | None, list[Known]] = defaultdict(list)
        self._removed = {known.doc_id: known for known in self.texts if not known.listing}
        for known in (known for known in self.texts if not known.access.is_open):
            self._by_name[places.name_of(known.place)][known.place, known.access] = known
            if known.doc_id is None and known.file_hash not in (None, EMPTY_FILE):
                self._unread[known.file_hash].append(known)
        self._hash_now = cache(lambda place: places.file_hash(places.path_of(place)))
        #: The restricted files of this name that are gone: one for each set of readers.
        self.gone_with_name = cache(self._gone_with_name)
        numbers: dict[Access, int] = {}
        kinds = [numbers.setdefault(known.access, len(numbers)) if known.listing else -1 for known in self.texts]
        #: The rights that stored texts have, and which of them each text has. A removed one has -1.
        self._rights, self._kinds = list(numbers), np.array(kinds, int)
        self._phrases: _Phrases | None = None

    def unread_with_bytes(self, file_hash: str | None) -> list[Known]:
        """The restricted files that had these very bytes, and that an ingestion saw and did not read."""
        return self._unread.get(file_hash, [])

    def removed_with_id(self, doc_id: str) -> Known | None:
        """The restricted text that last had this id."""
        return self._removed.get(doc_id)

    def load_phrases(self, database: Database, *, keep: bool) -> None:
        """Call this before anything is written, and before `found_in`."""
        if self._phrases:
            return
        versions = {known.listing.key: known.listing.version for known in self.texts if known.listing}
        with database.read() as connection:
            stored, made = fingerprints.of_documents(connection, list(versions))
        if made and keep:
            with editing(database) as edit:
                fingerprints.keep(edit.connection, made, versions)
        stored |= made
        samples = [stored[known.listing.key] if known.listing else known.hashes for known in self.texts]
        self._phrases = _Phrases(list(map(fingerprints.unpacked, samples)), [known.access for known in self.texts])

    def found_in(self, hashes: Hashes, readers: Access) -> Iterator[Match]:
        """The known texts that are in a text with these phrases, leaving out phrases that its readers can read now."""
        assert self._phrases
        phrases, holders = self._phrases.holders(hashes)
        readable = np.isin(phrases, self._readable(phrases, holders, readers))
        for at, shared, share in self._phrases.shares(hashes, holders[~readable], holders[readable]):
            known = self.texts[at]
            if not covers(known.access, readers):
                has_moved = self.has_left(known)
                if has_moved or share >= (SHORT_COPIED_SHARE if shared < SHORT else COPIED_SHARE):
                    yield Match(known, has_moved)

    def is_readable(self, hashes: Hashes, readers: Access) -> bool:
        """Whether these readers can read most of a text with these phrases now, in other documents."""
        assert self._phrases
        sampled = fingerprints.sample(hashes)
        return 2 * len(self._readable(*self._phrases.holders(sampled), readers)) > len(sampled)

    def left_behind(self, hashes: Hashes) -> Iterator[Listing]:
        """The stored documents whose file is gone, and whose text is in a text with these phrases."""
        assert self._phrases
        _, holders = self._phrases.holders(hashes)
        for at, _, _ in self._phrases.shares(hashes, holders, holders[:0]):
            if (listing := self.texts[at].listing) and places.is_gone(listing.source):
                yield listing

    def has_left(self, known: Known) -> bool:
        """Whether its file is gone, or no longer as it was read."""
        if known.doc_id and not known.listing:
            return True
        now = self._hash_now(known.place)
        return places.is_gone(known.place) if now is None else known.file_hash not in (None, now)

    def _gone_with_name(self, name: str) -> list[Known]:
        namesakes = self._by_name.get(name, {}).values()
        return list({known.access: known for known in namesakes if places.is_gone(known.place)}.values())

    def _readable(self, phrases: Hashes, holders: np.ndarray, readers: Access) -> Hashes:
        kinds = self._kinds[holders]
        open_to_them = [kind for kind in np.unique(kinds).tolist() if kind >= 0 and covers(self._rights[kind], readers)]
        return np.unique(phrases[np.isin(kinds, open_to_them)])


class _Phrases:
    """Every text's fingerprint in one sorted array."""

    def __init__(self, samples: list[Hashes], rights: list[Access]) -> None:
        sizes = np.array([len(sample) for sample in samples], int)
        kinds = {readers: number for number, readers in enumerate({(one.roles, one.users) for one in rights})}
        holders = np.repeat(np.arange(len(samples)), sizes)
        kind = np.array([kinds[one.roles, one.users] for one in rights], int)[holders]
        hashes = np.concatenate([np.empty(0, np.uint64), *samples])
        order = np.lexsort((kind, hashes))
        hashes, holders, kind = hashes[order], holders[order], kind[order]
        is_kept, back = np.ones(len(hashes), bool), _MOST_HOLDERS
        is_kept[back:] = (hashes[back:] != hashes[:-back]) | (kind[back:] != kind[:-back])
        self._hashes, self._holders = hashes[is_kept], holders[is_kept]
        self._sizes = np.bincount(self._holders, minlength=len(samples))
        #: A fingerprint says nothing of the hashes above its largest, unless it has them all.
        most = np.iinfo(np.uint64).max
        self._ceilings = np.array([one[-1] if len(one) >= LEAST_SAMPLED else most for one in samples], np.uint64)

    def holders(self, hashes: Hashes) -> tuple[Hashes, np.ndarray]:
        """Each of the hashes that is known, once for each text that has it, and the numbers of those texts."""
        starts, ends = (np.searchsorted(self._hashes, hashes, side) for side in ("left", "right"))
        spans = [np.arange(start, end) for start, end in zip(starts[ends > starts], ends[ends > starts], strict=True)]
        found = np.concatenate([np.empty(0, int), *spans])
        return self._hashes[found], self._holders[found]

    def shares(self, hashes: Hashes, counted: np.ndarray, ignored: np.ndarray) -> Iterator[tuple[int, int, float]]:
        """The texts whose `counted` phrases are at least `MOVED_SHARE` of them or of the new text.

        Gives each one's number, how many such phrases it has, and their share.
        """
        texts, shared = np.unique(counted, return_counts=True)
        ignored = np.sort(ignored)
        left_out = np.searchsorted(ignored, texts, "right") - np.searchsorted(ignored, texts, "left")
        theirs = self._sizes[texts] - left_out
        ours = np.searchsorted(hashes, self._ceilings[texts], "right") - left_out
        share = shared / np.where(shared >= 3, np.minimum(theirs, ours), theirs)
        is_alike = (shared >= np.minimum(2, theirs)) & (share >= MOVED_SHARE)  # any two may have one phrase in common
        return zip(texts[is_alike].tolist(), shared[is_alike].tolist(), share[is_alike].tolist(), strict=True)
