"""Answering from a table: the row that the question names, under its column headings."""

from collections.abc import Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Extract
from cragline.extractive import cells
from cragline.extractive.passages import PLAINLY, standing
from cragline.extractive.quotes import length
from cragline.extractive.signals import Inquiry, rank, scored
from cragline.runtime.gate import Step
from cragline.text import overlap
from cragline.text.excerpts import excerpts
from cragline.text.question_forms import form, wants_several


async def looked_up(inquiry: Inquiry, step: Step, tables: Sequence[Passage]) -> Extract | None:
    question = inquiry.question
    every = cells.closest(
        question, [row for table in tables for row in excerpts(table) if cells.may_answer(question, row)]
    )
    if not every or not overlap.covers(question, f"{cells.surroundings(every[0])}\n{every[0].quote}"):
        return None
    if whole := await _whole_table(inquiry, step, every, tables):
        return whole
    tied = [row for row in every[:3] if cells.match(question, row) >= cells.match(question, every[0])]
    # The reranker sees no captions, so the row of the table that the question names must not lose to its twin.
    tied = [row for row in tied if cells.names_caption(question, row) >= cells.names_caption(question, tied[0])]
    order = await rank(inquiry.question, step, [cells.narrowed(question, row) for row in tied])
    best = order.parts[0]
    quoted = [
        cells.captioned(best),
        *(cells.narrowed(question, row) for row in cells.named_beside(question, best, every)),
    ]
    text = "\n".join([cells.surroundings(best), *(row.quote for row in quoted)])
    others = [row for row in every if row.quote not in text]
    signals = overlap.shortfalls(question, text, "") | cells.signals(question, best, others)
    return scored(
        inquiry,
        "row",
        quoted,
        signals | {"relevance": order.score(best)},
    )


async def _whole_table(
    inquiry: Inquiry, step: Step, rows: Sequence[Excerpt], tables: Sequence[Passage]
) -> Extract | None:
    """All the rows of a small table, for a question that names the table, no row of it, and wants more than a fact."""
    question, table = inquiry.question, rows[0].passage
    own = excerpts(table)
    if table.scores.get("lead", 0.0) < 0 or (form(question) == "fact" and not wants_several(question)):
        return None
    names_the_table = overlap.covers(question, cells.surroundings(rows[0])) >= PLAINLY
    if not names_the_table or any(cells.is_named(question, row) for row in own) or length(own) > inquiry.room:
        return None
    quoted = [cells.captioned(own[0]), *own[1:]]
    return scored(inquiry, "section", quoted, await standing(inquiry, step, quoted, tables))
