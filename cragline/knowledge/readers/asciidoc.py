"""AsciiDoc as Markdown, with every line keeping its number in the file."""

import csv
import re

from cragline.knowledge.readers.dialects import Rendered, in_place_of, numbered
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.tables import Cell, spread, table_of

_BLOCK = re.compile(
    r"^(?P<comment>/{4,}\n(?s:.*?)(?:^/{4,}$|\Z)|//.*)"
    r"|^(?P<rule>-{4,}|\.{4,}|```)\w*\n(?P<code>(?s:.*?))(?:^(?P=rule)$|\Z)"
    r"|^(?:\[(?P<options>[^\n]*)\] *\n)?(?P<caption>\.\S.*\n)?"
    r"(?P<mark>[|,])={3,} *\n(?P<cells>(?s:.*?))(?:^[|,]={3,} *$|\Z)"
    r"|^(?P<line>.+)",
    re.MULTILINE,
)
_CELL = re.compile(r"(?:(?<!\S)(?:(\d*)(?:\.(\d+))?([+*]))?[<^>.]{0,3}[adehlms]?)?(?<!\\)\|")
_ATTRIBUTE = re.compile(r":([\w-]+):(?: +(.*))?")
_STRUCK = re.compile(r"\[\.?line-through\](#{1,2}|\*).+?\1", re.DOTALL)


def rendered(source: str) -> Rendered:
    attributes: dict[str, str] = {}
    missing: list[tuple[str, int]] = []
    source = "\n".join(line.rstrip() for line in source.split("\n"))

    def inline(text: str) -> str:
        text = re.sub(r"\{([\w-]+)\}", lambda name: attributes.get(name[1], name[0]), _STRUCK.sub("", text))
        text = re.sub(r"(?:link:|(?=https?://))([^\s\[]{1,2000})\[([^\[\]]+)\]", r"[\2](\1)", text)
        return re.sub(r"xref:[^\s\[]+\[([^\]]*)\]|<<(?:[^,<>]*,)?([^<>]*)>>", r"\1\2", text)

    def block(found: re.Match[str]) -> str:
        if found["code"] is not None:
            return f"```\n{found['code']}```"
        if found["cells"] is not None:
            return _table(inline(found["cells"]), found["mark"], found["options"] or "", (found["caption"] or ".")[1:])
        line = found["line"] or ""
        if attribute := _ATTRIBUTE.fullmatch(line):
            attributes[attribute[1]] = attribute[2] or ""
            return ""
        if line.startswith("include::"):
            what = f"the text that it includes from {line.removeprefix('include::').partition('[')[0]}"
            missing.append((what, source.count("\n", 0, found.start()) + 1))
        return _line(inline(line))

    text, lines = numbered(_BLOCK.sub(lambda found: in_place_of(found[0], block(found)), source))
    return Rendered(text, lines, dict(attributes), missing)


def _line(line: str) -> str:
    if heading := re.fullmatch(r"(={1,6}) +(.+)", line):
        return f"{'#' * len(heading[1])} {heading[2]}"
    if item := re.fullmatch(r"(\*{1,5}|\.{1,5}) +(.+)", line):
        return f"{'  ' * (len(item[1]) - 1)}- {item[2]}"
    if box := re.fullmatch(r"\[(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]", line):
        return f"{box[1].capitalize()}:"
    if re.fullmatch(r"\[.*\]|[=*_]{4,}|--|\+|\w+::\S*\[.*\]", line.strip()):
        return ""
    return re.sub(r"^\.(?=[^\s.])", "", line)


def _table(source: str, mark: str, options: str, caption: str) -> str:
    """A row is as long as `cols` says, or else as the first line."""
    if mark == "," or "csv" in options:
        rows = [[Cell(text) for text in row] for row in csv.reader(source.splitlines())]
    else:
        columns = re.search(r'cols="?([^"\]]+)', options)
        counts = (re.match(r" *(\d{1,3})\*", column) for column in re.split("[,;]", columns[1])) if columns else ()
        width = sum(int(count[1]) if count else 1 for count in counts)
        first = sum(cell.across for cell in _cells(source.strip().partition("\n")[0]))
        rows = _rows(_cells(source), width if width > 1 else first)
    draft = DocumentDraft()
    draft.table(table_of(spread(rows), caption=caption.strip()))
    return draft.document().text.rstrip("\n")


def _cells(source: str) -> list[Cell]:
    parts = _CELL.split(source)[1:]
    cells: list[Cell] = []
    for across, down, kind, text in zip(*[iter(parts)] * 4, strict=True):
        text, count = text.replace(r"\|", "|"), min(int(across or 1), 1000)
        cells += [Cell(text)] * count if kind == "*" else [Cell(text, count, int(down or 1))]
    return cells


def _rows(cells: list[Cell], width: int) -> list[list[Cell]]:
    rows: list[list[Cell]] = [[]]
    #: How many columns are taken in each row, also by cells that hang down into it.
    taken: dict[int, int] = {}
    for cell in cells:
        if taken.get(len(rows), 0) >= width:
            rows.append([])
        rows[-1].append(cell)
        for row in range(len(rows), len(rows) + min(cell.down, 1000)):
            taken[row] = taken.get(row, 0) + cell.across
    return rows
