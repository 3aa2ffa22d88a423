"""Copies of one passage would fill the hits with one fact, so only the best of them is kept."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, Self

from cragline.knowledge.catalogue import Entry
from cragline.knowledge.keywords import tokens

#: The share of their pairs of neighbouring words that two copies have in common.
ALIKE = 0.85
#: A difference in any of these may be the very conflict that the asker needs to see.
_TELLING = re.compile(
    r"\d|^(?:no|not|t|never|none|nor|cannot|without|except|only|must|may|before|after|one|two|three|four|five|six|"
    r"seven|eight|nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty.*|hundred|thousand|"
    r"(?:hour|day|week|month|year)s?|(?:un|in|non|dis)\w{4,}|allowed|forbidden|prohibited|required|optional)$"
)


class _Wording(NamedTuple):
    text: str
    words: Counter[str]
    pairs: set[tuple[str, str]]
    about: set[str]

    @classmethod
    def of(cls, entry: Entry) -> Self:
        passage = entry.passage
        words = tokens(f"{passage.table_head}\n{passage.text}")
        about = set(tokens(" ".join((passage.title, *passage.headings))))
        # In other languages we cannot tell which words matter, so only an exact copy counts.
        pairs = set(pairwise(words)) if entry.english and passage.layout == "prose" else set()
        return cls(" ".join(passage.table_head.split() + passage.text.split()), Counter(words), pairs, about)

    def repeats(self, other: Self, asked: set[str]) -> bool:
        if (self.about - other.about) & asked:
            return False
        if self.text == other.text:
            return True
        if len(self.pairs & other.pairs) <= ALIKE * len(self.pairs | other.pairs):
            return False
        different = (self.words - other.words) + (other.words - self.words)
        return not any(word in asked or _TELLING.search(word) for word in different)


def distinct(entries: Iterable[Entry], query: str, most: int) -> list[Entry]:
    """The first `most` entries that do not repeat an earlier one."""
    asked = set(tokens(query))
    kept: list[tuple[Entry, _Wording]] = []
    for entry in entries:
        wording = _Wording.of(entry)
        if not any(wording.repeats(earlier, asked) for _, earlier in kept):
            kept.append((entry, wording))
        if len(kept) == most:
            break
    return [entry for entry, _ in kept]
