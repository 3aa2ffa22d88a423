"""The range of dates or amounts that an English question sets, such as "since March 2024" or "under $500".

This finds the phrases. Their numbers and months are read by `quantities`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple, TypeAlias

from cragline.text.language import is_english
from cragline.text.quantities import MONTH_NAMES, MONTHS, Quantity, quantities

Bounds: TypeAlias = dict[str, float | str]

_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTH_NAMES) + "|sept"
_COUNT = r"\d{1,3}|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_IN_DAYS, _IN_MONTHS = {"day": 1, "week": 7}, {"month": 1, "quarter": 3, "year": 12}
_UNIT = "day|week|month|quarter|year"
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?(?:st|nd|rd|th)?"
#: "My last week", "next day delivery" and "the last month before retiring" do not count from today.
_NOBODYS = "".join(rf"(?<!\b{word} )" for word in "the my our your his her its their".split()) + "(?<!['’]s )"
_RELATIVE = (
    rf"(?:today|yesterday|{_NOBODYS}(?:this|last|next) (?!day)(?:{_UNIT})"
    rf"|the (?!last day\b)(?:last|past) (?:(?:{_COUNT}) )?(?:{_UNIT})s?)"
    r"\b(?! (?:of|before)\b)(?:['’]s)?"
)
#: A number before a plural or a unit, as in "after 2000 requests", is no year.
_COUNTED = r"[-–/.,]\d| (?!was|has|does|onwards)\w\w+s\b| ?(?:[%€]|(?:ms|km|kg|[kmgt]b|bit|usd|eur|gbp)\b)"
_PERIOD = (
    rf"(?:\d{{4}}-\d\d-\d\d|(?:{_DAY} (?:{_MONTH})|(?:{_MONTH}) {_DAY},?|{_MONTH}|q[1-4]) {_YEAR}|{_RELATIVE}"
    rf"|(?:{_MONTH})\b(?! \d)|{_YEAR}(?!{_COUNTED}))(?!\w)"
)
#: Which end of the period each side of the range is.
_SIDES = {
    **{side: {"gte": 0} for side in ("since", "on or after", "in or after")},
    **{side: {"lt": 1} for side in ("until", "up to", "on or before", "in or before")},
    "after": {"gte": 1},
    "before": {"lt": 0},
}
_DATES = re.compile(
    rf"\b(?:(?:between|from) (?P<first>{_PERIOD}) (?:and|to|until|till|through) (?P<last>{_PERIOD})"
    rf"|from (?P<onwards>{_PERIOD}) on(?:wards?)?\b"
    rf"|(?:(?P<side>{'|'.join(_SIDES)}) |(?:in|on|during|from) |(?:within |over |for )?(?={_RELATIVE}))"
    rf"(?P<period>{_PERIOD}))",
    re.IGNORECASE,
)
#: What speaks of another time than the range's. NUL stands where the range was.
_ANY_DATE = (
    rf"\b(?:{_YEAR}\b|{_RELATIVE}|q[1-4]\b|(?:and|or|to) (?:{_MONTH})\b|(?:compared|versus|vs)\b)"
    rf"|\0(?:[-–/,] ?(?:{_MONTH})\b| ['’]\d| than\b|,? (?:and|or) (?:later|earlier|before|after|since|beyond)\b)"
)

_LESS = ("less than", "fewer than", "cheaper than", "shorter than")
_MORE = ("more than", "greater than", "longer than")
_COMPARING = {
    **dict.fromkeys(("at most", "up to", *(f"{no} {more}" for no in ("no", "not") for more in _MORE)), "lte"),
    **dict.fromkeys(("at least", *(f"{no} {less}" for no in ("no", "not") for less in _LESS)), "gte"),
    **dict.fromkeys(("under", "below", *_LESS), "lt"),
    **dict.fromkeys(("over", "above", *_MORE), "gt"),
}
_NUMBER = r"\d{1,15}(?:,\d{3}){0,4}(?:\.\d{1,6})?(?:k| thousand| million| billion)?"
#: What would make an amount a part of another, as in "$5 000", "$10-20" or "$2 bn".
_GOES_ON = r"[\w/]|[-–.,]\d| \d{3}\b| (?:k|mn?|mil|bn?|hundred|grand|trillion)\b"
_EXCEPTS = re.compile(
    r"(?i)n['’]t\b|\b(?:no|(?:can)?not|never|none|nothing|without|except|excluding|(?:other|rather) than|outside"
    r"|(?:apart|aside) from|instead of|avoid)\b"
)
#: In "Is the Condor under $500?" the range is what is asked. In "Is there a tent under $500?" it is a filter.
_YES_OR_NO = re.compile(r"(?i)(?:is|are|was|were|do|does|did|has|have|will) (?!(?:there|you|we|any\w*)\b)")


class Range(NamedTuple):
    bounds: Bounds
    #: The words that set it, and the question without them.
    phrases: tuple[str, ...]
    rest: str


def dates(question: str, today: date) -> Range | None:
    """Its bounds are ISO dates, the lower one included and the upper one not."""
    try:
        return _range(question, _DATES, partial(_date_bounds, today), _ANY_DATE)
    except (ValueError, OverflowError):  # such as 31 February
        return None


def amounts(question: str, units: Sequence[str]) -> Range | None:
    """Only a number with one of the units counts, since "under 18" may be about anything."""
    unit = "|".join(map(re.escape, sorted(units, key=len, reverse=True)))
    amount = rf"(?:(?:{unit}) ?{_NUMBER}|{_NUMBER} ?(?:{unit}))(?!{_GOES_ON})"
    phrases = re.compile(
        rf"\b(?:between|from) (?P<low>{amount}|{_NUMBER}) (?:and|to) (?P<high>{amount})"
        rf"|\b(?P<comparing>{'|'.join(_COMPARING)}) (?P<limit>{amount})"
        rf"|(?<![\w.,])(?P<end>{amount}) or (?:(?P<less>less|under|fewer)|more|over)\b",
        re.IGNORECASE,
    )
    try:
        return _range(question, phrases, _amount_bounds, amount)
    except ValueError:
        return None


def _range(question: str, phrases: re.Pattern[str], read: Callable[[re.Match[str]], Bounds], any_: str) -> Range | None:
    """None unless all that the question says of such values comes to one range: "in 2023 or 2024" does not."""
    if not is_english(question) or _YES_OR_NO.match(question):
        return None
    found, rest = list(phrases.finditer(question)), phrases.sub("\0", question)
    sides = [side for one in found for side in read(one).items()]
    if not found or not _is_one_range(sides) or re.search(any_, rest, re.IGNORECASE) or _EXCEPTS.search(rest):
        return None
    rest = re.sub(r"\s*\0(?:,? (?:and|but) \0)*,?", "", rest).strip()
    return Range(dict(sides), tuple(one[0] for one in found), rest if re.search(r"\w", rest) else question)


def _is_one_range(sides: Iterable[tuple[str, float | str]]) -> bool:
    ordered = sorted(sides, key=lambda side: side[0])
    limits = [limit for _, limit in ordered]
    return len({bound[:2] for bound, _ in ordered}) == len(ordered) and limits == sorted(set(limits))


def _date_bounds(today: date, found: re.Match[str]) -> Bounds:
    if found["first"]:
        start, end = _period(found["last"], today)
        # In "between March and May 2023", the first takes its year from the last.
        is_month = re.fullmatch(_MONTH, found["first"], re.IGNORECASE)
        return {"gte": _period(found["first"], start if is_month else today)[0].isoformat(), "lt": end.isoformat()}
    sides = _SIDES.get("since" if found["onwards"] else (found["side"] or "").lower(), {"gte": 0, "lt": 1})
    period = _period(found["onwards"] or found["period"], today)
    return {bound: period[end].isoformat() for bound, end in sides.items()}


def _period(text: str, today: date) -> tuple[date, date]:
    """Its first day, and the day after its last. A month with no year is the latest that has begun."""
    text = re.sub(r"['’]s$", "", text.lower())
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if unit := re.search(rf"\b(?:{_UNIT})", text):
        return _relative(text.split(), unit[0], today)
    if text in ("today", "yesterday"):
        return _span(today - timedelta(text == "yesterday"), "day")
    if name := re.search(rf"\b(?:{_MONTH})", text):
        month = MONTH_NAMES.index(MONTHS[name[0]]) + 1
        if len(numbers) == 2:
            return _span(date(numbers[1], month, numbers[0]), "day")
        return _span(date(numbers[0] if numbers else today.year - (month > today.month), month, 1), "month")
    if text.startswith("q"):
        return _span(date(numbers[1], 3 * numbers[0] - 2, 1), "quarter")
    return _span(date(*numbers), "day") if len(numbers) == 3 else _span(date(numbers[0], 1, 1), "year")


def _relative(words: Sequence[str], unit: str, today: date) -> tuple[date, date]:
    """ "Last month" is the calendar's, and "the last month" ends today."""
    if words[0] == "the":
        count = 1 if len(words) == 3 else int(_value(f"{words[2]} items"))
        return _moved(today, unit, -count), today + timedelta(1)
    if unit in _IN_DAYS:
        start = today - timedelta(today.weekday() % _IN_DAYS[unit])
    else:
        start = date(today.year, today.month - (today.month - 1) % _IN_MONTHS[unit], 1)
    return _span(_moved(start, unit, ("last", "this", "next").index(words[0]) - 1), unit)


def _span(start: date, unit: str) -> tuple[date, date]:
    return start, _moved(start, unit, 1)


def _moved(day: date, unit: str, count: int) -> date:
    if unit in _IN_DAYS:
        return day + timedelta(count * _IN_DAYS[unit])
    year, month = divmod(day.year * 12 + day.month - 1 + count * _IN_MONTHS[unit], 12)
    return date(year, month + 1, 1) + timedelta(day.day - 1)


def _amount_bounds(found: re.Match[str]) -> Bounds:
    if found["low"]:
        (low, own), (high, scale) = _number(found["low"]), _number(found["high"])
        shares_scale = own == 1 and low < high  # "between 1 and 2 million"
        return {"gte": round(low * (scale if shares_scale else own), 6), "lte": _amount(found["high"])}
    if found["end"]:
        return {"lte" if found["less"] else "gte": _amount(found["end"])}
    return {_COMPARING[found["comparing"].lower()]: _amount(found["limit"])}


def _amount(text: str) -> float:
    number, scale = _number(text)
    return round(number * scale, 6)


def _number(text: str) -> tuple[float, float]:
    """The figure and its scale, without the unit. The "k" of "5kg" is the unit's."""
    number, scale = re.findall(r"(\d[\d,.]*)( ?(?:k|thousand|[mb]illion)\b)?", text.lower())[0]
    return _value(number), _value(f"1{scale.strip()}")


def _value(text: str) -> float:
    """A figure of more digits than any amount has is taken for an identifier, and raises ValueError."""
    [number] = (span.what.value for span in quantities(text) if isinstance(span.what, Quantity))
    return number
