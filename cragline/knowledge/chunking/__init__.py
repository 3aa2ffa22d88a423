"""Documents to chunks that fit an encoder's window and keep their offsets."""

from collections.abc import Callable, Iterator
from typing import Any

from cragline.core.documents import Chunk, Document, Region
from cragline.core.sentences import Span, sentences, trimmed
from cragline.knowledge.chunking.packing import Count, characters, clauses, fits, lines, pack, pieces, words
from cragline.knowledge.readers.markdown import markdown_regions

#: In UTF-8 bytes, which follow tokens across scripts better than characters do.
_LONGEST_TITLE = 300
_LONGEST_PATH = 200


def chunk(
    document: Document,
    *,
    count_tokens: Count,
    window: int,
    strategy: str = "structure",
    embed: Callable[[list[str]], Any] | None = None,
) -> list[Chunk]:
    """Cut a document so that `count_tokens(indexed_text(document.title, chunk)) <= window` for each chunk."""
    chunks = []
    for region in document.regions or markdown_regions(document.text):
        text = document.text[region.start : region.end]
        for start, end in _cut(text, _context(document.title, region), region, count_tokens, window):
            place = {"start": region.start + start, "end": region.start + end}
            chunks.append(Chunk(**dict(region) | place, text=text[start:end]))
    return chunks


def indexed_text(title: str, chunk: Chunk) -> str:
    """What is embedded and searched: a chunk under its document's title, its headings and its table's head."""
    return _context(title, chunk) + chunk.text


def _context(title: str, region: Region) -> str:
    path = " > ".join(heading for heading in region.headings if heading != title)
    title = title.encode(errors="ignore")[:_LONGEST_TITLE].decode(errors="ignore")
    path = path.encode(errors="ignore")[-_LONGEST_PATH:].decode(errors="ignore")
    return "".join(f"{line}\n" for line in (title, path, region.table_head) if line)


def _cut(text: str, context: str, region: Region, count_tokens: Count, window: int) -> Iterator[Span]:
    if not text.strip():
        return
    if fits(context + text.strip(), count_tokens, window):
        yield trimmed(text, 0, len(text))
        return
    special = count_tokens("")
    room = max(window - count_tokens(context), window // 4)
    splitters = (sentences if region.layout == "prose" else lines, clauses, words, characters)
    yield from pack(pieces(text, splitters, lambda piece: count_tokens(piece) - special, room), room)
