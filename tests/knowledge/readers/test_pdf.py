import pytest
from PIL import Image
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from cragline.knowledge.readers import limits, read

BODY = getSampleStyleSheet()["BodyText"]
BOLD_TOP = ("FONT", (0, 0), (-1, 0), "Helvetica-Bold")
GRID = ("GRID", (0, 0), (-1, -1), 0.5, "black")
LEFT = [
    "The company pays each refund to the",
    "card that was used, unless the custo-",
    "mer asks for a voucher, which is then",
]
RIGHT = [
    "sent by post within three working days",
    "of the request, and never to a third-",
    "party address. No third-party fees apply.",
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.pdf"


def draw(path, *pages, turn=False, **options):
    canvas = Canvas(str(path), **options)
    for page in pages:
        if turn:
            canvas.translate(850, 0)
            canvas.rotate(90)
            canvas.setPageSize((850, 600))
        if not page:
            canvas.drawImage(ImageReader(Image.new("L", (8, 8), "white")), 0, 0, 590, 840)
        for x, y, text, *font in page:
            canvas.setFont(*(font or ["Helvetica", 10]))
            canvas.drawString(x, y, text)
        canvas.showPage()
    canvas.save()
    return path


def column(x, lines):
    return [(x, 700 - 12 * number, line) for number, line in enumerate(lines)]


@pytest.mark.parametrize("turn", [False, True])
@pytest.mark.parametrize("line_by_line", [False, True])
def test_columns_are_read_in_order_with_hyphenation_mended(path, quotable, line_by_line, turn):
    lines = column(50, LEFT) + column(300, RIGHT)
    lines = sorted(lines, key=lambda line: -line[1]) if line_by_line else lines
    found = quotable(draw(path, [(50, 730, "Refunds", "Helvetica-Bold", 16), *lines], turn=turn))
    assert list(found) == [
        "The company pays each refund to the card that was used, unless the customer asks for a voucher, which is then "
        "sent by post within three working days of the request, and never to a third-party address.",
        "No third-party fees apply.",
    ]
    assert {passage.headings for passage in found.values()} == {("Refunds",)}


def test_running_headers_are_dropped_and_each_passage_knows_its_page(path, quotable):
    pages = [
        [(50, 810, "Acme confidential"), (50, 700, f"Rule {n} applies."), (50, 30, f"Handbook, page {n + 6}")]
        for n in (1, 2, 3)
    ]
    found = quotable(draw(path, *pages))
    assert {shown: passage.page for shown, passage in found.items()} == {f"Rule {n} applies.": n for n in (1, 2, 3)}


def test_a_footnote_s_mark_does_not_join_the_number_before_it(path, quotable):
    SimpleDocTemplate(str(path)).build([Paragraph("It rose in 2010.<super>8</super> Then it fell.", BODY)])
    assert list(quotable(path)) == ["It rose in 2010.[8]", "Then it fell."]


@pytest.mark.parametrize("repeat", [0, 1])
@pytest.mark.parametrize(
    "style",
    [[GRID, BOLD_TOP], [GRID], [("LINEBELOW", (0, 0), (-1, -1), 0.5, "black")], [BOLD_TOP]],
    ids=["grid and bold", "grid", "rules", "no rules"],
)
def test_a_row_keeps_its_headings_caption_and_units_across_pages(path, quotable, style, repeat):
    rows = [["Shop", "City", "Sales"], *([f"Shop {n}", "New York", f"{n},500"] for n in range(1, 91))]
    caption = Paragraph("Table 1. Sales by shop (in dollars)", BODY)
    SimpleDocTemplate(str(path)).build([caption, Table(rows, 120, style=style, repeatRows=repeat)])
    found = {shown: passage for shown, passage in quotable(path).items() if passage.layout == "table"}
    assert list(found) == [f"Shop: Shop {n}; City: New York; Sales: {n},500 (in dollars)" for n in range(1, 91)]
    assert [*found.values()][-1].page == 3
    assert all(passage.table_head.startswith("Table 1. Sales by shop") for passage in found.values())


def test_spanning_headings_wrapped_cells_and_groups_reach_their_rows(path, quotable):
    rows = [
        ["Group", "2024", ""],
        ["", "Count", "Share"],
        ["Adults", "", ""],
        ["Men", "1", "2%"],
        ["Children under\nfive years", "", ""],
        ["Men", "3", "4%"],
    ]
    style = [GRID, ("SPAN", (1, 0), (2, 0)), ("SPAN", (0, 0), (0, 1))]
    SimpleDocTemplate(str(path)).build([Table(rows, 120, style=style)])
    assert "Group: Children under five years, Men; 2024 Count: 3; 2024 Share: 4%" in quotable(path)


@pytest.mark.parametrize("alignment", ["CENTER", "RIGHT"])
def test_aligned_labels_are_not_taken_for_indented_ones(path, quotable, alignment):
    pair = [["Treatment group", "1"], ["Control", "2"]]
    rows = [["Group", "Count"], ["Boys", ""], *pair, ["Girls", ""], *pair]
    SimpleDocTemplate(str(path)).build([Table(rows, 120, style=[GRID, ("ALIGN", (0, 0), (-1, -1), alignment)])])
    assert "Group: Girls, Control; Count: 2" in quotable(path)


def test_a_framed_listing_is_not_a_table(path, quotable):
    rows = [["int", "count", "= 0;"], ["long", "total", "= 1;"], ["char", "mark", "= 2;"], ["bool", "done", "= 3;"]]
    SimpleDocTemplate(str(path)).build([Table(rows, 60, style=[("BOX", (0, 0), (-1, -1), 0.5, "black")])])
    assert {passage.layout for passage in quotable(path).values()} == {"prose"}


def test_a_table_of_words_keeps_its_wrapped_cells_whole(path, quotable):
    long = "is paid for up to ten days in each year, and after that only with a note from a doctor"
    rows = [
        ["Kind", "Rule"],
        ["Sick leave", Paragraph(long, BODY)],
        ["Holiday", Paragraph(long.replace("ten", "six"), BODY)],
    ]
    SimpleDocTemplate(str(path)).build([Table(rows, 150, style=[GRID])])
    assert next(iter(quotable(path))) == f"Kind: Sick leave; Rule: {long}"


def test_a_scan_is_refused(path, refusal):
    assert "probably a scan" in refusal(draw(path, []))


def test_scanned_pages_are_named_and_the_rest_is_read(path):
    document, error = read(draw(path, column(50, ["One."]), [], column(50, ["Three."])))
    assert document.text.split() == ["One.", "Three."]
    assert "without its scanned pages [2]" in str(error)


def test_an_encrypted_file_is_refused(path, refusal):
    assert "is encrypted" in refusal(draw(path, column(50, LEFT), encrypt="password"))


def test_too_many_pages_are_refused(path, refusal, monkeypatch):
    monkeypatch.setattr(limits, "PAGES", 1)
    assert "more than 1 pages" in refusal(draw(path, column(50, LEFT), column(50, RIGHT)))
