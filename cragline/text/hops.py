"""Questions that one search cannot settle: comparisons, and those that reach one document through another."""

import re
from collections.abc import Collection, Sequence
from itertools import chain, groupby, zip_longest

from cragline.core.documents import Passage
from cragline.text.excerpts import excerpts
from cragline.text.overlap import asked, mentions, place, said, whole
from cragline.text.terms import terms

BRIDGE_SENTENCES = 2
BRIDGE_NAMES = 4
#: A hit that is named counts as this many times nearer the top.
NAMED_LEAD = 4

_NAME = r"[A-Z0-9][\w'’.&-]*(?: (?:(?:of|the|de|la|von|van|in|for) )*[A-Z0-9][\w'’.&-]*){0,19}"
_PAIR = re.compile(rf"(?<=\s)(?P<one>{_NAME}),? (?:or|and)(?: the)? (?P<other>{_NAME})")
_COMPARES = re.compile(r"\b(?:or|both|same|common|share|differ\w*|compare\w*|between)\b|^(?:are|were|do|did)\b", re.I)
#: A thing described and not named: "the group whose first album was ...", "the founder of X".
_DESCRIBES = re.compile(
    r"\w,? (?:who|whose|whom|that|which|where) \w|\bthe \w+(?:er|or|ist) of\b|['’]s \w+ (?:\w+ ){4}"
)


def compared(question: str) -> tuple[str, ...]:
    """The two names that the question compares, or none."""
    pair = _PAIR.search(question) if _COMPARES.search(question) else None
    return (pair["one"].rstrip("."), pair["other"].rstrip(".")) if pair else ()


def sub_questions(question: str) -> tuple[str, ...]:
    """A comparison, asked about each of its two subjects alone."""
    if not (subjects := compared(question)) or not (pair := _PAIR.search(question)):
        return ()
    return tuple(f"{question[: pair.start()]}{subject}{question[pair.end() :]}" for subject in subjects)


def needs_a_hop(question: str) -> bool:
    return not compared(question) and len(asked(question)) >= 6 and bool(_DESCRIBES.search(question))


def key_words(question: str) -> str:
    wanted = asked(question)
    return " ".join(term.text for term in terms(question) if term.key in wanted)


def bridge(question: str, passage: Passage) -> str | None:
    """The next query: what the passage names beside the question's words, and the words that it leaves open."""
    wanted, held = asked(question), said(whole(passage))
    closest = sorted(excerpts(passage), key=lambda excerpt: -len(said(excerpt.shown) & wanted))[:BRIDGE_SENTENCES]
    found = (name for text in (passage.title, *(excerpt.shown for excerpt in closest)) for name in _names(text))
    names = [name for name in dict.fromkeys(found) if not said(name) <= wanted][:BRIDGE_NAMES]
    still_open = [term.text for term in terms(question) if term.key in wanted - held]
    return " ".join([*(names or [place(passage)]), *still_open]).strip() if names or still_open else None


def merged(question: str, first: Sequence[Passage], later: Sequence[Sequence[Passage]]) -> list[Passage]:
    """One order for the hits of several searches, whose scores cannot be compared.

    They take turns, except that what the question or a leading passage names by its title goes first.
    """
    hits: dict[str, Passage] = {}
    for hit in filter(None, chain(first[:2], *zip_longest(*later, first[2:]))):
        hits.setdefault(hit.id, hit)

    def is_named(hit: Passage) -> bool:
        return mentions(question, hit) or any(one.doc_id != hit.doc_id and mentions(one.text, hit) for one in first[:2])

    places = {hit.id: at / (NAMED_LEAD if is_named(hit) else 1) for at, hit in enumerate(hits.values())}
    return sorted(hits.values(), key=lambda hit: places[hit.id])


def spelt_names(text: str) -> list[str]:
    """Each run of capitalised words, as it is spelt, with the "of" or "van" between them."""
    return re.findall(rf"(?<!\w){_NAME}", text)


def _names(text: str) -> list[str]:
    runs = groupby(terms(f"a {text}" if text.istitle() else text), lambda term: (term.role == "name", term.clause))
    return [" ".join(term.text for term in run) for (is_name, _), run in runs if is_name]


def next_queries(question: str, best_first: Sequence[Passage], searched: Collection[str]) -> tuple[str, ...]:
    """What the next hop searches for: the sides of a comparison, or else on from the best passage not yet followed."""
    if parts := tuple(part for part in sub_questions(question) if part not in searched):
        return parts
    query = next((query for passage in best_first if (query := bridge(question, passage)) not in searched), None)
    return (query,) if query else ()
