"""Locations that are ranges, such as "lines 10-42" and "sheet Sales, rows 4-12"."""

import re

_RANGE = re.compile(r"(.*\b(?:line|row))s (\d+)-\d+")


def narrowed(location: str | None, lines_above: int, part: str) -> str | None:
    """Return the location of `part`, which starts `lines_above` lines into the range `location`."""
    if not (numbered := _RANGE.fullmatch(location or "")):
        return location
    first, more = int(numbered[2]) + lines_above, part.count("\n")
    return f"{numbered[1]}s {first}-{first + more}" if more else f"{numbered[1]} {first}"
