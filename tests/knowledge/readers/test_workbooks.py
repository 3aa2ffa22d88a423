"""What a workbook shows beside its cells' values: merges, struck text, several tables and drawings."""

import zipfile
from datetime import date

import openpyxl
import pytest
import xlsxwriter
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from cragline.knowledge.readers.sheets import read_tables
from tests.knowledge.readers.containers import open_document

FEES = ["Item: Call; Rate: 25.5%; Since: 2024-02-01", "Item: Key; Rate: free; Since: free"]


@pytest.fixture
def workbook(tmp_path):
    def save(rows, merges=(), fonts=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merges:
            book.active.merge_cells(cells)
        for cell, font in (fonts or {}).items():
            book.active[cell].font = font
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def captions(found):
    return {shown: passage.table_head.rpartition("\n")[0] for shown, passage in found.items() if passage.table_head}


def test_a_value_merged_across_counts_in_each_column_but_once_in_a_sum(workbook, quotable):
    path = workbook(
        [["Plans"], ["Feature", "A", "B", "C"], ["Seats", 1, 5, 9], ["Fee", 30, None, 60]], ["A1:D1", "B4:C4"]
    )
    assert captions(quotable(path))["Feature: Fee; A: 30; B: 30; C: 60"] == "Plans"
    assert read_tables(path)[0].rows[1] == ("Fee", 30, None, 60)


def test_merged_headings_join_those_below_them(workbook, quotable):
    rows = [
        ["Site", "Sales", None, "Costs", None],
        [None, "Home", "Abroad", "Wages", "Rent"],
        ["Hull", 1, 2, 3, 4],
        ["York", 5, 6, 7, 8],
    ]
    found = quotable(workbook(rows, ["A1:A2", "B1:C1", "D1:E1"]))
    assert next(iter(found)) == "Site: Hull; Sales Home: 1; Sales Abroad: 2; Costs Wages: 3; Costs Rent: 4"


def test_struck_cells_and_struck_parts_are_left_out_and_ticks_are_kept(workbook, quotable):
    partly = CellRichText(TextBlock(InlineFont(strike=True), "8 "), "9 euros")
    rows = [["Service", "Fee", "Paid"], ["Call", "40 euros", "ü"], ["Key", partly, "û"]]
    fonts = {"B2": Font(strike=True), "C2": Font(name="Wingdings"), "C3": Font(name="Wingdings")}
    assert list(quotable(workbook(rows, fonts=fonts))) == [
        "Service: Call; Paid: ✓",
        "Service: Key; Fee: 9 euros; Paid: ✗",
    ]


@pytest.mark.parametrize("gap", [[], [[]], [[], []]], ids=range(3))
@pytest.mark.parametrize("values", [(910, 805), ("Ada", "Tom")])
def test_a_second_table_has_its_own_title(workbook, quotable, gap, values):
    first, second = (
        [[title], ["Site", "Value"], ["North", value], ["South", value]]
        for title, value in zip(("Spring", "Autumn"), values, strict=True)
    )
    found = captions(quotable(workbook([*first, *gap, *second])))
    assert [found[f"Site: North; Value: {value}"] for value in values] == ["Spring", "Autumn"]


def test_bold_headings_open_a_second_table_of_words(workbook, quotable):
    rows = [["Site", "Head"], ["Hull", "Ada"], [], ["Van", "Driver"], ["Blue", "Tom"]]
    found = quotable(workbook(rows, fonts=dict.fromkeys(("A1", "B1", "A4", "B4"), Font(bold=True))))
    assert list(found) == ["Site: Hull; Head: Ada", "Van: Blue; Driver: Tom"]


def test_tables_side_by_side_are_parted_but_not_a_table_with_a_spacer(workbook, quotable):
    beside = [["Site", "Staff"], ["Hull", 4, None, "Van", "Seats"], ["York", 6, None, "Blue", 3]]
    assert list(quotable(workbook(beside))) == ["Site: Hull; Staff: 4", "Site: York; Staff: 6", "Van: Blue; Seats: 3"]
    spaced = [["Site", "Staff", None, "Head", "Vans"], ["Hull", 4, None, "Ada", 3]]
    assert list(quotable(workbook(spaced))) == ["Site: Hull; Staff: 4; Head: Ada; Vans: 3"]


def test_text_boxes_and_charts_of_hidden_cells_are_read(tmp_path, quotable):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        shown, hidden, chart = book.add_worksheet("Shown"), book.add_worksheet("Data"), book.add_chart({"type": "pie"})
        hidden.write_row(0, 0, ["Summer", 7385])
        hidden.hide()
        chart.add_series({"name": "Visitors", "categories": "=Data!$A$1:$A$1", "values": "=Data!$B$1:$B$1"})
        chart.set_title({"name": "By season"})
        shown.insert_chart("A1", chart)
        shown.insert_textbox("K1", "Prices exclude tax.")
    found = quotable(tmp_path / "a.xlsx")
    assert found["Prices exclude tax."].location == "sheet Shown"
    assert captions(found) == {"Summer; Visitors: 7385": "By season"}


def test_a_formula_with_no_saved_result_is_reported(workbook, document_of):
    [note] = document_of(workbook([["Item", "Cost"], ["Tea", "=1+1"]])).metadata["left_out"]
    assert note.startswith("the results of formulas that were never calculated (Sheet!B2)")


def test_xls_reads_like_xlsx(tmp_path, quotable):
    book = xlwt.Workbook()
    sheet, hidden = book.add_sheet("Fees"), book.add_sheet("Hidden")
    hidden.write(0, 0, "Unseen")
    hidden.visibility = 1
    for row, texts in enumerate([["Item", "Rate", "Since"], ["Call"], ["Key"]]):
        for column, text in enumerate(texts):
            sheet.write(row, column, text)
    sheet.write(1, 1, 0.255, xlwt.easyxf(num_format_str="0%"))
    sheet.write(1, 2, date(2024, 2, 1), xlwt.easyxf(num_format_str="dd/mm/yy"))
    sheet.write_merge(2, 2, 1, 2, "free")
    sheet.write(3, 0, "Old", xlwt.easyxf("font: struck_out on"))
    book.save(tmp_path / "a.xls")
    assert list(quotable(tmp_path / "a.xls")) == FEES


@pytest.mark.parametrize("export", ["Item\tFee\nKey\t8\n", "<table><tr><th>Item<th>Fee<tr><td>Key<td>8</table>"])
def test_an_export_that_is_only_named_xls_is_read_as_what_it_is(saved, quotable, export):
    assert list(quotable(saved("a.xls", export))) == ["Item: Key; Fee: 8"]


def test_ods_reads_like_xlsx(saved, quotable):
    def cell(text, settings=""):
        return f"<table:table-cell {settings}><text:p>{text}</text:p></table:table-cell>"

    percent, day = (
        'office:value-type="percentage" office:value="0.255"',
        'office:value-type="date" office:date-value="2024-02-01"',
    )
    rows = [
        cell("Item") + cell("Rate") + cell("Since"),
        cell("Call") + cell("26 %", percent) + cell("01.02.24", day),
        cell("Key") + cell("free", 'table:number-columns-spanned="2"') + "<table:covered-table-cell/>",
        cell("Old", 'table:style-name="out"'),
    ]
    empty = '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows) + empty
    body = f'<office:spreadsheet><table:table table:name="Fees">{table}</table:table></office:spreadsheet>'
    found = quotable(
        saved("a.ods", open_document("spreadsheet", body, {"out": 'style:text-line-through-style="solid"'}))
    )
    assert (list(found), found[FEES[0]].location) == (FEES, "sheet Fees, rows 2-3")


def test_an_encrypted_open_document_is_named_as_such(tmp_path, refusal):
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("META-INF/manifest.xml", "<manifest:encryption-data/>")
    assert "is encrypted" in refusal(tmp_path / "a.ods")
