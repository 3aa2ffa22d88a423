"""Markdown as documentation sites write it, turned into the plain Markdown that it renders as.

Front matter, comments and struck-out text go. Templates' tags, components, admonitions, tabs and HTML give their text.
Code stays as written, and every line keeps its number in the file.
"""

import html
import re
import tomllib
from bisect import bisect
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import yaml

from cragline.knowledge.readers.draft import DocumentDraft, raised_text
from cragline.knowledge.readers.markdown import parser

#: A line break that the file does not have. `decoding.clean` leaves none in any text.
ADDED_BREAK = "\x0b"

_FRONT_MATTER = re.compile(
    r"\s*(?:---[ \t]*\n(?P<yaml>(?:.*\n)*?)(?:---|\.\.\.)|\+\+\+\n(?P<toml>(?:.*\n)*?)\+\+\+)[ \t]*(?:\n|$)"
)
_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+\.) +)?(`{3,}(?!.*`)|~{3,}(?!.*~~))")
_INDENTED_BOX = re.compile(
    r'(?P<indent> *)(?:(?:!!!|\?\?\?\+?) +(?P<kind>[\w-]+)[\w -]*?|===[!+]*)(?: +"(?P<title>.*)")? *'
)
_FENCED_BOX = re.compile(r" *:{3,} *\{?\.?(?P<kind>[\w-]*)\}?(?:\[(?P<label>.*)\]|\{.*\}| +(?P<title>.*?))? *")
_ALERT = re.compile(r"(?<=> )\[!(\w+)\][-+]? *")
_COMPONENT_LINE = re.compile(r"( *)<(/?)[A-Z][\w.]*(?:\s.*)?(?<!/)> *")
_BLOCK_TAGS = "table|ul|ol|dl|pre|h[1-6]"
_TAGS = set(
    "a abbr article aside b big blockquote br center cite code col dd details div dt em figcaption figure font footer "
    "header hr i iframe img input ins kbd li main mark nav p picture q samp section small source span strong sub "
    "summary sup tt u var video wbr".split()
)
_ATTRIBUTES = r"""(?:\s+(?:[^<>"'{}]|"[^"]*"|'[^']*'|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})*+)?"""
_IN_PARAGRAPH = r"(?:[^\n]|\n(?![ \t]*\n))"
_TOKENS = {
    "code": r"^[ \t>]*(?:(?:[-*+]|\d+\.) +)?(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+(?![^\n]*~~))"
    r"(?s:.*?)(?:\n[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)"
    rf"|(?<!`)(?P<ticks>`++){_IN_PARAGRAPH}{{1,2000}}?(?<!`)(?P=ticks)(?!`)|\$\$(?s:.{{1,2000}}?)\$\$",
    "escape": r"\\[!-/:-@\[-`{-~]",
    "unseen": r"<!--(?s:.*?)(?:-->|\Z)|\{/\*(?s:.*?)\*/\}|^\[(?://|comment)\]: *(?:#|<>).*"
    r"|\{%-? *comment *-?%\}(?s:.*?)(?:\{%-? *endcomment *-?%\}|\Z)|\{:[ .#:][^{}\n]*\}|(?<= )\{ *[#.][\w-][^{}\n]*\}$"
    rf"|~~(?=\S)(?:(?!~~){_IN_PARAGRAPH}){{1,5000}}+(?<=\S)~~",
    "raw": r"\{%-? *raw *-?%\}(?P<verbatim>(?s:.*?))(?:\{%-? *endraw *-?%\}|\Z)",
    "listing": r"\{(?:%-?|\{<) *highlight\b[^\n]*?(?:%|>\})\}(?P<listed>(?s:.*?))"
    r"(?:\{(?:%-? *end|\{< */)highlight *(?:-?%|>\})\}|\Z)",
    "template": r"\{(?:%-?|\{[<%])\s*(?P<name>/?[\w./-]+)(?P<arguments>(?s:(?!\{%).){0,2000}?)(?:-?%\}\}?|>\}\})",
    "variable": r"\{\{-? *(?P<expression>[^{}\n]{1,200}?) *-?\}\}",
    "tag": rf"<(?P<closing>/?)(?P<element>[A-Za-z][\w.]*)(?P<attributes>{_ATTRIBUTES})(?P<empty>/?)>",
    "entity": r"&(?:\w{2,8}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});",
}
_ANY_TOKEN = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _TOKENS.items())
#: Looking for a token's first character before trying each kind halves the time.
_TOKEN = re.compile(rf"(?=^|[`$\\<{{~&])(?:{_ANY_TOKEN})", re.MULTILINE)
_MODULE_LINES = re.compile(
    r"""^(?:import (?:[\w{*][^\n]* from )?["'][^\n]*|(?:import \{$|export (?:const|default|function) ).*(?:\n.+)*)""",
    re.MULTILINE,
)
_TITLE = re.compile(
    r"""\b(?:title|label|heading|header|summary|caption|tab|name|value)[=:] ?\{?(?:"([^"]*)"|'([^']*)')"""
)
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")
_CONTROL_TAGS = set("if elsif elif else unless case when for assign capture set cycle break continue liquid".split())
_BOXES = {"note", "tip", "info", "warning", "caution", "danger", "important"}


class Rendered(NamedTuple):
    text: str
    #: For each line of the text, its number in the file.
    lines: list[int]
    front_matter: dict[str, Any]
    #: What the site would fill in, each with its line.
    missing: list[tuple[str, int]]


def rendered(source: str, *, is_mdx: bool = False) -> Rendered:
    front_matter, start = _front_matter(source)
    body = "\n" * source.count("\n", 0, start) + source[start:]
    inline = _Inline(_without_boxes(body), front_matter, is_mdx)
    return Rendered(*numbered(inline.text()), front_matter, inline.missing)


def numbered(marked: str) -> tuple[str, list[int]]:
    """Text with added breaks as plain text without leading empty lines, and each line's number in the file."""
    body = marked.lstrip("\n")
    breaks = (mark == "\n" for mark in re.findall(f"[\n{ADDED_BREAK}]", body))
    return body.replace(ADDED_BREAK, "\n"), list(accumulate(breaks, initial=1 + len(marked) - len(body)))


def in_place_of(source: str, text: str) -> str:
    """`text` with as many of the file's line breaks as the `source` that it replaces."""
    missing = source.count("\n") - text.count("\n")
    return text + "\n" * missing if missing >= 0 else text.replace("\n", ADDED_BREAK) + "\n" * source.count("\n")


def _front_matter(source: str) -> tuple[dict[str, Any], int]:
    """The fields, and where the text begins. Text between two rules is no front matter."""
    if not (found := _FRONT_MATTER.match(source)):
        return {}, 0
    block = found["yaml"] or found["toml"] or ""
    try:
        if found["toml"] is not None:
            return tomllib.loads(block), found.end()
        # A few aliases can stand for more values than fit in memory.
        has_aliases = "*" in block and any(isinstance(token, yaml.AliasToken) for token in yaml.scan(block))
        fields = None if has_aliases else yaml.safe_load(block)
    except (yaml.YAMLError, ValueError, RecursionError):
        fields = None
    if isinstance(fields, dict):
        return {str(name): value for name, value in fields.items()}, found.end()
    if not block.strip() or re.match(r"[\w-]+ ?[:=]", block):
        lines = re.findall(r"^([\w-]+) ?[:=] *(\S.*)", block, re.MULTILINE)
        return {name: value.strip("\"' ") for name, value in lines}, found.end()
    return {}, 0


def _without_boxes(text: str) -> str:
    """An admonition or a tab becomes its label and its content. What is indented within one is no code."""
    if not any(mark in text for mark in ("!!!", "???", "===", ":::", "[!", "</")):
        return text
    lines: list[str] = []
    #: For each open box, the indent of its opening line, and by how much its content is indented beyond that.
    boxes: list[list[int]] = []
    fence = ""
    for written in text.split("\n"):
        depth = len(written) - len(written.lstrip(" "))
        if written.strip() and not fence:
            boxes = [[indent, more or min(depth - indent, 4)] for indent, more in boxes if indent < depth]
        line = written[min(depth, sum(more for _, more in boxes)) :]
        opened = _FENCE.match(line)
        if fence:
            fence = "" if line.strip(" \t>").startswith(fence) and not line.strip(" \t>`~") else fence
        elif opened:
            fence = opened[1]
        elif (box := _INDENTED_BOX.fullmatch(line)) and (box["kind"] or box["title"]):
            boxes.append([depth, 0])
            line = box["indent"] + _label(box["kind"], box["title"])
        elif box := _FENCED_BOX.fullmatch(line):
            line = _label(box["kind"], box["label"] or box["title"])
        elif (component := _COMPONENT_LINE.fullmatch(line)) and not component[2]:
            boxes.append([depth, 0])
        else:
            line = _ALERT.sub(lambda alert: f"{_label(alert[1], None)} ", line)
        lines.append(line)
    return "\n".join(lines)


def _without_module_lines(source: str) -> str:
    """MDX's imports and exports, but not those in its code blocks."""
    fences = [fence.start() for fence in re.finditer(r"^ *(?:```|~~~)", source, re.MULTILINE)]
    return _MODULE_LINES.sub(
        lambda found: found[0] if bisect(fences, found.start()) % 2 else in_place_of(found[0], ""), source
    )


def _label(kind: str | None, title: str | None) -> str:
    words = [kind.capitalize()] if kind and (not title or kind.lower() in _BOXES) else []
    return ": ".join([*words, title] if title else words).rstrip(":") + ":" if words or title else ""


class _Inline:
    """One pass over the text, in which whatever begins first wins, so that markup within code stays."""

    def __init__(self, source: str, front_matter: dict[str, Any], is_mdx: bool) -> None:
        self._source = _without_module_lines(source) if is_mdx or "@theme/" in source else source
        self._front_matter, self._is_mdx = front_matter, is_mdx
        self._closed = set(re.findall(r"</([A-Za-z][\w.]*)>", source))
        self._enclosing = set(re.findall(r"[%<]-? *(?:end|/ ?)([\w.-]+)", source))
        #: By an element's name, where each one ends, by where it starts.
        self._ends: dict[str, dict[int, int]] = {}
        self._links: list[str] = []
        self._line = 1
        self.missing: list[tuple[str, int]] = []

    def text(self) -> str:
        source, parts, done = self._source, [], 0
        while token := _TOKEN.search(source, done):
            self._line += source.count("\n", done, token.start())
            is_code = token.lastgroup != "code" and self._is_in_indented_code(token)
            text, end = (token[0], token.end()) if is_code else self._replacement(token)
            parts += [source[done : token.start()], in_place_of(source[token.start() : end], text)]
            self._line += source.count("\n", token.start(), end)
            done = end
        return "".join([*parts, source[done:]])

    def _is_in_indented_code(self, token: re.Match[str]) -> bool:
        line_start = self._source.rfind("\n", 0, token.start()) + 1
        is_indented = self._source.startswith(("    ", "\t"), line_start)
        return is_indented and not self._is_mdx and self._line in self._indented_code

    @cached_property
    def _indented_code(self) -> set[int]:
        blocks = (token.map for token in parser().parse(self._source) if token.type == "code_block" and token.map)
        return {line + 1 for first, last in blocks for line in range(first, last)}

    def _replacement(self, token: re.Match[str]) -> tuple[str, int]:
        """What a token renders as, and where it ends."""
        match token.lastgroup:
            case "unseen":
                text = ""
            case "escape":
                text = token[0][1] if token[0][1] in "_()&$%!@/:\"'{}" else token[0]
            case "raw":
                text = token["verbatim"]
            case "listing":
                text = "```\n" + token["listed"].strip("\n") + "\n```"
            case "template":
                text = self._template(token)
            case "variable":
                text = self._variable(token)
            case "entity":
                text = html.unescape(token[0]).replace("\xa0", " ").replace("|", r"\|").replace("\n", " ")
            case "tag":
                return self._tag(token)
            case _:
                text = re.sub(r"\{%-? *(?:end)?raw *-?%\}", "", token[0])
        return text, token.end()

    def _template(self, token: re.Match[str]) -> str:
        """A tag of Liquid, Jinja or Hugo gives its label if it encloses text, and otherwise its last argument."""
        name, arguments = token["name"], token["arguments"]
        quoted = ["".join(text) for text in _QUOTED.findall(arguments)]
        if name in _CONTROL_TAGS or name.startswith(("end", "/")):
            return ""
        if name.startswith(("include", "render")):
            self.missing.append(
                (f"the text that it includes from {(quoted or arguments.split() or [name])[0]}", self._line)
            )
            texts = re.findall(
                r"""\b(?:content|text|body|message|title|heading)[=:] ?(?:"([^"]*)"|'([^']*)')""", arguments
            )
            return " ".join(map("".join, texts))
        if name in self._enclosing:
            title = _title(arguments) or (quoted[0] if quoted and "=" not in arguments else "")
            return _label(name if name in _BOXES else None, title)
        if name in ("image", "img", "figure"):
            return _title(arguments)
        return _title(arguments) or (quoted[-1] if quoted else arguments.strip())

    def _variable(self, token: re.Match[str]) -> str:
        expression = token["expression"].partition("|")[0].strip()
        if literal := _QUOTED.fullmatch(expression):
            return literal[1] or literal[2] or ""
        value: Any = self._front_matter
        for name in re.sub(r"^(?:page|\$frontmatter)\.", "", expression).split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None and not isinstance(value, dict | list):
            return str(value)
        if expression in ("site.baseurl", "site.url"):
            return ""
        if expression.startswith(("site.", "page.", "include.")):
            self.missing.append(("the values of its site's variables", self._line))
        return token[0]

    def _tag(self, token: re.Match[str]) -> tuple[str, int]:
        """A tag that is no HTML and is never closed, such as <name> in a command, is text."""
        written, attributes = token["element"], token["attributes"]
        name = (
            written.lower() if written.isupper() and written.lower() in _TAGS and written in self._closed else written
        )
        is_empty = bool(token["empty"]) or attributes.endswith("/")
        is_struck = name in ("del", "s", "strike", "script", "style") or re.search(
            r"line-through|display: *none", attributes
        )
        if (is_struck or re.fullmatch(_BLOCK_TAGS, name)) and not token["closing"] and (end := self._end_of(token)):
            return "" if is_struck else self._block(self._source[token.start() : end]), end
        if name[0].isupper() and (is_empty or self._is_mdx or name in self._closed):
            text = "" if token["closing"] else _label(name if name.lower() in _BOXES else None, _title(attributes))
            return f"{text} " if text else "", token.end()
        return self._inline_tag(name, token) if name in _TAGS else token[0], token.end()

    def _inline_tag(self, name: str, token: re.Match[str]) -> str:
        attributes = token["attributes"]
        if name == "a" and token["closing"]:
            return self._links.pop() if self._links else ""
        if name == "a":
            address = re.search(r"""href=["']([^"'{}\s]+)["']""", attributes)
            self._links.append(f"]({address[1]})" if address else "")
            return "[" if address else ""
        if name == "sup" and not token["closing"]:
            following = self._source[token.end() : token.end() + 2]
            return raised_text(following).removesuffix(following)
        if name == "input" and "checkbox" in attributes:
            return "☑" if "checked" in attributes else "☐"
        if name == "img" and self._source[self._source.rfind("\n", 0, token.start()) + 1] == "|":
            return self._block(f"<table><td>{token[0]}</td></table>").strip()
        if name == "summary" and token["closing"]:
            return ADDED_BREAK
        return "`" if name in ("code", "kbd") else " " if name == "br" else ""

    def _end_of(self, opening: re.Match[str]) -> int | None:
        if (name := opening["element"]) not in self._ends:
            self._ends[name], starts = {}, []
            for tag in re.finditer(rf"<(/?){re.escape(name)}\b[^<>]*>", self._source):
                if not tag[1]:
                    starts.append(tag.start())
                elif starts:
                    self._ends[name][starts.pop()] = tag.end()
        return self._ends[name].get(opening.start())

    def _block(self, markup: str) -> str:
        from cragline.knowledge.readers.html import write_fragment

        draft = DocumentDraft()
        write_fragment(re.sub(r"~~.+?~~|\{%.*?%\}", "", markup), draft)
        text = draft.document().text.strip()
        if markup.startswith(("<ul", "<ol")) and "\n" not in markup:  # as in a table's cell
            return ", ".join(line.strip().removeprefix("- ") for line in text.split("\n") if line)
        return f"{ADDED_BREAK}{text}{ADDED_BREAK}" if markup.startswith("<table") else text


def _title(attributes: str) -> str:
    """The text that a tag shows. A `name` or `value` counts only where it has no other."""
    found = sorted(_TITLE.finditer(attributes), key=lambda title: title[0].startswith(("name", "value")))
    return (found[0][1] or found[0][2] or "") if found else ""
