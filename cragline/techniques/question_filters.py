"""Filters on dates and numbers, drawn from the question."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Self

from pydantic import Field, model_validator

from cragline.core.documents import Passage
from cragline.extending import Step, Technique, Turn, node, search
from cragline.knowledge.scope import as_number, value_of
from cragline.text import bounds, hops
from cragline.text.overlap import whole

Units = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1)]

_IN_WORDS = {"gte": "≥", "gt": ">", "lte": "≤", "lt": "<"}


class QuestionFilters(Technique):
    """With `date="published"`, "since March 2024" becomes a filter on that field, and leaves the question.

    Rules read the question, not a chat model as in a self-query retriever. One search first looks at the best passage
    for the question as asked. If that lacks the field, or has the very words ("a refund above £500 needs approval"),
    they are the subject and nothing is filtered. A filter that matches nothing is not dropped: the run abstains.
    """

    #: The metadata field that holds an ISO date. Relative dates count from the run's start, in UTC.
    date: str | None = None
    #: Each field that holds a number, and the units by which a question speaks of it: `{"price": ["$", "dollars"]}`.
    numbers: dict[str, Units] = {}

    @model_validator(mode="after")
    def _has_a_field(self) -> Self:
        if not (self.date or self.numbers):
            raise ValueError('name a metadata field, as in date="published"')
        return self

    @node(before="retrieve")
    async def question_filters(self, turn: Turn, step: Step) -> Turn:
        today = datetime.fromtimestamp(turn.opening.started_at, UTC).date()
        readers: dict[str, Callable[[str], bounds.Range | None]] = {
            **{field: partial(bounds.amounts, units=units) for field, units in self.numbers.items()},
            **({self.date: partial(bounds.dates, today=today)} if self.date else {}),
        }
        if step.visit > 1 or turn.has_results or not any(read(turn.question) for read in readers.values()):
            return turn
        for best in await search(turn, step, turn.question, k=1):
            for field, read in readers.items():
                if (found := read(turn.question)) and self._has(best, field) and not _is_subject(found, best):
                    turn = _filtered(turn, field, found)
        return turn

    @node(before="search_web")
    async def unfiltered_question(self, turn: Turn, step: Step) -> Turn:
        """No filter reaches the web, so what it gives must answer the question with its range in it."""
        return turn.but(question=turn.opening.question) if turn.bounds else turn

    def _has(self, passage: Passage, field: str) -> bool:
        """A year alone is a number, which no range of dates would admit."""
        value = value_of(passage.metadata, field)
        return as_number(value) is not None and (field != self.date or bool(re.match(r"\d{4}-\d\d-", str(value))))


def _is_subject(found: bounds.Range, best: Passage) -> bool:
    """A report of 2020 may tell of "2019 revenue". For an open range, only the whole phrase shows as much."""
    text = " ".join(whole(best).casefold().split())
    said = (re.sub(r"^(?:in|on|during) (?=.*\d{4})", "", phrase.casefold()) for phrase in found.phrases)
    return any(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text) for phrase in said)


def _filtered(turn: Turn, field: str, found: bounds.Range) -> Turn:
    limits = (f"{_IN_WORDS[bound]} {str(limit).removesuffix('.0')}" for bound, limit in found.bounds.items())
    told = f'I read "{", ".join(found.phrases)}" as a filter: {field} {" and ".join(limits)}.'
    queries = (found.rest, *hops.sub_questions(found.rest))
    return turn.but(question=found.rest, queries=queries, bounds={**turn.bounds, field: found.bounds}).cut(told)
