"""Turning statements into an answer's text, markers and citations."""

from collections.abc import Sequence
from typing import NamedTuple

from cragline.checker import cite
from cragline.core.answer import Citation, Claim
from cragline.core.documents import Excerpt
from cragline.core.evidence import Statement
from cragline.core.locations import narrowed

#: A shorter quote cannot be found by eye, so the passage around it is quoted.
SHORTEST_QUOTE = 10


class Cited(NamedTuple):
    text: str
    citations: tuple[Citation, ...]
    claims: tuple[Claim, ...]


def with_citations(statements: Sequence[Statement]) -> Cited:
    """Passages are numbered in order of first use, so more statements only ever add to the text."""
    uses: dict[str, list[tuple[Excerpt, float]]] = {}
    text, claims = "", []
    for statement in statements:
        for excerpt in statement.excerpts:
            uses.setdefault(excerpt.passage.id, []).append((excerpt, statement.support))
        markers = tuple(sorted({list(uses).index(excerpt.passage.id) + 1 for excerpt in statement.excerpts}))
        text += (statement.lead if text else statement.lead.lstrip()) + cite(statement.text, markers)
        if statement.verdict:
            claims.append(
                Claim(text=statement.text, verdict=statement.verdict, support=statement.support, citations=markers)
            )
    return Cited(text, tuple(_citation(n, used) for n, used in enumerate(uses.values(), 1)), tuple(claims))


def _citation(n: int, uses: Sequence[tuple[Excerpt, float]]) -> Citation:
    passage = uses[0][0].passage
    start, end = min(excerpt.start for excerpt, _ in uses), max(excerpt.end for excerpt, _ in uses)
    if end - start < SHORTEST_QUOTE:
        start, end = 0, len(passage.text)
    return Citation(
        n=n,
        **passage.model_dump(include={"kind", "doc_id", "version", "title", "uri", "page", "headings"}),
        location=narrowed(passage.location, passage.text.count("\n", 0, start), passage.text[start:end]),
        quote=passage.text[start:end],
        start=passage.start + start,
        end=passage.start + end,
        support=min(support for _, support in uses),
    )
