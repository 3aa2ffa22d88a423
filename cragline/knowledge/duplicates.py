"""Copies of one passage would fill the hits with one fact, so only the best of them is kept."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Self

from cragline.knowledge.catalogue import Entry
from cragline.knowledge.keywords import tokens

#: The share of their pairs of neighbouring words that two copies have in common.
ALIKE = 0.85
#: Texts that share fewer of their words, as spaces part them, are not worth tokenising to compare.
ROUGHLY_ALIKE = 0.6
#: A difference in any of these may be the very conflict that the asker needs to see.
_TELLING = re.compile(
    r"\d|^(?:no|not|t|never|none|nor|cannot|without|except|only|must|may|before|after|one|two|three|four|five|six|"
    r"seven|eight|nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty.*|hundred|thousand|"
    r"(?:hour|day|week|month|year)s?|(?:un|in|non|dis)\w{4,}|allowed|forbidden|prohibited|required|optional)$"
)


class _Wording:
    def __init__(self, entry: Entry) -> None:
        self.passage = entry.passage
        # In other languages we cannot tell which words matter, so only an exact copy counts.
        self.is_plain = entry.english and entry.passage.layout == "prose"
        self.spaced = self.passage.table_head.split() + self.passage.text.split()
        self.rough = set(map(str.lower, self.spaced))

    @cached_property
    def words(self) -> list[str]:
        return tokens(f"{self.passage.table_head}\n{self.passage.text}")

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        return set(pairwise(self.words))

    @cached_property
    def about(self) -> set[str]:
        return set(tokens(" ".join((self.passage.title, *self.passage.headings))))

    def repeats(self, other: Self, asked: set[str]) -> bool:
        is_copy = self.spaced == other.spaced or self._is_near(other, asked)
        return is_copy and not (self.about - other.about) & asked

    def _is_near(self, other: Self, asked: set[str]) -> bool:
        if not (self.is_plain and other.is_plain) or len(self.rough & other.rough) < ROUGHLY_ALIKE * len(self.rough):
            return False
        if len(self.pairs & other.pairs) <= ALIKE * len(self.pairs | other.pairs):
            return False
        own, theirs = Counter(self.words), Counter(other.words)
        return not any(word in asked or _TELLING.search(word) for word in (own - theirs) + (theirs - own))


def distinct(entries: Iterable[Entry], query: str, most: int) -> list[Entry]:
    """The first `most` entries that do not repeat an earlier one."""
    asked = set(tokens(query))
    kept: list[tuple[Entry, _Wording]] = []
    for entry in entries:
        wording = _Wording(entry)
        if not any(wording.repeats(earlier, asked) for _, earlier in kept):
            kept.append((entry, wording))
        if len(kept) == most:
            break
    return [entry for entry, _ in kept]
