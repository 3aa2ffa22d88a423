"""What an ingestion does about its readers: an application's own, older ones, and what they leave out."""

import pytest
from langchain_core.documents import Document as Page

from cragline import Document, Principal, UsageError
from cragline.knowledge import readers
from tests.knowledge.stores import write


def text_of(knowledge, doc_id, **principal):
    return knowledge.document(doc_id, principal=Principal(**principal)).text


def test_an_applications_reader_adds_a_format_or_replaces_ours(open_store, tmp_path):
    folder = write(tmp_path / "docs", {"a.WIKI": "Dogs are welcome.", "b.pdf": "not a PDF"})
    own = {
        "wiki": lambda path: f"# Pets\n\n{path.read_text()}",
        ".PDF": lambda path: [Page("Leave is 25 days.", metadata={"page": 0}), Page("No bikes.", metadata={"page": 1})],
    }
    knowledge = open_store(readers=own)

    assert knowledge.ingest(folder).failures == []
    assert [(passage.title, passage.headings) for passage in knowledge.passages("docs/a.WIKI")] == [("Pets", ("Pets",))]
    assert {passage.page: passage.text for passage in knowledge.passages("docs/b.pdf")} == {
        1: "Leave is 25 days.",
        2: "No bikes.",
    }


def test_an_applications_reader_that_raises_fails_that_file_alone(open_store, tmp_path):
    folder = write(tmp_path / "docs", {"a.wiki": "", "b.md": "Dogs are welcome."})

    report = open_store(readers={"wiki": lambda path: 1 / 0}).ingest(folder)

    assert report.added == 1
    assert "a.wiki could not be read by the application's reader (ZeroDivisionError" in report.failures[0]


def test_a_reader_that_cannot_be_called_is_refused(open_store):
    with pytest.raises(UsageError, match="'pdf' has no usable reader"):
        open_store(readers={"pdf": "docling"})


def test_what_an_older_reader_read_is_read_again_and_keeps_its_rights_and_citations(open_store, tmp_path, monkeypatch):
    folder = write(tmp_path / "docs", {"a.md": "The dose is 50 µg. Take it\ndaily.", "b.md": "Pay is monthly."})
    knowledge = open_store()
    with monkeypatch.context() as older:
        older.setattr(readers, "EDITION", 1)
        misread = Document(id="", text="The dose is 50 g. Take it daily.")
        older.setattr("cragline.knowledge.readers.plain.read_markdown", lambda path: misread)
        knowledge.ingest(folder, roles="staff")
    knowledge.set_access("docs/a.md", roles="nurse")

    assert knowledge.ingest(folder).updated == 2

    assert "50 µg" in text_of(knowledge, "docs/a.md", roles=["nurse"])
    assert [listing.access.roles for listing in knowledge.documents()] == [("nurse",), ("staff",)]
    assert knowledge.still_says(Principal(roles=["nurse"]), [("docs/a.md", "Take it daily.")])
    assert not knowledge.still_says(Principal(roles=["nurse"]), [("docs/a.md", "The dose is 50 g.")])


def test_a_new_version_of_an_applications_reader_reads_again(open_store, tmp_path):
    def reader(path):
        return f"Read by version {reader.version}."

    file = write(tmp_path, {"a.wiki": ""}) / "a.wiki"
    knowledge = open_store(readers={"wiki": reader})
    for reader.version in (1, 2):
        knowledge.ingest(file)

    assert text_of(knowledge, "a.wiki") == "Read by version 2."


def test_files_that_are_no_documents_are_counted_in_a_folder_and_refused_by_name(empty, tmp_path):
    folder = write(tmp_path / "docs", {"a.md": "Dogs are welcome.", "logo.svg": "<svg/>", "font.woff2": "wOF2"})

    report = empty.ingest(folder)

    assert (report.added, report.skipped, report.failures) == (1, 2, [])
    assert "cannot be read" in empty.ingest(folder / "font.woff2").failures[0]


def test_what_was_left_out_is_reported_at_every_ingestion(open_store, tmp_path):
    partial = Document(id="", text="Dogs are welcome.", metadata={"left_out": ["the map on page 2"]})
    knowledge = open_store(readers={"wiki": lambda path: partial})
    file = write(tmp_path, {"a.wiki": ""}) / "a.wiki"

    first, second = knowledge.ingest(file), knowledge.ingest(file)

    assert first.omissions == second.omissions == [f"{file} was read without the map on page 2."]
    assert (second.unchanged, second.failures) == (1, [])
