"""Markdown as a tree of plain elements, which the trace turns into HTML and the chat page into DOM nodes.

The tree has no link, no image and no raw HTML, so any text is safe to show.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

Span = tuple[int, int]

#: What Markdown would take for markup, and so change: a citation's marker before a bracket, `2*3*4` and `__init__`.
_LITERAL = re.compile(r"\[\d+(?:, ?\d+)*\]|(?<=[0-9A-Za-z])\*(?=[0-9A-Za-z])|(?<=\d)\*\*(?=\d)|__[a-z_]{1,40}__")
_BREAK = re.compile(r"<br ?/?>")
_MAX_DEPTH = 40
#: The parser's work, in rules tried and tokens made. A table of numbers takes about one step for a character.
_STEPS_A_CHARACTER, _LEAST_STEPS, _MOST_STEPS = 3, 1000, 60_000
#: A line that is this long, and ends in the middle of a sentence, was wrapped for an editor.
_WRAPPED_CHARACTERS = 60


@dataclass(frozen=True)
class Element:
    """An HTML element, with none of the attributes that could fetch or run anything."""

    tag: str
    children: "list[Element | str]"
    #: The first number of an ordered list.
    start: int | None = None
    #: Of a table's cell: `left`, `center` or `right`.
    align: str | None = None


Node = Element | str


class _TooMuchWork(Exception):
    """The parser has used up its steps."""


def tree(text: str, mark: Span = (0, 0), *, is_code: bool = False) -> list[Node]:
    """Parse `text`, and put the characters in the span `mark` in `mark` elements.

    With `is_code`, text that has no fence is one block of code. So is text that is too deep or costly to parse.
    """
    if is_code and not re.search(r"^[ >]*(```|~~~)", text, re.MULTILINE):
        return _verbatim(text, mark)
    head = _missing_head(text)
    try:
        tokens = _parser().parse(
            head + text, {"steps": min(_LEAST_STEPS + _STEPS_A_CHARACTER * len(text), _MOST_STEPS)}
        )
    except _TooMuchWork:
        return _verbatim(text, mark)
    if _depth(tokens) >= _MAX_DEPTH:
        return _verbatim(text, mark)
    builder = _Builder(head + text, (mark[0] + len(head), mark[1] + len(head)))
    return builder.nodes(SyntaxTreeNode(tokens).children)


def excerpt(text: str, mark: Span, around: int) -> tuple[str, Span]:
    """Cut `text` to about `around` characters on each side of `mark`, and return where the mark then is.

    A table or a block of code that is cut keeps its head or its fence.
    """
    start, end = max(mark[0] - around, 0), mark[1] + around
    before, after = "", ""
    if start:
        head = _head_above(text, start)
        start = _after_first("\n" if head else r"\s", text, start, mark[0])
        before = head or "… "
        if head and text[start - 1] != "\n":
            start = text.rfind("\n", 0, start) + 1
        if head and text.endswith(head, 0, start):
            start, before = start - len(head), ""
    if end < len(text):
        line_end = text.find("\n", end, end + around)
        end, after = (end, " …") if line_end < 0 else (line_end, "")
    shift = len(before) - start
    return before + text[start:end] + after, (mark[0] + shift, mark[1] + shift)


def _verbatim(text: str, mark: Span) -> list[Node]:
    return [Element("pre", [Element("code", list(_Builder(text, mark).marked(text, 0)))])]


def _depth(tokens: Iterable[Token]) -> int:
    """How deeply the elements nest. The parser's own limit drops text, and does not hold for emphasis."""
    depth = deepest = 0
    for token in tokens:
        depth += token.nesting
        deepest = max(deepest, depth + _depth(token.children or ()))
    return deepest


def _after_first(pattern: str, text: str, start: int, end: int) -> int:
    found = re.compile(pattern).search(text, start, end)
    return found.end() if found else start


def _head_above(text: str, at: int) -> str:
    """The fence, or the two first lines of the table, that the character `at` lies under."""
    fences = re.compile(r"^(?:```|~~~).*\n", re.MULTILINE).findall(text, 0, at)
    if len(fences) % 2:
        return str(fences[-1])
    gap = text.rfind("\n\n", 0, at)
    found = re.compile(r"^\|.*\n\|[-:| ]+\n", re.MULTILINE).search(text, max(gap, 0), at)
    return found[0] if found else ""


def _missing_head(text: str) -> str:
    """An empty head for rows that are quoted without their table's."""
    first, _, rest = text.partition("\n")
    if not re.fullmatch(r"\|.*\|", first.strip()) or re.match(r" *\|? *:?-+:? *(\||$)", rest):
        return ""
    columns = len(escapedSplit(first.strip()[1:-1]))
    return f"{'| ' * columns}|\n{'|-' * columns}|\n"


class _Builder:
    """Builds the nodes in reading order, and follows each piece of text in the source to know what is marked."""

    def __init__(self, source: str, mark: Span) -> None:
        self._source, self._mark = source, mark
        self._lines = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", source)), len(source)]
        self._at, self._block_end = 0, len(source)

    def nodes(self, parsed: Iterable[SyntaxTreeNode]) -> list[Node]:
        nodes: list[Node] = []
        for node in (node for part in parsed for node in self._nodes_of(part)):
            match nodes[-1] if nodes else None, node:
                case str(before), str(after):
                    nodes[-1] = before + after
                case Element("mark", [str(before)]), Element("mark", [str(after)]):
                    nodes[-1] = Element("mark", [before + after])
                case _:
                    nodes.append(node)
        return nodes

    def marked(self, text: str, at: int) -> Iterator[Node]:
        """The nodes for `text`, which stands at `at` in the source."""
        start, end = (min(max(bound - at, 0), len(text)) for bound in self._mark)
        parts: list[Node] = [text[:start], Element("mark", [text[start:end]]) if start < end else "", text[end:]]
        return filter(None, parts)

    def _nodes_of(self, node: SyntaxTreeNode) -> Iterator[Node]:
        if node.map:
            self._at, self._block_end = max(self._at, self._lines[node.map[0]]), self._lines[node.map[1]]
        match node.type:
            case "text":
                yield from self._text(node.content)
            case "text_special":  # an escape or an entity
                yield from self.marked(node.content, self._find(node.markup))
            case "softbreak":
                yield from self.marked(" ", self._at) if self._is_wrapped() else [Element("br", [])]
            case "code_inline":
                yield Element("code", list(self._text(node.content)))
            case "fence" | "code_block":
                yield Element("pre", [Element("code", list(self._code(node)))])
            case "link" | "image":
                yield from self.nodes(node.children)
                address = str(node.attrs.get("href", ""))
                if "://" in address and node.markup != "autolink":
                    yield f" ({address})"
            case "thead" if not any(part.content for part in node.walk() if part.type == "inline"):
                pass
            case _ if node.type == "inline" or node.hidden:
                yield from self.nodes(node.children)
            case _:
                start, align = node.attrs.get("start"), str(node.attrs.get("style", "")).partition(":")[2]
                yield Element(node.tag, self.nodes(node.children), None if start is None else int(start), align or None)

    def _code(self, node: SyntaxTreeNode) -> Iterator[Node]:
        if node.type == "fence" and node.map:
            self._at = self._lines[node.map[0] + 1]
        for number, line in enumerate(node.content.removesuffix("\n").split("\n")):
            if number:
                yield "\n"
            yield from self._text(line)

    def _text(self, text: str) -> Iterator[Node]:
        return self.marked(text, self._find(text))

    def _find(self, text: str) -> int:
        """Where `text` comes next in its block. What the parser has rewritten is taken to be at the present place."""
        found = self._source.find(text, self._at, self._block_end)
        if found < 0:
            return self._at
        self._at = found + len(text)
        return found

    def _is_wrapped(self) -> bool:
        end = self._source.find("\n", self._at)
        line = self._source[self._source.rfind("\n", 0, self._at) + 1 : end].rstrip()
        return len(line) >= _WRAPPED_CHARACTERS and line[-1] not in ".!?:]"


def _literal(state: StateInline, silent: bool) -> bool:
    if not (found := _LITERAL.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _line_break(state: StateInline, silent: bool) -> bool:
    """Read `<br>`, which is the only way to break a line in a table's cell."""
    if not (found := _BREAK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _count_step(state: StateBlock | StateInline, *_: object) -> bool:
    """A rule that matches nothing. The parser fills in short rows, so a small table can have very many cells."""
    env = state.env
    if isinstance(state, StateBlock):
        env["tokens"] = len(state.tokens)
    env["steps"] -= 1
    if env["steps"] < env["tokens"]:
        raise _TooMuchWork
    return False


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"maxNesting": _MAX_DEPTH}).disable(["reference", "text_join"])
    parser.inline.ruler.before("emphasis", "literal", _literal)
    parser.inline.ruler.before("autolink", "line_break", _line_break)
    parser.block.ruler.before("table", "step", _count_step, {"alt": ["paragraph", "blockquote", "list"]})
    parser.inline.ruler.before("text", "step", _count_step)
    parser.parse(
        "*a*", {"steps": _LEAST_STEPS}
    )  # Its rules are compiled on first use, which is not safe across threads.
    return parser
