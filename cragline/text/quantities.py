"""Numbers, with their units, however they are written: "two weeks", "14 days", "$1.5m", "1.000,50 €", "三十天"."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple


class Quantity(NamedTuple):
    value: float
    #: A key of `_UNITS`, a month for the day of a date, `clock`, `count` for so many things, or nothing.
    unit: str = ""

    @property
    def dimension(self) -> str:
        return "date" if self.unit in MONTHS.values() else _UNITS.get(self.unit, (self.unit,))[0]

    @property
    def size(self) -> float:
        """In the base unit of its dimension."""
        return self.value * (_UNITS[self.unit][1] if self.unit in _UNITS else 1)

    def same(self, other: "Quantity") -> bool:
        """A bare number agrees with any unit, since a table or a tool often gives the unit elsewhere."""
        if self.unit == other.unit or not (self.unit and other.unit):
            return math.isclose(self.value, other.value, rel_tol=1e-14)
        return self.dimension == other.dimension != "date" and math.isclose(self.size, other.size, rel_tol=1e-14)


#: Units of one dimension convert exactly. Days and months do not, nor do days and working days.
_UNITS: dict[str, tuple[str, float, str]] = {
    "ms": ("time", 0.001, "ms|milliseconds?"),
    "second": ("time", 1, "seconds?|secs?|sekunden?|秒"),
    "minute": ("time", 60, "minutes?|mins?|minuten|分钟"),
    "hour": ("time", 3600, "hours?|hrs?|h|stunden?|个?小时"),
    "workday": ("workdays", 1, "(?:business|working|work)[ -]?days?|(?:werk|arbeits)tage?n?|个?工作日"),
    "day": ("time", 86400, "(?:calendar )?days?|tage?n?|天"),
    "week": ("time", 604800, "weeks?|wochen?|周|个?星期"),
    "month": ("months", 1, "months?|monate?n?|个月"),
    "year": ("months", 12, "years?|yrs?|jahre?n?"),
    "percent": ("percent", 1, "%|per ?cent|prozent"),
    "dollar": ("dollars", 1, r"\$|usd|(?:us )?dollars?|美元"),
    "cent": ("dollars", 0.01, "cents?"),
    "euro": ("euros", 1, "€|eur|euros?|欧元"),
    "pound": ("pounds", 1, "£|gbp|pounds?|lbs?|pfund|英镑"),
    "yuan": ("yuan", 1, "¥|yen|yuan|元"),
    "mg": ("mass", 0.001, "mg|milligrams?"),
    "g": ("mass", 1, "g|grams?|gramm|克"),
    "kg": ("mass", 1000, "kg|kilos?|kilogramm?s?|公斤|千克"),
    "tonne": ("mass", 1e6, "tonnes?|tons?|tonnen|吨"),
    "ounce": ("ounces", 1, "oz|ounces?"),
    "mm": ("length", 0.001, "mm|millimet(?:er|re)s?"),
    "cm": ("length", 0.01, "cm|centimet(?:er|re)s?|厘米"),
    "m": ("length", 1, "m|met(?:er|re)[sn]?|米"),
    "km": ("length", 1000, "km|kilomet(?:er|re)[sn]?|公里"),
    "inch": ("inches", 1, "inch(?:es)?"),
    "foot": ("inches", 12, "ft|foot|feet"),
    "mile": ("inches", 63360, "mi|miles?|meilen?|英里"),
    "ml": ("volume", 0.001, "ml|millilit(?:er|re)s?"),
    "litre": ("volume", 1, "lit(?:er|re)s?"),
    "kb": ("bytes", 1e3, "ki?b|kilobytes?"),
    "mb": ("bytes", 1e6, "mi?b|megabytes?"),
    "gb": ("bytes", 1e9, "gi?b|gigabytes?"),
    "tb": ("bytes", 1e12, "ti?b|terabytes?"),
    "celsius": ("celsius", 1, "° ?c|(?:degrees )?celsius"),
    "fahrenheit": ("fahrenheit", 1, "° ?f|(?:degrees )?fahrenheit"),
}
_SPELLINGS = (
    "january jan januar,february feb februar,march mar märz,april apr,may mai,june jun juni,july jul juli,august aug,"
    "september sep sept,october oct oktober,november nov,december dec dezember"
)
MONTH_NAMES = [month.split()[0] for month in _SPELLINGS.split(",")]
MONTHS = {spelling: month.split()[0] for month in _SPELLINGS.split(",") for spelling in month.split()}

_SMALL = (
    "zero,one first,two second zwei twice,three third drei,four fourth vier,five fifth fünf,six sixth sechs,"
    "seven seventh sieben,eight eighth acht,nine ninth neun,ten tenth zehn,eleven eleventh,twelve twelfth zwölf,"
    "thirteen thirteenth,fourteen fourteenth vierzehn,fifteen fifteenth fünfzehn,sixteen sixteenth,"
    "seventeen seventeenth,eighteen eighteenth,nineteen nineteenth"
)
_TENS = (
    "twenty twentieth zwanzig,thirty dreißig,forty vierzig,fifty fünfzig,sixty sechzig,seventy,eighty,ninety neunzig"
)
_WORDS = {word: n for n, words in enumerate(_SMALL.split(",")) for word in words.split()}
_WORDS |= {word: 10 * n for n, words in enumerate(_TENS.split(","), 2) for word in words.split()}
_SCALES = {"hundred": 1e2, "thousand": 1e3, "k": 1e3, "million": 1e6, "millionen": 1e6, "mio": 1e6, "m": 1e6}
_SCALES |= {"billion": 1e9, "bn": 1e9, "milliarden": 1e9, "trillion": 1e12, "万": 1e4, "亿": 1e8}
_HAN_DIGITS = {sign: n for n, sign in enumerate("零一二三四五六七八九")} | {"两": 2, "〇": 0}
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000}

_END = r"(?:(?<![a-z])|(?![a-zäöüß]))"
_UNIT = "|".join(f"(?P<{name}>{spellings})" for name, (_, _, spellings) in _UNITS.items())
_MONTH = "|".join(MONTHS)
_A_UNIT = re.compile(
    rf"(?: ?- ?| (?:(?:more|full|extra|additional|consecutive) )?)?(?:{_UNIT}){_END}(?!\d)", re.IGNORECASE
)
_DATE = r"(?P<iso>\d{4}-[01]\d-[0-3]\d(?!\d)T?)|(?P<dotted>[0-3]?\d\.[01]?\d\.\d{4}(?!\d))"
_CLOCK = r"(?P<hour>[012]?\d)(?::(?P<minute>[0-5]\d)(?::\d\d)?Z?|(?= ?[ap]\.?m\b))(?: ?(?P<half>[ap])\.?m\b)?(?!\d)"
_DIGITS = r"(?:(?<![^\s(:])[-−])?(?:\d{1,3}(?:[ '’]\d{3})+(?= ?€)|\d+(?:[.,]\d+)*|(?<![^\s($])\.\d+)"
_TENS_WORD = "|".join(word for word, n in _WORDS.items() if n >= 20)
_ONES_WORD = "|".join(word for word, n in _WORDS.items() if 0 < n < 10)
_ARTICLE = r"(?<!half )(?<!once )(?<!times )an?(?= (?:hundred|thousand|million|billion|week|year|month|hour)\b)"
_SCALE = r" ?(?:hundred|thousand|million(?:en)?|mio|billion|bn|milliarden|trillion)\b| ?[万亿]|k\b"
_NUMBER = re.compile(
    rf"(?<![A-Za-z\däöü])(?:{_DATE}|{_CLOCK}|(?:(?P<currency>(?:US)?[$€£¥]|USD|EUR|GBP) ?)?"
    rf"(?:(?P<digits>{_DIGITS})(?:(?:st|nd|rd|th|s)\b)?"
    rf"|(?P<words>(?:{_TENS_WORD})(?: ?- ?| )(?:{_ONES_WORD})|{'|'.join(_WORDS)}|{_ARTICLE})\b)"
    rf"(?P<scale>(?:{_SCALE}|(?(currency)m\b|(?!)))*))"
    r"|(?P<han>[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千]*)(?P<han_scale>[万亿]?)",
    re.IGNORECASE,
)
_MONTH_BEFORE = re.compile(rf"\b({_MONTH})\.? (?:the )?$", re.IGNORECASE)
_MONTH_AFTER = re.compile(rf"\.? (?:of )?({_MONTH})\b", re.IGNORECASE)
_THINGS = re.compile(r" (?!this|plus|less|across|does)[a-z]{3,}s\b")
#: In "28 days of holiday a year", "a year" is no length of time.
_RATE = re.compile(r"(?:\s(?!for|after|within|in\b)[a-z]+){0,4}\san? (?:week|year|month|hour)")
_RANGE = re.compile(r" ?(?:[-–—]{1,2}|to|and|or|bis|至|到) ?")


class QuantitySpan(NamedTuple):
    start: int
    end: int
    #: A month's name, for the month of a date written in digits.
    what: Quantity | str


def quantities(text: str, *, decimal_comma: bool = False) -> list[QuantitySpan]:
    found = [part for number in _NUMBER.finditer(text) for part in _read(number, decimal_comma)]
    rates = [this for last, this in pairwise(found) if _RATE.fullmatch(text, last.end, this.end)]
    found = [part for part in found if part not in rates] if rates else found
    for i in reversed(range(len(found) - 1)):
        (start, end, low), (after, _, high) = found[i : i + 2]
        if isinstance(low, Quantity) and isinstance(high, Quantity) and _RANGE.fullmatch(text, end, after):
            found[i] = QuantitySpan(
                start, end, Quantity(low.value, low.unit or (high.unit if low.value < high.value else ""))
            )
    return found


def _read(number: re.Match[str], decimal_comma: bool) -> Iterator[QuantitySpan]:
    text, (start, end) = number.string, number.span()
    if date := number["iso"] or number["dotted"]:
        year, month, day = map(int, re.findall(r"\d+", date)[:: 1 if number["iso"] else -1])
        name = MONTH_NAMES[(month - 1) % 12]
        yield from (QuantitySpan(start, end, part) for part in (name, Quantity(day, name), Quantity(year)))
    elif number["hour"]:
        hour = int(number["hour"]) % 12 + 12 * (number["half"] in "pP") if number["half"] else int(number["hour"])
        yield QuantitySpan(start, end, Quantity(hour + int(number["minute"] or 0) / 60, "clock"))
    elif (value := _value(number, decimal_comma)) is not None:
        unit = _A_UNIT.match(text, end)
        if named := _A_UNIT.match((number["currency"] or "").replace("US$", "$")):
            yield QuantitySpan(start, end, Quantity(value, named.lastgroup or ""))
        elif unit:
            yield QuantitySpan(start, unit.end(), Quantity(value, unit.lastgroup or ""))
        elif not re.match(r"[A-Za-z]+\d", text[end : end + 12]):
            yield QuantitySpan(start, end, Quantity(value, _unit_around(text, start, end) if value <= 366 else ""))


def _unit_around(text: str, start: int, end: int) -> str:
    before = text[max(0, start - 16) : start]
    if month := _MONTH_AFTER.match(text, end) or _MONTH_BEFORE.search(before):
        return MONTHS.get(month[1].lower(), "") if month[1] != "may" else ""
    if re.search(r"\bday $", before, re.IGNORECASE):
        return "day"
    return "count" if _THINGS.match(text, end) else ""


def _value(number: re.Match[str], decimal_comma: bool) -> float | None:
    if number["han"]:
        return _han(number["han"]) * _SCALES.get(number["han_scale"], 1)
    scale = math.prod(_SCALES.get(word, 1) for word in re.findall(r"[a-z]+|[万亿]", number["scale"].lower()))
    if number["words"]:
        return sum(_WORDS.get(word, 1) for word in re.findall(r"\w+", number["words"].lower())) * scale
    digits = re.sub(r"[ '’]", "", number["digits"].replace("−", "-"))
    if len(digits) > 14:
        return None  # too long for a float to tell from its neighbour, so it is compared as a name
    if decimal_comma or re.fullmatch(r"-?\d+(?:\.\d{3})*,\d\d?", digits):
        digits = re.sub(r"\.(?=\d{3}(?!\d))", "", digits).replace(",", ".")
    digits = re.sub(r",(?=\d{3}(?!\d))", "", digits)
    return float(digits) * scale if re.fullmatch(r"-?\d*\.?\d+", digits) else None


def _han(signs: str) -> float:
    total = digits = 0.0
    for sign in signs:
        if sign in _HAN_POWERS:
            total, digits = total + (digits or 1) * _HAN_POWERS[sign], 0
        else:
            digits = digits * 10 + _HAN_DIGITS[sign]
    return total + digits
