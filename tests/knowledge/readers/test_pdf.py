import pytest
from PIL import Image, ImageDraw
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from cragline.knowledge.readers import limits, ocr, read
from cragline.knowledge.readers.failures import NoDocument, UnreadPicture
from cragline.text.rows import cells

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


def table_cells(rows, top=700, step=16):
    return [(50 + 110 * x, top - step * y, text) for y, row in enumerate(rows) for x, text in enumerate(row) if text]


def with_canvas(path, cells, finish):
    canvas = Canvas(str(path))
    for x, y, text in cells:
        canvas.drawString(x, y, text)
    finish(canvas)
    canvas.save()
    return path


def test_a_form_s_values_follow_their_labels(path, quotable):
    def fill(canvas):
        canvas.acroForm.textfield(name="a", value="Mara Quill", x=150, y=695, height=18)
        canvas.acroForm.choice(name="b", value="p", options=[("Porto", "p"), ("Lyon", "l")], x=150, y=665, height=18)
        canvas.acroForm.checkbox(name="c", checked=True, x=50, y=638, size=12)
        canvas.acroForm.checkbox(name="d", x=50, y=608, size=12)
        canvas.acroForm.textfield(name="e", value="1840", x=50, y=550, height=18)
        canvas.acroForm.textfield(name="f", value="unseen", x=50, y=500, height=18, annotationFlags="hidden")

    labels = [(50, 700, "Name:"), (50, 670, "City"), (70, 640, "By train"), (70, 610, "By air"), (50, 574, "Amount")]
    assert list(quotable(with_canvas(path, labels, fill))) == [
        "Name: Mara Quill",
        "City: Porto",
        "☑ By train",
        "☐ By air",
        "Amount: 1840",
    ]


def test_values_printed_onto_a_form_follow_their_labels(path, quotable):
    cells = [(50, 700, "Name:"), (50, 680, "City:"), (150, 700, "Mara"), (150, 680, "Porto")]
    assert list(quotable(draw(path, cells))) == ["Name: Mara", "City: Porto"]


def test_struck_words_are_left_out_and_underlined_ones_are_not(path, quotable):
    text = "Give <strike>90</strike>30 days <strike>and <b>no</b> more </strike>of <u>notice</u>."
    SimpleDocTemplate(str(path)).build([Paragraph(text, BODY)])
    assert list(quotable(path)) == ["Give 30 days of notice."]


def test_words_under_a_reviewer_s_strike_are_left_out(path, quotable):
    def strike(canvas):
        canvas.highlightAnnotation("", Rect=(48, 677, 200, 690))

    with_canvas(path, [(50, 700, "Rent is monthly."), (50, 680, "Pets are allowed.")], strike)
    path.write_bytes(path.read_bytes().replace(b"/Highlight", b"/StrikeOut"))
    assert list(quotable(path)) == ["Rent is monthly."]


def test_hebrew_is_read_by_the_word_from_the_right_with_its_numbers_and_latin_words(path, document_of):
    """The file has the letters in the order in which they are seen, from the left."""
    letters = "אבגדהוזחטיךכלםמןנסעףפץצקרשת"
    font = TTFont("Hebrew", "Vera.ttf")
    font.face.charToGlyph.update(dict.fromkeys(map(ord, letters), font.face.charToGlyph[ord("n")]))
    font.face.charWidths.update(dict.fromkeys(map(ord, letters), font.face.charWidths[ord("n")]))
    pdfmetrics.registerFont(font)
    seen = "." + "בשנה"[::-1] + " New York " + "ימים בעיר"[::-1] + " 25 " + "החופשה היא"[::-1]
    assert (
        document_of(draw(path, [(50, 700, seen, "Hebrew", 11)])).text.strip()
        == "החופשה היא 25 ימים בעיר New York בשנה."
    )
    for left, right in ("()", ")("):
        seen = ".2024 " + left + "כולל חגים"[::-1] + right + " " + "החופשה"[::-1]
        assert document_of(draw(path, [(50, 700, seen, "Hebrew", 11)])).text.strip() == "החופשה (כולל חגים) 2024."


ROTA = [
    ["Name", "Monday", "Tuesday", "Friday"],
    ["Ines", "early", "", ""],
    ["Omar", "", "late", "early"],
    ["Pia", "", "", ""],
]
FLUIDS = [["Fluid", "Litres", "Years"], ["Coolant", "7.5", "2"], ["Oil", "4.2", "1"], ["Water", "9", "3"]]


def rows_of(document):
    return [cells(line) for line in document.text.split("\n") if line.startswith("|") and "---" not in line]


def test_a_sparse_table_keeps_its_columns(path, document_of):
    assert rows_of(document_of(draw(path, table_cells(ROTA)))) == ROTA


def test_a_table_drawn_a_column_at_a_time_keeps_its_rows(path, document_of):
    assert rows_of(document_of(draw(path, sorted(table_cells(FLUIDS), key=lambda cell: cell[0])))) == FLUIDS


def test_a_table_with_no_rules_keeps_its_wrapped_cells(path, document_of):
    drawn = table_cells(FLUIDS, step=30)
    drawn.insert(4, (50, 659, "with dye"))
    assert rows_of(document_of(draw(path, drawn)))[1] == ["Coolant with dye", "7.5", "2"]


def test_one_last_row_on_the_next_page_keeps_its_headings(path, quotable):
    found = quotable(draw(path, table_cells(FLUIDS, top=150), table_cells([["Fuel", "40", "5"]], top=760)))
    assert found["Fluid: Fuel; Litres: 40; Years: 5"].page == 2


def test_a_table_that_goes_on_in_the_next_column_stays_one(path, document_of):
    rest = [(x + 280, y, text) for x, y, text in table_cells([["Fuel", "40", "5"]], top=760)]
    assert rows_of(document_of(draw(path, table_cells(FLUIDS, top=150) + rest))) == [*FLUIDS, ["Fuel", "40", "5"]]


def test_a_table_takes_no_headings_from_one_that_text_has_followed(path, document_of):
    first = table_cells(FLUIDS, top=780) + column(50, LEFT * 3)
    other = [["Hull", "1", "2"], ["York", "3", "4"], ["Bath", "5", "6"]]
    assert rows_of(document_of(draw(path, first, table_cells(other)))) == [*FLUIDS, ["", "", ""], *other]


def test_a_sideways_table_on_an_upright_page_keeps_its_rows(path, document_of):
    def sideways(canvas):
        canvas.rotate(90)
        for x, y, text in table_cells(FLUIDS, top=-200):
            canvas.drawString(x, y, text)

    assert rows_of(document_of(with_canvas(path, column(50, LEFT + RIGHT), sideways))) == FLUIDS


def test_a_cell_that_spans_rows_stands_in_each_and_stacked_tables_keep_their_titles(path, quotable):
    rows = [["Spring", "", ""], ["Site", "Kind", "Sold"], ["Hull", "Tea", "3"], ["York", "Tea", "4"]]
    rows += [["Autumn", "", ""], ["Site", "Kind", "Sold"], ["Hull", "Tea", "5"], ["", "Jam", "6"], ["York", "Jam", "7"]]
    spans = [("SPAN", (0, row), (2, row)) for row in (0, 4)] + [
        ("SPAN", (0, 6), (0, 7)),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
    ]
    SimpleDocTemplate(str(path)).build([Table(rows, style=[GRID, *spans], colWidths=90)])
    found = {shown: one.table_head.split("\n")[0] for shown, one in quotable(path).items() if one.table_head}
    assert (found["Site: Hull; Kind: Tea; Sold: 3"], found["Site: Hull; Kind: Jam; Sold: 6"]) == ("Spring", "Autumn")


def test_ticks_that_are_drawn_in_a_table_are_reported(path, document_of):
    def ticks(canvas):
        for y in (684, 668):
            canvas.lines([(200, y + 3, 203, y), (203, y, 210, y + 9)])

    assert document_of(with_canvas(path, table_cells(FLUIDS), ticks)).metadata == {
        "left_out": ["the icons in its tables, such as ticks (page 1)"]
    }


@pytest.mark.parametrize("number", [1, 2])
def test_a_scanned_first_or_last_page_is_named(path, number):
    pages = [column(50, ["Typed."])]
    pages.insert(number - 1, [])
    assert f"scanned pages [{number}]; install cragline's `ocr` extra" in str(list(read(draw(path, *pages)))[1])


def scan(path, picture, stamp="Envelope 5F21"):
    return with_canvas(path, [(50, 820, stamp)], lambda canvas: canvas.drawImage(ImageReader(picture), 0, 0, 595, 800))


@pytest.mark.parametrize(
    ("colour", "note"), [("white", "its scanned pages (page 1); install"), ("navy", "its pictures (page 1)")]
)
def test_a_stamped_scan_and_a_cover_are_reported(path, document_of, colour, note):
    assert document_of(scan(path, Image.new("RGB", (8, 8), colour))).metadata["left_out"][0].startswith(note)


def printed(cells, size=(420, 200)):
    picture = Image.new("L", size, "white")
    for x, y, text in cells:
        ImageDraw.Draw(picture).text((x, 720 - y), text, font_size=14)
    return picture


def test_ocr_reads_a_stamped_scan_and_says_so(path, document_of, with_ocr, monkeypatch):
    monkeypatch.setattr(ocr, "LONGEST_SIDE", 800)
    document = document_of(scan(path, printed([(30, 600, "The deposit is 4,200 euros.")], (420, 565))))
    assert document.text.split("\n\n")[:2] == ["Envelope 5F21", "The deposit is 4,200 euros."]
    assert document.metadata == {"left_out": ["what OCR misses on its scanned pages, such as handwriting (page 1)"]}


def test_ocr_reads_a_table_in_a_picture(tmp_path, document_of, with_ocr):
    printed(table_cells(FLUIDS, step=26)).save(tmp_path / "a.png")
    assert rows_of(document_of(tmp_path / "a.png")) == FLUIDS


@pytest.mark.parametrize(
    ("name", "size", "kind"), [("a.png", 900, UnreadPicture), ("a.png", 64, NoDocument), ("logo.jpg", 900, NoDocument)]
)
def test_without_ocr_a_picture_is_told_from_a_logo(tmp_path, name, size, kind):
    Image.new("L", (size, size)).save(tmp_path / name)
    assert [type(found) for found in read(tmp_path / name)] == [kind]
