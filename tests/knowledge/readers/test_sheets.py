from datetime import date, timedelta

import openpyxl
import pytest

from cragline.core.errors import ReadError
from cragline.knowledge.readers import limits
from cragline.knowledge.readers.sheets import read_tables


@pytest.mark.parametrize(
    "content",
    [
        "Name,Amount,Zip\nZoë,1234.5,01067\nBob,7,20095\n",
        "Name;Amount;Zip\r\nZoë;1.234,5;01067\r\nBob;7;20095\r\n".encode("cp1252"),
        "Name\tAmount\tZip\nZoë\t1234,5\t01067\nBob\t7\t20095".encode("utf-16"),
        'sep=|\n"Name"|"Amount"|"Zip"\n"Zoë" | 1234.5|01067\nBob|7|20095\n',
        "Payments, 2024\nExported by,Ada\n,,,\n,Name,Amount,Zip\n,Zoë,1234.5,01067\n\n,Bob,7,20095\n\nConfidential\n",
    ],
    ids=range(5),
)
def test_a_table_reads_the_same_however_it_was_saved(saved, quotable, content):
    path = saved("pay.CSV", content)
    rows = [shown for shown, passage in quotable(path).items() if passage.layout == "table"]
    assert rows == ["Name: Zoë; Amount: 1234.5; Zip: 01067", "Name: Bob; Amount: 7; Zip: 20095"]
    assert read_tables(path) == [("pay", ("Name", "Amount", "Zip"), [("Zoë", 1234.5, "01067"), ("Bob", 7, "20095")])]


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("Item,Weight\n,kg\nTea,3\nRice,4\n", "Item: Tea; Weight (kg): 3"),
        (",2023,,2024,\nItem,Q1,Q2,Q1,Q2\nTea,1,2,3,4\n", "Item: Tea; 2023 Q1: 1; 2023 Q2: 2; 2024 Q1: 3; 2024 Q2: 4"),
        (",2023,2024\nTea,1,2\nRice,3,4\n", "Tea; 2023: 1; 2024: 2"),
        ("Sales (in thousands)\nItem,Sold\nTea,3\n", "Item: Tea; Sold: 3 (in thousands)"),
        ("Staff\n\nName,Role\nAda,Engineer\nBob,\n", "Name: Ada; Role: Engineer"),
        ("Name,Role,\nAda,Engineer,away\nBob,Cook,\n", "Name: Ada; Role: Engineer; away"),
        ("Item,Sold\nTea,3\n\nStock\nShop,Staff,Area\nLeeds,4,80\n", "Shop: Leeds; Staff: 4; Area: 80"),
        ("Host;Load\n10.100.200.123;0,5\n", "Host: 10.100.200.123; Load: 0.5"),
        ("Name\nAda\nBob\n", "Name: Ada"),
        ("1,2\n3,4\n", "1; 2"),
    ],
)
def test_a_row_gets_the_headings_that_a_person_would_give_it(saved, quotable, content, row):
    assert row in quotable(saved("a.csv", content))


def test_typed_rows_are_fit_for_sums(saved):
    content = (
        "Item,Cost,Weight,Share,Day,Unsure,Paid,Item\n"
        'Tea,"$1,200",3 kg,25%,31/01/2024,01/02/2024,TRUE,a\n'
        "Rice,(50),#DIV/0!,n/a,01/02/2024,03/04/2024,false,\n"
        "Total,1150,,,,,,\n"
    )
    [table] = read_tables(saved("a.csv", content))
    assert table.columns == ("Item", "Cost", "Weight (kg)", "Share", "Day", "Unsure", "Paid", "Item 8")
    assert table.rows == [
        ("Tea", 1200, 3, 0.25, "2024-01-31", "01/02/2024", True, "a"),
        ("Rice", -50, None, None, "2024-02-01", "03/04/2024", False, None),
    ]


def test_an_ambiguous_number_is_quoted_as_typed_but_refused_for_sums(saved, quotable):
    path = saved("a.csv", "Item;Cost\nTea;1.234\n")
    assert "Item: Tea; Cost: 1.234" in quotable(path)
    with pytest.raises(ReadError, match=r"1\.234 in row 2, which may be thousands or a decimal"):
        read_tables(path)


def test_a_workbook_is_cited_by_sheet_and_row_with_the_units_of_its_formats(tmp_path, quotable):
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    for row in [
        ["Report"],
        [],
        ["Item", "Price", "Margin", "Since"],
        ["Tea", 3, 0.07, date(2024, 1, 31)],
        [],
        ["Rice", 2],
    ]:
        book.active.append(row)
    book.active["B4"].number_format, book.active["C4"].number_format = "#,##0.00 [$€-407]", "0%"
    book.create_sheet("Secret").append(["hidden"])
    book["Secret"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert {shown: passage.location for shown, passage in quotable(tmp_path / "a.xlsx", window=30).items()} == {
        "Item: Tea; Price: €3; Margin: 7%; Since: 2024-01-31": "sheet Sales, row 4",
        "Item: Rice; Price: 2": "sheet Sales, row 6",
    }


def test_a_cell_merged_downwards_stands_in_each_row_but_is_summed_once(tmp_path, quotable):
    book = openpyxl.Workbook()
    for row in [["Region", "Year", "Team", "Rent"], ["North", 2024, "Sales", 900], [None, None, "Support"]]:
        book.active.append(row)
    for column in "ABD":
        book.active.merge_cells(f"{column}2:{column}3")
    book.save(tmp_path / "a.xlsx")
    assert "Region: North; Year: 2024; Team: Support; Rent: 900" in quotable(tmp_path / "a.xlsx")
    assert read_tables(tmp_path / "a.xlsx")[0].rows == [("North", 2024, "Sales", 900), ("North", 2024, "Support", None)]


@pytest.mark.parametrize(
    ("value", "style", "shown"),
    [
        (12.5, '0.00\\ "kg"', "12.5 kg"),
        (12.5, "[$CHF-807] #,##0.00", "12.5 CHF"),
        (12000, '#,##0,"K"', "12000"),
        (timedelta(hours=37, minutes=30), "[h]:mm", "37:30:00"),
    ],
)
def test_a_cell_keeps_the_meaning_that_its_format_gives_it(tmp_path, quotable, value, style, shown):
    book = openpyxl.Workbook()
    for row in [["Item", "Value"], ["Tea", value]]:
        book.active.append(row)
    book.active["B2"].number_format = style
    book.save(tmp_path / "a.xlsx")
    assert list(quotable(tmp_path / "a.xlsx")) == [f"Item: Tea; Value: {shown}"]


def test_a_sheet_saved_as_unicode_text_is_a_table_and_indented_text_is_not(saved, quotable):
    sheet = "Item\tStock\tShelf\r\nToner\t14\tA1\r\nPaper\t220\tB4\r\n".encode("utf-16")
    assert "Item: Paper; Stock: 220; Shelf: B4" in quotable(saved("a.txt", sheet))
    assert list(quotable(saved("b.txt", "\t\tOne.\n\t\tTwo.\n\t\tThree.\n"))) == ["One.", "Two.", "Three."]


def test_too_many_cells_are_refused(saved, refusal, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 1000)
    assert "more than 1,000 cells" in refusal(saved("a.csv", "a," * 1001))
