"""Text as the terms that a claim and its source are compared by."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from py_rust_stemmers import SnowballStemmer

from cragline.text.quantities import MONTHS, Quantity, quantities

Role = Literal["word", "name", "number", "negation", "filler"]


class Term(NamedTuple):
    #: What two spellings of one term share.
    key: str
    role: Role
    text: str
    #: Counts up at each comma, bracket, "but" and the like.
    clause: int
    quantity: Quantity | None = None

    @property
    def matters(self) -> bool:
        return self.role in ("word", "name", "number")


Terms = tuple[Term, ...]

_FILLERS = frozenset(
    """a an the this that these those there here it its they them their he him his she her we us our you your i me my
    who whom whose which what when where why how is are was were be been being am do does did done has have had having
    will would shall should can could may might must of in on at to for from by with as into onto about and or but so
    if then than also too very just both each such some any other own s t d ll re ve m up out back while because since
    however therefore thus additionally furthermore moreover well still yet please following follows like either
    via per through upon able need needs get gets got etc simply currently now page link
    der die das den dem des ein eine einen einem einer eines und oder aber ist sind wird werden wurde wurden hat haben
    kann können von vom zu zum zur im bei mit für auf aus als auch es sie er wir ihr ihre sich dass
    的 了 是 在 和 与 及 也 都 您 你 我 们 这 那 其 之""".split()
)
_NEGATIONS = frozenset(
    """not no never none neither nor nobody nothing nowhere without non
    nicht kein keine keinen keinem keiner keines nie niemals nichts ohne weder 不 没 未 无 非 勿""".split()
)
_GERMAN = re.compile(r"\b(?:der|das|und|ist|nicht|eine?[nm]?|werden|wird|wurde|von|mit|für|sind|den|im|zu|beträgt)\b")
_ENGLISH = re.compile(r"\b(?:the|and|is|of|to|are|with|for|not)\b")
_HAN = "\u3400-\u9fff"
_TOKEN = re.compile(
    rf"(?P<stop>[,;:()!?。|—]|\.(?!\w))|[{_HAN}]|(?:[A-Z]\.){{2,}}|\d+(?:[.,]\d+)+|[^\W_{_HAN}]+(?:(?<=\d)\.\d+)*"
)
_REWRITES = [
    (re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff*]"), ""),
    (re.compile(r"(?i)\b(?:two|three|four|five) (?=(?:main |simple )?(?:ways|options|steps|things|reasons)\b)"), ""),
    (re.compile(r"(?i)\b(?:ca ?n['’]t|cannot)\b"), "can not"),
    (re.compile(r"(?i)\bwo ?n['’]t\b"), "will not"),
    (re.compile(r"(?i) ?n['’]t\b"), " not"),
    (re.compile(r"(?i)\bnot (?=only\b|just\b)|\bno (?=matter\b)|\bNo\. ?(?=\d)|(?<=whether) or not\b"), ""),
    (re.compile(r"(?i)\bnon(?=[a-z]{5})"), "non "),
]
_OPENS_CLAUSE = frozenset("but whereas while although though because unless if except so aber sondern 但".split())
_STEMMERS = {False: SnowballStemmer("english"), True: SnowballStemmer("german")}


def is_german(text: str) -> bool:
    return len(_GERMAN.findall(text)) > len(_ENGLISH.findall(text))


@lru_cache(maxsize=2048)
def terms(text: str, german: bool = False) -> Terms:
    text = unicodedata.normalize("NFKC", text)
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    found: list[Term] = []
    clause, opening = 0, True
    for token, what in _tokens(text, german):
        clause += what is None or token.lower() in _OPENS_CLAUSE
        if isinstance(what, Quantity):
            found.append(_number(token, what, clause))
        elif what:
            found.append(_word(what, clause, capital_counts=not (opening or german), german=german))
        opening = what is None and token in ".:!?|"
    return tuple(found)


def _tokens(text: str, german: bool) -> Iterator[tuple[str, Quantity | str | None]]:
    """Each token as written, and its quantity, its word, or None for punctuation."""
    at = 0
    for start, end, what in [*quantities(text, decimal_comma=german), (len(text), len(text), None)]:
        yield from ((token[0], None if token["stop"] else token[0]) for token in _TOKEN.finditer(text, at, start))
        yield text[start:end], what.title() if isinstance(what, str) else what
        at = end


def _number(text: str, quantity: Quantity, clause: int) -> Term:
    """Words such as "one of them", "first, log in" and "$10 a month" need not count anything."""
    is_loose = re.fullmatch(r"(?i)one|first|second|一|an? (?:week|month|year|hour)", text)
    if is_loose and not quantity.unit:
        quantity = Quantity(quantity.value, "count")  # or, being bare, it would vouch for "one year" and "$1"
    return Term(f"{quantity.value:.15g}{quantity.unit}", "word" if is_loose else "number", text, clause, quantity)


def _word(text: str, clause: int, *, capital_counts: bool, german: bool) -> Term:
    word = text.lower().replace(".", "") if text[0].isalpha() and text.endswith(".") else text.lower()
    if word in _NEGATIONS:
        return Term("not", "negation", text, clause)
    if word in MONTHS and text[0].isupper() and (capital_counts or word != "may"):
        return Term(MONTHS[word], "name", text, clause)
    is_code = any(map(str.isdigit, text)) or any(map(str.isupper, text[1:]))
    if word in _FILLERS and not (is_code and word in ("us", "it", "who")):
        return Term(word, "filler", text, clause)
    is_name = is_code or word.startswith("weekend") or (capital_counts and text[0].isupper())
    return Term(stem(word, german), "name" if is_name else "word", text, clause)


@lru_cache(maxsize=16384)
def stem(word: str, german: bool = False) -> str:
    bare = "".join(sign for sign in unicodedata.normalize("NFD", word) if not "\u0300" <= sign <= "\u036f")
    return str(_STEMMERS[german].stem_word(_IRREGULAR.get(bare, bare)))


_IRREGULAR = dict(
    pair.split(":")
    for pair in """bought:buy paid:pay sent:send made:make took:take taken:take gave:give given:give won:win lost:lose
    wrote:write written:write built:build held:hold began:begin begun:begin became:become sold:sell kept:keep
    known:know led:lead sang:sing sung:sing said:say shown:show chosen:choose spent:spend children:child women:woman
    men:man mice:mouse died:die death:die went:go came:come ran:run grew:grow fell:fall met:meet told:tell""".split()
)


def stems(words: str) -> frozenset[str]:
    """The keys of a vocabulary, in either language."""
    return frozenset(stem(word, german) for word in words.split() for german in (False, True))


def keys(found: Iterable[Term]) -> set[str]:
    """The keys of the terms that carry meaning."""
    return {term.key for term in found if term.matters}


def spelt(found: Iterable[Term]) -> str:
    return re.sub(rf"(?<=[{_HAN}]) (?=[{_HAN}])", "", " ".join(dict.fromkeys(term.text for term in found)))
