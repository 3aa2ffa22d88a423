"""How much one file may ask of a reader."""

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
