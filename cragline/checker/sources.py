"""The source sentences that a claim is checked against."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cragline.checker import records
from cragline.core.documents import Excerpt, Passage
from cragline.text.excerpts import excerpts
from cragline.text.terms import Term, Terms, terms

#: The most sentences that a claim may rest on, and the characters up to which their neighbours fill its premise.
MOST_SOURCES, PREMISE_SIZE = 5, 800
LEANS_BACK = re.compile(
    r"\W*(?:it|its|they|their|he|his|she|her|this|these|that|such|er|es|diese[rs]?)\b|[它他她这该其]", re.I
)
#: What a line opens with in bold or as code, or what stands before its colon.
_DEFINED = re.compile(r"(?:[-*+•]\s+)?(?:\*\*([^*]{1,60})\*\*|`([^`]{1,60})`|((?:[^\s:;]+ ){0,2}[^\s:;]+): [^;]*$)")
ITEM = re.compile(r"(?:^|\n)[ \t]*(?:[-*+•]|\d{1,2}[.)])[ \t]")


class Unit(NamedTuple):
    """A sentence, list item, row or record of a passage."""

    start: int
    end: int
    text: str
    #: The lead-in of its list, the question that it answers, or the sentence that its pronoun points to.
    context: str
    terms: Terms
    own: frozenset[str]
    #: All that it speaks of, title and context included.
    about: frozenset[str]
    #: The names of a record's fields that have no value.
    blanks: tuple[str, ...] = ()
    #: The term that it explains, as an entry of a list of options does.
    defines: str = ""


class SourceUnit(NamedTuple):
    """A unit, in the evidence of one draft."""

    #: Its passage's marker, and its place in that passage.
    place: tuple[int, int]
    passage: Passage
    unit: Unit

    @property
    def excerpt(self) -> Excerpt:
        return Excerpt(passage=self.passage, start=self.unit.start, end=self.unit.end, shown=self.unit.text)


def sources(evidence: Sequence[Passage], german: bool) -> list[SourceUnit]:
    return [
        SourceUnit((marker, place), passage, unit)
        for marker, passage in enumerate(evidence, 1)
        for place, unit in enumerate(_units(_Content.of(passage), german))
    ]


class _Content(NamedTuple):
    """What a passage's units depend on, as a key for their cache."""

    text: str
    title: str
    headings: tuple[str, ...]
    layout: str
    kind: str
    table_head: str

    @classmethod
    def of(cls, passage: Passage) -> "_Content":
        return cls(*(getattr(passage, name) for name in cls._fields))


@lru_cache(maxsize=256)
def _units(content: _Content, german: bool) -> list[Unit]:
    passage = Passage(id="", doc_id="", start=0, end=len(content.text), **content._asdict())
    titled = words(terms(title_of(passage), german))
    units = []
    is_json = records.is_record(passage.text)
    for start, end, text, context, blanks in records.parts(passage.text) if is_json else _with_context(passage):
        found = terms(text, german)
        about = titled | words(found) | words(terms(context, german))
        defines = "" if is_json else defined_by(passage.text[start:end])
        units.append(Unit(start, end, text, context, found, words(found), about, blanks, defines))
    return units


def _with_context(passage: Passage) -> Iterator[records.RecordPart]:
    previous = lead_in = ""
    for excerpt in excerpts(passage):
        text = readable(excerpt.shown)
        if lead_in != previous and not ITEM.search(passage.text[max(0, excerpt.start - 8) : excerpt.start + 5]):
            lead_in = ""
        leans_back = previous.endswith(("?", "？")) or LEANS_BACK.match(text)
        # A question in a source asserts nothing until it is answered.
        if not text.endswith(("?", "？")) or excerpt.end >= len(passage.text.rstrip()):
            yield records.RecordPart(excerpt.start, excerpt.end, text, lead_in or (previous if leans_back else ""))
        previous, lead_in = text, text if text.endswith((":", "：")) else lead_in


def defined_by(line: str) -> str:
    found = _DEFINED.match(line)
    return readable(found[found.lastindex or 0]).strip(" :").casefold() if found else ""


def readable(text: str) -> str:
    """`text` on one line, without the marks of Markdown and the targets of its links."""
    text = re.sub(r"\[([^\[\]]*)\]\((?:[^\s()]*|\{[^()]*\})\)", r"\1", text.replace("\\n", " "))
    text = re.sub(r"(?<!\S)_([^\W_][^_]{0,80})_(?!\w)", r"\1", text)
    return " ".join(re.sub(r"^\s*[-*+•]\s|\*{1,3}(?=\S)|(?<=\S)\*{1,3}|`|\\(?=\W)", "", text).split())


def words(found: Sequence[Term]) -> frozenset[str]:
    """The terms that carry meaning, with a figure known by its value alone."""
    return frozenset(f"{term.quantity.value:.15g}" if term.quantity else term.key for term in found if term.matters)


def title_of(passage: Passage) -> str:
    return ", ".join(dict.fromkeys(filter(None, (passage.title, *passage.headings))))


def closest(claim: Terms, topic: frozenset[str], among: Sequence[SourceUnit], cited: Sequence[int]) -> list[SourceUnit]:
    """The source nearest to the claim, then those that add the most of what is still missing.

    Markers only break ties, so a wrong one costs nothing.
    """
    wanted, adjacent, measures = words(claim), bigrams(claim), _measures(claim)
    holders = Counter(word for source in among for word in (wanted | topic) & source.unit.about)

    def weight(shared: frozenset[str]) -> float:
        return math.fsum(1 + 1 / holders[word] for word in shared)

    def nearness(source: SourceUnit) -> tuple[float, bool, int, int]:
        unit = source.unit
        shared = weight(wanted & unit.own) + weight(wanted & unit.about) + weight(topic & unit.about)
        recency = source.place[0] if source.passage.kind == "tool" else 0
        alike = len(adjacent & bigrams(unit.terms)) + bool(measures & _measures(unit.terms))
        return shared + alike, source.place[0] in cited, recency, -len(unit.terms)

    related = [source for source in among if (wanted | topic) & source.unit.about]
    related = related or [source for source in among if measures & _measures(source.unit.terms)]
    ranked = sorted(related, key=nearness, reverse=True)
    chosen = ranked[:1]
    while chosen and len(chosen) < MOST_SOURCES:
        missing = wanted.difference(*(source.unit.about for source in chosen))
        best = max(ranked, key=lambda source: weight(missing & source.unit.about))
        if not missing & best.unit.about:
            break
        chosen.append(best)
    return chosen


def _measures(found: Terms) -> set[str]:
    return {term.quantity.dimension for term in found if term.quantity} - {"", "count"}


def bigrams(found: Terms) -> set[tuple[str, str]]:
    return {(a.key, b.key) for a, b in pairwise(found)}


def triples(found: Terms) -> Iterator[tuple[Term, Term, Term]]:
    return zip(found, found[1:], found[2:], strict=False)


def narrowed(source: SourceUnit, wanted: frozenset[str]) -> SourceUnit:
    """A record with only its first field and those that a claim speaks of. Any other source stays whole.

    So does a group of fields that the claim names, since "no parking" speaks of each kind of parking.
    """
    first, *fields = source.unit.text.split("; ")
    if len(fields) < 3 or sum(": " in field for field in fields) < len(fields) * 0.8:
        return source
    if first.count(": ") > 1 and first.endswith((": yes", ": no")) and words(terms(first.partition(": ")[0])) & wanted:
        return source
    kept = [first, *(field for field in fields if words(terms(field)) & wanted)]
    return source._replace(unit=source.unit._replace(text="; ".join(kept)))


def widened(chosen: Sequence[SourceUnit], among: Sequence[SourceUnit]) -> list[SourceUnit]:
    """`chosen` and the units nearest to them in their passages, which may say the rest in other words."""

    def distance(source: SourceUnit) -> float:
        marker, place = source.place
        gaps = (abs(place - other.place[1]) + rank / 2 for rank, other in enumerate(chosen) if other.place[0] == marker)
        return min(gaps, default=math.inf)

    wide, size = list(chosen), sum(len(source.unit.text) for source in chosen)
    places = {source.place for source in chosen}
    for source in sorted((source for source in among if source.place not in places), key=distance):
        size += len(source.unit.text)
        if size > PREMISE_SIZE or distance(source) == math.inf:
            break
        wide.append(source)
    return wide


def premise(chosen: Sequence[SourceUnit]) -> str:
    """The sources as one text for a model, in the order in which they were written."""
    parts: list[str] = []
    for source in sorted(chosen, key=lambda source: source.place):
        parts += [title_of(source.passage), source.unit.context, source.unit.text]
    lines = [line for line in dict.fromkeys(parts) if line]
    return " ".join(line if re.search(r"""[.!?:。！？]["'”)]*$""", line) else f"{line};" for line in lines)


def written(passage: Passage) -> str:
    """All that a passage says: its title, its headings and its text, without Markdown's and JSON's escapes."""
    return _unescaped("\n".join([title_of(passage), passage.table_head, passage.text]), passage.kind == "tool")


@lru_cache(maxsize=256)
def _unescaped(text: str, is_result: bool) -> str:
    if is_result:
        text = re.sub(r"\\u([0-9a-cA-CeEfF][0-9a-fA-F]{3})", lambda code: chr(int(code[1], 16)), text)
        text = re.sub(r'\\([n"/\\])', lambda escape: escape[1].replace("n", "\n"), text)
    return re.sub(r"\\([-_*#+=&!()\[\]<>])", r"\1", text)
