"""The few source sentences that a claim should be checked against."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cragline.checker.kinds import reply_in
from cragline.core.documents import Excerpt, Passage
from cragline.core.excerpts import excerpts
from cragline.text.terms import Terms, in_terms_of, keys, terms

MOST_SOURCES = 4
LEANS_BACK = re.compile(
    r"\W*(?:it|its|they|their|he|his|she|her|this|these|that|such|er|es|diese[rs]?)\b|[它他她这该其]", re.I
)
_ITEM = re.compile(r"(?:^|\n)[ \t]*(?:[-*+•]|\d{1,2}[.)])[ \t]")


class Source(NamedTuple):
    """An excerpt, with what it cannot be understood without."""

    excerpt: Excerpt
    place: tuple[int, int]
    #: The lead-in of its list, the question that it answers, or the sentence that its pronoun points to.
    leans_on: Excerpt | None
    own: Terms
    #: `own`, after the terms of a lead-in or question: they are read as one statement.
    statement: Terms
    #: All that it speaks of, title and headings included.
    about: frozenset[str]


def sources(evidence: Sequence[Passage], claim: Terms, german: bool) -> list[Source]:
    return [source for n, passage in enumerate(evidence) for source in _sources_in(passage, n, claim, german)]


def _sources_in(passage: Passage, n: int, claim: Terms, german: bool) -> Iterator[Source]:
    titled = keys(terms(title_of(passage), german))
    previous: Excerpt | None = None
    lead_in: Excerpt | None = None
    for excerpt in _records(passage) or excerpts(passage):
        if lead_in is not previous and not _ITEM.search(passage.text[max(0, excerpt.start - 8) : excerpt.start + 5]):
            lead_in = None
        own = in_terms_of(claim, terms(excerpt.shown, german))
        asked = previous if previous and previous.shown.endswith(("?", "？")) else None
        opener = asked or lead_in
        leans_on = opener or (previous if LEANS_BACK.match(excerpt.shown) else None)
        opening = terms(opener.shown, german) if opener else ()
        statement = tuple(term._replace(clause=0) for term in opening) + own
        if asked and reply_in(excerpt.shown)[0] is False:
            statement = tuple(part for term in opening for part in (own[0], term._replace(clause=0))) + own
        about = titled | keys(own) | keys(terms(leans_on.shown, german) if leans_on else ())
        # A question in a source asserts nothing until it is answered.
        if own and (not excerpt.shown.endswith(("?", "？")) or excerpt.end >= len(passage.text.rstrip())):
            yield Source(excerpt, (n, excerpt.start), leans_on, own, statement, frozenset(about))
        previous, lead_in = excerpt, excerpt if excerpt.shown.rstrip("*").endswith((":", "：")) else lead_in


def title_of(passage: Passage) -> str:
    return ", ".join(dict.fromkeys(filter(None, (passage.title, *passage.headings))))


def _records(passage: Passage) -> list[Excerpt]:
    """A tool's JSON, one excerpt for each object of a list, as "field: value; field: value"."""
    if not re.match(r"""\s*(?:\[\s*)?\{\s*["']""", passage.text):
        return []
    cuts = [0, *(at for gap in re.finditer(r"(?<=\}),\s*(?=\{)", passage.text) for at in gap.span()), len(passage.text)]
    spans = zip(cuts[::2], cuts[1::2], strict=True)
    return [Excerpt(passage=passage, start=a, end=b, shown=_in_words(passage.text[a:b])) for a, b in spans]


def _in_words(record: str) -> str:
    def field(found: re.Match[str]) -> str:
        name = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", found["name"]).lower()
        flag = (found["flag"] or "").lower()
        return {"": f"{name}: ", "true": name, "false": f"not {name}"}.get(flag, f"no {name}")

    record = re.sub(r"\\u([0-9a-cA-CeEfF][0-9a-fA-F]{3})", lambda code: chr(int(code[1], 16)), record)
    record = re.sub(r""",\s*(?=["'][\w -]+["']\s*:)""", "; ", record)
    record = re.sub(r"""["'](?P<name>[\w -]+)["']\s*:\s*(?P<flag>(?i:true|false|null|none)\b)?""", field, record)
    return " ".join(re.sub(r"""\\n|[{}\[\]"\\]|(?<!\w)'|'(?!\w)""", "", record).split())


def closest(claim: Terms, among: Sequence[Source], topic: set[str], cited: Sequence[int]) -> list[Source]:
    """The source nearest to the claim, then those that add the most of what is still missing.

    Markers only break ties, so a wrong one costs nothing.
    """
    wanted, pairs, measures = keys(claim), bigrams(claim), _measures(claim)
    holders = Counter(key for source in among for key in wanted & source.about)

    def nearness(source: Source) -> tuple[float, float, bool, int]:
        shared = len(wanted & keys(source.own)) + len(wanted & source.about) + len(topic & source.about)
        alike = len(pairs & bigrams(source.own)) + bool(measures & _measures(source.own))
        rarity = math.fsum(1 / holders[key] for key in wanted & source.about)
        return shared + alike / 2, rarity, source.place[0] + 1 in cited, -len(source.own)

    ranked = sorted((source for source in among if nearness(source)[0]), key=nearness, reverse=True)
    chosen = ranked[:1]
    exact = {term.key for term in claim if term.role in ("number", "name")}
    while chosen and len(chosen) < MOST_SOURCES:
        missing = (wanted | topic).difference(*(source.about for source in chosen))
        gains = [_gain(source, missing, exact, chosen) for source in ranked]
        if max(gains) < 1:
            break
        chosen.append(ranked[gains.index(max(gains))])
    return chosen


def _measures(found: Terms) -> set[str]:
    return {term.quantity.dimension for term in found if term.quantity and term.quantity.unit}


def _gain(source: Source, missing: set[str], exact: set[str], chosen: Sequence[Source]) -> float:
    """One stray word is no reason to bring in another passage."""
    added = missing & source.about
    elsewhere = all(source.place[0] != other.place[0] for other in chosen)
    return len(added) + len(added & exact) - elsewhere / 2


def bigrams(found: Terms) -> set[tuple[str, str]]:
    return {(a.key, b.key) for a, b in pairwise(found)}


def premise(chosen: Sequence[Source]) -> str:
    """The sources as one text for a model, in the order in which they were written."""
    parts: list[str] = []
    for source in sorted(chosen, key=lambda source: source.place):
        parts += [
            title_of(source.excerpt.passage),
            source.leans_on.shown if source.leans_on else "",
            source.excerpt.shown,
        ]
    lines = (" ".join(part.split()) for part in dict.fromkeys(parts) if part)
    return " ".join(line if re.search(r"""[.!?:。！？]["'”)]*$""", line) else f"{line}." for line in lines)


def written(passage: Passage) -> str:
    """All that a passage says: its title, its headings and its text, without Markdown's and JSON's escapes."""
    return _unescaped("\n".join([title_of(passage), passage.table_head, passage.text]), passage.kind == "tool")


@lru_cache(maxsize=256)
def _unescaped(text: str, is_result: bool) -> str:
    if is_result:
        text = re.sub(r"\\u([0-9a-cA-CeEfF][0-9a-fA-F]{3})", lambda code: chr(int(code[1], 16)), text)
        text = re.sub(r'\\([n"/\\])', lambda escape: escape[1].replace("n", "\n"), text)
    return re.sub(r"\\([-_*#+=&!()\[\]<>])", r"\1", text)
