"""Whether two questions can be the same one. These are the exact checks, which no model's score overrules."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from cragline.text.terms import Terms, is_german, keys, terms

T = TypeVar("T")

#: A longer text is no question that people repeat in other words.
LONGEST = 500

#: Small words that the terms of a claim pass over, and that change what a question asks. Each group is one meaning.
_TURNING = [
    re.compile(rf"\b(?:{words})\b")
    for words in (
        "who|whom|whose|wer",
        "when|what time|wann",
        "where|wo",
        "why|warum",
        "before|prior",
        "after",
        "or",
        "must|have to|has to|need to|needs to|required",
    )
]
_COURTESY = re.compile(
    r"(?i)^(?:(?:hi|hello|hey|please|(?:(?:can|could) you (?:please )?)?tell me)\b[\s,:!]*)+"
    r"|(?<![\s,])[\s,]+(?:please|thanks|thank you)\W*$"
)
_SIGNS = re.compile(r"[+#<>=/*^%$€£¥]|(?<!\w)-(?=\d)")
_DIRECTION = re.compile(r"\b(from|to|into|by|than) (?:(?:the|an?|my|our) )?(\w+)")


def plain(question: str) -> str:
    """One spelling for questions that differ only in spaces, closing marks and case. "US" and "IT" stay apart."""
    text = unicodedata.normalize("NFC", question).replace("’", "'")
    words = " ".join(text.split()).lstrip("¿").rstrip("?？؟.。…!！ ").split()
    # Not casefold, which takes "Maße" for "Masse".
    return " ".join(word if _case_matters(word) and not text.isupper() else word.lower() for word in words)


def _case_matters(word: str) -> bool:
    return any(map(str.isupper, word[1:]))


def bare(question: str) -> str:
    """Without its courtesies, which an entailment model takes for something more that is being said."""
    return _COURTESY.sub("", question) or question


def words(text: str) -> set[str]:
    """The stems that carry its meaning."""
    return keys(_terms(text))


def closest(question: str, known: Mapping[T, Iterable[str]], count: int) -> list[T]:
    """Those with the largest share of words in common with the question, given the `words` of each."""
    asked = words(question) if len(question) <= LONGEST else set()
    shares = {one: len(asked.intersection(said)) / len(asked.union(said)) for one, said in known.items() if asked}
    return sorted((one for one in shares if shares[one]), key=lambda one: -shares[one])[:count]


def may_be_the_same(one: str, other: str, answer: str, may_be_a_name: Callable[[str], bool]) -> bool:
    """False when they differ by a number, a name, a negation or what is asked for.

    People type names without capitals, so a word also counts as one if the answer writes it so, or `may_be_a_name`.
    """
    asked = (*_terms(one), *_terms(other))
    names = {term.key for term in (*asked, *_terms(answer)) if term.role == "name"}
    names |= {term.key for term in asked if term.role == "word" and may_be_a_name(term.text)}
    if _fixed(one, names) != _fixed(other, names) or _negated(one) != _negated(other):
        return False
    return not _is_turned_round(one, other) and _asks_for(one) == _asks_for(other)


def _terms(text: str) -> Terms:
    return terms(text, is_german(text))


def _fixed(text: str, names: set[str]) -> list[str]:
    """In order, since Oslo to Rome is not Rome to Oslo. Names are not stemmed, since Robert is not Roberts."""
    fixed = (term for term in _terms(text) if term.quantity or term.key in names)
    return [term.key if term.quantity else term.text.casefold() for term in fixed] + _SIGNS.findall(text)


def _negated(text: str) -> list[str]:
    """The word that each negation comes before."""
    said = [term for term in _terms(text) if term.role != "filler"]
    return ["".join(t.key for t in said[at + 1 : at + 2]) for at, term in enumerate(said) if term.role == "negation"]


def _is_turned_round(one: str, other: str) -> bool:
    first, second = ({word: way for way, word in _DIRECTION.findall(text.casefold())} for text in (one, other))
    return any(first[word] != second[word] for word in first.keys() & second.keys())


def _asks_for(text: str) -> list[bool]:
    return [bool(pattern.search(text.casefold())) for pattern in _TURNING]
