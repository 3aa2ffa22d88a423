"""Mail, books, notebooks, transcripts, OpenDocument text and RTF."""

import io
import json
import zipfile
from email.message import EmailMessage

import pytest
from PIL import Image

from tests.knowledge.readers.containers import compound_file, open_document


def words(document):
    return " ".join(document.text.split())


def test_mail_is_read_as_a_mail_program_shows_it_with_its_attachments(saved, document_of, quotable):
    message, logo = EmailMessage(), io.BytesIO()
    message["Subject"], message["From"], message["Date"] = "Gebühren", "Zoë <z@example.com>", "3 Mar 2025 09:00 +0100"
    message.set_content("The fee is 20 30.")
    message.add_alternative("<p>The fee is <s>20</s> 30.</p>", subtype="html")
    Image.new("L", (40, 40)).save(logo, "png")
    message.add_attachment(logo.getvalue(), maintype="image", subtype="png", filename="image001.png")
    message.add_attachment("item,price\nTea,3\n", subtype="csv", filename="../prices.csv")
    message.add_attachment(b"?", maintype="application", subtype="msword", filename="old.doc")
    path = saved("a.eml", bytes(message))

    found, document = quotable(path), document_of(path)

    assert list(found)[:3] == ["From: Zoë <z@example.com>", "Date: 2025-03-03 09:00+01:00", "The fee is 30."]
    assert (document.title, found["item: Tea; price: 3"].location) == ("Gebühren", "attachment ../prices.csv")
    [note] = document.metadata["left_out"]
    assert "(attachment old.doc); it is of a kind that cannot be read; save it as DOCX" in note


def test_a_forwarded_message_is_read_too(saved, document_of):
    inner, outer = EmailMessage(), EmailMessage()
    inner["Subject"] = "Move"
    inner.set_content("We move in June.")
    outer.set_content("See below.")
    outer.add_attachment(inner)
    assert words(document_of(saved("a.eml", bytes(outer)))) == "See below. # Move We move in June."


def test_an_outlook_message_is_read(saved, document_of):
    texts = {0x0037: "Move", 0x1000: "We move in June.", 0x0C1F: "ada@example.com"}
    streams = {f"__substg1.0_{key:04X}001F": text.encode("utf-16-le") for key, text in texts.items()}
    listed = b"".join(b"\x1f\x00" + key.to_bytes(2, "little") + bytes(12) for key in texts)
    path = saved("a.msg", compound_file(streams | {"__properties_version1.0": bytes(32) + listed}))
    assert words(document_of(path)) == "# Move From: <ada@example.com> We move in June."


def test_a_book_is_read_in_the_order_of_its_spine_with_its_styles(tmp_path, document_of):
    items = '<item id="a" href="a%201.xhtml"/><item id="b" href="b.xhtml"/>'
    with zipfile.ZipFile(tmp_path / "a.epub", "w") as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="in/book.opf"/></container>')
        spine = '<spine><itemref idref="b"/><itemref idref="a"/></spine>'
        book.writestr(
            "in/book.opf",
            f"<package><metadata><title>Rules</title></metadata><manifest>{items}</manifest>{spine}</package>",
        )
        book.writestr(
            "in/b.xhtml",
            '<head><title/><link rel="stylesheet" href="s.css"/></head><h1>One</h1><p class="old">Gone.</p>',
        )
        book.writestr("in/s.css", ".old { text-decoration: line-through }")
        book.writestr("in/a 1.xhtml", "<h1>Two</h1><p>Café.</p>")
    document = document_of(tmp_path / "a.epub")
    assert (document.title, words(document)) == ("Rules", "# One # Two Café.")


def test_a_notebook_is_cited_by_cell_with_its_saved_outputs(saved, quotable):
    table = "<table><tr><th>City<th>Rain<tr><td>Hull<td>9</table>"
    outputs = [{"text": ["42\n"]}, {"data": {"text/plain": "unseen", "text/html": [table]}}]
    cells = [
        {"cell_type": "markdown", "source": ["# Rain\n", "It ~~never~~ rains."]},
        {"cell_type": "code", "source": "show()", "outputs": outputs},
    ]
    found = quotable(saved("a.ipynb", json.dumps({"cells": cells})))
    assert {" ".join(shown.split()): (one.location, one.headings) for shown, one in found.items()} == {
        "It rains.": ("cell 1", ("Rain",)),
        **dict.fromkeys(["show()", "42", "City: Hull; Rain: 9"], ("cell 2", ("Rain",))),
    }


def test_a_transcript_joins_each_speakers_cues_and_is_cited_by_time(saved, quotable):
    cues = ["<v Ada>We launch", "<v Ada>We launch\nin <i>May</i>.", "<v Tom>R&amp;D agrees."]
    text = "WEBVTT\n\nNOTE unseen\n\n" + "".join(
        f"cue-{n}\n00:0{n}.000 --> 00:09.000\n{cue}\n\n" for n, cue in enumerate(cues, 1)
    )
    assert {shown: one.location for shown, one in quotable(saved("a.vtt", text)).items()} == {
        "Ada: We launch in May.": "from 00:01",
        "Tom: R&D agrees.": "from 00:01",
    }


def test_open_document_text_keeps_its_signs_and_drops_what_is_withdrawn(saved, document_of):
    styles = {
        "up": 'style:text-position="super 58%"',
        "out": 'style:text-line-through-style="solid"',
        "unseen": 'text:display="none"',
        "sign": 'style:font-name="Symbol"',
    }
    spans = "".join(
        f'<text:span text:style-name="{style}">{text}</text:span>'
        for style, text in [("up", "3"), ("out", " old"), ("unseen", " hidden"), ("sign", " m")]
    )
    body = f'<office:text><text:h text:outline-level="1">Dose</text:h><text:p>Take 10{spans}g.</text:p></office:text>'
    assert words(document_of(saved("a.odt", open_document("text", body, styles)))) == "# Dose Take 10^3 µg."


@pytest.mark.parametrize(
    "micro", [r"{\f1 m}", r"{\f1\u-3987\'6d}", r'{\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f1\fs24}}']
)
def test_rtf_keeps_its_signs_and_drops_what_is_withdrawn(saved, document_of, micro):
    fonts = r"{\fonttbl{\f0\fswiss Arial;}{\f1\froman\fcharset2 Symbol;}}"
    text = rf"Caf\'e9: 10{{\super 3}} {micro}g{{\strike  old}}{{\v  hidden}}{{\deleted  gone}}.\par"
    assert words(document_of(saved("a.rtf", rf"{{\rtf1\ansi\deff0{fonts}{text}}}"))) == "Café: 10^3 µg."
