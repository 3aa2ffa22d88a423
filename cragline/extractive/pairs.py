"""Questions about two things at once: which of them, or whether both. Sizes and dates are compared here, in code."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from cragline.core.documents import Excerpt, Passage
from cragline.text.excerpts import excerpts
from cragline.text.overlap import asked, said, subject
from cragline.text.question_forms import form
from cragline.text.terms import stems, terms


class Side(NamedTuple):
    #: As the question spells it.
    name: str
    passage: Passage


class Comparison(NamedTuple):
    #: `choice`: which one. `both`: whether it holds of each.
    kind: Literal["choice", "both"]
    sides: tuple[Side, Side]
    #: The question without the two names.
    about: str


class Measure(NamedTuple):
    size: float
    dimension: str
    excerpt: Excerpt


_EARLIER = re.compile(r"\b(?:first|earlier|earliest|older|oldest|before|sooner)\b", re.I)
_LATER = re.compile(r"\b(?:last|later|latest|younger|youngest|newer|newest|recent|recently|after)\b", re.I)
_MORE = re.compile(r"\b(?:more|most|(?:tall|high|long|larg|bigg|great|wid|deep|heavi)e(?:r|st))\b", re.I)
_LESS = re.compile(r"\b(?:less|least|(?:few|short|low|small|cheap|light)e(?:r|st))\b", re.I)
#: Comparatives that no number in a text settles.
_UNMEASURED = re.compile(r"\b(?:f[au]rthe(?:r|st)|close(?:r|st)|neare(?:r|st)|bett?er|best|worse|worst)\b", re.I)
_BEGINNINGS = stems("born found form establish release publish open start begin create build come launch make")
_EXTENT = re.compile(r"\b(?:tall|high|long|deep|wid|short|low)e(?:r|st)\b", re.I)
_METRES = {"length": 1.0, "inches": 0.0254}
_RANK_OR_YEAR = re.compile(r"(?:1\d|20)\d\d|\w*(?:st|nd|rd|th)")
_LINKED = re.compile(r",? (?:(or)|and)(?: the| an?)? ", re.I)


def comparison(question: str, ranked: Sequence[Passage]) -> Comparison | None:
    """Where the question joins, with "or" or "and", the subjects of two of these passages."""
    named = [(found, passage) for passage in ranked if (found := _named(question, passage))]
    pairs = [
        (left, one, right, other, joint)
        for left, one in named
        for right, other in named
        if one.doc_id != other.doc_id and (joint := _LINKED.fullmatch(question, left.end(), right.start()))
    ]
    if not pairs:
        return None
    left, one, right, other, joint = max(pairs, key=lambda pair: pair[2].end() - pair[0].start())
    about = f"{question[: left.start()]}{question[right.end() :]}"
    if joint[1]:
        return Comparison("choice", (Side(left[0], one), Side(right[0], other)), about)
    is_about_each = form(question) == "polar" and " same " not in about
    return Comparison("both", (Side(left[0], one), Side(right[0], other)), about) if is_about_each else None


def is_ordering(about: str) -> bool:
    return any(words.search(about) for words in (_EARLIER, _LATER, _MORE, _LESS, _UNMEASURED))


def ordered(asking: Comparison) -> tuple[int, list[Excerpt]] | None:
    """The side that wins and the two sentences that show it, if both give a date or a size of the same kind."""
    about = asking.about
    by_date = _EARLIER.search(about) or _LATER.search(about)
    one, other = (_dated(about, side) if by_date else _sized(about, side) for side in asking.sides)
    pair = next(((a, b) for a in one for b in other if a.dimension == b.dimension), None)
    if _UNMEASURED.search(about) or not pair or pair[0].size == pair[1].size:
        return None
    wants_larger = not (_EARLIER if by_date else _LESS).search(about)
    return int((pair[1].size > pair[0].size) == wants_larger), [pair[0].excerpt, pair[1].excerpt]


def predicate(about: str) -> str:
    """What is asked of each side, as words that can follow its name."""
    bare = re.sub(r"(?i)\b(?:both|either)\b|[?,:]", " ", about)
    bare = re.sub(r"(?i)^\s*(?:which|what|who)\b.*?(?=\b(?:is|are|was|were|has|have|had|\w+ed|\w+s)\b)", "", bare)
    bare = re.sub(
        r"(?i)^\s*(?:(are|is)|(were|was)|do|does|did)\b", lambda m: "is" if m[1] else "was" if m[2] else "", bare
    )
    return " ".join(bare.split())


def _named(question: str, passage: Passage) -> re.Match[str] | None:
    names = [name for name in (passage.title, subject(passage)) if len(name) > 2]
    found = (re.search(rf"(?<!\w)(?:the )?{re.escape(name)}(?!\w)", question, re.I) for name in names)
    return next(filter(None, found), None)


def _dated(about: str, side: Side) -> list[Measure]:
    """A thing's first year stands for its beginning. Any other event needs a sentence that names it."""
    verb = re.search(r"(?i)\b(?:was|were|did|who) (?:\w+ )??(\w+ed|die|win|won|went|go)\b|\b(\w+ed|won|went)\b", about)
    event = said(verb[1] or verb[2]) if verb else set()
    parts = excerpts(side.passage)
    telling = [part for part in parts if event & said(part.shown)]
    for part in [*telling, *(parts if event <= _BEGINNINGS else ())]:
        if year := re.search(r"\b(?:1\d|20)\d\d\b", part.shown):
            return [Measure(int(year[0]), "year", part)]
    return []


def _sized(about: str, side: Side) -> list[Measure]:
    """Lengths for "taller" and the like, and otherwise counts of what the question counts."""
    wanted, found = asked(re.split(r"(?i)\b(?:more|most|fewer|less|larger|bigger)\b", about)[-1]), []
    for part in excerpts(side.passage):
        words = terms(part.shown)
        for at, word in enumerate(words):
            if not (amount := word.quantity):
                continue
            counted = {after.key for after in words[at + 1 : at + 3] if after.clause == word.clause} & wanted
            if _EXTENT.search(about) and amount.dimension in _METRES:
                found.append(Measure(amount.size * _METRES[amount.dimension], "length", part))
            elif not _EXTENT.search(about) and counted and not _RANK_OR_YEAR.fullmatch(word.text):
                found.append(Measure(amount.size, f"{amount.dimension} {min(counted)}", part))
    return found
