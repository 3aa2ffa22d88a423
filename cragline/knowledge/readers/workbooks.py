"""The visible sheets of xlsx, xls and ods files, with each cell as it is shown. Struck-out text is left out.

python-calamine is not used because it gives no formats, so 25% would read as 0.25. anydoc and kreuzberg keep struck-out
cells.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from cragline.knowledge.readers import drawings, limits, office, symbols
from cragline.knowledge.readers.draft import joined
from cragline.knowledge.readers.failures import Unreadable
from cragline.knowledge.readers.office import OpenDocumentStyles, attribute, local_name

_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3}[1-9]\d{0,6}:[A-Z]{1,3}[1-9]\d{0,6})["']""")
_INLINE_RUNS = re.compile(rb'<c r="([A-Z]+\d+)"[^>]*>(<is><r>.*?</is>)', re.DOTALL)
_UNCALCULATED = re.compile(
    rb"""<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"""
)
#: As in `0.00 "kg"` and `[$CHF] 0.00`. After a comma, as in `0,"K"`, a word names a scale that the value lacks.
_UNIT_WORD = re.compile(r'[0#][\\ ]*" ?([^\W\d_]{1,4})"|\[\$([^\W\d_]{2,4})[-\]]')


class Merge(NamedTuple):
    rows: range
    columns: range


@dataclass
class Sheet:
    name: str
    grid: list[list[str]] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    #: The rows whose text is all bold.
    bold: set[int] = field(default_factory=set)
    text_boxes: list[str] = field(default_factory=list)
    charts: list[bytes] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    #: Cells such as "B4" whose formula has no saved result.
    uncalculated: list[str] = field(default_factory=list)
    has_unread_drawings: bool = False

    def add_row(self, cells: list[tuple[str, bool]]) -> None:
        """Each cell comes with whether it is bold."""
        if {is_bold for text, is_bold in cells if text} == {True}:
            self.bold.add(len(self.grid))
        self.grid.append([text for text, _ in cells])


def visible_sheets(path: Path) -> list[Sheet]:
    with path.open("rb") as file:
        is_binary = path.suffix.lower() == ".xls" and file.read(2) != b"PK"
    if is_binary:
        return list(_binary_sheets(path))
    archive = office.open_archive(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no text
        return list(_open_document_sheets(archive) if "content.xml" in archive.NameToInfo else _excel_sheets(archive))


def _excel_sheets(archive: ZipFile) -> Iterator[Sheet]:
    from openpyxl import load_workbook
    from openpyxl.cell.rich_text import CellRichText
    from openpyxl.utils import range_boundaries

    size = 0
    file: Any = archive.fp
    with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False, rich_text=True)) as book:
        sources: list[Any] = [source for source in book.worksheets if source.sheet_state == "visible"]
        styles: dict[int, _Style] = {}
        for source in sources:
            source.reset_dimensions()  # Many programs declare a wrong size.
            sheet = Sheet(source.title)
            # openpyxl tells of merges, drawings and a cell's own runs only when it holds the workbook in memory.
            markup = archive.read(source._worksheet_path)
            runs = {
                name.decode(): CellRichText.from_tree(office.parse(text)) for name, text in _INLINE_RUNS.findall(markup)
            }
            for row in source.iter_rows():
                limits.at_most(size := size + max(len(row), 1), limits.CELLS, "cells")
                sheet.add_row([_excel_cell(cell, styles, runs) for cell in row])
            for cells in _MERGED.findall(markup):
                left, top, right, bottom = (edge or 1 for edge in range_boundaries(cells.decode()))
                sheet.merges.append(Merge(range(top - 1, bottom), range(left - 1, right)))
            sheet.uncalculated = [name.decode() for name in _UNCALCULATED.findall(markup)] if b"<f" in markup else []
            for drawing in office.linked(archive, source._worksheet_path, "drawing"):
                _add_drawing(sheet, archive, drawing, [one.title for one in sources])
            yield sheet


class _Style(NamedTuple):
    number_format: str = ""
    symbol_font: str | None = None
    is_bold: bool = False
    is_struck: bool = False


def _excel_cell(cell: Any, styles: dict[int, _Style], own_runs: dict[str, Any]) -> tuple[str, bool]:
    if (value := cell.value) is None:
        return "", False
    if (style := styles.get(cell._style_id)) is None:
        font = cell.font
        style = _Style(cell.number_format or "", symbols.font_of(font.name), bool(font.b), bool(font.strike))
        styles[cell._style_id] = style
    value = own_runs.get(cell.coordinate, value) if own_runs else value
    if isinstance(value, list):  # Runs of text, each with a font of its own or else the cell's.
        runs = [(str(run), getattr(run, "font", None)) for run in value]
        value = joined(
            (symbols.shown(text, font and font.rFont), font is not None and font.vertAlign == "superscript")
            for text, font in runs
            if not (font.strike if font else style.is_struck)
        )
        style = _Style(is_bold=style.is_bold)
    return _shown(value, style), style.is_bold


def _add_drawing(sheet: Sheet, archive: ZipFile, part: str, visible: list[str]) -> None:
    """A chart of cells that are read anyway gives only its title."""
    sheet.text_boxes += map(drawings.all_text, office.parse(archive.read(part)).iter("{*}txBody"))
    sheet.pictures += map(archive.read, office.linked(archive, part, "image"))
    for diagram in office.linked(archive, part, "diagramData"):
        sheet.text_boxes.append(drawings.all_text(office.parse(archive.read(diagram))))
    for data in map(archive.read, office.linked(archive, part, "chart")):
        chart = office.parse(data)
        sources = {(cells.text or "").rpartition("!")[0].strip("('") for cells in chart.iter("{*}f")}
        if sources and sources <= set(visible):
            sheet.text_boxes.append(drawings.all_text(chart.find("{*}chart/{*}title")))
        else:
            sheet.charts.append(data)


def _binary_sheets(path: Path) -> Iterator[Sheet]:
    import xlrd

    data = path.read_bytes()
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable("is encrypted; save a copy with no password") from error
        raise
    styles = []
    for style in book.xf_list:
        font, number_format = book.font_list[style.font_index], book.format_map.get(style.format_key)
        code = number_format and number_format.format_str
        styles.append(_Style(code or "", symbols.font_of(font.name), font.weight >= 700, bool(font.struck_out)))
    size = 0
    for source in (source for source in book.sheets() if not source.visibility):
        sheet = Sheet(source.name, has_unread_drawings=_has_drawings(book, source, data))
        for row in range(source.nrows):
            limits.at_most(size := size + source.row_len(row), limits.CELLS, "cells")
            sheet.add_row([_binary_cell(source, row, column, styles) for column in range(source.row_len(row))])
        sheet.merges = [Merge(range(*edges[:2]), range(*edges[2:])) for edges in source.merged_cells]
        yield sheet


def _has_drawings(book: Any, source: Any, data: bytes) -> bool:
    """xlrd reads no drawings, but the sheet's records tell whether it has a chart, a text box or a picture."""
    from xlrd.compdoc import CompDoc

    stream = CompDoc(data, logfile=io.StringIO()).get_named_stream("Workbook") if data[:2] == b"\xd0\xcf" else None
    start, end = [*book._sh_abs_posn, None][source.number : source.number + 2]
    return bool(
        stream and re.search(rb"\x5d\x00..\x15\x00\x12\x00[\x02\x03\x05\x06\x08\x1e]\x00", stream[start:end], re.DOTALL)
    )


def _binary_cell(source: Any, row: int, column: int, styles: list[_Style]) -> tuple[str, bool]:
    import xlrd

    cell = source.cell(row, column)
    value, style = cell.value, styles[cell.xf_index]
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= value < 2_958_466:
        moment = xlrd.xldate_as_datetime(value, source.book.datemode)
        value = timedelta(days=value) if "[h" in style.number_format.lower() else moment.time() if value < 1 else moment
    elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
        value = bool(value)
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code.get(value, "")
    elif changes := source.rich_text_runlist_map.get((row, column)):
        starts = [0, *(start for start, _ in changes), len(value)]
        fonts = [source.book.xf_list[cell.xf_index].font_index, *(font for _, font in changes)]
        runs = [(value[starts[at] : starts[at + 1]], source.book.font_list[font]) for at, font in enumerate(fonts)]
        value = joined(
            (symbols.shown(text, font.name), font.escapement == 1) for text, font in runs if not font.struck_out
        )
        style = _Style(is_bold=style.is_bold)
    return _shown(value, style), style.is_bold


def _open_document_sheets(archive: ZipFile) -> Iterator[Sheet]:
    roots = [office.parse(archive.read(name)) for name in ("styles.xml", "content.xml") if name in archive.NameToInfo]
    styles, size = OpenDocumentStyles(*roots), 0
    for table in roots[-1].iterfind(".//{*}spreadsheet/{*}table"):
        if styles.is_withdrawn(attribute(table, "style-name")):
            continue
        sheet, empty_rows = Sheet(attribute(table, "name")), 0
        column_styles = [
            attribute(column, "default-cell-style-name")
            for column in table.iter("{*}table-column")
            for _ in range(min(_count(column, "columns-repeated"), 1024))
        ]
        for row in table.iter("{*}table-row"):
            cells, times = (
                _open_document_row(row, len(sheet.grid) + empty_rows, sheet, styles, column_styles),
                _count(row, "rows-repeated"),
            )
            if not cells:  # A sheet ends with a million of them.
                empty_rows += times
                continue
            limits.at_most(size := size + empty_rows + times * len(cells), limits.CELLS, "cells")
            sheet.grid += [[] for _ in range(empty_rows)]
            for _ in range(times):
                sheet.add_row(cells)
            empty_rows = 0
        for shape in table.iter("{*}text-box", "{*}custom-shape"):
            sheet.text_boxes.append("\n".join(_open_document_text(line, styles) for line in shape.iter("{*}p")))
        pictures = (attribute(picture, "href") for picture in table.iter("{*}image"))
        sheet.pictures = [
            archive.read(name) for name in pictures if name.startswith("Pictures/") and name in archive.NameToInfo
        ]
        yield sheet


def _open_document_row(
    row: Any, number: int, sheet: Sheet, styles: OpenDocumentStyles, column_styles: list[str]
) -> list[tuple[str, bool]]:
    cells: list[tuple[str, bool]] = []
    column = 0
    for cell in row:
        style = attribute(cell, "style-name") or "".join(column_styles[column : column + 1])
        times = _count(cell, "columns-repeated")
        if local_name(cell) == "table-cell" and (text := _open_document_cell(cell, style, styles)):
            limits.at_most(column + times, limits.CELLS, "cells")
            cells += [("", False)] * (column - len(cells)) + [
                (text, styles.setting(style, "font-weight") == "bold")
            ] * times
            down, across = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
            if down * across > 1:
                sheet.merges.append(Merge(range(number, number + down), range(column, column + across)))
        column += times
    return cells


def _open_document_cell(cell: Any, style: str, styles: OpenDocumentStyles) -> str:
    """Numbers and dates are taken from the saved value, since the text is rounded and in the writer's language."""
    if not len(cell) or styles.is_withdrawn(style):
        return ""
    text = " ".join(" ".join(_open_document_text(line, styles) for line in cell.iterfind("{*}p")).split())
    match next((kind for key, kind in cell.items() if key.endswith("office:1.0}value-type")), ""):
        case "percentage":
            return _shown(float(attribute(cell, "value")), _Style("0%"))
        case "float" | "currency" if not re.fullmatch(r"0\d+", text):
            unit = re.search(r"[$€£¥]|^[^\W\d]{2,4}\b|(?<= )[^\W\d]{1,4}$", text)
            return _shown(float(attribute(cell, "value")), _Style(f'0 "{unit[0]}"' if unit else ""))
        case "date":
            return _shown(datetime.fromisoformat(attribute(cell, "date-value")), _Style())
    return symbols.shown(text, styles.setting(style, "font-name"))


def _open_document_text(element: Any, styles: OpenDocumentStyles) -> str:
    style = attribute(element, "style-name")
    if local_name(element) in ("s", "tab", "line-break"):
        return " "
    inner = "".join(_open_document_text(child, styles) + (child.tail or "") for child in element)
    return "" if styles.is_withdrawn(style) else joined([((element.text or "") + inner, styles.is_raised(style))])


def _count(element: Any, name: str) -> int:
    return max(int(attribute(element, f"number-{name}", "1")), 1)


def _shown(value: object, style: _Style) -> str:
    """A cell's value at full precision, with the unit that its format adds."""
    if style.is_struck:
        return ""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        text = " ".join(str(value).split())
        return symbols.shown(text, style.symbol_font) if style.symbol_font else text
    code = re.sub(r"\[\$-\w+\]|\[\$(?=[^\]])|_.", "", style.number_format)
    if "%" in re.sub(r'"[^"]*"|\\.', "", code):
        return f"{value * 100:.13g}%"
    if re.fullmatch("00+", code):
        return f"{value:0{len(code)}.0f}"
    number = str(value) if isinstance(value, int) else format(value, ".15g")
    if sign := re.search("[$€£¥]", code):
        return sign[0] + number
    word = _UNIT_WORD.search(style.number_format.partition(";")[0])
    return f"{number} {word[1] or word[2]}" if word else number
