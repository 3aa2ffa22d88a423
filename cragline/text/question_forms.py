"""What kind of answer a question wants, told from its first words. The rules are for English."""

import re
from typing import Literal

from cragline.core.signals import Entailment
from cragline.text.overlap import covers, has_number, is_negated, lacks_code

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


def suits_reader(question: str) -> bool:
    """It was never asked for a yes, for steps or about a bare name or code, so its silence on those says nothing."""
    if form(question) == "keywords":
        return question.islower() and not lacks_code(question, "")
    return form(question) in ("fact", "open")


def wants_quantity(question: str) -> bool:
    return bool(_QUANTITY.search(question))


def is_of_another_kind(question: str, answer: str) -> bool:
    """A number or date for a place or a person, as the reader will give when its text has nothing better."""
    asks = _ASKS.search(question)
    return asks is not None and asks[0].lower() in ("where", "who", "whom", "whose") and has_number(answer)


def tidied(question: str) -> str:
    """With the capital and the question mark that the reader saw on every question it was trained on."""
    question = _COURTESY.sub("", question.strip())
    return question if "?" in question else f"{question[:1].upper()}{question[1:].rstrip('. ')}?"


def answered_with(question: str, answer: str) -> str:
    """The question as a claim for the checker, with the answer in place of the question word."""
    question = tidied(question).rstrip("? ")
    if not (asks := _ASKS.search(question)):
        return f"{question} is {answer}."
    before, after = question[: asks.start()], question[asks.end() :]
    if inverted := re.match(r"((?: \w+){0,3}?) (?:do|does|did) (.*)", after):
        return f"{before}{inverted[2]} {answer}{inverted[1]}."
    return f"{before}{answer}{after}."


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


def decided(question: str, quoted: str, view: Entailment) -> bool | None:
    """Yes or no, only where the checker is sure, and the quotation has the question's words and sets no condition.

    In every other case the quotation speaks for itself: a wrong "Yes." is worse than none.
    """
    is_plain = not re.search(r"[,;:]|[.!?] ", quoted)
    if (
        not is_plain
        or covers(question, quoted) < 1
        or is_negated(question)
        or _CONDITION.search(quoted)
        or " or " in question
    ):
        return None
    if is_negated(quoted):
        return False if view.contradicts >= SURE else None
    return True if view.entails >= SURE else None
