"""EPUB books: their chapters in reading order."""

import posixpath
import re
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urldefrag
from zipfile import ZipFile

from cragline.core.documents import Document
from cragline.knowledge.readers import office
from cragline.knowledge.readers.decoding import decode
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.failures import Unreadable
from cragline.knowledge.readers.html import write_fragment

#: XHTML may close any element in its opening tag, which an HTML parser would take for the start of one.
_SELF_CLOSED = re.compile(r"<(?!br|hr|img)([\w:]+)([^<>]*)/>")


def read(path: Path) -> Document:
    archive = office.open_archive(path)
    index = office.parse(archive.read("META-INF/container.xml")).find(".//{*}rootfile").get("full-path")
    package = office.parse(archive.read(index))
    items = {item.get("id"): item for item in package.iterfind("{*}manifest/{*}item")}
    locked = (_fetch(archive, "", "META-INF/encryption.xml") or b"").decode(errors="replace")
    draft = DocumentDraft()
    for entry in package.iterfind("{*}spine/{*}itemref"):
        item = items[entry.get("idref")]
        chapter = _resolved(index, item.get("href"))
        if chapter in unquote(locked):
            raise Unreadable("is copy-protected; get a copy that is not")
        if chapter not in archive.NameToInfo:
            draft.leave_out("the chapters that it lacks", place=chapter)
        elif "nav" not in item.get("properties", "").split():
            write_fragment(
                _SELF_CLOSED.sub(r"<\1\2></\1>", decode(archive.read(chapter))),
                draft,
                partial(_fetch, archive, chapter),
            )
    return draft.document(package.findtext("{*}metadata/{*}title") or "")


def _resolved(part: str, address: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(part), unquote(urldefrag(address).url)))


def _fetch(archive: ZipFile, part: str, address: str) -> bytes | None:
    name = _resolved(part, address)
    return archive.read(name) if name in archive.NameToInfo else None
