"""The calls that read more of a document than a search gave: whole blocks, whole documents, and SQL over a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from cragline.core.answer import QUERIED
from cragline.core.budget import Spend
from cragline.core.documents import Passage, SearchResult
from cragline.core.errors import InvalidArguments, NotFound
from cragline.core.principal import Principal
from cragline.core.record import digest, storable
from cragline.runtime.call import Call, World
from cragline.runtime.calls import _size, in_thread, on_a_core
from cragline.runtime.lookups import catalogue_of

if TYPE_CHECKING:
    from cragline.knowledge.wholes import GrownHit


#: What a trace calls the look-up that queries a table.
TABLE_QUERY = "cragline.table_query"


class Wholes(SearchResult):
    """Passages grown to whole blocks, for the prompt. `hits` are best first, after those of named documents."""

    #: By the id of each hit: the ids of the given passages that it contains (none for a named document's own).
    covers: dict[str, tuple[str, ...]] = {}
    #: By the id of a hit that is only a part of its table, list or code block: a note such as "rows 12-30 of 5,000".
    parts: dict[str, str] = {}
    #: By the id of a hit that is a part of a table: how to query the whole, such as `invoices(invoice text)`.
    tables: dict[str, str] = {}
    #: By doc_id: the share of the document's text that the hits hold, 1.0 when they hold all of it.
    shares: dict[str, float] = {}
    #: The doc_ids of the documents that the question named.
    named: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Growing(Call[Wholes]):
    """A call whose record leaves out the passages that did not change. Reading the record puts them back."""

    given: tuple[Passage, ...] = ()
    #: How many of them must be in the result. With None, all.
    required: int | None = None

    def write(self, result: Wholes) -> JsonValue:
        given = {passage.id: passage for passage in self.given}
        changed = result.replace(hits=tuple(hit for hit in result.hits if hit != given.get(hit.id)))
        return {**changed.model_dump(mode="json"), "order": [hit.id for hit in result.hits]}

    def read(self, data: JsonValue) -> Wholes:
        fields: Any = data
        changed = Wholes.model_validate({name: value for name, value in fields.items() if name != "order"})
        known = {passage.id: passage for passage in (*self.given, *changed.hits)}
        hits = [known[hit_id] for hit_id in fields["order"] if hit_id in known]
        held = {given_id for hit in hits for given_id in changed.covers.get(hit.id, ())}
        # No required passage is lost, even to a record that was made for others or that a test has emptied.
        required = self.given[: self.required]
        others = [passage for passage in required if passage.id not in held and passage.id not in fields["order"]]
        covers = changed.covers | {passage.id: (passage.id,) for passage in others}
        return changed.replace(hits=(*hits, *others), covers=covers)


def wholes(
    passages: Sequence[Passage],
    *,
    question: str,
    principal: Principal,
    where: Any,
    max_bytes: int,
    required: int | None = None,
    spare_bytes: int = 0,
) -> Call[Wholes]:
    """Grow passages to whole lists, code blocks and tables, and put first the files that the question names.

    The result holds the text of every passage, or of the first `required` and as many more as fit. `max_bytes` bounds
    the total that growing may bring it to, and only what is added counts against the run's budget. The passages
    that are not required have `spare_bytes` on top of that.
    """
    spares = {} if required is None else {"required": required, "spare_bytes": spare_bytes}
    request = {"query": question, "wholes": [*map(_place, passages)], **spares}
    return _growing(request, tuple(passages), principal, where, max_bytes, question=storable(question), **spares)


def document(doc_id: str, *, principal: Principal, where: Any, max_bytes: int) -> Call[Wholes]:
    """Read a whole document as passages, or the openings of its sections. No hits if the asker may not read it."""
    return _growing({"query": doc_id, "document": doc_id}, (), principal, where, max_bytes, doc_ids=[doc_id])


def with_outline(passage: Passage, *, principal: Principal, where: Any, max_bytes: int) -> Call[Wholes]:
    """Grow one passage as `wholes` does, and add the opening of each section that stands directly under it."""
    request = {"query": "", "wholes": [_place(passage)], "outline": True}
    return _growing(request, (passage,), principal, where, max_bytes, outline=True)


def joined(passages: Sequence[Passage], *, principal: Principal, where: Any) -> Call[Wholes]:
    """Read passages that only space keeps apart as one, even across a heading. No other text is added."""
    spaces = sum(after.start - before.end for before, after in pairwise(passages))
    room = _size(passages) + 3 * spaces  # the bytes of the widest space
    request = {"query": "", "wholes": [*map(_place, passages)], "joined": True}
    return _growing(request, tuple(passages), principal, where, room, only_join=True)


def table_query(passage: Passage, query: str, *, principal: Principal, where: Any, max_bytes: int) -> Call[Passage]:
    """Run one SELECT over the whole table that `passage` is a part of.

    Raises `InvalidArguments` for a query that a model should mend, and `NotFound` when the document is gone, changed
    or closed to the asker.
    """
    place = [passage.doc_id, passage.version, passage.start]

    def perform(world: World) -> Passage:
        from cragline.knowledge.scope import scope_of  # a replay imports no index and no SQL parser
        from cragline.knowledge.wholes import read_documents
        from cragline.tools.sql.documents import run_query

        stored = None
        if database := catalogue_of(world):
            with database.read() as connection:
                found = read_documents(connection, principal, scope_of(principal, where), [passage.doc_id])
            stored = found.get(passage.doc_id)
        if stored is None or stored.version != passage.version:
            raise NotFound("That table is no longer available.")
        if passage.kind != "document" or (table := stored.structure.table_at(passage.start)) is None:
            raise InvalidArguments("That source is not a table; query one that is shown with its columns.")
        text = run_query(storable(query), table, stored.structure.tables, max_bytes)
        about = passage.model_dump(include={"doc_id", "version", "title", "uri", "metadata", "headings"})
        about["location"] = QUERIED
        return Passage(id=f"sql:{digest([place, query])[:12]}", kind="tool", text=text, start=0, end=len(text), **about)

    asked = {"table": place, "query": query, "principal": principal, "where": where, "max_bytes": max_bytes}
    return Call(
        kind="look_up",
        request={"function": TABLE_QUERY, "arguments": asked},
        returns=Passage,
        perform=in_thread(perform),
        worst=Spend(bytes=max_bytes),
        cost=lambda result: Spend(bytes=_size([result])),
        sources=lambda result: [result.doc_id],
    )


def _place(passage: Passage) -> list[str | int]:
    return [passage.id, passage.doc_id, passage.version, passage.start, passage.end]


def _growing(
    request: dict[str, Any], given: tuple[Passage, ...], principal: Principal, where: Any, max_bytes: int, **named: Any
) -> Call[Wholes]:
    def perform(world: World) -> Wholes:
        from cragline.knowledge.wholes import grow  # a replay imports no index

        if (database := catalogue_of(world)) is None:
            return Wholes(hits=given, covers={passage.id: (passage.id,) for passage in given})
        grown = grow(database, given, principal=principal, where=where, max_bytes=max_bytes, **named)
        return Wholes(
            hits=tuple(hit.passage for hit in grown.hits),
            covers={hit.passage.id: hit.covers for hit in grown.hits},
            parts={hit.passage.id: hit.part for hit in grown.hits if hit.part},
            tables=_schemas(grown.hits),
            shares=grown.shares,
            named=tuple(grown.named),
        )

    return _Growing(
        kind="search",
        request={**request, "principal": principal, "where": where, "room": max_bytes},
        returns=Wholes,
        perform=on_a_core(perform),
        worst=Spend(bytes=max(max_bytes + named.get("spare_bytes", 0) - _size(given), 0)),
        cost=lambda result: Spend(bytes=max(_size(result.hits) - _size(given), 0)),
        sources=lambda result: (*result.named, *(hit.doc_id for hit in result.hits if hit.kind == "document")),
        given=given,
        required=named.get("required"),
    )


def _schemas(hits: "Sequence[GrownHit]") -> dict[str, str]:
    """By the id of each hit that is a part of a table, how to query the whole. Each table is described once."""
    described: dict[int, str | None] = {}
    schemas = {}
    for hit in hits:
        if hit.table:
            from cragline.tools.sql.documents import schema  # most questions need no SQL parser

            table, tables = hit.table
            if id(table) not in described:
                described[id(table)] = schema(table, tables)
            if description := described[id(table)]:
                schemas[hit.passage.id] = description
    return schemas
