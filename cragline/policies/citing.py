"""Turning statements into an answer's text, markers and citations."""

from collections.abc import Iterable
from typing import NamedTuple

from cragline.checker import cite
from cragline.core.answer import Citation, Claim
from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Statement
from cragline.core.locations import narrowed

#: A shorter quote cannot be found by eye, so the passage around it is quoted.
SHORTEST_QUOTE = 10


class _Use(NamedTuple):
    """All that is cited of one passage."""

    n: int
    passage: Passage
    start: int
    end: int
    support: float


class Cited:
    """An answer so far. Passages are numbered in order of first use, so a statement only ever adds to the text."""

    def __init__(self, statements: Iterable[Statement] = ()) -> None:
        self.text = ""
        self.claims: list[Claim] = []
        self._uses: dict[str, _Use] = {}
        for statement in statements:
            self.add(statement)

    def add(self, statement: Statement) -> str:
        """Add a statement, and return the text that it adds."""
        for part in statement.excerpts:
            new = _Use(len(self._uses) + 1, part.passage, part.start, part.end, statement.support)
            old = self._uses.get(part.passage.id, new)
            self._uses[part.passage.id] = old._replace(
                start=min(old.start, new.start), end=max(old.end, new.end), support=min(old.support, new.support)
            )
        markers = tuple(sorted({self._uses[part.passage.id].n for part in statement.excerpts}))
        if statement.verdict:
            claim = Claim(text=statement.text, verdict=statement.verdict, support=statement.support, citations=markers)
            self.claims.append(claim)
        more = (statement.lead if self.text else statement.lead.lstrip()) + cite(statement.text, markers)
        self.text += more
        return more

    @property
    def citations(self) -> tuple[Citation, ...]:
        return tuple(_citation(*use) for use in self._uses.values())


def offered(sections: Iterable[Excerpt], first: int) -> tuple[Citation, ...]:
    """Citations, numbered from `first`, of sections that are pointed to and support nothing."""
    return tuple(_citation(n, part.passage, part.start, part.end, 0.0) for n, part in enumerate(sections, first))


def _citation(n: int, passage: Passage, start: int, end: int, support: float) -> Citation:
    if end - start < SHORTEST_QUOTE:
        start, end = 0, len(passage.text)
    return Citation(
        n=n,
        **passage.model_dump(include={"kind", "doc_id", "version", "title", "uri", "page", "headings"}),
        location=narrowed(passage.location, passage.text.count("\n", 0, start), passage.text[start:end]),
        quote=passage.text[start:end],
        start=passage.start + start,
        end=passage.start + end,
        support=support,
    )
