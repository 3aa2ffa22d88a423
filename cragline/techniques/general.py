"""Whether a question can be told, without asking a model, to be about the world and not about a team's own affairs.

A model will say that it knows "the refund policy". These rules err the other way, and read English only.
"""

import re
from collections.abc import Iterable

from cragline.checker.links import without_addresses
from cragline.text.language import is_english
from cragline.text.overlap import asked, said, share
from cragline.text.quantities import MONTHS
from cragline.text.terms import stems, terms

#: What every organisation has its own of, or changes from day to day.
_AFFAIRS = stems(
    """policy rule procedure guideline contract agreement warranty guarantee refund return exchange cancel cancellation
    price pricing cost fee charge discount pay payment salary bonus invoice bill subscription plan tier order delivery
    deliver shipping ship stock account password login customer client supplier employee staff team manager boss ceo
    company office store branch department project product service feature release version support contact phone email
    address hour open deadline limit allow approve approval eligible leave holiday benefit expense budget revenue
    meeting ticket error today tomorrow yesterday tonight current latest"""
)
_CALENDAR = re.compile(r"(?i)(?:mon|tues|wednes|thurs|fri|satur|sun)days?|weekends?|christmas|easter")
_PERSONAL = re.compile(r"(?<!War )\bI\b|\bus\b|(?i:\b(?:me|my|mine|we|ours?|you|yours?|here|now|currently)\b)")
_ASKS = re.compile(r"(?i)(?:(?:in|on|at|to|from|by|for) )?(?:what|which|who|whom|whose|when|where|why|how)\b")
_DEFINES = re.compile(r"(?i)what(?:['’]s| is| are) (?!the\b)(?:an? )?(?P<subject>[\w-]+(?: [\w-]+)?)\??")
_ABBREVIATION = re.compile(r"[A-Z]{2}")
_IDENTIFIER = re.compile(r"[^\W\d]-?\d|_|[#@]\w")


def is_general(question: str, ours: Iterable[str] = ()) -> bool:
    """It must give its subject a name that none of the texts `ours` has. "The notice period" is always someone's."""
    if not (is_english(question) and _ASKS.match(question)) or is_ours(question) or _IDENTIFIER.search(question):
        return False
    defined = _DEFINES.fullmatch(question)
    subjects = said(defined["subject"]) if defined and not _ABBREVIATION.search(question) else _names(question)
    # Texts that speak of seats and rooms make "How many seats has the Amstel room?" ours, though they lack that room.
    rest = asked(question) - subjects
    return bool(subjects) and not any(subjects & said(text) or share(rest, said(text)) >= 0.5 for text in ours)


def is_ours(text: str) -> bool:
    """Whether it speaks of the asker, of the team, or of their business, or gives an address."""
    return bool(_PERSONAL.search(text) or said(text) & _AFFAIRS) or without_addresses(text) != text


def _names(question: str) -> frozenset[str]:
    """Neither a day, a month nor an abbreviation says whose affairs are meant."""
    names = (term for term in terms(question) if term.role == "name" and term.text.istitle())
    return frozenset(one.key for one in names if not (one.text.lower() in MONTHS or _CALENDAR.fullmatch(one.text)))
