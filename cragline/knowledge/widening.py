"""Hits grown to the text around them, by offsets, so that no text appears twice."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Literal

from sqlalchemy import Connection, func, select

from cragline.core.documents import Passage
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Entry
from cragline.storage.tables.catalogue import chunks, documents

Widen = Literal["neighbours", "section"]

#: How many chunks a hit may gain on each side.
REACH = {"neighbours": 1, "section": 4}


def widened(
    connection: Connection, hits: Iterable[tuple[Passage, Entry]], widen: Widen, generation: str
) -> list[Passage]:
    """Better hits take their text first. One whose own text is already shown is dropped."""
    shown: list[Passage] = []
    for hit, entry in hits:
        near = _around(connection, entry, widen, generation)
        span = near and _unshown(hit, near[0].start, near[-1].end, [p for p in shown if p.doc_id == hit.doc_id])
        if span:
            text = func.substr(documents.c.text, span[0] + 1, span[1] - span[0])
            found = connection.scalar(select(text).where(documents.c.key == entry.document))
            inside = [passage for passage in near if passage.start < span[1] and passage.end > span[0]]
            shown.append(hit.replace(start=span[0], end=span[1], text=found, location=_location(inside)))
    return shown


def _around(connection: Connection, entry: Entry, widen: Widen, generation: str) -> list[Passage]:
    """Empty if the document was replaced since the search."""
    window = chunks.c.position.between(entry.position - REACH[widen], entry.position + REACH[widen])
    found = catalogue.entries(
        connection, chunks.c.document == entry.document, chunks.c.generation == generation, window
    )
    passages = [other.passage for other in sorted(found, key=lambda other: other.position)]
    if entry.passage not in passages:
        return []
    own = passages.index(entry.passage)
    before, after = (
        list(takewhile(lambda other: _joins(entry.passage, other, widen), side))
        for side in (reversed(passages[:own]), passages[own + 1 :])
    )
    return [*reversed(before), entry.passage, *after]


def _joins(hit: Passage, other: Passage, widen: Widen) -> bool:
    """A passage has one page and one table head, so it cannot run past the end of either."""
    alike = (hit.layout, hit.table_head, hit.page) == (other.layout, other.table_head, other.page)
    return alike and (widen == "neighbours" or other.headings[: len(hit.headings)] == hit.headings)


def _unshown(hit: Passage, start: int, end: int, shown: Sequence[Passage]) -> tuple[int, int] | None:
    for other in shown:
        if other.start <= hit.start:
            start = max(start, other.end)
        else:
            end = min(end, other.start)
    return (start, end) if start < min(end, hit.end) else None


def _location(passages: Sequence[Passage]) -> str | None:
    return " to ".join(dict.fromkeys(filter(None, (passages[0].location, passages[-1].location)))) or None
