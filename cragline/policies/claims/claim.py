"""A claim set beside the source sentences that come closest to it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cragline.core.documents import Passage
from cragline.policies.claims.draft import Sentence
from cragline.policies.claims.kinds import asserted
from cragline.policies.claims.links import without_addresses
from cragline.policies.claims.sources import LEANS_BACK, Source, closest, sources, title_of
from cragline.policies.claims.terms import Terms, is_german, keys, terms

_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had|can|will|may|must|does|do|[a-z]+ed|costs?|includes?|takes?)\b")
_BULLET = re.compile(r"[-*+•.)]\s*$")


class Claim(NamedTuple):
    #: What the sentence asserts, made to stand alone.
    text: str
    terms: Terms
    #: What its pronoun stands for.
    topic: Terms
    #: Best first.
    sources: Sequence[Source]
    #: Every term of the passages that those come from.
    known: Terms
    german: bool


def claim_of(sentence: Sentence, before: Sequence[Sentence], evidence: Sequence[Passage]) -> Claim:
    text = _lead_in(sentence, before) + (asserted(sentence.text) or sentence.text)
    german = is_german(" ".join([text, *(passage.text[:300] for passage in evidence)]))
    said = terms(text, german)
    topic = _topic(before, german) if LEANS_BACK.match(text) else ()
    everything = sources(evidence, said, german)
    chosen = closest(said, everything, keys(topic), sentence.markers) if keys(said) else []
    passages = dict.fromkeys(source.place[0] for source in chosen)
    known = [term for source in everything if source.place[0] in passages for term in source.own]
    known += [term for n in passages for term in terms(_around(evidence[n]), german)]
    return Claim(text, said, topic, chosen, tuple(known), german)


def _around(passage: Passage) -> str:
    headings = re.findall(r"(?m)^#+ .*|^.*[?？]$", passage.text)
    return "; ".join([title_of(passage), passage.table_head, *headings, without_addresses(passage.uri or "")])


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
