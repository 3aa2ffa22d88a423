import json
import os
import subprocess
import sys
import unicodedata
import zipfile

import pytest

from cragline.core.errors import UsageError
from cragline.knowledge.readers import limits, read, walk

TEXT = "# Café\n\nZoë’s refund is 5 €.\n"


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        *(TEXT.replace("\n", end) for end in ("\r\n", "\r")),
        unicodedata.normalize("NFD", TEXT),
        TEXT.encode().decode("latin-1"),
        TEXT.replace("5 ", "5\xa0").replace("refund", "\x1b[32mre\xadfund\x1b[0m\x00"),
    ],
    ids=range(11),
)
def test_text_reads_the_same_however_it_was_saved(saved, content):
    [document] = read(saved("Policy (final) #2.MD", content))
    assert (document.id, document.title, document.text) == ("Policy (final) #2.MD", "Café", TEXT)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("退款在十四天内支付到原来的银行卡。如果您有任何问题，请联系我们的客户服务部门。", "gb18030"),
        ("Возврат денег производится в течение четырнадцати дней после получения товара.", "cp1251"),
        ("Имя;Цена\nЧай;5\n", "cp1251"),
        ("姓名,价格\n茶,5\n", "gb18030"),
        ("The dose is 50 µg. Store it at 20 °C.", "cp1252"),
        ("item,price\nTea,£5\n", "cp1252"),
    ],
)
def test_older_encodings_are_recognised(saved, text, encoding):
    assert next(read(saved("a.txt", text.encode(encoding)))).text == text


def test_a_coloured_log_is_text(saved):
    assert next(read(saved("a.log", "\x1b[32mINFO\x1b[0m ok\n" * 3 + "\x1a"))).text == "INFO ok\n" * 3


def test_markdown_is_cited_by_heading_and_line(saved, quotable):
    text = "---\ntitle: Handbook\n---\n# Leave\n\nTake it.\n\n## Days\n\n| Kind | Days |\n|---|---|\n| Sick | 10 |\n"
    row = quotable(saved("a.md", text))["Kind: Sick; Days: 10"]
    assert (row.title, row.headings, row.location) == ("Handbook", ("Leave", "Days"), "line 12")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_json_lines_keep_their_text_unchanged(saved, encoding):
    row = {"_id": 7, "title": "T", "text": " Zoë\xa0said:\r\n# hi ", "metadata": {"team": "hr"}}
    [document] = read(saved("a.jsonl", (json.dumps(row, ensure_ascii=False) + "\r\n\r\n").encode(encoding)))
    assert (document.id, document.title, document.text, document.metadata) == ("7", "T", row["text"], {"team": "hr"})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"_id": "x", "text": "cut', "is not valid JSON"),
        ("[1]", "is not an object"),
        ('{"text": "t"}', 'has no "_id"'),
        ('{"_id": "x", "text": null}', 'has no "text"'),
        ('{"_id": "x", "text": "t", "metadata": 3}', 'has "metadata" that is not an object'),
        ('{"_id": "x", "text": "\\ud83d"}', "has half of a surrogate pair"),
        ("[" * 100_000, "is nested too deeply"),
    ],
    ids=range(7),
)
def test_a_broken_line_is_named_and_the_rest_go_on(saved, line, cause):
    path = saved("a.jsonl", f'{{"_id": "a", "text": "A"}}\n{line}\n{{"_id": "b", "text": "B"}}')
    first, error, last = read(path)
    assert (first.id, last.id) == ("a", "b")
    assert str(error).startswith(f"{path}, line 2, {cause}")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", b"\x89PNG", "of a kind that cannot be read"),
        ("a.doc", b"", "save it as DOCX"),
        ("a.txt", bytes(range(256)), "binary data"),
        ("a.pdf", b"%PDF-1.7 and no more", "is damaged"),
        ("a.docx", b"PK\x03\x04cut off", "is damaged"),
        ("a.pptx", b"", "is damaged"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1", "is encrypted"),
        ("a.csv", b'a,b\n1,"open\n2,3\n', "stray quotation mark, or a cell over 131,072 characters, in row 2"),
        ("a.html", b"<div>" * 5000, "nested more than 200 levels"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_is_named_with_its_cause(saved, refusal, name, content, cause):
    assert cause in refusal(saved(name, content))


def test_a_huge_file_is_refused(saved, refusal):
    path = saved("a.txt", "")
    os.truncate(path, limits.FILE_BYTES + 1)
    assert "more than 256 MB" in refusal(path)


def test_an_archive_that_unpacks_to_too_much_is_refused_by_its_directory(tmp_path, refusal):
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.getinfo("word/document.xml").file_size = limits.UNPACKED_BYTES + 1
    assert "more than 1,024 MB when unpacked" in refusal(tmp_path / "a.docx")


def test_a_pipe_or_a_dangling_link_is_reported_and_not_waited_for(tmp_path, refusal):
    os.mkfifo(tmp_path / "a.txt")
    (tmp_path / "b.txt").symlink_to(tmp_path / "gone")
    pipe, link = map(refusal, walk([tmp_path]))
    assert "not a regular file" in pipe
    assert "cannot be opened" in link


def test_walking_passes_over_hidden_things_lock_files_and_linked_folders(tmp_path):
    for name in ("b/z.md", "a.md", "c.md", ".git/x.md", "~$a.docx", ".~lock.a.odt#", "Thumbs.db", "__MACOSX/a.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "circle").symlink_to(tmp_path)
    assert [path.relative_to(tmp_path).as_posix() for path in walk([tmp_path])] == ["a.md", "b/z.md", "c.md"]


def test_a_missing_path_is_refused_before_any_file_is_given(saved, tmp_path):
    with pytest.raises(UsageError, match="typo does not exist"):
        next(walk([saved("a.md", "A"), tmp_path / "typo"]))


def test_a_format_s_library_is_imported_only_when_needed():
    libraries = "{'pypdfium2', 'docx', 'pptx', 'openpyxl', 'lxml'}"
    code = f"import sys, cragline.knowledge.readers.sheets; sys.exit(len({libraries} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
