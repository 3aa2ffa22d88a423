"""Locations that are ranges, such as "lines 10-42" and "sheet Sales, rows 4-12"."""

import re

_RANGE = re.compile(r"(.*\b(?:line|row))s (\d+)-\d+")
_NUMBERED = re.compile(r"(?P<unit>.*\b(?:line|row))s? (?P<first>\d+)(?:-(?P<last>\d+))?")


def narrowed(location: str | None, lines_above: int, part: str) -> str | None:
    """Return the location of `part`, which starts `lines_above` lines into the range `location`."""
    if not (numbered := _RANGE.fullmatch(location or "")):
        return location
    first, more = int(numbered[2]) + lines_above, part.count("\n")
    return f"{numbered[1]}s {first}-{first + more}" if more else f"{numbered[1]} {first}"


def spanning(first: str | None, last: str | None) -> str | None:
    """Return the location of all that lies from `first` to `last`."""
    start, end = _NUMBERED.fullmatch(first or ""), _NUMBERED.fullmatch(last or "")
    if first != last and start and end and start["unit"] == end["unit"]:
        return f"{start['unit']}s {start['first']}-{end['last'] or end['first']}"
    return " to ".join(dict.fromkeys(filter(None, (first, last)))) or None
