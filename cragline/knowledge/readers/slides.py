"""PowerPoint decks: each slide's title, text, tables, charts and speaker's notes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pptx import Presentation
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.group import GroupShape

from cragline.core.documents import Document
from cragline.knowledge.readers import limits
from cragline.knowledge.readers.draft import Draft, joined
from cragline.knowledge.readers.tables import Cell, Table, spread, table_of

_FURNITURE = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.DATE)


def read(path: Path) -> Document:
    limits.check_office_file(path)
    with path.open("rb") as file:
        slides = Presentation(file).slides
    limits.at_most(len(slides), limits.PAGES, "slides")
    draft = Draft()
    for number, slide in enumerate(slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        draft.leave_section()
        draft.go_to(page=number, location=f"slide {number}")
        _slide(slide, draft)
    return draft.document()


def _slide(slide: Any, draft: Draft) -> None:
    title = slide.shapes.title
    if title is not None and title.has_text_frame:
        draft.heading(1, _all_text(title.text_frame))
    for shape in _shapes(slide.shapes):
        if shape == title or (shape.is_placeholder and shape.placeholder_format.type in _FURNITURE):
            continue
        if shape.has_text_frame:
            for paragraph in shape.text_frame.paragraphs:
                draft.paragraph(_text(paragraph))
        elif getattr(shape, "has_table", False):
            draft.table(table_of(spread(_cells(shape.table))))
        elif getattr(shape, "has_chart", False):
            for table in _chart_tables(shape.chart):
                draft.table(table)
    for link in slide.part.rels.values():
        if link.reltype.endswith("/diagramData"):
            _diagram(link.target_part.blob, draft)
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
        draft.paragraph(_all_text(notes))


def _all_text(frame: Any) -> str:
    return "\n".join(map(_text, frame.paragraphs))


def _text(paragraph: Any) -> str:
    runs = (run for run in paragraph._p.content_children if not run.xpath("a:rPr[@strike != 'noStrike']"))
    return joined((run.text, bool(run.xpath("a:rPr[@baseline > 0]"))) for run in runs)


def _shapes(shapes: Any) -> Iterator[Any]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        yield from _shapes(shape.shapes) if isinstance(shape, GroupShape) else [shape]


def _cells(table: Any) -> Iterator[list[Cell]]:
    for row in table.rows:
        shown = (cell for cell in row.cells if not cell.is_spanned)
        yield [Cell(_all_text(cell.text_frame), cell.span_width, cell.span_height) for cell in shown]


def _chart_tables(chart: Any) -> Iterator[Table]:
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    try:
        plots = list(chart.plots)
    except ValueError:  # python-pptx does not know 3-D and stock charts, and the rest of the deck is still good.
        return
    for plot in plots:
        series = list(plot.series)
        columns = [["" if value is None else f"{value:.15g}" for value in one.values] for one in series]
        rows = list(zip(map(str, plot.categories), *columns, strict=False))
        yield Table(["", *(one.name for one in series)], rows, title)


def _diagram(data: bytes, draft: Draft) -> None:
    from pptx.oxml import parse_xml
    from pptx.oxml.ns import qn

    for paragraph in parse_xml(data).iter(qn("a:p")):
        draft.paragraph("".join(run.text or "" for run in paragraph.iter(qn("a:t"))))
