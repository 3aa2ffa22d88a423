"""What a sentence asserts, made to stand alone, beside the sources that come closest to it."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from cragline.checker.figures import identifiers, shape
from cragline.checker.kinds import asserted
from cragline.checker.sentences import Sentence
from cragline.checker.sources import (
    LEANS_BACK,
    Source,
    closest,
    defined_by,
    narrowed,
    premise,
    readable,
    sources,
    widened,
    words,
)
from cragline.core.documents import Passage
from cragline.text.quantities import Quantity, quantities
from cragline.text.rows import cells, labelled
from cragline.text.terms import Term, Terms, is_german, stems, terms

_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had|can|will|may|must|does|do|[a-z]+ed|costs?|includes?|takes?)\b")
_BULLET = re.compile(r"[-*+•.)]\s*$")
#: The heading of a list item that goes on to a sentence of its own.
_LABEL = re.compile(r"^(?:[^\s:]+ ){0,3}[^\s:]+: (?=[A-Z]\S*(?: [^\s;]+){6})")
_POINTERS = stems("answer correct final antwort lautet")
#: A claim with one of these speaks of the asker's own case, and a message with one of those of what they have heard.
_OWN_CASE = re.compile(
    r"(?i)\b(?:since|because|so|given|ago|(?:day|at|with|from) \d+|is (?:within|past|outside|over|under)"
    r"|your|you(?:'re|'ve| \w+ed))\b"
)
_HEARSAY = re.compile(r"(?i)\b(?:heard|read|told|said|says|think|thought|believe|true|policy)\b")
#: How many earlier sentences are searched for a lead-in, a pronoun's noun or a table's headings.
_LOOK_BACK = 100


class Claim(NamedTuple):
    text: str
    terms: Terms
    #: What it rests on, best first.
    sources: Sequence[Source]
    #: Every unit of the evidence.
    evidence: Sequence[Source]
    #: What the asker said of the case that it speaks of.
    case: str
    german: bool

    @property
    def words(self) -> frozenset[str]:
        return words(self.terms)

    @property
    def hypotheses(self) -> list[str]:
        """The claim, and its conclusion alone: after a true first half, a model tends to accept the second."""
        _, so, conclusion = self.text.rpartition(", so ")
        return [self.text, conclusion[:1].upper() + conclusion[1:]] if so and self.case else [self.text]


def claim_of(sentence: Sentence, before: Sequence[Sentence], evidence: Sequence[Passage], question: str) -> Claim:
    before = before[-_LOOK_BACK:]
    text = readable(_with_headings(sentence, before) or _lead_in(sentence, before) + asserted(sentence.text))
    text = text[:1].upper() + text[1:] if text[:1] != sentence.text[:1] and sentence.text[:1].isalpha() else text
    german = is_german(" ".join([text, *(passage.text[:300] for passage in evidence)]))
    everything, defined = sources(evidence, german), defined_by(sentence.text)
    if defined and any(source.unit.defines == defined for source in everything):
        everything = [source for source in everything if source.unit.defines in text.casefold()]
    else:
        text = _LABEL.sub("", text)
    if _needs_the_question(text, german) and not any(earlier.kind == "claim" for earlier in before):
        # The question alone picks the source, or any sentence with that figure would do.
        asked = question.rpartition("\n")[2]
        if chosen := closest(terms(asked, german), frozenset(), everything, sentence.markers)[:1]:
            return Claim(f"{asked} {text}", terms(text, german), chosen, chosen, "", german)
    topic = _subject(before) if LEANS_BACK.match(text) else ""
    if topic:
        text = re.sub(r"^They\b(?!')" if topic.endswith("s") else r"^(?:It|He|She)\b(?!')", lambda _: topic, text)
    everything = _without_look_alikes(everything, text)
    said = _in_units_of(everything, terms(text, german))
    chosen = closest(
        said, words(terms(topic, german)) | _names_above(sentence, before, german), everything, sentence.markers
    )
    case = _case(said, question, german) if _OWN_CASE.search(text) else ""
    return Claim(text, said, chosen, everything, case, german)


def premises(claim: Claim) -> list[str]:
    """What a model is given to judge a claim by: its sources, and then those with their neighbours."""
    said, case = terms(claim.text, claim.german), [claim.case, *_comparisons(claim)] if claim.case else []
    texts = dict.fromkeys(
        [
            premise([narrowed(source, claim.words) for source in claim.sources]),
            premise(widened(claim.sources, claim.evidence)),
        ]
    )
    return [" ".join([_in_spelling_of(said, text, claim.german), *case]) for text in texts]


def _needs_the_question(text: str, german: bool) -> bool:
    """ "The answer is 30 days" and "It takes 30 days" do not say of what."""
    roles = [term.role for term in terms(text, german) if term.matters and term.key not in _POINTERS]
    return "number" in roles and len(roles) - roles.count("number") <= bool(LEANS_BACK.match(text))


def _with_headings(row: Sentence, before: Sequence[Sentence]) -> str:
    """A row of the writer's table, as "heading: cell; heading: cell"."""
    heads = [head for head, rule in pairwise(before) if rule.is_row and rule.is_rule] if row.is_row else []
    return labelled(cells(heads[-1].text), cells(row.text)) if heads else ""


def _lead_in(sentence: Sentence, before: Sequence[Sentence]) -> str:
    """ "Gift cards" in a list asserts whatever the line above the list says of it."""
    is_phrase = len(sentence.text.split()) <= 5 and not re.search(r":|\.$", sentence.text)
    if not _BULLET.search(sentence.lead) or not is_phrase or _VERB.match(sentence.text.partition(" ")[2]):
        return ""
    opener = next((readable(earlier.text) for earlier in reversed(before) if not _BULLET.search(earlier.lead)), "")
    announces = re.search(r"(?i)\b(?:here|steps)\b", opener)
    return f"{asserted(opener)} " if opener.endswith((":", "：")) and not announces else ""


def _subject(before: Sequence[Sentence]) -> str:
    """The subject of the last claim that had one of its own, if that is a few words."""
    texts = (readable(asserted(earlier.text)) for earlier in reversed(before) if earlier.kind == "claim")
    subject = _VERB.split(next((text for text in texts if not LEANS_BACK.match(text)), ""))[0].strip()
    return subject if re.fullmatch(r"(?!You\b|We\b|I\b|There\b)(?:[\w'’&-]+ ?){1,4}", subject) else ""


def _names_above(item: Sentence, before: Sequence[Sentence], german: bool) -> frozenset[str]:
    """The names in the few lines above a list's item, which tell whose price "Price: $159" is."""
    lines = before[-4:] if _BULLET.search(item.lead) else ()
    return words([term for line in lines for term in terms(line.text, german) if term.role == "name"])


def _without_look_alikes(evidence: list[Source], text: str) -> list[Source]:
    """What is said of order B20 alone has no bearing on a claim about order A17."""
    named = identifiers(text)
    shapes = set(map(shape, named))

    def is_about_another(source: Source) -> bool:
        theirs = identifiers(f"{source.unit.context} {source.unit.text}")
        return not theirs & named and any(shape(other) in shapes for other in theirs)

    return [source for source in evidence if not (named and is_about_another(source))] or evidence


def _in_units_of(evidence: Sequence[Source], said: Terms) -> Terms:
    """`said`, with "24 months" as "2 years" where the evidence has that."""
    if not any(term.quantity and term.quantity.unit for term in said):
        return said
    theirs = [term for source in evidence for term in source.unit.terms if term.quantity and term.quantity.unit]
    return tuple(_equal(term.quantity, theirs) or term for term in said)


def _in_spelling_of(said: Terms, text: str, german: bool) -> str:
    """`text`, with "17:00" as "5 pm" where the claim has that. Code knows them to be equal, and the model does not."""
    for start, end, theirs in reversed(quantities(text, decimal_comma=german)):
        mine = _equal(theirs, said) if isinstance(theirs, Quantity) else None
        if mine and mine.quantity and (mine.quantity.unit == "clock" or mine.quantity != theirs):
            text = text[:start] + mine.text + text[end:]
    return text


def _equal(measure: Quantity | None, others: Sequence[Term]) -> Term | None:
    """The first of `others` that is the same measure."""
    if not measure or measure.dimension in ("", "count", "date"):
        return None
    return next(
        (t for t in others if t.role == "number" and t.quantity and t.quantity.unit and t.quantity.same(measure)), None
    )


def _case(said: Terms, question: str, german: bool) -> str:
    """The asker's last few sentences that the claim echoes. What they have heard of the rules is not their case."""
    told = [part for part in re.split(r"(?<=[.!?])\s+|\n", question) if not _HEARSAY.search(part)]
    echoed = [part for part in told if words(terms(part, german)) & words(said)]
    best = sorted(echoed, key=lambda part: -len(words(terms(part, german)) & words(said)))[:2]
    return f'The customer says: "{" ".join(part[:300] for part in echoed if part in best)}"' if best else ""


def _comparisons(claim: Claim) -> Iterator[str]:
    """How the asker's figures stand to those of the nearest source, which a small model cannot work out."""
    for mine in (term for term in terms(claim.case, claim.german) if term.role == "number"):
        for limit in (term for term in claim.sources[0].unit.terms if term.role == "number"):
            a, b = mine.quantity, limit.quantity
            if a and b and a.dimension == b.dimension and a.dimension not in ("", "date", "clock") and a.size != b.size:
                yield f"{mine.text} is {'less' if a.size < b.size else 'more'} than {limit.text}."
