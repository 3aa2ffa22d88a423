"""The values that a column of a sheet's text stands for."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime

Value = bool | int | float | str | None

_AMOUNT = re.compile(
    r"(?P<sign>[-+−(]?)(?P<currency>[$€£¥]?) ?"
    r"(?P<number>-?(?:(?:0|[1-9]\d{0,17}|[1-9]\d{0,2}(?:,\d{3}){1,5})(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,2})?)"
    r"(?: ?(?P<symbol>[%$€£¥])| (?P<unit>[^\W\d]{1,4}))?\)?"
)
_MISSING = re.compile(r"|[-–]|n/?a|null|nan|#(?:n/a|div/0!|value!|ref!|num!|name\?)", re.IGNORECASE)
_DATE_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_COMMA_NUMBER = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[. \u202f]\d{3})+)(?:,\d+)?(?:[eE][-+]?\d+| ?[%€])?")
_ONLY_DECIMAL_COMMA = re.compile(r"[-+]?(?:[\d. \u202f]+,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d+\.[\d.]+),\d+)(?: ?[%€])?")
_NO_AMOUNT = re.compile(r"\d+(?:\.\d+){3,}|\d+(?: \d+)+")


def typed_column(texts: Sequence[str]) -> tuple[Sequence[Value], str]:
    """The values, and the unit that was written beside each. A column has a type only if all its values do."""
    given = {text for text in texts if not _MISSING.fullmatch(text)}
    if given and all(text.lower() in ("true", "false") for text in given):
        return [text.lower() == "true" if text in given else None for text in texts], ""
    found = {text: match for text in given if (match := _AMOUNT.fullmatch(unicodedata.normalize("NFKC", text)))}
    units = {match["currency"] or match["symbol"] or match["unit"] for match in found.values()} - {None, "%"}
    if given and len(found) == len(given) and len(units) <= 1:
        return [_amount(found[text]) if text in found else None for text in texts], "".join(units)
    dates = _iso_dates(given)
    return [dates.get(text) if dates else text or None for text in texts], ""


def _amount(found: re.Match[str]) -> int | float:
    digits = found["number"].replace(",", "")
    number = int(digits) if digits.lstrip("-").isdigit() else float(digits)
    number = -number if found["sign"] in ("-", "−", "(") else number
    return float(f"{number / 100:.15g}") if found["symbol"] == "%" else number


def _iso_dates(texts: set[str]) -> dict[str, str]:
    """Empty unless the column can be read in just one way: 01/02/2024 alone stays as it was typed."""
    readings = []
    for style in _DATE_FORMATS:
        try:
            readings.append({text: datetime.strptime(text, style).date().isoformat() for text in texts})  # noqa: DTZ007
        except ValueError:
            continue
    return readings[0] if readings and all(reading == readings[0] for reading in readings) else {}


def use_decimal_points(grid: Sequence[list[str]]) -> bool:
    """Rewrite decimal commas in place, if some number can have no other reading. Says whether one had.

    Other columns follow suit unless the sheet also has numbers that can only have a decimal point.
    """
    numbers = [(row, column) for row in grid for column, text in enumerate(row) if text.lstrip("-+")[:1].isdigit()]
    proven = {column for row, column in numbers if _ONLY_DECIMAL_COMMA.fullmatch(row[column])}
    if not proven:
        return False
    kept = {column for row, column in numbers if not _COMMA_NUMBER.fullmatch(row[column])}
    kept |= {column for row, column in numbers if _NO_AMOUNT.fullmatch(row[column])} - proven
    if any(re.fullmatch(r"-?\d+\.\d{1,2}", row[column]) for row, column in numbers):
        kept |= {column for _, column in numbers} - proven
    for row, column in numbers:
        if column not in kept:
            row[column] = re.sub(r"[. \u202f](?=\d)", "", row[column]).replace(",", ".")
    return True
