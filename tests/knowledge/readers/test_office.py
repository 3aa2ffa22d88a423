import docx
import pptx
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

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
