"""Where sentences begin and end: first by the layout of lines, then by punctuation."""

import re
from collections.abc import Iterator
from itertools import groupby

Span = tuple[int, int]

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FENCE = ("```", "~~~")
_STANDS_ALONE = re.compile(r"#{1,6}\s|\||[-=_*]{3,}$")
_LIST_MARKER = re.compile(r"[-*+]\s|[•◦▪‣●■]|\(?(?:\d{1,3}(?:\.\d{1,3})*|[a-z]|[ivx]{2,4})[.)]\s|\[\d{1,3}\]:?\s")
_WRAP_WIDTHS = range(30, 161)

# A stop keeps the quotes, brackets and footnote marks that follow it. `''` is a closing quote in tokenised text.
_STOP = re.compile(
    r"""(?<![.!?…])(?P<mark>[.!?…]++)(?:["'”“’»«)\]*_]|\[\w{1,3}\]|\ ''(?!\S)|\ \)(?!\S))*+(?=\s++(?P<next>\S{1,24}))"""
    r"|(?:[。！？｡।؟]|(?<=[\u3040-\u9fff])[!?])++[”’」』）】]*+(?!(?<=[」』])[とっ])"
)
_LAST_WORD = re.compile(r"(?:(\w+) )?[^\w\s]*([\w.]+)( ?)$")
_INITIALS = re.compile(r"(?:[^\W\d]{1,2}\.)+[^\W\d]{1,2}|[^\W\d]")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEVER_LAST = _words("Mr Mrs Ms Dr Prof Hr Hrn Fr Messrs Mme e.g i.e cf vs viz z.B d.h bzw vgl sog ggf inkl zzgl evtl")
_ABBREVIATIONS = _words(
    "St Mt Ft Jr Sr Gen Col Lt Sgt Capt Maj Adm Gov Sen Rep Rev Hon Pres Inc Ltd Co Corp Bros Dept Univ Ave Blvd Rd "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Okt Dez Fed Reg Cir Stat Pub Supp Bankr Proc Natl Acad "
    "etc al approx ca est incl excl resp esp dept subsp spp sp var lit usw bspw Mio Mrd Chr Jh geb gest engl lat Str"
)
_BEFORE_NUMBERS = _words(
    "no nos nr fig figs eq eqs sec sect ch chap vol pp art abs abb tab ref para tel ext op min max"
)
_OPENERS = _words(
    "The This That These Those There It Its He She They We You His Her Their Our In On At For If When While After "
    "However But And As An Although Since Most Many Some Each All What Why How Der Die Das Er Sie Es Ein Eine Im"
)
_BEFORE_ORDINALS = _words("am im vom zum zur beim dem den der des das die ihrem ihren seinem seinen seit bis ab")
_AFTER_ORDINALS = re.compile(r"Jahrh|(?:Januar|Februar|März|Mai|Juni|Juli|Oktober|Dezember|Platz|Auflage)\b")


def sentences(text: str) -> list[Span]:
    """The offsets of each sentence, list item and table row, in order and without the space around them."""
    spans: list[Span] = []
    for start, end, is_prose in _blocks(text):
        for stop in _stops(text, start, end) if is_prose else ():
            spans.append(trimmed(text, start, stop))
            start = stop
        spans.append(trimmed(text, start, end))
    return [(start, end) for start, end in spans if start < end]


def trimmed(text: str, start: int, end: int) -> Span:
    """The same span without the space around it."""
    piece = text[start:end].lstrip()
    start = end - len(piece)
    return start, start + len(piece.rstrip())


def _blocks(text: str) -> Iterator[tuple[int, int, bool]]:
    """Runs of lines that no sentence crosses, each with whether it is prose."""
    for is_prose, group in groupby(_lines(text), key=lambda line: line[2]):
        lines = [(start, end) for start, end, _ in group]
        for start, end in _unwrapped(text, lines) if is_prose else lines:
            yield start, end, is_prose


def _lines(text: str) -> Iterator[tuple[int, int, bool]]:
    in_code = False
    for match in _LINE.finditer(text):
        line = match[0].strip()
        is_fence = line.startswith(_FENCE) and not line.lstrip("`~").endswith(_FENCE)
        in_code ^= is_fence
        is_prose = bool(line) and not (in_code or is_fence or _STANDS_ALONE.match(line))
        yield *trimmed(text, *match.span()), is_prose


def _unwrapped(text: str, lines: list[Span]) -> Iterator[Span]:
    width = max(end - start for start, end in lines)
    first, previous = lines[0][0], lines[0]
    for line in lines[1:]:
        if not _continues(text[slice(*previous)], text[slice(*line)], width):
            yield first, previous[1]
            first = line[0]
        previous = line
    yield first, previous[1]


def _continues(line: str, following: str, width: int) -> bool:
    """Whether a line was broken for lack of room, and not because something new begins."""
    if _LIST_MARKER.match(following):
        return False
    if following[0].islower() or line.endswith((",", "，", "、")):
        return True
    return width in _WRAP_WIDTHS and len(line) + len(following.split(maxsplit=1)[0]) >= 0.75 * width


def _stops(text: str, start: int, end: int) -> Iterator[int]:
    marker = _LIST_MARKER.match(text, start, end)
    for stop in _STOP.finditer(text, marker.end() if marker else start, end):
        before = text[max(start, stop.start() - 24) : stop.start()]
        if not stop["mark"] or _ends_sentence(before, stop["mark"], stop["next"]):
            yield stop.end()


def _ends_sentence(before: str, mark: str, following: str) -> bool:
    if following[0] in ",;:.)":
        return False
    if mark != ".":
        return not following[0].islower()
    found = _LAST_WORD.search(before)
    earlier, word, gap = found.groups("") if found else ("", "", "")
    if word in _NEVER_LAST or (word.lower() in _BEFORE_NUMBERS and any(map(str.isdigit, following[:2]))):
        return False
    if word in _ABBREVIATIONS or (word.isascii() and _INITIALS.fullmatch(word)):
        return following.rstrip(",") in _OPENERS
    if word.isdigit() and len(word) <= 2 and (earlier.lower() in _BEFORE_ORDINALS or _AFTER_ORDINALS.match(following)):
        return following in _OPENERS
    # Before a small letter, a short word is more likely an abbreviation that no list has.
    return not following.islower() or bool(gap) or len(word) > 4
