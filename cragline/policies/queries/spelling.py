"""Mending a misspelt word into one that the documents have."""

import re
from collections.abc import Mapping
from string import ascii_lowercase

#: Shorter words have too many neighbours to tell which was meant.
SHORTEST = 4
LONGEST = 24
MOST_WORDS = 4

_WORD = re.compile(rf"(?<![\w.@/'’-])[A-Za-z][a-z]{{{SHORTEST - 1},{LONGEST - 1}}}(?![\w@/'’-]|\.\w)")


def words(question: str) -> list[str]:
    """Those that could be misspelt. Identifiers, addresses and abbreviations are taken as typed."""
    return list(dict.fromkeys(word.lower() for word in _WORD.findall(question)))


def slips(word: str) -> list[str]:
    """What `word` could have been meant as, one slip of a finger away, the likeliest kinds of slip first."""
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]  # the first letter is seldom the wrong one
    swapped = [left + right[1] + right[0] + right[2:] for left, right in cuts if len(right) > 1]
    missed = [left + letter + right for left, right in cuts for letter in ascii_lowercase]
    extra = [left + right[1:] for left, right in cuts if right]
    wrong = [left + letter + right[1:] for left, right in cuts if right for letter in ascii_lowercase]
    return [other for other in dict.fromkeys([*swapped, *missed, *extra, *wrong]) if other != word]


def respelt(question: str, mended: Mapping[str, str]) -> str:
    def mend(found: re.Match[str]) -> str:
        word = mended.get(found[0].lower(), found[0])
        return word.capitalize() if found[0].istitle() else word

    return _WORD.sub(mend, question)


def notice(mended: Mapping[str, str]) -> str:
    changes = ", ".join(f'"{typed}" as "{meant}"' for typed, meant in mended.items())
    return changes and f"I read {changes}."
