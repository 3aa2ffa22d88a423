"""The structure of Markdown: which stretches are prose or tables, and under which headings."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from cragline.core.documents import Region
from cragline.knowledge.readers.tables import LABELLED_CAPTION
from cragline.text.sentences import sentences, trimmed

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

#: A longer "heading" is a paragraph that happens to be styled as one.
LONGEST_HEADING = 200

_MAY_HAVE_STRUCTURE = re.compile(r"#|\||[\r\n] {0,3}[-=]")
_LINK = re.compile(r"!?\[([^\[\]]*)\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\])")
_FRONT_MATTER = re.compile(r"---\r?\n(\w[\w-]*:.*?\n)---[ \t]*(?:\r?\n|$)", re.DOTALL)

Kind = Literal["paragraph", "list", "code block", "other"]

_KINDS: dict[str, Kind] = {
    "paragraph_open": "paragraph",
    "bullet_list_open": "list",
    "ordered_list_open": "list",
    "fence": "code block",
    "code_block": "code block",
}
#: List markers that PDFs and word processors write, and Markdown does not know.
_MARKER = re.compile(r"^( {0,3})(?:[•◦▪‣●■–]|\(\w{1,2}\)|[a-z][.)])(?= )", re.MULTILINE)
_LINE_END = re.compile(r"\r\n?|\n")


class Block(NamedTuple):
    start: int
    end: int
    kind: Kind
    #: Whether it is inside another block, as a command is inside a numbered step.
    is_nested: bool = False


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


class _Landmark(NamedTuple):
    """A heading or a table."""

    start: int
    body: int
    end: int
    #: Zero for a table.
    level: int
    label: str


def markdown_regions(text: str, outline: Outline | None = None) -> list[Region]:
    """A heading opens the prose below it. Above a table it stays only in the table's `headings`.

    `outline` is for text that goes on from other text, and is left at this one's end.
    """
    regions: list[Region] = []
    outline = outline or Outline()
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
    return with_captions_below(text, regions)


def markdown_blocks(text: str) -> Iterator[Block]:
    """The top-level blocks in order, and the code blocks within them."""
    starts = [0, *(match.end() for match in _LINE_END.finditer(text)), len(text)]
    for token in parser().parse(_MARKER.sub(r"\1-", text)):
        kind = _KINDS.get(token.type, "other")
        if token.map and (not token.level or kind == "code block"):
            yield Block(*trimmed(text, starts[token.map[0]], starts[token.map[1]]), kind, bool(token.level))


def caption(prose: str) -> str:
    """What leads in to a table: the paragraph before it, or the last sentence of a long one. Code does not."""
    last = re.split(r"\n\s*\n", prose.strip()[-1000:])[-1]
    if last.endswith(("```", "~~~")):
        return ""
    last = " ".join(_plain(last).split())
    if len(last) > LONGEST_HEADING:
        first, final = (last[slice(*span)] for span in (sentences(last)[0], sentences(last)[-1]))
        last = last if LABELLED_CAPTION.match(first) else final
    return last if len(last) <= LONGEST_HEADING else last[:LONGEST_HEADING].rsplit(" ", 1)[0]


def with_captions_below(text: str, regions: Sequence[Region]) -> list[Region]:
    """Give each table the "Table 2: ..." below it, if that is where most of this document's captions stand."""
    tables = [index for index, region in enumerate(regions) if region.layout == "table"]
    following = {
        index: text[regions[index].end : regions[index].end + 400].strip().split("\n\n")[0] for index in tables
    }
    below = {index: caption(line) for index, line in following.items() if LABELLED_CAPTION.match(line.strip("*_"))}
    if len(below) <= sum(bool(LABELLED_CAPTION.match(regions[index].table_head)) for index in tables):
        return list(regions)
    captioned, taken = list(regions), set(below.values())
    for index in tables:
        *above, headings = regions[index].table_head.split("\n")
        own = [] if " ".join(above) in taken else above
        lines = [below[index], *own] if index in below else own
        captioned[index] = regions[index].replace(table_head="\n".join([*lines, headings]))
    return captioned


def markdown_title(text: str) -> str:
    """The top-level heading that comes first."""
    first = next(_headings_and_tables(text[: _title_end(text)]), None)
    return first.label if first and first.level == 1 else ""


def _title_end(text: str) -> int:
    """Parsing is slow, so it stops at the first line that may be a top-level heading."""
    first = re.search(r"^(?:# .*|=+ *)$", text[:5000], re.MULTILINE)
    return 5000 if first and "```" in text[: first.start()] else first.end() if first else 0


def _headings_and_tables(text: str) -> Iterator[_Landmark]:
    if not _MAY_HAVE_STRUCTURE.search(text):
        return
    skipped = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    starts = [skipped, *(skipped + match.end() for match in _LINE_END.finditer(text[skipped:])), len(text)]
    tokens = parser().parse(text[skipped:])
    for index, token in enumerate(tokens):
        if token.level or not token.map:
            continue
        first, last = token.map
        if token.type == "heading_open" and 0 < len(heading := _plain(tokens[index + 1].content)) <= LONGEST_HEADING:
            yield _Landmark(starts[first], starts[last], starts[last], int(token.tag[1]), heading)
        elif token.type == "table_open" and last > first + 2:
            yield _Landmark(
                starts[first], starts[first + 2], starts[last], 0, text[starts[first] : starts[first + 1]].strip()
            )


def _plain(markup: str) -> str:
    """A heading or a caption as it renders, without its links and emphasis."""
    unlinked = _LINK.sub(r"\1", _LINK.sub(r"\1", markup[:2000]))
    unstressed = re.sub(r"(?<![\w`])([*_]{1,3})(\S(?:.*?\S)?)\1(?![\w`])", r"\2", unlinked)
    return " ".join(re.sub(r"\*\*|`|\{#[\w-]+\}", "", unstressed).split())


@cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    blocks = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "reference"])
    blocks.parse("a")  # Its rules are compiled on first use, which is not safe across threads.
    return blocks
