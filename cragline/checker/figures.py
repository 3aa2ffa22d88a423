"""The figures and identifiers of a sentence that nobody gave, in any of the ways to write them."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from cragline.checker.links import without_addresses
from cragline.checker.sentences import Sentence
from cragline.checker.sources import written
from cragline.core.documents import Passage
from cragline.text.quantities import Quantity, quantities
from cragline.text.terms import is_german

_TIME = re.compile(r"(?<![\d:])([012]?\d)[:.h]([0-5]?\d)(?!\d)(?: ?([ap])\.?m\b)?", re.IGNORECASE)
#: A number that only counts the parts of the answer or of its sources.
_NUMBERING = re.compile(
    r"(?i)\b(?:steps?|options?|methods?|passages?|sources?|parts?|points?|tips?|schritt)"
    r" #?\d\d?(?:(?:,? and |, | ?[&-] ?)\d\d?)*\b"
    r"|^\W*(?:[^\W\d]+ ){1,2}#?\d\d?\W{0,2}(?::(?!\d)|$)|(?<!\S)\(?\d\d?\)|\b24/7\b"
)
_ROUGHLY = re.compile(
    r"(?i)(?:\b(?:about|around|approximately|roughly|nearly|almost|some|over|under|than|etwa|rund) |[~约])$"
)
_CODE_WORD = re.compile(r"(?<![\w.])(?:[A-Za-z\d_]+(?:-[A-Z\d]+(?![a-z]))*)(?:\.\d+)*", re.ASCII)
_FOR_EXAMPLE = re.compile(r"(?i)\b(?:e\.g\.|example|such as|like|format)\W*$")


class Figure(NamedTuple):
    value: float
    #: As the sentence writes it.
    text: str
    unit: str = ""


def unknown_figures(sentence: Sentence, *, evidence: Sequence[Passage], question: str) -> list[Figure]:
    """The figures of a sentence that neither the sources nor the asker's words hold in any form."""
    text = _NUMBERING.sub(" ", _plain(without_addresses(sentence.text)))
    if sentence.kind == "code":
        text = re.sub(r"\[[-\d:, ]+\]|(?<![\w.])-?[012](?![\w.])", " ", text)
    text = _CODE_WORD.sub(lambda word: " " if _is_identifier(word[0]) else word[0], text)
    sources = [*map(written, evidence), question]
    # The cited sources most likely have the figure, and the others are then never read.
    likely_first = [*(sources[n - 1] for n in sentence.markers if 0 < n < len(sources)), *sources]
    unknown = []
    for start, end, said in quantities(text, decimal_comma=is_german(text)):
        spelling = text[start:end]
        if isinstance(said, str) or _counts_nothing(said, spelling):
            continue
        is_rough = bool(_ROUGHLY.search(text[max(0, start - 16) : start]))
        known = (quantity for source in likely_first for quantity in _quantities_in(source))
        if not any(_agrees(said, true, is_rough) for true in known) and not _is_written(spelling, sources):
            unknown.append(Figure(said.value, spelling, said.unit))
    return list(dict.fromkeys(unknown))


def unknown_identifier(text: str, sources: Sequence[str], question: str) -> str | None:
    """The first identifier that nobody gave. A short one may be a word like "CO2", so it needs a look-alike."""
    text = _plain(without_addresses(text))
    for found in _CODE_WORD.finditer(text):
        word = found[0].strip("_")
        if not _is_identifier(word) or _FOR_EXAMPLE.search(text[max(0, found.start() - 16) : found.start()]):
            continue
        held = re.compile(r"[\W_]{0,2}".join(re.findall(r"[^\W_]", word.lstrip("vV"))) + r"(?!\d)", re.IGNORECASE)
        if any(held.search(_plain(source)) for source in (*sources, question)):
            continue
        given = [identifiers(source) for source in (*sources, question)]
        if "." in word and any("." in other for other in given[-1]):
            continue  # a version can be worked out from the asker's
        if shape(word).count("9") > 3 or any(shape(word) == shape(other) for words in given for other in words):
            return word
    return None


def _is_identifier(word: str) -> bool:
    """Letters and then digits, a version, or more digits than an amount has. "5GB" and "3rd" are amounts."""
    if re.match(r"(?:USD|EUR|GBP)\d|\d{4}-\d\d-\d\dT|\d\d?\.\d\d?\.\d{4}$|\d{1,3}(?:\.\d{3})+$|\d+[xh]\d", word):
        return False
    return bool(re.search(r"[A-Za-z][-_]?\d|^\d+\.\d+\.\d|\d{15}", word))


def shape(word: str) -> str:
    """The same for any two identifiers of one kind: "A99" for A17 and B20."""
    return re.sub(r"[A-Za-z]", "A", re.sub(r"\d", "9", word))


@lru_cache(maxsize=1024)
def identifiers(text: str) -> frozenset[str]:
    return frozenset(word for word in _CODE_WORD.findall(text) if not word.isalpha() and _is_identifier(word))


@lru_cache(maxsize=256)
def _plain(text: str) -> str:
    spaced = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text.replace("*", ""))
    return unicodedata.normalize("NFKC", spaced).replace("⁄", "/")


@lru_cache(maxsize=256)
def _quantities_in(source: str) -> frozenset[Quantity]:
    """Every reading of every number in a source."""
    text = _plain(source)
    found = [part for part in quantities(text, decimal_comma=is_german(text)) if isinstance(part.what, Quantity)]
    # Bare, the "first" of "the first leave" would vouch for "one year" and "$1".
    readings = {
        Quantity(1, "count") if what == Quantity(1) and text[start:end].isalpha() else what
        for start, end, what in found
        if isinstance(what, Quantity)
    }
    measured = {at for start, end, what in found if _is_measure(what) for at in range(start, end)}
    for digits in re.finditer(r"\d{1,14}(?:\.\d{1,14})?", text):
        if digits.start() not in measured:
            readings.add(Quantity(float(digits[0])))
    return frozenset([*readings, *_times_in(text)])


def _times_in(text: str) -> Iterator[Quantity]:
    for hour, minute, half in _TIME.findall(text):
        hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
        yield Quantity(hours % 24 + int(minute) / 60, "clock")
        yield Quantity(hours % 12 or 12, "count")  # "from 5 to 9 pm"


def _is_measure(quantity: Quantity | str) -> bool:
    return isinstance(quantity, Quantity) and quantity.dimension not in ("", "count", "date", "clock")


def _counts_nothing(said: Quantity, spelling: str) -> bool:
    """Whether it is a word as in "one of them", "the second flight", "two ways" and "$10 a month"."""
    is_small_word = not any(map(str.isdigit, spelling)) and said.value <= 12 and not _is_measure(said)
    return is_small_word or bool(re.match(r"(?i)an? |first|second|third", spelling))


def _agrees(said: Quantity, true: Quantity, is_rough: bool) -> bool:
    if said.unit == "clock":
        return true.unit in ("clock", "") and math.isclose(said.value % 24, true.value % 24)
    if _is_measure(said) and _is_measure(true):
        return said.same(true) or (is_rough and said.dimension == true.dimension and _is_near(said.size, true.size))
    if said.dimension == true.dimension == "date":
        return said.same(true)
    if true.unit == "count" and _is_measure(said) and true.value == 1:
        return False
    if said.unit == "percent" and 0 < true.value < 1 and math.isclose(said.value, true.value * 100):
        return True
    is_year = true.value % 1 == 0 and 1000 < true.value < 2100
    return math.isclose(abs(said.value), abs(true.value), rel_tol=1e-14) or (
        is_rough and not is_year and _is_near(said.value, true.value)
    )


def _is_near(said: float, true: float) -> bool:
    return abs(said - true) < 0.1 * abs(true)


def _is_written(spelling: str, sources: Sequence[str]) -> bool:
    """Whether a source has a measure in these very signs, or these digits at either end of a longer number."""
    if spelling.isdigit():
        ends = re.compile(rf"\d{{3}}{spelling}(?!\d)|(?<!\d){spelling}\d{{6}}")
        return len(spelling) >= 3 and any(ends.search(source) for source in sources)
    whole = re.compile(rf"(?<![-−\w.,]){re.escape(spelling)}(?![\w]|[.,]\d| [mb]illion)", re.IGNORECASE)
    return any(whole.search(source) for source in sources)
