"""A claim set beside the source sentences that come closest to it."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from cragline.checker.kinds import asserted, reply_in
from cragline.checker.links import without_addresses
from cragline.checker.sentences import Sentence
from cragline.checker.sources import LEANS_BACK, Source, closest, sources, title_of
from cragline.core.documents import Passage
from cragline.text.terms import Terms, is_german, keys, spelt, stems, terms

_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had|can|will|may|must|does|do|[a-z]+ed|costs?|includes?|takes?)\b")
_BULLET = re.compile(r"[-*+•.)]\s*$")
_POINTERS = stems("answer correct final antwort lautet")


class Claim(NamedTuple):
    #: What the sentence asserts, made to stand alone.
    text: str
    terms: Terms
    #: What its pronoun stands for, or what a bare figure is the answer to.
    topic: Terms
    #: Best first.
    sources: Sequence[Source]
    #: Every term of the passages that those come from.
    known: Terms
    german: bool
    #: The whole of it for someone who reads nothing else, with the question if it means nothing without.
    alone: str = ""


def claim_of(sentence: Sentence, before: Sequence[Sentence], evidence: Sequence[Passage], question: str = "") -> Claim:
    text = _with_headings(sentence, before) or _lead_in(sentence, before) + (asserted(sentence.text) or sentence.text)
    german = is_german(" ".join([text, *(passage.text[:300] for passage in evidence)]))
    said = terms(text, german)
    leans_back = LEANS_BACK.match(text)
    topic = _topic(before, german) if leans_back else ()
    asked = question.rpartition("\n")[2]
    is_bare = _needs_the_question(said, bool(leans_back)) and not any(earlier.kind == "claim" for earlier in before)
    if is_bare:
        topic = tuple(term for term in terms(asked, german) if term.role in ("word", "name"))
    alone = f"{spelt(topic)}: {text}" if topic else text
    if is_bare or reply_in(sentence.text)[0] is not None:
        alone = f"{asked} {sentence.text}".strip()
    everything = sources(evidence, said, german)
    chosen = closest(said, everything, keys(topic), sentence.markers) if keys(said) else []
    passages = dict.fromkeys(source.place[0] for source in chosen)
    known = [term for source in everything if source.place[0] in passages for term in source.own]
    known += [term for n in passages for term in terms(_around(evidence[n]), german)]
    return Claim(text, said, topic, chosen, tuple(known), german, alone)


def _around(passage: Passage) -> str:
    headings = re.findall(r"(?m)^#+ .*|^.*[?？]$", passage.text)
    return "; ".join([title_of(passage), passage.table_head, *headings, without_addresses(passage.uri or "")])


def _needs_the_question(said: Terms, leans_back: bool) -> bool:
    """ "The answer is 30 days" and "It takes 30 days" do not say of what."""
    roles = [term.role for term in said if term.matters and term.key not in _POINTERS]
    return "number" in roles and len(roles) - roles.count("number") <= leans_back


def _with_headings(row: Sentence, before: Sequence[Sentence]) -> str:
    """A row of the writer's table, as "heading: cell; heading: cell"."""
    heads = [head for head, rule in pairwise(before) if rule.is_row and rule.is_rule]
    if not row.is_row or not heads:
        return ""
    cells = (re.split(r"(?<!\\)\|", line.text.strip("| ")) for line in (heads[-1], row))
    return "; ".join(f"{head.strip()}: {cell.strip()}" for head, cell in zip_longest(*cells, fillvalue=""))


def _lead_in(sentence: Sentence, before: Sequence[Sentence]) -> str:
    """ "Gift cards" in a list asserts whatever the line above the list says of it."""
    if (
        not _BULLET.search(sentence.lead)
        or len(sentence.text.split()) > 4
        or _VERB.match(sentence.text.partition(" ")[2])
    ):
        return ""
    opener = next((s.text.strip("*_") for s in reversed(before) if not _BULLET.search(s.lead)), "")
    announces = re.search(r"(?i)\b(?:here|steps)\b", opener)
    return f"{asserted(opener)} " if opener.endswith((":", "：")) and not announces else ""


def _topic(before: Sequence[Sentence], german: bool) -> Terms:
    """The subject of the last claim that had one of its own."""
    texts = (asserted(s.text) for s in reversed(before) if s.kind == "claim")
    last = next((text for text in texts if not LEANS_BACK.match(text)), "")
    return tuple(term for term in terms(_VERB.split(last)[0], german) if term.role in ("word", "name"))[:3]
