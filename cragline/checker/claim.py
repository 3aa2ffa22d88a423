"""What a sentence asserts, made to stand alone, beside the sources that come closest to it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from cragline.checker.case import OWN_CASE, Working, case_of, comparisons, condition, workings
from cragline.checker.figures import identifiers, shape
from cragline.checker.kinds import asserted
from cragline.checker.records import is_record
from cragline.checker.sentences import Sentence
from cragline.checker.sources import (
    LEANS_BACK,
    SourceUnit,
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
_POINTERS = stems("answer correct final antwort lautet")
#: What only ties a sentence to the one before. The model would look for it in the sources.
_CONNECTIVE = re.compile(
    r"(?i)^(?:next|then|after that|alternatively|in addition|(?:in|by) contrast|on the other hand|furthermore"
    r"|moreover|therefore|similarly|lastly), "
)
#: How many earlier sentences are searched for a lead-in, a pronoun's noun or a table's headings.
_LOOK_BACK = 100
#: A sentence that holds a smaller share of a claim's words hardly ever supports it alone.
_WORTH_ASKING = 0.4


class Assertion(NamedTuple):
    text: str
    terms: Terms
    #: What it rests on, best first.
    sources: Sequence[SourceUnit]
    #: Every unit of the evidence.
    evidence: Sequence[SourceUnit]
    #: What the asker said of the case that it speaks of.
    case: str
    german: bool
    #: How its figures follow from the asker's, where no source gives them.
    workings: Sequence[Working] = ()
    #: The words of the asker's last message, but for names and figures.
    asked: frozenset[str] = frozenset()

    @property
    def words(self) -> frozenset[str]:
        return words(self.terms)

    @property
    def in_nearest(self) -> float:
        """The share of its words that its nearest source holds."""
        return len(self.words & self.sources[0].unit.about) / len(self.words)

    @property
    def reasoning(self) -> list[str]:
        """What code has worked out from the asker's case."""
        compared = comparisons(terms(self.case, self.german), self.sources[0].unit.terms)
        return [*compared, *(working.text for working in self.workings)]

    @property
    def hypotheses(self) -> list[str]:
        """The claim, and its conclusion alone: after a true first half, a model tends to accept the second."""
        _, so, conclusion = self.text.rpartition(", so ")
        return [self.text, conclusion[:1].upper() + conclusion[1:]] if so and self.case else [self.text]


def claim_of(sentence: Sentence, before: Sequence[Sentence], evidence: Sequence[Passage], question: str) -> Assertion:
    before = before[-_LOOK_BACK:]
    text = readable(_with_headings(sentence, before) or _lead_in(sentence, before) + asserted(sentence.text))
    text = _CONNECTIVE.sub("", text)
    text = text[:1].upper() + text[1:] if text[:1] != sentence.text[:1] and sentence.text[:1].isalpha() else text
    german = is_german(" ".join([text, *(passage.text[:300] for passage in evidence)]))
    everything, defined = sources(evidence, german), defined_by(sentence.text)
    if defined and any(source.unit.defines == defined for source in everything):
        everything = [source for source in everything if source.unit.defines in text.casefold()]
    if _needs_the_question(text, german) and not any(earlier.kind == "claim" for earlier in before):
        # The question alone picks the source, or any sentence with that figure would do.
        asked = question.rpartition("\n")[2]
        if chosen := closest(terms(asked, german), frozenset(), everything, sentence.markers)[:1]:
            return Assertion(f"{asked} {text}", terms(text, german), chosen, chosen, "", german)
    topic = _subject(before) if LEANS_BACK.match(text) else ""
    if topic:
        text = re.sub(r"^They\b(?!')" if topic.endswith("s") else r"^(?:It|He|She)\b(?!')", lambda _: topic, text)
    everything = _without_look_alikes(everything, text)
    said = _in_units_of(everything, terms(text, german))
    chosen = closest(
        said, words(terms(topic, german)) | _names_above(sentence, before, german), everything, sentence.markers
    )
    worked = workings(said, chosen, question, german)
    assumed = condition(chosen[0].unit.terms) - words(said) if chosen else frozenset()
    is_own = worked or OWN_CASE.search(text) or (assumed and assumed <= words(terms(question, german)))
    case = case_of(said, chosen, question, german) if chosen and is_own else ""
    echoes = words([term for term in terms(question.rpartition("\n")[2], german) if term.role == "word"])
    return Assertion(text, said, chosen, everything, case, german, worked, echoes)


def premises(claim: Assertion) -> list[str]:
    """What a model is given to judge a claim by: its nearest source, and then all its sources with their neighbours.

    Sentences picked from here and there are not shown without their neighbours, or the model reads them as one story.
    Objects of JSON each stand alone, and are shown together.
    """
    said = terms(claim.text, claim.german)
    case = [f'The customer says: "{claim.case}"'] if claim.case else []
    is_json = is_record(claim.sources[0].passage.text)
    near = premise([narrowed(source, claim.words) for source in claim.sources[: None if is_json else 1]])
    wide = premise(widened(claim.sources, claim.evidence))
    texts = dict.fromkeys([near, wide] if is_json or claim.in_nearest >= _WORTH_ASKING else [wide])
    return [" ".join([_in_spelling_of(said, text, claim.german), *case, *claim.reasoning]) for text in texts]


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


def _without_look_alikes(evidence: list[SourceUnit], text: str) -> list[SourceUnit]:
    """What is said of order B20 alone has no bearing on a claim about order A17."""
    named = identifiers(text)
    shapes = set(map(shape, named))

    def is_about_another(source: SourceUnit) -> bool:
        theirs = identifiers(f"{source.unit.context} {source.unit.text}")
        return not theirs & named and any(shape(other) in shapes for other in theirs)

    return [source for source in evidence if not (named and is_about_another(source))] or evidence


def _in_units_of(evidence: Sequence[SourceUnit], said: Terms) -> Terms:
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
