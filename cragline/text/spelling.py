"""Mending a misspelt word into one that the documents have."""

import re
from collections.abc import Mapping
from string import ascii_lowercase

SHORTEST = 4
SHORTEST_GUESSED = 5
LONGEST = 24
MOST_WORDS = 4

_WORD = re.compile(rf"(?<![\w.@/'’-])[A-Za-z][a-z]{{{SHORTEST - 1},{LONGEST - 1}}}(?![\w@/'’-]|\.\w)")


def words(question: str) -> list[str]:
    """Those that could be misspelt. Identifiers, addresses and abbreviations are taken as typed."""
    return list(dict.fromkeys(_WORD.findall(question)))


def slips(word: str, *, cautious: bool = False) -> list[str]:
    """What `word` could have been meant as, one slip of a finger away, the likeliest kinds of slip first.

    A name or a short word is one letter from many others, so there only swapped and doubled letters are undone.
    """
    cautious, word = cautious or word.istitle() or len(word) < SHORTEST_GUESSED, word.lower()
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]  # the first letter is seldom the wrong one
    swapped = [left + right[1] + right[0] + right[2:] for left, right in cuts if len(right) > 1]
    missed = [left + letter + right for left, right in cuts for letter in ascii_lowercase]
    extra = [left + right[1:] for left, right in cuts if right]
    wrong = [left + letter + right[1:] for left, right in cuts if right for letter in ascii_lowercase]
    others = [other for other in dict.fromkeys([*swapped, *missed, *extra, *wrong]) if other != word]
    return [other for other in others if not cautious or other in swapped or _undoubled(other) == _undoubled(word)]


def _undoubled(word: str) -> str:
    return re.sub(r"(.)\1", r"\1", word)


def respelt(question: str, mended: Mapping[str, str]) -> str:
    return _WORD.sub(lambda found: mended.get(found[0], found[0]), question)


def notice(mended: Mapping[str, str]) -> str:
    changes = ", ".join(f'"{typed}" as "{meant}"' for typed, meant in mended.items())
    return changes and f"I read {changes}."
