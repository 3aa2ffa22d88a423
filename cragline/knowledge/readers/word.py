"""Word documents, as they read with every tracked change accepted."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from cragline.core.documents import Document
from cragline.knowledge.readers import limits
from cragline.knowledge.readers.draft import Draft, joined
from cragline.knowledge.readers.tables import Cell, spread, table_of

_PARAGRAPH, _TABLE, _ROW, _CELL, _RUN, _TEXT = (qn(f"w:{name}") for name in ("p", "tbl", "tr", "tc", "r", "t"))
_BOX = qn("w:txbxContent")
_UNSEEN = {qn("w:del"), qn("w:moveFrom"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"}
_MARKS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_NOTES = {qn("w:footnoteReference"): "footnotes", qn("w:endnoteReference"): "endnotes"}
#: Below every heading style, for the short bold lines that people use in their place.
_BOLD_LEVEL = 10


def read(path: Path) -> Document:
    limits.check_office_file(path)
    with path.open("rb") as file:
        return _Reader(docx.Document(file)).document()


class _Reader:
    def __init__(self, source: Any) -> None:
        self._source = source
        self._draft = Draft()
        self._title = ""
        self._styles = {style.get(qn("w:styleId")): style for style in source.styles.element}
        self._notes = {
            (kind, note.get(qn("w:id"))): note
            for link in source.part.rels.values()
            if (kind := link.reltype.rpartition("/")[2]) in _NOTES.values()
            for note in parse_xml(link.target_part.blob)
        }

    def document(self) -> Document:
        self._blocks(self._source.element.body)
        return self._draft.document(self._title)

    def _blocks(self, parent: Any) -> None:
        for block in _within(parent, _PARAGRAPH, _TABLE):
            if block.tag == _TABLE:
                self._table(block)
            else:
                self._paragraph(block)
                for box in _within(block, _BOX):
                    self._blocks(box)
            for mark in block.iter(*_NOTES):
                if (note := self._notes.pop((_NOTES[mark.tag], mark.get(qn("w:id"))), None)) is not None:
                    self._draft.paragraph(_all_text(note))

    def _paragraph(self, paragraph: Any) -> None:
        text = _text(paragraph).strip()
        styles = list(self._styles_of(paragraph))
        name = (_setting(styles[0], "w:name") or "").lower() if styles else ""
        if not text or re.fullmatch(r"toc \d", name):
            return
        if name == "title":
            self._title = self._title or text
        if level := _level(name, [paragraph, *styles], text):
            self._draft.heading(level, text)
        elif any(_setting(part, "w:pPr/w:numPr/w:numId") not in (None, "0") for part in [paragraph, *styles]):
            self._draft.paragraph(f"- {text}")
        else:
            self._draft.paragraph(text)

    def _styles_of(self, paragraph: Any) -> Iterator[Any]:
        name, seen = _setting(paragraph, "w:pPr/w:pStyle"), set()
        while name and name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = _setting(self._styles[name], "w:basedOn")

    def _table(self, table: Any) -> None:
        rows = [list(_within(row, _CELL)) for row in _within(table, _ROW)]
        if len(rows) < 2 or max(map(len, rows)) < 2 or len(list(table.iter(_TABLE))) > 1:
            for cell in (cell for row in rows for cell in row):
                self._blocks(cell)
        else:
            # Bold beside plain is a label beside its value, as in "Owner | Dana", and heads no column.
            is_form = list(map(_is_bold, rows[0])) == [True, False]
            self._draft.table(table_of(spread(_cells(rows)), heading_rows=0 if is_form else None))


def _level(style_name: str, parts: list[Any], text: str) -> int | None:
    if named := re.fullmatch(r"heading (\d)|title", style_name):
        return int(named[1] or 1)
    outline = next(filter(None, (_setting(part, "w:pPr/w:outlineLvl") for part in parts)), "9")
    if outline != "9":
        return int(outline) + 1
    is_label = len(text) <= 80 and text[-1] not in ".,;!" and not re.search(r": \S", text)
    return _BOLD_LEVEL if is_label and _is_bold(parts[0]) else None


def _cells(rows: list[list[Any]]) -> Iterator[list[Cell]]:
    above: dict[int, str] = {}
    for row in rows:
        column = int(_setting(row[0].getparent(), "w:trPr/w:gridBefore") or 0) if row else 0
        cells = [Cell("", column)]
        for cell in row:
            if _setting(cell, "w:tcPr/w:vMerge") not in ("", "continue"):
                above[column] = _all_text(cell)
            cells.append(Cell(above.get(column, ""), int(_setting(cell, "w:tcPr/w:gridSpan") or 1)))
            column += cells[-1].across
        yield cells


def _within(parent: Any, *tags: str) -> Iterator[Any]:
    """The outermost elements with these tags, through content controls, links and insertions."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN and child.tag != _BOX:
            yield from _within(child, *tags)


def _all_text(parent: Any) -> str:
    return " ".join(_text(paragraph) for paragraph in _within(parent, _PARAGRAPH))


def _text(parent: Any) -> str:
    runs = [parent] if parent.tag == _RUN else _within(parent, _RUN)
    shown = (run for run in runs if not any(_is_on(run, mark) for mark in ("vanish", "strike", "dstrike")))
    return joined((_run_text(run), _setting(run, "w:rPr/w:vertAlign") == "superscript") for run in shown)


def _run_text(run: Any) -> str:
    return "".join((part.text or "") if part.tag == _TEXT else _MARKS.get(part.tag, "") for part in run)


def _is_on(run: Any, mark: str) -> bool:
    return _setting(run, f"w:rPr/w:{mark}") in ("", "1", "true", "on")


def _is_bold(parent: Any) -> bool:
    runs = [run for run in _within(parent, _RUN) if _text(run).strip()]
    return bool(runs) and all(_is_on(run, "b") for run in runs)


def _setting(element: Any, path: str) -> str | None:
    """The value of a property: empty when it is only switched on, None when it is absent."""
    for name in path.split("/"):
        if (element := next(element.iterchildren(qn(name)), None)) is None:
            return None
    return str(element.get(qn("w:val"), ""))
