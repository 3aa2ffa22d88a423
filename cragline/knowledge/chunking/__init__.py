"""Documents to chunks that fit an encoder's window and keep their offsets."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from cragline.core.documents import Chunk, Document, Passage, Region
from cragline.core.errors import UsageError
from cragline.core.locations import narrowed
from cragline.knowledge.chunking import prose
from cragline.knowledge.chunking.packing import Count, fits
from cragline.knowledge.chunking.rows import Part, by_row
from cragline.knowledge.readers.markdown import markdown_regions
from cragline.text.sentences import Span, trimmed

STRATEGIES = ("structure", "recursive", "fixed", "semantic", "code")

_Cutter = Callable[[str, Count, int], Iterable[Span]]

#: In UTF-8 bytes, which follow tokens across scripts better than characters do.
_LONGEST_TITLE = 300
_LONGEST_PATH = 200


def chunk(
    document: Document,
    *,
    count_tokens: Count,
    window: int,
    strategy: str = "structure",
    embed: prose.Embed | None = None,
) -> list[Chunk]:
    """Cut a document so that each chunk's `indexed_text` fits the window.

    No strategy crosses a region or parts a row from its headings. `embed` gives unit vectors, for `semantic`.
    """
    cutter = _cutter(strategy, embed)
    special = count_tokens("")

    def count(text: str) -> int:
        return count_tokens(text) - special

    chunks: list[Chunk] = []
    for region in document.regions or markdown_regions(document.text):
        text = document.text[region.start : region.end]
        room = max(window - count_tokens(_context(document.title, region)), window // 4, 1)
        if region.layout == "table":
            parts: Iterable[Part] = by_row(text, region.table_head, count, room)
        elif fits(text.strip(), count, room):
            parts = [(*trimmed(text, 0, len(text)), "")] if text.strip() else []
        else:
            cut = prose.by_definition if region.layout == "code" and strategy == "structure" else cutter
            parts = ((start, end, "") for start, end in cut(text, count, room))
        chunks += _chunks(region, text, parts)
    return chunks


def indexed_text(title: str, chunk: Chunk) -> str:
    """What is embedded and searched: a chunk under its document's title, its headings and its table's head."""
    return _context(title, chunk) + (f"{chunk.table_head}\n" if chunk.table_head else "") + chunk.text


def ranked_text(passage: Passage) -> str:
    """What a reranker reads."""
    return (f"{passage.context}\n" if passage.context else "") + indexed_text(passage.title, passage)


def _cutter(strategy: str, embed: prose.Embed | None) -> _Cutter:
    match strategy:
        case "structure":
            return prose.by_sentence
        case "recursive":
            return prose.recursively
        case "fixed":
            return prose.with_overlap
        case "code":
            return prose.by_definition
        case "semantic" if embed:
            return partial(prose.by_topic, embed=embed)
        case "semantic":
            raise UsageError("Semantic chunking compares sentences, so pass it an `embed` function.")
    raise UsageError(f"There is no chunking strategy {strategy!r}; choose one of {', '.join(STRATEGIES)}.")


def _context(title: str, region: Region) -> str:
    path = " > ".join(heading for heading in region.headings if heading != title)
    title = title.encode(errors="ignore")[:_LONGEST_TITLE].decode(errors="ignore")
    path = path.encode(errors="ignore")[-_LONGEST_PATH:].decode(errors="ignore")
    return "".join(f"{line}\n" for line in (title, path) if line)


def _chunks(region: Region, text: str, parts: Iterable[Part]) -> Iterator[Chunk]:
    """A region's range of lines or rows is narrowed to each chunk's own."""
    lines_above = counted = 0
    for start, end, head in parts:
        own = {"start": region.start + start, "end": region.start + end, "table_head": head, "text": text[start:end]}
        lines_above, counted = lines_above + text.count("\n", counted, start), start
        own["location"] = narrowed(region.location, lines_above, text[start:end])
        yield Chunk.model_validate(dict(region) | own)
