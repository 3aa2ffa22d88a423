"""How much one file may ask of a reader."""

from pathlib import Path
from zipfile import ZipFile

from cragline.knowledge.readers.failures import Unreadable

MEGABYTE = 1 << 20

FILE_BYTES = 256 * MEGABYTE
#: JSON Lines are read a line at a time, so only a line is limited.
LINE_BYTES = 64 * MEGABYTE
UNPACKED_BYTES = 1024 * MEGABYTE
UNPACKED_XML_BYTES = 256 * MEGABYTE
PAGES = 10_000
CELLS = 10_000_000
NESTING = 200


def at_most(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise Unreadable(f"has more than {limit:,} {what}; split it into smaller files")


def check_size(size: int, limit: int, what: str = "MB") -> None:
    at_most(-(-size // MEGABYTE), limit // MEGABYTE, what)


def check_nesting(depth: int) -> None:
    if depth > NESTING:
        raise Unreadable(f"is nested more than {NESTING} levels deep; save it in a simpler form")


def check_office_file(path: Path) -> None:
    """Sizes come from the archive's directory, and `zipfile` never unpacks more than is declared there."""
    with path.open("rb") as file:
        if file.read(4) == b"\xd0\xcf\x11\xe0":
            raise Unreadable(
                "is encrypted, or in an older Office format; save a copy with no password in today's format"
            )
    with ZipFile(path) as archive:
        parts = archive.infolist()
    check_size(sum(part.file_size for part in parts), UNPACKED_BYTES, "MB when unpacked")
    markup = sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels")))
    check_size(markup, UNPACKED_XML_BYTES, "MB of XML when unpacked")
