import io
import re
import zipfile

import docx
import openpyxl
import pptx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

W = nsdecls("w")


def fill(table, rows):
    for down, row in enumerate(rows):
        for across, text in enumerate(row):
            table.cell(down, across).text = text


def test_word_headings_lists_and_merged_tables_are_kept(tmp_path, quotable):
    source = docx.Document()
    source.add_heading("Handbook", 0)
    source.add_heading("Leave", 1)
    source.add_paragraph().add_run("How to ask").bold = True
    source.add_paragraph("Write to us", style="List Bullet")
    source.add_paragraph("Allowance (days)")
    table = source.add_table(3, 3)
    fill(table, [["Land", "Kind", "Most"], ["UK", "Sick", "10"], ["", "Holiday", "25"]])
    table.cell(1, 0).merge(table.cell(2, 0))
    source.save(tmp_path / "a.docx")
    found = quotable(tmp_path / "a.docx")
    assert (found["- Write to us"].title, found["- Write to us"].headings) == ("Handbook", ("Leave", "How to ask"))
    assert "Land: UK; Kind: Holiday; Most: 25 (days)" in found


def test_word_reads_with_changes_accepted_and_with_its_footnotes(tmp_path, quotable):
    source = docx.Document()
    paragraph = (
        f'<w:sdt {W}><w:sdtContent><w:p><w:r><w:t xml:space="preserve">It takes </w:t></w:r>'
        "<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins><w:r><w:t>14</w:t></w:r></w:ins>"
        "<w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>"
        '<w:r><w:rPr><w:strike w:val="on"/></w:rPr><w:t>struck out</w:t></w:r>'
        '<w:r><w:tab/><w:t>days.</w:t><w:footnoteReference w:id="2"/></w:r></w:p></w:sdtContent></w:sdt>'
    )
    source.element.body.insert(0, parse_xml(paragraph))
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Working days.</w:t></w:r></w:p></w:footnote>'
    notes = f"<w:footnotes {W}>{note}</w:footnotes>"
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", notes.encode(), source.part.package)
    source.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)
    source.save(tmp_path / "a.docx")
    assert list(quotable(tmp_path / "a.docx")) == ["It takes 14 days.", "Working days."]


def test_a_deck_is_cited_by_slide_with_its_groups_tables_charts_and_notes(tmp_path, quotable):
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    first.shapes.title.text, second.shapes.title.text = "Plan", "Results"
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Ship in May"
    first.notes_slide.notes_text_frame.text = "Mention the risk."
    fill(second.shapes.add_table(2, 2, 0, 0, 9, 9).table, [["Item", "Sold"], ["Tea", "3"]])
    data = CategoryChartData()
    data.categories = ["North"]
    data.add_series("Sales", [1.5])
    second.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 99, 9, 9, data)
    deck.save(tmp_path / "a.pptx")
    assert {shown: (one.location, one.headings) for shown, one in quotable(tmp_path / "a.pptx").items()} == {
        "Ship in May": ("slide 1", ("Plan",)),
        "Mention the risk.": ("slide 1", ("Plan",)),
        "Item: Tea; Sold: 3": ("slide 2", ("Results",)),
        "North; Sales: 1.5": ("slide 2", ("Results",)),
    }


def test_word_leaves_out_struck_text_and_keeps_a_power_apart(tmp_path, quotable):
    source = docx.Document()
    runs = list(map(source.add_paragraph().add_run, ["It costs ", "5", "10", "1", "2", " on the 1", "st", "."]))
    runs[1].font.strike = runs[3].font.superscript = runs[4].font.superscript = runs[6].font.superscript = True
    source.save(tmp_path / "a.docx")
    assert list(quotable(tmp_path / "a.docx")) == ["It costs 10^12 on the 1st."]


def test_a_word_table_of_bold_labels_has_no_row_of_headings(tmp_path, quotable):
    source = docx.Document()
    table = source.add_table(2, 2)
    fill(table, [["Payroll", "Dana"], ["Legal", "Omar"]])
    for cell in table.column_cells(0):
        cell.paragraphs[0].runs[0].bold = True
    source.save(tmp_path / "a.docx")
    assert list(quotable(tmp_path / "a.docx")) == ["Payroll; Dana", "Legal; Omar"]


def test_a_deck_leaves_out_hidden_slides_and_struck_text_and_keeps_a_power_apart(tmp_path, quotable):
    deck = pptx.Presentation()
    hidden, shown = (deck.slides.add_slide(deck.slide_layouts[1]) for _ in range(2))
    hidden.element.set("show", "0")
    hidden.placeholders[1].text = "The old plan"
    paragraph = shown.placeholders[1].text_frame.paragraphs[0]
    paragraph.text = "It now\vcosts "
    for text, style in {"5": {"strike": "sngStrike"}, "10": {"strike": "noStrike"}, "2": {"baseline": "30000"}}.items():
        run = paragraph.add_run()
        run.text = text
        run.font._element.attrib.update(style)
    deck.save(tmp_path / "a.pptx")
    found = quotable(tmp_path / "a.pptx")
    assert " ".join(found).split() == ["It", "now", "costs", "10^2"]
    assert {passage.location for passage in found.values()} == {"slide 2"}


def word_file(path, *paragraphs):
    source = docx.Document()
    for markup in reversed(paragraphs):
        source.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'm')}>{markup}</w:p>"))
    source.save(path)
    return path


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def sign(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def field(settings):
    begin = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{settings}</w:ffData></w:fldChar></w:r>'
    return f'{begin}<w:r><w:fldChar w:fldCharType="end"/></w:r>'


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        (run("50 ") + sign("Symbol", "F06D") + run("g at ") + sign("Symbol", "F02D") + run("20"), "50 µg at −20"),
        (
            run("³", '<w:rFonts w:ascii="Symbol"/>')
            + run(" 5 ")
            + sign("Wingdings", "F0FC")
            + sign("Wingdings 2", "004F"),
            "≥ 5 ✓✗",
        ),
        (
            field("<w:checkBox><w:checked/></w:checkBox>") + run(" Yes ") + field("<w:checkBox/>") + run(" No"),
            "☑ Yes ☐ No",
        ),
        (
            field('<w:ddList><w:result w:val="1"/><w:listEntry w:val="Red"/><w:listEntry w:val="Blue"/></w:ddList>'),
            "Blue",
        ),
        (
            run("Pay ")
            + f"<m:oMath><m:f><m:num>{math('a+b')}</m:num><m:den>{math('2')}</m:den></m:f>{math('×5%')}</m:oMath>",
            "Pay (a+b)/2 × 5%",
        ),
        (f"<m:oMath><m:sSup><m:e>{math('x')}</m:e><m:sup>{math('n-1')}</m:sup></m:sSup></m:oMath>", "x^(n-1)"),
        (run("e") + "<w:r><w:noBreakHyphen/></w:r>" + run("mail") + run(" gone", "<w:dstrike/>"), "e-mail"),
    ],
    ids=range(7),
)
def test_word_keeps_symbols_fields_and_equations(tmp_path, document_of, markup, shown):
    assert document_of(word_file(tmp_path / "a.docx", markup)).text.strip() == shown


def test_a_symbol_that_cannot_be_named_is_marked_and_reported(tmp_path, document_of):
    document = document_of(word_file(tmp_path / "a.docx", run("50 ") + sign("Runes", "F041") + run("g")))
    assert document.text.strip() == "50 \ufffdg"
    assert "some signs" in document.metadata["left_out"][0]


def test_word_numbers_its_clauses_and_headings_as_word_does(tmp_path, quotable):
    source = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for level, (style, text) in enumerate([("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")])
    )
    numbering = source.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {W} w:abstractNumId="90">{levels}</w:abstractNum>'))
    number = numbering.add_num(90).numId
    for level, text in [(0, "Fees"), (1, "Pay."), (0, "Ending"), (1, "Tell us."), (1, "Return:"), (2, "the keys")]:
        settings = source.add_paragraph(text, None if level else "Heading 1")._p.get_or_add_pPr().get_or_add_numPr()
        settings.get_or_add_ilvl().val, settings.get_or_add_numId().val = level, number
    source.save(tmp_path / "a.docx")
    found = quotable(tmp_path / "a.docx")
    assert list(found) == ["1.1 Pay.", "2.1 Tell us.", "2.2 Return:", "(a) the keys"]
    assert found["2.2 Return:"].headings == ("2. Ending",)


def test_a_table_within_a_cell_leaves_the_outer_one_whole(tmp_path, quotable):
    source = docx.Document()
    table = source.add_table(3, 2)
    fill(table, [["Plan", "Hours"], ["Silver", ""], ["Gold", "always"]])
    fill(table.cell(1, 1).add_table(2, 2), [["Weekdays", "8 to 20"], ["Saturday", "9 to 13"]])
    source.save(tmp_path / "a.docx")
    assert list(quotable(tmp_path / "a.docx")) == [
        "Plan: Silver; Hours: Weekdays: 8 to 20; Saturday: 9 to 13",
        "Plan: Gold; Hours: always",
    ]


def test_word_reads_charts_text_boxes_and_headers_and_reports_pictures(tmp_path, document_of):
    source, data, picture = docx.Document(), CategoryChartData(number_format="0%"), io.BytesIO()
    data.categories = ["North"]
    data.add_series("Share", [0.25])
    chart = Part(
        PackURI("/word/charts/chart1.xml"), "application/xml", data.xml_bytes(XL_CHART_TYPE.PIE), source.part.package
    )
    link = source.part.relate_to(chart, docx.opc.constants.RELATIONSHIP_TYPE.CHART)
    source.add_heading("Sales", 1)
    source.add_paragraph()._p.append(
        parse_xml(f'<w:r {nsdecls("w", "c", "r")}><w:drawing><c:chart r:id="{link}"/></w:drawing></w:r>')
    )
    content = f"<w:txbxContent><w:p>{run('In a box.')}</w:p></w:txbxContent>"
    box = f"<w:pict><v:shape><v:textbox>{content}</v:textbox></v:shape></w:pict>"
    source.add_paragraph()._p.append(parse_xml(f'<w:r {W} xmlns:v="urn:schemas-microsoft-com:vml">{box}</w:r>'))
    Image.new("L", (600, 400)).save(picture, "png")
    source.add_picture(picture)
    source.sections[0].header.paragraphs[0].text = "Valid until May"
    source.save(tmp_path / "a.docx")
    document = document_of(tmp_path / "a.docx")
    assert document.text.endswith("| North | 25% |\n\nIn a box.\n\nValid until May\n\n")
    assert document.metadata["left_out"][0].startswith('its pictures (under "Sales"); install')


@pytest.mark.parametrize("suffix", ["docx", "pptx", "xlsx"])
def test_strict_open_xml_reads_like_the_usual_kind(tmp_path, document_of, suffix):
    usual, strict = tmp_path / f"usual.{suffix}", tmp_path / f"strict.{suffix}"
    source = {"docx": docx.Document, "pptx": pptx.Presentation, "xlsx": openpyxl.Workbook}[suffix]()
    if suffix == "docx":
        source.add_paragraph("Closed at three")
    elif suffix == "pptx":
        source.slides.add_slide(source.slide_layouts[5]).shapes.title.text = "Closed at three"
    else:
        source.active.append(["Closed at three"])
    source.save(usual)
    with zipfile.ZipFile(usual) as before, zipfile.ZipFile(strict, "w") as after:
        for name in before.namelist():
            after.writestr(
                name,
                re.sub(
                    rb"schemas.openxmlformats.org/(\w+ml|officeDocument)/2006/",
                    rb"purl.oclc.org/ooxml/\1/",
                    before.read(name),
                ),
            )
    assert "Closed at three" in document_of(strict).text


@pytest.mark.parametrize(
    "boxes",
    [
        [
            (0, 0, 4, "Covered"),
            (0, 2, 4, "Luggage"),
            (5, 0, 4, "Not covered"),
            (5, 2, 4, "Skiing"),
            (0, 4, 9, "Ask us"),
        ],
        [
            (0, 0, 9, "Intro"),
            (0, 2, 3, "Basic"),
            (0, 4, 3, "Mail"),
            (0, 6, 3, "Chat"),
            (3, 2, 3, "Plus"),
            (3, 4, 3, "Phone"),
        ],
        [(0, 0, 2, "Owner"), (3, 0, 6, "Dana"), (0, 2, 2, "Deputy"), (3, 2, 6, "Omar")],
        [(0, 0, 4, "Basic"), (0, 2, 4, "5 euros"), (5, 0, 4, "Plus"), (5, 2, 4, "9 euros")],
    ],
    ids=["columns", "uneven columns", "labels", "cards"],
)
def test_a_slide_is_read_down_its_columns_and_across_its_labels(tmp_path, document_of, boxes):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for left, top, width, text in reversed(boxes):
        shapes.add_textbox(*map(Inches, (left, top, width, 1))).text = text
    deck.save(tmp_path / "a.pptx")
    assert document_of(tmp_path / "a.pptx").text.split("\n\n")[:-1] == [text for *_, text in boxes]


@pytest.mark.parametrize(
    ("second", "first_row"),
    [
        (["Hull", "Tom", "Ivy"], "Site: Hull; Contacts: Tom; Contacts: Ivy"),
        (["", "Day", "Night"], "Site: York; Contacts Day: Max; Contacts Night: Una"),
    ],
)
def test_a_merged_heading_takes_in_a_second_tier_and_no_row_of_data(tmp_path, quotable, second, first_row):
    deck = pptx.Presentation()
    table = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_table(3, 3, 0, 0, 9, 9).table
    fill(table, [["Site", "Contacts", ""], second, ["York", "Max", "Una"]])
    table.cell(0, 1).merge(table.cell(0, 2))
    deck.save(tmp_path / "a.pptx")
    assert next(iter(quotable(tmp_path / "a.pptx"))) == first_row


def test_headings_that_are_numbered_by_their_styles_count_on_their_own_level(tmp_path, quotable):
    source = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="decimal"/><w:lvlText w:val="{text}"/></w:lvl>'
        for level, text in enumerate(["%1", "%1.%2"])
    )
    numbering = source.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {W} w:abstractNumId="90">{levels}</w:abstractNum>'))
    number = numbering.add_num(90).numId
    for level, text in enumerate(["Fees", "Late fees"]):
        settings = source.styles[f"Heading {level + 1}"].element.get_or_add_pPr().get_or_add_numPr()
        settings.get_or_add_ilvl().val, settings.get_or_add_numId().val = level, number
        source.add_heading(text, level + 1)
    source.add_paragraph("They double.")
    source.save(tmp_path / "a.docx")
    assert quotable(tmp_path / "a.docx")["They double."].headings == ("1 Fees", "1.1 Late fees")


def test_a_tick_that_is_a_picture_is_read_in_word_and_reported_on_a_slide(tmp_path, quotable, document_of):
    source, deck, tick = docx.Document(), pptx.Presentation(), io.BytesIO()
    Image.new("L", (16, 16)).save(tick, "png")
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    table = source.add_table(2, 2)
    for grid in (table, shapes.add_table(2, 2, 0, 0, Inches(4), Inches(2)).table):
        fill(grid, [["Feature", "Plus"], ["Sign-on", ""]])
    table.cell(1, 1).paragraphs[0].add_run().add_picture(tick)._inline.docPr.set("descr", "Checkmark with solid fill")
    shapes.add_picture(tick, Inches(3), Inches(1.2))
    source.save(tmp_path / "a.docx")
    deck.save(tmp_path / "a.pptx")
    assert list(quotable(tmp_path / "a.docx")) == ["Feature: Sign-on; Plus: Yes"]
    assert document_of(tmp_path / "a.pptx").metadata == {
        "left_out": ["the icons in its tables, such as ticks (slide 1)"]
    }


def test_word_leaves_out_a_deleted_row_and_what_a_style_hides_and_finds_a_caption_below(tmp_path, quotable):
    source = docx.Document()
    source.styles.add_style("Drafting note", 1).font.hidden = True
    source.add_paragraph("Ask legal about this.", "Drafting note")
    table = source.add_table(3, 2)
    fill(table, [["Pass", "Price"], ["Old", "77"], ["Day", "9"]])
    table.rows[1]._tr.get_or_add_trPr().append(parse_xml(f"<w:del {W}/>"))
    source.add_paragraph("Table 1: Guests", "Caption")
    source.save(tmp_path / "a.docx")
    found = quotable(tmp_path / "a.docx")
    assert list(found) == ["Pass: Day; Price: 9", "Table 1: Guests"]
    assert found["Pass: Day; Price: 9"].table_head.startswith("Table 1: Guests\n")
