"""Files to documents."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from cragline.core.documents import Document
from cragline.core.errors import ReadError, UsageError
from cragline.knowledge.readers import jsonl, limits
from cragline.knowledge.readers.failures import Unreadable, explained

#: By name, so that a format's library is imported only when a file needs it.
_FORMATS = {
    "pdf.read": "pdf",
    "word.read": "docx",
    "slides.read": "pptx",
    "sheets.read": "xlsx xlsm csv tsv",
    "html.read": "html htm xhtml",
    "plain.read": "md markdown mdx txt text rst adoc log",
    "plain.read_code": "py pyi js mjs jsx ts tsx java kt scala go rs c h cc cpp hpp cs swift rb php pl lua r "
    "sh bash ps1 sql css scss vue proto graphql tf tex json yaml yml toml ini xml",
}
_READERS = {f".{suffix}": reader for reader, suffixes in _FORMATS.items() for suffix in suffixes.split()}
_SAVE_AS = {
    ".doc": "DOCX",
    ".odt": "DOCX",
    ".rtf": "DOCX",
    ".xls": "XLSX",
    ".ods": "XLSX",
    ".ppt": "PPTX",
    ".odp": "PPTX",
}
_PASSED_OVER = re.compile(
    r"\..*|~\$.*|~.*\.tmp|.*~|thumbs\.db|desktop\.ini|icon\r|__macosx|__pycache__|node_modules|\$recycle\.bin",
    re.IGNORECASE,
)


def read(path: Path) -> Iterator[Document | ReadError]:
    """The documents in a file. What cannot be read is yielded, not raised, so that the rest goes on."""
    try:
        with explained(path):
            yield from _documents(path)
    except ReadError as error:
        yield error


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


def _documents(path: Path) -> Iterator[Document | ReadError]:
    size, suffix = path.stat().st_size, path.suffix.lower().strip()
    if path.is_dir():
        raise Unreadable("is a folder that cannot be listed; check its permissions")
    if not path.is_file():
        raise Unreadable("is not a regular file; save its content to one")
    if suffix in (".jsonl", ".ndjson"):
        yield from jsonl.read(path)
        return
    if suffix and suffix not in _READERS:
        raise Unreadable(
            f"is of a kind that cannot be read; save it as {_SAVE_AS.get(suffix, 'PDF, DOCX, HTML or text')}"
        )
    limits.check_size(size, limits.FILE_BYTES)
    module, function = _READERS.get(suffix, "plain.read").split(".")
    document: Document = getattr(import_module(f"{__name__}.{module}"), function)(path)
    name = unicodedata.normalize("NFC", os.fsencode(path.name).decode(errors="backslashreplace"))
    yield document.replace(id=name, title=document.title or Path(name).stem, uri=path.absolute().as_uri())
    if pages := document.metadata.get("scanned_pages"):
        raise Unreadable(f"was read without its scanned pages {pages}; run it through OCR, such as ocrmypdf")
