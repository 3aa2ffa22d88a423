"""Passages grown to whole lists, code blocks, tables and documents, within a number of bytes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from cragline.core.documents import Passage, Region
from cragline.core.principal import Principal
from cragline.knowledge import catalogue
from cragline.knowledge.blocks import Structure, TableBlock
from cragline.knowledge.filenames import named_in
from cragline.knowledge.scope import Scope, Where, labels_of, scope_of
from cragline.storage.database import Database
from cragline.text.sentences import Span

#: The least of a section, in bytes, that is worth showing when a document does not fit.
LEAST_OPENING = 400
#: The share of the room that named documents take when they do not fit. The rest is for other passages to grow.
NAMED_SHARE = 0.75


class Stored(NamedTuple):
    key: int
    version: int
    structure: Structure


class GrownHit(NamedTuple):
    passage: Passage
    #: The ids of the given passages that it contains.
    covers: tuple[str, ...]
    #: How much of its table, list or code block it holds, when that is not all.
    part: str | None = None
    #: The table that it is only a part of, and the tables of its document.
    table: tuple[TableBlock, list[TableBlock]] | None = None


class Grown(NamedTuple):
    hits: list[GrownHit]
    #: By doc_id, the share of the document's text that the hits hold.
    shares: dict[str, float]
    named: list[str]


class _Slice(NamedTuple):
    start: int
    end: int
    #: The place of the best given passage that it holds or grew from. Past the last for a named document's own.
    rank: int


def grow(
    database: Database,
    passages: Sequence[Passage],
    *,
    principal: Principal,
    where: Where | None,
    max_bytes: int,
    outline: bool = False,
    only_join: bool = False,
    question: str = "",
    doc_ids: Sequence[str] = (),
    required: int | None = None,
    spare_bytes: int = 0,
) -> Grown:
    """Take the documents named by `doc_ids` or in `question`, then grow the passages in order, within `max_bytes`.

    Passages after the first `required` come last, as far as they fit what is left and `spare_bytes` more.
    `outline` adds the opening of each section directly under a passage. `only_join` grows nothing, and joins the
    passages that only space keeps apart even where a heading lies between them.
    """
    scope = scope_of(principal, where)
    found = list(dict.fromkeys(passage.doc_id for passage in passages if passage.kind == "document"))
    with database.read() as connection:
        named = [*doc_ids, *named_in(question, database, connection, principal.tenant, scope, found)]
        stored = read_documents(connection, principal, scope, [*named, *found])
    for passage in passages:
        if passage.kind == "document" and passage.doc_id in stored and not _is_slice(passage, stored[passage.doc_id]):
            # Growing would undo what the application took out of a passage, or mix two versions of a document.
            del stored[passage.doc_id]
    named = [doc_id for doc_id in named if doc_id in stored]

    selection = _Selection(passages, stored, max_bytes, required)
    if only_join:
        selection.join_regions()
        return Grown(selection.hits(first=()), selection.shares(), [])
    too_large = [doc_id for doc_id in named if not selection.take_document(doc_id)]
    room = int(selection.room * (NAMED_SHARE if passages else 1))
    for doc_id in too_large:
        selection.take_openings(doc_id, room // len(too_large))
    selection.grow_passages()
    selection.take_spares(spare_bytes)
    if outline:
        selection.take_subsections()
    return Grown(selection.hits(first=named), selection.shares(), named)


def read_documents(
    connection: Connection, principal: Principal, scope: Scope, doc_ids: Iterable[str]
) -> dict[str, Stored]:
    """Those of the documents that have text, and that the principal's rights and filter admit now."""
    found, listings = {}, catalogue.readable(connection, principal, doc_ids)
    documents = catalogue.whole_documents(connection, [listing.key for listing in listings.values()])
    for doc_id, listing in listings.items():
        structure = Structure(document := documents[listing.key])
        if scope.is_filtered and not scope.admits(
            labels_of(principal.tenant, doc_id, listing.access, document.metadata)
        ):
            continue
        if structure.regions:
            found[doc_id] = Stored(listing.key, listing.version, structure)
    return found


def _is_slice(passage: Passage, stored: Stored) -> bool:
    is_current = passage.version == stored.version and bool(passage.text)
    return is_current and stored.structure.text[passage.start : passage.end] == passage.text


class _Selection:
    """The slices chosen from each document, in order and never overlapping, and the room that is left."""

    def __init__(
        self, passages: Sequence[Passage], stored: dict[str, Stored], max_bytes: int, required: int | None
    ) -> None:
        self._passages, self._stored = passages, stored
        self._taken = dict(enumerate(passages[:required]))
        self._slices: dict[str, list[_Slice]] = {doc_id: [] for doc_id in stored}
        self._growing = {rank: passage for rank, passage in self._taken.items() if self._can_grow(passage)}
        self.room = max_bytes - sum(len(passage.text.encode()) for passage in self._taken.values())
        for rank, passage in self._growing.items():
            self.room += len(passage.text.encode())
            self._add(passage.doc_id, [_Slice(passage.start, passage.end, rank)], must=True)
        self.room = max(self.room, 0)
        for doc_id in stored:
            self._add(doc_id, [])  # joins those that only space keeps apart, if there is room for the space

    def grow_passages(self, start: int = 0) -> None:
        for rank, passage in self._growing.items():
            if rank >= start:
                for span in self._stored[passage.doc_id].structure.growth(passage.start, passage.end):
                    self._take(passage.doc_id, span, rank)

    def join_regions(self) -> None:
        for doc_id, slices in self._slices.items():
            self._slices[doc_id] = list(_joined(self._stored[doc_id].structure, slices, "regions"))

    def take_spares(self, more_room: int) -> None:
        """Add those of the passages after the required ones that fit, and then grow them."""
        first, self.room = len(self._taken), self.room + more_room
        for rank, passage in enumerate(self._passages[first:], first):
            if self._can_grow(passage):
                if self._add(passage.doc_id, [_Slice(passage.start, passage.end, rank)]):
                    self._taken[rank] = self._growing[rank] = passage
            elif (size := len(passage.text.encode())) <= self.room:
                self._taken[rank], self.room = passage, self.room - size
        self.grow_passages(first)

    def take_document(self, doc_id: str) -> bool:
        return self._take(doc_id, (0, len(self._stored[doc_id].structure.text)), len(self._passages))

    def take_subsections(self) -> None:
        """The opening of each section directly under a passage, for a passage that only introduces them."""
        for rank, passage in self._growing.items():
            structure = self._stored[passage.doc_id].structure
            for region in structure.subsections(passage.end):
                self._take(passage.doc_id, structure.opening(region, LEAST_OPENING), rank)

    def take_openings(self, doc_id: str, room: int) -> None:
        """Share `room` among sections from all over the document. What a short one leaves goes to the longer ones."""
        structure, floor = self._stored[doc_id].structure, self.room - room
        regions = structure.regions
        count = min(len(regions), max(room // LEAST_OPENING, 1))
        spread = sorted((regions[n * len(regions) // count] for n in range(count)), key=_length)
        for done, region in enumerate(spread):
            allowed = (self.room - floor) // (count - done)
            self._take(doc_id, structure.opening(region, allowed), len(self._passages))
        for region in regions:
            if _length(region) <= self.room - floor:
                self._take(doc_id, (region.start, region.end), len(self._passages))

    def hits(self, first: Sequence[str]) -> list[GrownHit]:
        """The documents in `first` from start to end, and then the rest by the best passage that each holds."""
        placed = [
            ((rank, 0), GrownHit(passage, (passage.id,)))
            for rank, passage in self._taken.items()
            if rank not in self._growing
        ]
        for doc_id, slices in self._slices.items():
            for piece, hit in zip(slices, self._hits(doc_id), strict=True):
                rank = first.index(doc_id) - len(first) if doc_id in first else piece.rank
                placed.append(((rank, piece.start), hit))
        return [hit for _, hit in sorted(placed, key=lambda pair: pair[0])]

    def shares(self) -> dict[str, float]:
        shares = {}
        for doc_id, slices in self._slices.items():
            structure = self._stored[doc_id].structure
            held = sum(piece.end - piece.start for piece in slices) / sum(map(_length, structure.regions))
            is_whole = structure.is_held((0, len(structure.text)), [piece[:2] for piece in slices])
            shares[doc_id] = 1.0 if is_whole else min(round(held, 4), 0.99)
        return shares

    def _can_grow(self, passage: Passage) -> bool:
        return passage.kind == "document" and passage.doc_id in self._stored

    def _take(self, doc_id: str, span: Span, rank: int) -> bool:
        """Add all of the span if it fits, and otherwise none of it."""
        pieces = self._stored[doc_id].structure.by_region(*span)
        return self._add(doc_id, [_Slice(start, end, rank) for start, end in pieces])

    def _add(self, doc_id: str, new: list[_Slice], *, must: bool = False) -> bool:
        structure, before = self._stored[doc_id].structure, self._slices[doc_id]
        after = list(_joined(structure, [*before, *new], None if must else "space"))
        more = _size(structure, after) - _size(structure, before)
        if more > self.room and not must:
            return False
        self._slices[doc_id], self.room = after, self.room - more
        return True

    def _hits(self, doc_id: str) -> Iterator[GrownHit]:
        structure, slices = self._stored[doc_id].structure, self._slices[doc_id]
        spans = [piece[:2] for piece in slices]
        given = [passage for passage in self._growing.values() if passage.doc_id == doc_id]
        for piece in slices:
            held = [passage for passage in given if piece.start <= passage.start and passage.end <= piece.end]
            is_unchanged = held and (held[0].start, held[0].end) == piece[:2]
            passage = held[0] if is_unchanged else self._passage(doc_id, piece, held)
            part = structure.part(piece.start, piece.end, spans)
            table = structure.table_at(piece.start) if part else None
            yield GrownHit(passage, tuple(one.id for one in held), part, (table, structure.tables) if table else None)

    def _passage(self, doc_id: str, piece: _Slice, held: list[Passage]) -> Passage:
        key, version, structure = self._stored[doc_id]
        start, end = piece.start, piece.end
        place = structure.region_at(start).model_dump()
        place |= {"start": start, "end": end, "text": structure.text[start:end]}
        place["location"] = structure.location(start, end)
        if held:
            return held[0].replace(**place)
        about = structure.document.model_dump(include={"title", "uri", "metadata"})
        if piece.rank in self._growing:
            about |= self._growing[piece.rank].model_dump(include={"score", "scores"})
        return Passage(id=f"{key}.{version}:{start}-{end}", doc_id=doc_id, version=version, **place, **about)


def _joined(structure: Structure, slices: list[_Slice], across: Literal["space", "regions"] | None) -> Iterator[_Slice]:
    """Slices that overlap are one. Across "space" they stay within a region, which has one page and one heading."""
    if not slices:
        return
    last, *others = sorted(slices)
    for piece in others:
        is_one_region = structure.region_at(last.end - 1) is structure.region_at(piece.start)
        touches = across == "regions" or (across == "space" and is_one_region)
        if piece.start < last.end or (touches and not structure.text[last.end : piece.start].strip()):
            last = _Slice(last.start, max(last.end, piece.end), min(last.rank, piece.rank))
        else:
            yield last
            last = piece
    yield last


def _size(structure: Structure, slices: list[_Slice]) -> int:
    return sum(len(structure.text[piece.start : piece.end].encode()) for piece in slices)


def _length(region: Region) -> int:
    return region.end - region.start
