"""Cutting a text into pieces that fit, and packing the pieces into chunks of even size."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from cragline.text.sentences import Span, trimmed

Count = Callable[[str], int]
Splitter = Callable[[str], list[Span]]

#: No token is longer, so a longer text is too big without being counted.
_MOST_CHARACTERS_A_TOKEN = 24


class Piece(NamedTuple):
    start: int
    end: int
    tokens: int
    #: How bad it is to cut before this piece, as a share of a chunk's room.
    seam: float


def after(separator: str) -> Splitter:
    """A splitter that cuts after each match of a pattern."""
    pattern = re.compile(separator)

    def split(text: str) -> list[Span]:
        cuts = [0, *(match.end() for match in pattern.finditer(text)), len(text)]
        spans = (trimmed(text, start, end) for start, end in pairwise(cuts))
        return [(start, end) for start, end in spans if start < end]

    return split


paragraphs = after(r"\n[ \t\r]*\n")
lines = after(r"\n")
clauses = after(r"[,;:]\s|[，；、：]|\n")
words = after(r"\s+|\S{16}")
characters = after(r"\S")


def fits(text: str, count: Count, room: int) -> bool:
    return len(text) <= room * _MOST_CHARACTERS_A_TOKEN and count(text) <= room


def pieces(text: str, splitters: Sequence[Splitter], count: Count, room: int) -> list[Piece]:
    """Split with the first splitter, and whatever is still too big with the next."""

    def descend(offset: int, part: str, depth: int, seam: float) -> Iterator[Piece]:
        previous = None
        for start, end in splitters[depth](part):
            if previous is not None:
                seam = depth + _seam(part[previous:start])
            piece, previous = part[start:end], end
            tokens = count(piece) if len(piece) <= room * _MOST_CHARACTERS_A_TOKEN else room + 1
            if tokens <= room or depth == len(splitters) - 1:
                yield Piece(offset + start, offset + end, min(tokens, room), seam)
            else:
                yield from descend(offset + start, piece, depth + 1, seam)

    return list(descend(0, text, 0, 0.0))


def _seam(gap: str) -> float:
    return (0.25, 0.15, 0.0)[min(gap.count("\n"), 2)]


def pack(parts: Sequence[Piece], room: int) -> list[Span]:
    """As few chunks as will hold the pieces, each cut where it is most even and the seam is best."""
    totals = [0, *accumulate(part.tokens for part in parts)]
    earliest = _earliest_cuts(totals, room)
    cuts = [0]
    for left in range(len(earliest), 1, -1):
        used = totals[cuts[-1]]
        target = used + (totals[-1] - used) / left
        choices = range(max(earliest[left - 2], cuts[-1] + 1), min(bisect_right(totals, used + room), len(parts)))
        if choices:
            cuts.append(min((abs(totals[cut] - target) + parts[cut].seam * room, cut) for cut in choices)[1])
    return [(parts[first].start, parts[last - 1].end) for first, last in pairwise([*cuts, len(parts)]) if parts]


def _earliest_cuts(totals: list[int], room: int) -> list[int]:
    """Where the last one, two, three... chunks would begin if each were filled from the end."""
    cuts = [len(totals) - 1]
    while cuts[-1] > 0:
        cuts.append(bisect_left(totals, totals[cuts[-1]] - room))
    return cuts[1:]
