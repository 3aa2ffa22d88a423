"""The ways to cut prose and code that is too long for one chunk."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from cragline.knowledge.chunking.packing import (
    Count,
    Piece,
    after,
    characters,
    clauses,
    lines,
    pack,
    paragraphs,
    pieces,
    words,
)
from cragline.knowledge.readers.markdown import markdown_blocks
from cragline.text.sentences import Span, sentences

Embed = Callable[[list[str]], Any]

_OVERLAP = 0.15
_TOPIC_CHANGES = 0.2
_MAY_HAVE_BLOCKS = re.compile(r"^(?:\W|\w{1,3}[.)] )", re.MULTILINE)

definitions = after(r"\n[ \t\r]*\n(?=[^\s})\]])")
_members = after(r"\n[ \t\r]*\n(?=(?: {1,4}|\t)[^\s})\]])")


def by_sentence(text: str, count: Count, room: int) -> list[Span]:
    return pack(_sentences(text, count, room), room)


def recursively(text: str, count: Count, room: int) -> list[Span]:
    parts = pieces(text, (paragraphs, lines, sentences, words, characters), count, room)
    return pack(_with_whole_blocks(text, parts, room), room)


def by_definition(text: str, count: Count, room: int) -> list[Span]:
    """Between top-level definitions, then between their members, by indentation, so in any language."""
    return pack(pieces(text, (definitions, _members, paragraphs, lines, words, characters), count, room), room)


def with_overlap(text: str, count: Count, room: int) -> Iterator[Span]:
    parts = pieces(text, (words, characters), count, room)
    totals = [0, *accumulate(part.tokens for part in parts)]
    first = last = 0
    while last < len(parts):
        last = bisect_right(totals, totals[first] + room) - 1
        yield parts[first].start, parts[last - 1].end
        first = min(last, max(first + 1, bisect_left(totals, totals[last] - _OVERLAP * room)))


def by_topic(text: str, count: Count, room: int, embed: Embed) -> Iterator[Span]:
    """Between the neighbouring sentences that are least alike, where that leaves a fair chunk on both sides."""
    parts = _sentences(text, count, room)
    vectors = embed([text[part.start : part.end] for part in parts])
    likeness = {cut: float(vectors[cut - 1] @ vectors[cut]) for cut in range(1, len(parts))}
    totals = [0, *accumulate(part.tokens for part in parts)]
    cuts = [0, len(parts)]
    for cut in sorted(likeness, key=likeness.__getitem__)[: max(1, int(_TOPIC_CHANGES * len(likeness)))]:
        place = bisect_left(cuts, cut)
        if min(totals[cut] - totals[cuts[place - 1]], totals[cuts[place]] - totals[cut]) >= room // 5:
            cuts.insert(place, cut)
    for first, last in pairwise(cuts):
        yield from pack(parts[first:last], room)


def _sentences(text: str, count: Count, room: int) -> Sequence[Piece]:
    return _with_whole_blocks(text, pieces(text, (sentences, clauses, words, characters), count, room), room)


def _with_whole_blocks(text: str, parts: list[Piece], room: int) -> list[Piece]:
    """Make one piece of each list and code block that fits a chunk, with the line that leads in if that fits too."""
    if not _MAY_HAVE_BLOCKS.search(text):
        return parts
    starts, totals = [part.start for part in parts], [0, *accumulate(part.tokens for part in parts)]
    kept: list[Piece] = []
    done = 0
    for block in (block for block in markdown_blocks(text) if block.kind in ("list", "code block")):
        first, last = bisect_left(starts, block.start), bisect_left(starts, block.end)
        if first < done or first == last or totals[last] - totals[first] > room:
            continue
        if first > done and totals[last] - totals[first - 1] <= room:
            lead_in = text[parts[first - 1].start : parts[first - 1].end]
            first -= lead_in.endswith((":", "：")) or lead_in.startswith("#")
        kept += [
            *parts[done:first],
            parts[first]._replace(end=parts[last - 1].end, tokens=totals[last] - totals[first]),
        ]
        done = last
    return kept + parts[done:]
