"""Office files as ZIP archives of XML: opening one safely, and reading or changing its parts."""

import io
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from cragline.knowledge.readers import limits
from cragline.knowledge.readers.failures import Unreadable

_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")


class Relationship(NamedTuple):
    #: The last word of the relationship's type, such as "chart" or "image".
    kind: str
    part: str


def open_archive(path: Path) -> ZipFile:
    """Open an archive that is within the limits. Strict Open XML gets the namespaces that libraries expect."""
    data = path.read_bytes()
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("is encrypted, or in an older Office format; save a copy with no password in today's format")
    archive = ZipFile(io.BytesIO(data))
    # Sizes come from the archive's directory, and `zipfile` never unpacks more than is declared there.
    parts = archive.infolist()
    limits.check_size(sum(part.file_size for part in parts), limits.UNPACKED_BYTES, "MB when unpacked")
    markup = sum(part.file_size for part in parts if _is_markup(part.filename))
    limits.check_size(markup, limits.UNPACKED_XML_BYTES, "MB of XML when unpacked")
    if b"encryption-data" in _read_if_there(archive, "META-INF/manifest.xml"):
        raise Unreadable("is encrypted; save a copy with no password")
    if _STRICT.search(_read_if_there(archive, "_rels/.rels")):
        return ZipFile(rewritten(archive, _transitional))
    return archive


def rewritten(archive: ZipFile, change: Callable[[str, bytes], bytes]) -> io.BytesIO:
    """A copy of the archive in which each XML part has passed through `change`."""
    copy = io.BytesIO()
    with ZipFile(copy, "w") as written:
        for name in dict.fromkeys(archive.namelist()):
            data = archive.read(name)
            written.writestr(name, change(name, data) if _is_markup(name) else data)
    return copy


def parse(data: bytes) -> Any:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))


def links(archive: ZipFile, part: str = "") -> dict[str, Relationship]:
    """The parts that a part refers to, by relationship id. With no part, those of the archive itself."""
    folder, name = posixpath.split(part)
    data = _read_if_there(archive, posixpath.join(folder, "_rels", f"{name}.rels"))
    found = {}
    for link in parse(data) if data else ():
        target = posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", "")))).lstrip("/")
        if target in archive.NameToInfo:
            found[link.get("Id")] = Relationship(link.get("Type", "").rpartition("/")[2], target)
    return found


def linked(archive: ZipFile, part: str, *kinds: str) -> Iterator[str]:
    return (link.part for link in links(archive, part).values() if link.kind in kinds)


def local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Any, name: str, default: str = "") -> str:
    """An attribute's value, whatever its namespace. An element that is None has none."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.rpartition("}")[2] == name), default)


class OpenDocumentStyles:
    """The styles of an OpenDocument file, with what each inherits."""

    def __init__(self, *roots: Any) -> None:
        self._styles = {attribute(style, "name"): style for root in roots for style in root.iter("{*}style")}

    def setting(self, name: str, setting: str) -> str:
        for _ in range(limits.NESTING):
            if (style := self._styles.get(name)) is None:
                break
            if value := next(filter(None, (attribute(properties, setting) for properties in style)), ""):
                return value
            name = attribute(style, "parent-style-name")
        return ""

    def is_withdrawn(self, name: str) -> bool:
        """Whether text in this style is struck out or hidden."""
        is_struck = self.setting(name, "text-line-through-style") not in ("", "none")
        return is_struck or self.setting(name, "display") in ("none", "false")

    def is_raised(self, name: str) -> bool:
        return bool(re.match(r"super|[1-9]", self.setting(name, "text-position")))


def _is_markup(name: str) -> bool:
    return name.endswith((".xml", ".rels", ".xhtml", ".html"))


def _read_if_there(archive: ZipFile, name: str) -> bytes:
    return archive.read(name) if name in archive.NameToInfo else b""


def _transitional(_: str, data: bytes) -> bytes:
    return _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", data)
