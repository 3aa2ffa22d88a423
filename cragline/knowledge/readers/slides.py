"""PowerPoint decks: each slide's title, text, tables, charts and speaker's notes.

They are read with python-pptx, because anydoc does not say where a slide ends.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pptx import Presentation
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.group import GroupShape

from cragline.core.documents import Document
from cragline.knowledge.readers import drawings, limits, office
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.lists import numeral
from cragline.knowledge.readers.office import attribute
from cragline.knowledge.readers.tables import Cell, spread, table_of

_FURNITURE = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.DATE)
_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
#: The share of its size by which a shape may overlap its neighbour, since frames are larger than their text.
_SLACK = 0.1
_INCH = 914_400


class _Box(NamedTuple):
    shape: Any
    across: tuple[float, float]
    down: tuple[float, float]


def read(path: Path) -> Document:
    slides = Presentation(office.open_archive(path).fp).slides
    limits.at_most(len(slides), limits.PAGES, "slides")
    draft = DocumentDraft()
    for number, slide in enumerate(slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        draft.leave_section()
        draft.go_to(page=number, location=f"slide {number}")
        _slide(slide, draft)
    return draft.document()


def _slide(slide: Any, draft: DocumentDraft) -> None:
    # python-pptx passes over a shape that comes in two versions, as one with a formula does.
    for choice in list(slide.element.iterfind(".//{*}AlternateContent/{*}Choice/{*}sp")):
        choice.getparent().getparent().addprevious(choice)
    title = slide.shapes.title
    if title is not None:
        draft.heading(1, drawings.all_text(title.element))
    for shape in _in_reading_order([shape for shape in slide.shapes if shape != title]):
        _shape(shape, draft)
    if slide.element.xpath(".//p:cxnSp//*[self::a:headEnd or self::a:tailEnd][@type != 'none']"):
        draft.leave_out("the arrows in its diagrams")
    if _has_icons_on_a_table(list(slide.shapes)):
        draft.leave_out("the icons in its tables, such as ticks")
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
        draft.paragraph(drawings.all_text(notes._txBody))


def _has_icons_on_a_table(shapes: Sequence[Any]) -> bool:
    """A cell cannot hold a picture, so people lay one on top of the table."""
    tables = [_box(shape) for shape in shapes if getattr(shape, "has_table", False)]
    icons = [_box(shape) for shape in shapes if (shape.width or 0) < _INCH and not drawings.all_text(shape.element)]
    return any(
        0.9 * table.across[0] < icon.across[0] < table.across[1] / 0.9
        and table.down[0] < icon.down[0] < table.down[1] / 0.9
        for table in tables
        for icon in icons
    )


def _shape(shape: Any, draft: DocumentDraft) -> None:
    def linked(tag: str, name: str) -> bytes | None:
        link = shape.part.rels.get(attribute(shape.element.find(f".//{{*}}{tag}"), name))
        return None if link is None or link.is_external else bytes(link.target_part.blob)

    if shape.has_text_frame:
        _write_text(shape.element, draft)
    elif getattr(shape, "has_table", False):
        draft.table(table_of(spread(_cells(shape.table))))
    elif chart := linked("chart", "id"):
        drawings.write_chart(chart, draft)
    elif diagram := linked("relIds", "dm"):
        drawings.write_diagram(diagram, draft)
    elif shape.element.find(".//{*}oleObj") is not None:
        draft.leave_out("its embedded objects")
    elif picture := linked("blip", "embed"):
        draft.picture(picture)


def _write_text(element: Any, draft: DocumentDraft) -> None:
    counts: Counter[int] = Counter()
    for paragraph in drawings.paragraphs(element):
        if not (text := drawings.paragraph_text(paragraph).strip()):
            continue
        level = int(attribute(paragraph.find("{*}pPr"), "lvl", "0"))
        numbering = paragraph.find("{*}pPr/{*}buAutoNum")
        last_kept = level if numbering is not None else level - 1
        counts = Counter({above: count for above, count in counts.items() if above <= last_kept})
        if numbering is not None:
            number = int(numbering.get("startAt", 1)) + counts[level]
            text = f"{numeral(number, _NUMERALS.get(numbering.get('type', '')[:7], '1'))}. {text}"
            counts[level] += 1
        draft.paragraph(text)


def _cells(table: Any) -> Iterator[list[Cell]]:
    for row in table.rows:
        shown = (cell for cell in row.cells if not cell.is_spanned)
        yield [Cell(drawings.all_text(cell._tc), cell.span_width, cell.span_height) for cell in shown]


def _in_reading_order(shapes: Sequence[Any]) -> Iterator[Any]:
    for box in _ordered([_box(shape) for shape in shapes if _is_content(shape)]):
        yield from _in_reading_order(list(box.shape.shapes)) if isinstance(box.shape, GroupShape) else [box.shape]


def _is_content(shape: Any) -> bool:
    if attribute(shape.element.find("*/{*}cNvPr"), "hidden") in ("1", "true"):
        return False
    if shape.is_placeholder and shape.placeholder_format.type in _FURNITURE:
        return False
    is_bare = shape.has_text_frame and not drawings.all_text(shape.element)
    return not is_bare and office.local_name(shape.element) != "cxnSp"


def _box(shape: Any) -> _Box:
    def extent(start: int | None, length: int | None) -> tuple[float, float]:
        return (start or 0) + _SLACK * (length or 0), (start or 0) + (1 - _SLACK) * (length or 0)

    return _Box(shape, extent(shape.left, shape.width), extent(shape.top, shape.height))


def _ordered(boxes: list[_Box]) -> list[_Box]:
    """Columns are read one after another, between whatever spans them. Labels are read across to their values."""
    rows, columns = _parted(boxes, "down"), _parted(boxes, "across")
    if len(columns) > 1 and not _is_read_across(rows):
        parts = columns
    else:
        parts = rows if len(columns) > 1 else _joined_where_columns_go_on(rows)
    if len(parts) < 2:
        return sorted(boxes, key=lambda box: (box.down[0], box.across[0]))
    return [box for part in parts for box in _ordered(part)]


def _parted(boxes: list[_Box], axis: str) -> list[list[_Box]]:
    """The groups that gaps along one axis divide the boxes into."""
    parts: list[list[_Box]] = []
    reach = 0.0
    for box in sorted(boxes, key=lambda box: getattr(box, axis)):
        start, end = getattr(box, axis)
        if not parts or start > reach:
            parts.append([])
        reach = max(reach, end) if parts[-1] else end
        parts[-1].append(box)
    return parts


def _joined_where_columns_go_on(rows: list[list[_Box]]) -> list[list[_Box]]:
    parts = rows[:1]
    for row in rows[1:]:
        if len(_parted(parts[-1], "across")) > 1 and len(_parted(parts[-1] + row, "across")) > 1:
            parts[-1] = parts[-1] + row
        else:
            parts.append(row)
    return parts


def _is_read_across(rows: list[list[_Box]]) -> bool:
    """Whether each row is a label beside its value: it is much narrower, or ends in a colon."""
    pairs = [sorted(row, key=lambda box: box.across)[:2] for row in rows if len(row) > 1]
    return len(pairs) == len(rows) > 1 and all(_is_label(*pair) for pair in pairs)


def _is_label(label: _Box, value: _Box) -> bool:
    is_narrow = 1.5 * (label.across[1] - label.across[0]) < value.across[1] - value.across[0]
    text, beside = drawings.all_text(label.shape.element), drawings.all_text(value.shape.element)
    is_figure = beside.lstrip("$€£")[:1].isdigit() != text.lstrip("$€£")[:1].isdigit()
    return is_narrow or is_figure or (text.endswith(":") and not beside.endswith(":"))
