"""The parts of a document that must be read whole: lists, code blocks and tables, with what introduces them."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

from cragline.core.documents import Document, Region
from cragline.core.locations import narrowed, spanning
from cragline.knowledge.chunking.prose import definitions
from cragline.knowledge.readers.markdown import Block, markdown_blocks, markdown_regions
from cragline.text.sentences import Span, sentences, trimmed

#: About the most characters that are parsed to find the blocks around one passage.
MOST_PARSED = 100_000


class TableBlock(NamedTuple):
    """One table of a document. It has a region for each page that it runs over."""

    document: Document
    regions: tuple[Region, ...]

    @property
    def span(self) -> Span:
        return self.regions[0].start, self.regions[-1].end

    def lines(self, end: int | None = None) -> list[str]:
        """Its rows, or those that begin before the offset `end`."""
        end = self.span[1] if end is None else end
        texts = (self.document.text[region.start : min(region.end, end)] for region in self.regions)
        return [line for text in texts for line in text.split("\n") if line.strip()]


class Structure:
    """A document's regions and blocks. Only the stretches that are asked about are parsed."""

    def __init__(self, document: Document) -> None:
        self.document, self.text = document, document.text
        regions = document.regions or markdown_regions(document.text)
        self.regions = [region for region in regions if self.text[region.start : region.end].strip()]
        self._starts = [region.start for region in self.regions]
        self._parsed: dict[Span, list[Block]] = {}

    def region_at(self, offset: int) -> Region:
        return self.regions[max(bisect_right(self._starts, offset) - 1, 0)]

    def by_region(self, start: int, end: int) -> Iterator[Span]:
        """The span's part in each region that it crosses, without the space around it."""
        for region in self.regions[max(bisect_right(self._starts, start) - 1, 0) : bisect_right(self._starts, end)]:
            first, last = max(start, region.start), min(end, region.end)
            if self.text[first:last].strip():
                yield trimmed(self.text, first, last)

    def location(self, start: int, end: int) -> str | None:
        """Where a person would look for the span, such as "lines 10-42"."""
        places = []
        for first, last in self.by_region(start, end):
            region = self.region_at(first)
            places.append(narrowed(region.location, self.text.count("\n", region.start, first), self.text[first:last]))
        return spanning(places[0], places[-1]) if places else None

    @cached_property
    def tables(self) -> list[TableBlock]:
        found: list[list[Region]] = []
        for before, region in zip([None, *self.regions], self.regions, strict=False):
            if before and _continues(before, region):
                found[-1].append(region)
            elif region.layout == "table":
                found.append([region])
        return [TableBlock(self.document, tuple(regions)) for regions in found]

    def table_at(self, offset: int) -> TableBlock | None:
        return next((table for table in self.tables if table.span[0] <= offset < table.span[1]), None)

    def subsections(self, end: int) -> list[Region]:
        """The first region of each section directly under the one whose own text stops at `end`."""
        above = self.region_at(end - 1)
        if self.text[end : above.end].strip():
            return []
        depth, later = len(above.headings), self.regions[bisect_right(self._starts, end - 1) :]
        under = takewhile(lambda region: region.headings[:depth] == above.headings != region.headings, later)
        return [next(regions) for _, regions in groupby(under, lambda region: region.headings[depth])]

    def growth(self, start: int, end: int) -> Iterator[Span]:
        """The spans that a passage should grow to, the most needed first. Each includes the passage."""
        if table := self.table_at(start):
            yield table.span
            return
        cut = sorted(self._cut(start, end), key=lambda block: block.end - block.start)
        yield from ((min(start, block.start), max(end, block.end)) for block in cut)
        if self.region_at(start).layout == "code":
            return
        reach = max([end, *(block.end for block in cut)])
        yield from ((start, further) for further in self._introduced(reach))
        if (lead_in := self._lead_in(start)) is not None:
            yield lead_in, end

    def part(self, start: int, end: int, beside: list[Span]) -> str | None:
        """Say how much of a table, list or code block the span holds. None if it and those `beside` it hold it all."""
        if table := self.table_at(start):
            if self.is_held(table.span, beside):
                return None
            first, last = len(table.lines(start + 1)), len(table.lines(end))
            return f"{_range('row', first, last)} of {len(table.lines()):,}"
        notes = []
        for block in self._cut(start, end):
            if not block.is_nested and not self.is_held((block.start, block.end), beside):
                offsets = max(start, block.start), min(end, block.end), block.end
                first, last, lines = (self.text.count("\n", block.start, offset) + 1 for offset in offsets)
                notes.append(f"{_range('line', first, last)} of a {block.kind} of {lines:,} lines")
        return "; ".join(notes) or None

    def is_held(self, span: Span, spans: list[Span]) -> bool:
        """Whether `spans`, which are in order, leave out nothing of `span` but space."""
        start, end = span
        for first, last in [*spans, (end, end)]:
            if start < min(first, end) and any(self.by_region(start, min(first, end))):
                return False
            start = max(start, last)
        return True

    def opening(self, region: Region, max_bytes: int) -> Span:
        """The start of a region, up to the last sentence, row or whole code block that fits."""
        text = self.text[region.start : min(region.end, region.start + max_bytes)]
        text = text.encode()[:max_bytes].decode(errors="ignore")
        if region.start + len(text) == region.end:
            return region.start, region.end
        if region.layout != "prose":
            return region.start, region.start + text.rfind("\n") + 1
        end = region.start + max((last for _, last in sentences(text)[:-1]), default=0)
        halved = [block.start for block in self._cut(region.start, end) if block.kind == "code block"]
        return region.start, max(region.start, min([end, *halved]))

    def _cut(self, start: int, end: int) -> list[Block]:
        """The lists and code blocks that the span begins or ends inside."""
        near = dict.fromkeys([*self._blocks(start), *self._blocks(end - 1)])
        wholes = (block for block in near if block.kind in ("list", "code block"))
        return [block for block in wholes if block.start < start < block.end or block.start < end < block.end]

    def _introduced(self, end: int) -> Iterator[int]:
        """The end of each block that the text up to `end` leads to.

        That is the list or code block that comes next, or a code block one paragraph on. Further code blocks follow
        while only a line parts them, as it does the same command for each system.
        """
        blocks = [block for block in self._blocks(end - 1) if not block.is_nested and block.end > end]
        if not blocks and self.text[end - 1] in ":：":
            later = self.regions[bisect_right(self._starts, end - 1) :]
            if later and later[0].headings == self.region_at(end - 1).headings:
                yield from (table.span[1] for table in self.tables if table.span[0] == later[0].start)
        if blocks and blocks[0].start < end:
            blocks.pop(0)  # the rest of the paragraph that the passage ends in
        if blocks and blocks[0].kind == "list":
            yield blocks[0].end
            return
        between: list[Block] = []
        is_first = True
        for block in blocks:
            if block.kind == "code block":
                yield block.end
                between, is_first = [], False
            elif block.kind == "paragraph" and not between and (is_first or "\n" not in self.text[slice(*block[:2])]):
                between.append(block)
            else:
                return

    def _lead_in(self, start: int) -> int | None:
        """The start of the paragraph before the list or code block that `start` is in."""
        match [block for block in self._blocks(start) if not block.is_nested and block.start <= start]:
            case [*_, Block(kind="paragraph") as lead_in, Block(kind="list" | "code block")]:
                return lead_in.start
        return None

    def _blocks(self, offset: int) -> list[Block]:
        """The blocks of the section that holds `offset`, in order."""
        region = self.region_at(offset)
        start, end = self._sections[region.start]
        if end - start > 2 * MOST_PARSED:
            middle = offset - offset % (MOST_PARSED // 2)
            start, end = max(start, middle - MOST_PARSED // 4), min(end, middle + MOST_PARSED * 3 // 4)
        if (start, end) not in self._parsed:
            found = _parsed(self.text[start:end], region.layout == "code")
            self._parsed[start, end] = [Block(start + block.start, start + block.end, *block[2:]) for block in found]
        return self._parsed[start, end]

    @cached_property
    def _sections(self) -> dict[int, Span]:
        """By a region's start, the span of its section, which may run over several pages."""
        sections: dict[int, Span] = {}
        for _, group in groupby(self.regions, lambda one: (one.layout, one.headings, one.start // MOST_PARSED)):
            regions = list(group)
            sections |= {region.start: (regions[0].start, regions[-1].end) for region in regions}
        return sections


def _continues(before: Region, region: Region) -> bool:
    """Whether a table goes on from the page before, under the same column headings."""
    columns = {one.table_head.rpartition("\n")[2] for one in (before, region)}
    is_alike = before.layout == region.layout == "table" and before.headings == region.headings and len(columns) == 1
    return is_alike and before.page != region.page


@lru_cache(maxsize=256)
def _parsed(text: str, is_code: bool) -> tuple[Block, ...]:
    """The blocks of a section. Those of code are its top-level definitions."""
    if is_code:
        return tuple(Block(start, end, "code block") for start, end in definitions(text))
    return tuple(markdown_blocks(text))


def _range(unit: str, first: int, last: int) -> str:
    return f"{unit} {first:,}" if first == last else f"{unit}s {first:,}-{last:,}"
