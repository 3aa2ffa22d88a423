"""What kind of answer a question wants, told from its first words. The rules are for English."""

import re
from collections.abc import Iterator
from typing import Literal

from cragline.core.signals import Entailment
from cragline.text.overlap import covers, is_negated, lacks_code

SURE = 0.9

#: `fact`: a name, number or date. `open`: an explanation. `steps`: what to do. `polar`: yes or no.
#: `keywords`: no question at all, as typed into a search box.
Form = Literal["fact", "open", "steps", "polar", "keywords"]

_AUXILIARY = r"is|are|was|were|am|do|does|did|can|could|may|must|should|shall|will|would|has|have|had"
_POLAR = re.compile(rf"(?:^|[,.;:?!] (?:and |so |but )?)(?P<verb>{_AUXILIARY})(?:n['’]t)? (?P<rest>[^?]+)", re.I)
_ASKS = re.compile(
    r"\b(?:how (?:many|much|long|old|often|far|soon|\w+ly)|whats|what|which|who|whom|whose|when|where|why|how)\b", re.I
)
_STEPS = re.compile(
    r"\bhow (?:to|(?:do|does|can|could|should|would) (?:i|we|you|one))\b"
    r"|\bwhat (?:to|(?:do|should|must|can) (?:i|we|you))(?: (?:need|have) to)? do\b"
    r"|\b(?:steps|procedure|process|instructions) (?:to|for)\b|\bwhat are the steps\b",
    re.I,
)
_OPEN = re.compile(
    rf"\bwhy\b|\bhow (?:{_AUXILIARY})\b|\bwhat happen|\bdifference between\b|\bmean(?:ing|s)?\b"
    r"|^(?:explain|describe|tell me)\b"
    r"|\b(?:purpose|role|impact|effects?|significance|policy|rules) (?:of|on|for|did)\b",
    re.I,
)
_QUANTITY = re.compile(
    r"\b(?:how (?:many|much|long|old|often|far|soon|big|large|high|quickly)|when|what (?:year|time|date|percent\w*))\b",
    re.I,
)
_COURTESY = re.compile(
    r"^(?:(?:hi|hello|hey|please|quick question)\b[\s,:!]*|(?:can|could) you (?:please )?tell me |do you know )+(?=\w)",
    re.I,
)
_CONDITION = re.compile(
    r"\b(?:if|unless|only|except|but|until|once|when|provided|within|up to|after|before)\b|\d", re.I
)
_SUBJECT = r"i|we|you|it|they|he|she|there|my|our|the|an?|that|this"
_OPENING = rf"(?:{_ASKS.pattern}|(?:{_AUXILIARY})(?:n['’]?t)? (?:{_SUBJECT}) )"
_QUESTION = re.compile(rf"(?:^(?:(?:and|also|so|but|ok),? )*|, (?=(?!wh[oi]|where|when)))(?:{_OPENING})", re.I)
_JOINT = re.compile(rf"[,;]? (?:and also|and|also),? (?={_OPENING})", re.I)
_SEVERAL = re.compile(
    r"\b(?:(?:what|which)(?:(?: \w+)? \w+s)? are|list|all the|all of|options|types|kinds|ways)\b", re.I
)
_PERSONAL = re.compile(r"\b(?:(?<![A-Z][a-z]{2} )I|i|[Ii]['’]?(?:m|ve)|[Mm]y|[Ww]e|[Oo]ur)\b(?!\.e)")
_PRONOUN = re.compile(r"(?:i|we|you|he|she|it|they|there|(?:(?:the|an?|my|our|your) )?\w+) ", re.I)


def form(question: str) -> Form:
    question = _COURTESY.sub("", question)
    if _STEPS.search(question):
        return "steps"
    polar, asks = _POLAR.search(question), _ASKS.search(question)
    if polar and (not asks or (polar.start() < asks.start() and not polar.start())):
        return "polar"
    if not asks and re.match(r"(?i)(?:i|my|we|our)\b", question):
        return "steps"  # "I lost my laptop" asks what to do
    return "open" if _OPEN.search(question) else "fact" if asks else "keywords"


def is_question(sentence: str) -> bool:
    """By its question mark or, since people leave that out, by how it or a clause of it begins."""
    if sentence.rstrip("\"'”’)").endswith(("?", "？", "؟")):
        return True
    return not sentence.endswith((".", "!", ":")) and bool(_QUESTION.search(_COURTESY.sub("", sentence)))


def question_starts(sentence: str) -> Iterator[re.Match[str]]:
    """Each "and" or "also" after which a question seems to begin."""
    return _JOINT.finditer(sentence)


def is_personal(text: str) -> bool:
    """Whether the asker speaks of themselves."""
    return bool(_PERSONAL.search(text))


def wants_several(question: str) -> bool:
    return bool(_SEVERAL.search(question))


def wants_one_fact(question: str) -> bool:
    return form(question) in ("fact", "keywords") and not wants_several(question)


def suits_reader(question: str) -> bool:
    """It was never asked for a yes, for steps or about a bare name or code, so its silence on those says nothing."""
    if form(question) == "keywords":
        return question.islower() and not lacks_code(question, "")
    return form(question) in ("fact", "open")


def without_measure(question: str) -> str:
    """Without "how large" or the like, which an answer gives as an amount and does not repeat."""
    return _QUANTITY.sub(lambda asking: "how" if asking[0].lower().startswith("how") else asking[0], question)


def wants_quantity(question: str) -> bool:
    return bool(_QUANTITY.search(question))


def tidied(question: str) -> str:
    """With the capital and the question mark that the reader saw on every question it was trained on."""
    question = _COURTESY.sub("", question.strip())
    return question if "?" in question else f"{question[:1].upper()}{question[1:].rstrip('. ')}?"


def affirmed(question: str) -> str:
    """What "yes" to a polar question would claim."""
    polar = _POLAR.search(_COURTESY.sub("", question))
    if not polar:
        return question
    verb, rest = polar["verb"].lower(), polar["rest"].strip()
    if verb in ("do", "does", "did") or not (subject := _PRONOUN.match(rest)):
        return f"{rest}."
    # "Are gift cards refundable": with no pronoun to end the subject, the last word is the likeliest predicate.
    at = (
        rest.rfind(" ") + 1
        if len(rest.split()) <= 4 and not re.match(r"(?i)(?:i|we|you|it|there) ", rest)
        else subject.end()
    )
    return f"{rest[:at]}{verb} {rest[at:]}."


def may_decide(question: str, quoted: str) -> bool:
    """Whether the quotation is one plain clause that has the question's words and sets no condition."""
    is_plain = not (re.search(r"[,;:]|[.!?] ", quoted) or _CONDITION.search(quoted))
    return is_plain and covers(question, quoted) == 1 and not (is_negated(question) or " or " in question)


def decided(question: str, quoted: str, view: Entailment) -> bool | None:
    """Yes or no, only where the checker is sure. Else the quotation speaks for itself, as a wrong "Yes." is worse."""
    if not may_decide(question, quoted):
        return None
    if is_negated(quoted):
        return False if view.contradicts >= SURE else None
    return True if view.entails >= SURE else None
