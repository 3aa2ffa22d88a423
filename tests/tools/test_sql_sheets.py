import pytest

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.tools import sql_tool
from tests.tools.calling import call


@pytest.fixture
def sales(tmp_path):
    path = tmp_path / "2026 Sales.csv"
    rows = ["Rep,Unit price,Units,Day", "ann,2.5,9,2026-01-05", "ann,4,10,2026-02-01", "zoë,100,,2026-02-02"]
    path.write_text("\r\n".join(rows), encoding="utf-8-sig")
    return path


def test_a_csv_is_a_table_of_typed_columns(sales):
    sheet = sql_tool(sales)
    assert sheet.card.description.endswith(
        'sheet_2026_sales("Rep" text, "Unit price" real, "Units" integer, "Day" text)'
    )
    query = 'SELECT sum("Unit price" * units) AS total, max(units) AS most, count(units) AS n FROM sheet_2026_sales'
    assert call(sheet, query=query).text == "total: 62.5; most: 10; n: 2"


def test_a_sheets_rows_can_be_scoped_too(sales):
    sheet = sql_tool(sales, {"sheet_2026_sales": "Rep = :user"})
    assert call(sheet, Principal(id="zoë"), query="SELECT day FROM sheet_2026_sales").text == "Day: 2026-02-02"


def test_each_sheet_of_a_workbook_is_a_table(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = "Q3 Orders"
    for row in [("sku", "n"), ("rope", 2), ("tent", 1)]:
        book.active.append(row)
    prices = book.create_sheet("Prices")
    for row in [("sku", "price"), ("rope", 9), ("tent", 300)]:
        prices.append(row)
    book.save(tmp_path / "shop.xlsx")
    query = "SELECT sum(n * price) AS total FROM q3_orders JOIN prices USING (sku)"
    assert call(sql_tool(tmp_path / "shop.xlsx"), query=query).text == "total: 318"


def test_odd_headings_and_huge_numbers_are_kept(tmp_path):
    (tmp_path / "odd.csv").write_text(f"id,ID,a`b\n{10**30},2,x\n")
    assert call(sql_tool(tmp_path / "odd.csv"), query="SELECT * FROM odd").text.startswith(f"id: {10**30}; ID")


@pytest.mark.parametrize("name", ["empty.csv", "notes.txt", "broken.xlsx"])
def test_a_file_with_no_table_is_refused_by_name(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(UsageError, match=name):
        sql_tool(tmp_path / name)
