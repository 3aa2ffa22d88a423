"""The structure of Markdown: which stretches are prose or tables, and under which headings."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from cragline.core.documents import Region

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

#: A longer "heading" is a paragraph that happens to be styled as one.
LONGEST_HEADING = 200

_MAY_HAVE_STRUCTURE = re.compile(r"#|\||[\r\n] {0,3}[-=]")
_FRONT_MATTER = re.compile(r"---\r?\n(\w[\w-]*:.*?\n)---[ \t]*(?:\r?\n|$)", re.DOTALL)


class Outline:
    """The path of headings above the current place in a document."""

    def __init__(self) -> None:
        self._open: dict[int, str] = {}

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self._open.values())

    def enter(self, level: int, heading: str) -> None:
        self._open = {above: text for above, text in self._open.items() if above < level} | {level: heading}

    def nests(self, level: int) -> bool:
        return all(above < level for above in self._open)


class _Block(NamedTuple):
    start: int
    body: int
    end: int
    #: Zero for a table.
    level: int
    label: str


def markdown_regions(text: str) -> list[Region]:
    """A heading opens the prose below it. Above a table it stays only in the table's `headings`."""
    regions: list[Region] = []
    outline = Outline()
    start = body = 0
    for block in _headings_and_tables(text):
        has_prose = bool(text[body : block.start].strip())
        if has_prose or (block.level and not outline.nests(block.level)):
            regions.append(Region(start=start, end=block.start, headings=outline.path))
            start = block.start
        if block.level:
            outline.enter(block.level, block.label)
        else:
            head = f"{caption(text[body : block.start])}\n{block.label}".strip()
            regions.append(
                Region(start=block.body, end=block.end, layout="table", headings=outline.path, table_head=head)
            )
            start = block.end
        body = block.end
    if text[start:].strip():
        regions.append(Region(start=start, end=len(text), headings=outline.path))
    return regions


def caption(prose: str) -> str:
    """The last paragraph before a table, when it is short enough to be its caption."""
    last = " ".join(re.split(r"\n\s*\n", prose.strip()[-1000:])[-1].split())
    return last if len(last) <= LONGEST_HEADING else ""


def markdown_title(text: str) -> str:
    """The title in the front matter, or else the top-level heading that comes first."""
    front = _FRONT_MATTER.match(text)
    if front and (title := re.search(r"^title:(.+)", front[1], re.MULTILINE)):
        return title[1].strip().strip("\"'")
    first = next(_headings_and_tables(text[:5000]), None)
    return first.label if first and first.level == 1 else ""


def _headings_and_tables(text: str) -> Iterator[_Block]:
    if not _MAY_HAVE_STRUCTURE.search(text):
        return
    skipped = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    starts = [skipped, *(skipped + match.end() for match in re.finditer(r"\r\n?|\n", text[skipped:])), len(text)]
    tokens = _parser().parse(text[skipped:])
    for index, token in enumerate(tokens):
        if token.level or not token.map:
            continue
        first, last = token.map
        if token.type == "heading_open" and 0 < len(heading := tokens[index + 1].content) <= LONGEST_HEADING:
            yield _Block(starts[first], starts[last], starts[last], int(token.tag[1]), _plain(heading))
        elif token.type == "table_open" and last > first + 2:
            yield _Block(
                starts[first], starts[first + 2], starts[last], 0, text[starts[first] : starts[first + 1]].strip()
            )


def _plain(heading: str) -> str:
    unlinked = re.sub(r"!?\[([^\]]*)\]\([^)]*\)", r"\1", heading)
    return " ".join(re.sub(r"\*\*|`|\{#[\w-]+\}", "", unlinked).split())


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "reference"])
    parser.parse("a")  # Its rules are compiled on first use, which is not safe across threads.
    return parser
