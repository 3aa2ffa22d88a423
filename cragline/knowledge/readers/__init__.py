"""Files to documents."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from pathlib import Path

from cragline.core.documents import Document
from cragline.core.errors import ReadError, UsageError
from cragline.knowledge.readers import jsonl, limits, ocr, own
from cragline.knowledge.readers.draft import LEFT_OUT as LEFT_OUT
from cragline.knowledge.readers.failures import NoDocument, Unreadable, explained
from cragline.knowledge.readers.own import Reader

#: Raise it whenever a reader reads the same bytes differently, so that stored documents are read again.
EDITION = 5

#: By name, so that a format's library is imported only when a file needs it.
_FORMATS = {
    "pdf.read": "pdf",
    "word.read": "docx docm dotx odt rtf",
    "slides.read": "pptx",
    "sheets.read": "xlsx xlsm xls ods csv tsv",
    "html.read": "html htm xhtml",
    "books.read": "epub",
    "mail.read": "eml msg",
    "notebooks.read": "ipynb",
    "subtitles.read": "vtt srt",
    "pictures.read": "png jpg jpeg tif tiff bmp webp gif",
    "restructured.read": "rst",
    "plain.read_markdown": "md markdown mdx",
    "plain.read_asciidoc": "adoc asciidoc",
    "plain.read": "txt text log",
    "plain.read_code": "py pyi js mjs jsx ts tsx java kt scala go rs c h cc cpp hpp cs swift rb php pl lua r "
    "sh bash ps1 sql css scss vue proto graphql tf tex json yaml yml toml ini xml",
}
_READERS = {f".{suffix}": reader for reader, suffixes in _FORMATS.items() for suffix in suffixes.split()}
#: The readers of files that are source text, which never hold a scan or a picture.
_WITHOUT_OCR = ("plain.", "restructured.", "subtitles.")
_SAVE_AS = {".doc": "DOCX", ".ppt": "PPTX", ".odp": "PPTX", ".xlsb": "XLSX", ".heic": "JPEG"}
_NO_DOCUMENTS = {
    f".{suffix}"
    for suffix in "svg ico icns avif psd ai eps emf wmf mp3 wav ogg flac m4a aac mp4 m4v mov avi mkv webm wmv "
    "ttf otf woff woff2 eot exe dll so dylib o a lib class jar pyc pyd wasm bin dmg iso msi deb rpm whl "
    "map lock lnk".split()
}
_PASSED_OVER = re.compile(
    r"\..*|~\$.*|~.*\.tmp|.*~|thumbs\.db|desktop\.ini|icon\r|__macosx|__pycache__|node_modules|\$recycle\.bin",
    re.IGNORECASE,
)


def read(path: Path, readers: Mapping[str, Reader] | None = None) -> Iterator[Document | ReadError]:
    """The documents in a file. What cannot be read is yielded, not raised, so that the rest goes on."""
    try:
        with explained(path):
            yield from _documents(path, readers or {})
    except ReadError as error:
        yield error


def edition(path: Path, readers: Mapping[str, Reader]) -> str:
    """Name what would read this file. A document that another edition read is out of date."""
    if reader := readers.get(_suffix(path)):
        return f"own:{own.edition(reader)}"
    uses_ocr = not _READERS.get(_suffix(path), "plain.read").startswith(_WITHOUT_OCR) and ocr.is_installed()
    return f"readers:{EDITION}{'+ocr' if uses_ocr else ''}"


def omissions(name: object, left_out: object) -> list[str]:
    """The report's sentences for what a document's metadata says was left out of it."""
    return [f"{name} was read without {what}." for what in left_out] if isinstance(left_out, list) else []


def walk(paths: Iterable[Path | str]) -> Iterator[Path]:
    """Each named file, and the files under each named folder, in a stable order.

    A folder that cannot be listed is yielded itself, so that `read` reports it and nobody takes it for empty.
    """
    roots = [Path(path).expanduser() for path in paths]
    for root in roots:
        if not root.exists():
            raise UsageError(f"{root} does not exist; check the path.")
    for root in roots:
        yield from _files(root)


def _files(root: Path) -> Iterator[Path]:
    waiting = [root]
    while waiting:
        path = waiting.pop()
        try:
            entries = sorted(path.iterdir(), reverse=True)
        except OSError:
            yield path
        else:
            waiting += [entry for entry in entries if not _is_passed_over(entry)]


def _is_passed_over(path: Path) -> bool:
    # A linked folder may lead in a circle, or out of what was meant to be shared.
    return bool(_PASSED_OVER.fullmatch(path.name)) or (os.path.islink(path) and os.path.isdir(path))  # noqa: PTH112, PTH114


def _suffix(path: Path) -> str:
    return path.suffix.lower().strip()


def _documents(path: Path, readers: Mapping[str, Reader]) -> Iterator[Document | ReadError]:
    size, suffix = path.stat().st_size, _suffix(path)
    if path.is_dir():
        raise Unreadable("is a folder that cannot be listed; check its permissions")
    if not path.is_file():
        raise Unreadable("is not a regular file; save its content to one")
    if suffix in readers:
        yield _named(own.read(path, readers[suffix]), path)
        return
    if suffix in (".jsonl", ".ndjson"):
        yield from jsonl.read(path)
        return
    if suffix in _NO_DOCUMENTS:
        raise NoDocument(f"{path} is of a kind that cannot be read; save it as PDF, DOCX, HTML or text.")
    if suffix and suffix not in _READERS:
        raise Unreadable(
            f"is of a kind that cannot be read; save it as {_SAVE_AS.get(suffix, 'PDF, DOCX, HTML or text')}"
        )
    limits.check_size(size, limits.FILE_BYTES)
    module, function = _READERS.get(suffix, "plain.read").split(".")
    document: Document = getattr(import_module(f"{__name__}.{module}"), function)(path)
    yield _named(document, path)
    if suffix == ".pdf" and (pages := document.metadata.get("scanned_pages")):
        raise Unreadable(f"was read without its scanned pages {pages}; {ocr.HOW_TO_GET}")


def _named(document: Document, path: Path) -> Document:
    name = unicodedata.normalize("NFC", os.fsencode(path.name).decode(errors="backslashreplace"))
    return document.replace(id=name, title=document.title or Path(name).stem, uri=path.absolute().as_uri())
