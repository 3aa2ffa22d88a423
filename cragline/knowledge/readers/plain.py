"""Markdown, plain text and source code: kept as written, and cited by line."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cragline.core.documents import Document, Region
from cragline.knowledge.readers import sheets
from cragline.knowledge.readers.decoding import read_text
from cragline.knowledge.readers.markdown import markdown_regions, markdown_title


def read(path: Path) -> Document:
    text = read_text(path)
    if path.suffix.lower() == ".txt" and _is_sheet(text):
        return sheets.read(path)
    return Document(
        id="", text=text, title=markdown_title(text), regions=tuple(_numbered(text, markdown_regions(text)))
    )


def read_code(path: Path) -> Document:
    text = read_text(path)
    whole = Region(start=0, end=len(text), layout="code")
    return Document(id="", text=text, title=path.name, regions=tuple(_numbered(text, [whole])))


def _is_sheet(text: str) -> bool:
    """Excel saves "Unicode Text" as .txt, with the same number of tabs in every line."""
    lines = [line for line in text.split("\n") if line]
    tabs = {line.count("\t") for line in lines}
    return len(lines) > 2 and len(tabs) == 1 and min(tabs) > 1 and any("\t" in line.strip() for line in lines)


def _numbered(text: str, regions: Iterable[Region]) -> Iterator[Region]:
    line, counted = 1, 0
    for region in regions:
        line, counted = line + text.count("\n", counted, region.start), region.start
        last = line + text.count("\n", region.start, region.end - 1)
        yield region.replace(location=f"lines {line}-{last}")
