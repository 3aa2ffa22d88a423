"""Word, OpenDocument and RTF text, through anydoc's model of a document. Tracked changes read as accepted.

By itself anydoc drops symbols and form fields, flattens raised digits, keeps hidden text and miscounts headings that a
style numbers, so the markup is rewritten first. The older `doc` format is refused, because the libraries tried cannot
leave out its deleted text.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import anydoc

from cragline.core.documents import Document
from cragline.knowledge.readers import drawings, symbols, word_markup
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.failures import Unreadable
from cragline.knowledge.readers.lists import numeral
from cragline.knowledge.readers.tables import LABELLED_CAPTION, Cell, in_one_cell, spread, table_of

_NUMERALS = {"decimal": "1", "lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_LAYOUT = {
    "left",
    "right",
    "middle",
    "begin",
    "end",
    "limits",
    "nolimits",
    "operatorname",
    "mathop",
    "underset",
    "overset",
}
#: Below every heading style, for the short bold lines that people use in their place.
_BOLD_LEVEL = 10


def read(path: Path) -> Document:
    prepared = word_markup.prepare(path)
    try:
        source = anydoc.to_document(prepared.data)
    except anydoc.EncryptedError as error:
        raise Unreadable("is encrypted; save a copy with no password") from error
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"is past a limit of its reader ({error.limit}); split it into smaller files") from error
    draft = DocumentDraft()
    _Writer(source, prepared.charts, draft).blocks(source.blocks)
    draft.leave_section()
    draft.go_to(location="header or footer")
    for line in prepared.margins:
        draft.paragraph(line)
    for what in prepared.unread:
        draft.leave_out(what, place="throughout")
    return draft.document(prepared.title)


class _Writer:
    def __init__(self, source: Any, charts: Sequence[bytes], draft: DocumentDraft) -> None:
        self._draft, self._charts = draft, charts
        self._notes = {note.id: note for note in source.notes}
        self._assets = {asset.id: asset for asset in source.assets}
        #: The notes, pictures and charts of the block that is being read, which follow it.
        self._waiting: list[Any] = []

    def blocks(self, blocks: Sequence[Any], indent: int = 0) -> None:
        for block in blocks:
            self._block(block, indent)
            self._write_waiting(indent)

    def _block(self, block: Any, indent: int) -> None:
        match block.kind:
            case "heading":
                self._draft.heading(block.level, self._text(block.content))
            case "paragraph":
                text = self._text(block.content).strip()
                if not indent and _is_label(text) and _is_bold([block]):
                    self._draft.heading(_BOLD_LEVEL, text)
                else:
                    self._draft.paragraph(text, indent=indent)
            case "list":
                self._list(block.list, indent)
            case "table":
                self._table(block.table)
            case "block_quote":
                self.blocks(block.blocks, indent)
            case "code_block":
                self._draft.code(block.text)
            case "math":
                self._draft.paragraph(_formula(block.text), indent=indent)

    def _write_waiting(self, indent: int) -> None:
        waiting, self._waiting = self._waiting, []
        for item in waiting:
            if isinstance(item, bytes):
                drawings.write_chart(item, self._draft)
            elif isinstance(item, anydoc.Note):
                self._draft.paragraph(self._flat(item.blocks), indent=indent)
            elif item.media_type.startswith("image/"):
                self._draft.picture(item.data)
            else:
                self._draft.leave_out("its embedded objects")

    def _list(self, items: Any, indent: int) -> None:
        for marker, blocks in _marked(items):
            has_text = bool(blocks) and blocks[0].kind in ("paragraph", "heading")
            if has_text and (text := self._text(blocks[0].content).strip()):
                if blocks[0].kind == "heading":
                    self._draft.heading(blocks[0].level, f"{marker} {text}".removeprefix("- "))
                else:
                    self._draft.paragraph(f"{marker} {text}", indent=indent)
            self._write_waiting(indent + 2)
            self.blocks(blocks[has_text:], indent + 2)

    def _table(self, table: Any) -> None:
        rows = _origins(table)
        if len(rows) < 2 or max(map(len, rows)) < 2:
            for cell in (cell for row in rows for cell in row):
                self.blocks(cell.blocks)
            return
        # Bold beside plain is a label beside its value, as in "Owner | Dana", and heads no column.
        is_form = [_is_bold(cell.blocks) for cell in rows[0]] == [True, False]
        marked = table.header_rows if 1 < table.header_rows < len(rows) else None
        self._draft.table(table_of(self._grid(rows), heading_rows=0 if is_form else marked))

    def _grid(self, rows: list[list[Any]]) -> list[list[str]]:
        return spread(
            [Cell(self._flat(cell.blocks) or _icon(cell.blocks), cell.col_span, cell.row_span) for cell in row]
            for row in rows
        )

    def _flat(self, blocks: Sequence[Any]) -> str:
        """Blocks on one line, as a cell or a note holds them."""
        parts = []
        for block in blocks:
            if block.kind == "table":
                parts.append(in_one_cell(self._grid(_origins(block.table))))
            elif block.kind == "list":
                items = (f"{marker} {self._flat(inner)}".removeprefix("- ") for marker, inner in _marked(block.list))
                parts.append(", ".join(filter(None, items)))
            elif block.kind == "math":
                parts.append(_formula(block.text))
            else:
                parts.append(block.text or self._text(block.content or ()) or self._flat(block.blocks or ()))
        return " ".join(" ".join(parts).split())

    def _text(self, inlines: Sequence[Any]) -> str:
        text = "".join(map(self._inline, inlines))
        self._waiting += [self._charts[int(number)] for number in word_markup.CHART.findall(text)]
        return word_markup.CHART.sub("", text)

    def _inline(self, inline: Any) -> str:
        match inline.kind:
            case "text":
                return "" if inline.style.strike else str(inline.text)
            case "link":
                return "".join(map(self._inline, inline.content))
            case "line_break":
                return "\n"
            case "math":
                return _formula(inline.text)
            case "checkbox":
                return "☑ " if inline.checked else "☐ "
            case "note_ref" if inline.note_id in self._notes:
                self._waiting.append(self._notes.pop(inline.note_id))
            case "image" if inline.source.asset_id in self._assets:
                self._waiting.append(self._assets[inline.source.asset_id])
        return ""


def _origins(table: Any) -> list[list[Any]]:
    return [[slot.cell for slot in row if slot.kind == "origin"] for row in table.grid]


def _marked(items: Any) -> Iterator[tuple[str, list[Any]]]:
    """Each item's blocks, with the bullet or number that a person sees before it."""
    for number, item in enumerate(items.items, items.start):
        own = "-" if items.marker == "bullet" else f"{numeral(number, _NUMERALS[items.marker])}."
        yield item.marker_label or own, item.blocks


def _icon(blocks: Sequence[Any]) -> str:
    """A picture that is all that a cell holds is the cell's value."""
    for picture in (inline for block in blocks for inline in block.content or () if inline.kind == "image"):
        name = picture.alt or ""
        return (len(name.split()) < 5 and symbols.icon_meaning(name)) or name or symbols.UNKNOWN
    return ""


def _is_label(text: str) -> bool:
    return 0 < len(text) <= 80 and text[-1] not in ".,;!" and not (": " in text or LABELLED_CAPTION.match(text))


def _is_bold(blocks: Sequence[Any]) -> bool:
    runs = [run for block in blocks for run in block.content or () if run.kind == "text" and run.text.strip()]
    return bool(runs) and all(run.style.bold for run in runs)


def _formula(latex: str) -> str:
    """LaTeX as one would type it on a line, such as (a+b)/2 × 5%."""
    spaced = re.sub(r"\\(times|le|ge|ne|approx|cdot|div|pm)(?![a-z]) ?", r"\\ \\\1\\ ", latex)
    spaced = re.sub(r"\\(sin|cos|tan|log|ln|exp)(?![a-z])", r" \\\1\\ ", spaced)
    named = re.sub(r"\\([A-Za-z]+)", lambda macro: macro[0] if _is_known(macro[1]) else f" {macro[1]} ", spaced)
    grouped = re.sub(r"([_^])\{((?:[^{}]|\{[^{}]*\})*)\}", r"\1\\grouped{\2}", named)
    text = _latex_reader().latex_to_text(grouped, latex_context=_latex_syntax())
    return " ".join(re.sub(r"\0(?=[^\W_])", " ", text).replace("\0", "").split())


def _is_known(macro: str) -> bool:
    """pylatexenc drops a command that it does not know, where its name would say something."""
    return macro in _LAYOUT or _latex_reader().latex_context.get_macro_spec(macro) is not None


@cache
def _latex_syntax() -> Any:
    from pylatexenc import latexwalker, macrospec

    syntax = latexwalker.get_default_latex_context_db()
    syntax.add_context_category("own", macros=[macrospec.MacroSpec("grouped", "{")], prepend=True)
    return syntax


@cache
def _latex_reader() -> Any:
    from pylatexenc import latex2text

    def parts(node: Any, l2tobj: Any) -> str:
        """A fraction, a power or an index. A null marks its end, so that what follows does not run into it."""
        texts = (l2tobj.nodelist_to_text([part]).strip(" \0") for part in node.nodeargd.argnlist)
        return "/".join(text if re.fullmatch(r"[\w.]+", text) else f"({text})" for text in texts) + "\0"

    words = {
        "atop": " over ",
        "le": "≤",
        "ge": "≥",
        "ne": "≠",
        "bigcup": "⋃",
        "bigcap": "⋂",
        "bigwedge": "⋀",
        "oiint": "∯",
        "oiiint": "∰",
    }
    macros = {"frac": parts, "grouped": parts} | words
    known = latex2text.get_default_latex_context_db()
    known.add_context_category(
        "own", macros=[latex2text.MacroTextSpec(*macro) for macro in macros.items()], prepend=True
    )
    return latex2text.LatexNodes2Text(latex_context=known)
