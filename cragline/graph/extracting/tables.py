"""Answering from a table: the row that the question names, under its column headings."""

from collections.abc import Sequence

from cragline.core.documents import Passage
from cragline.core.evidence import Extract
from cragline.core.excerpts import excerpts
from cragline.graph.extracting.signals import Inquiry, rank, scored
from cragline.policies.evidence import overlap, rows
from cragline.policies.evidence.grading import relevance
from cragline.runtime.gate import Step


async def looked_up(inquiry: Inquiry, step: Step, tables: Sequence[Passage]) -> Extract | None:
    question = inquiry.question
    every = rows.closest(
        question, [row for table in tables for row in excerpts(table) if rows.may_answer(question, row)]
    )
    if not every or not overlap.covers(question, f"{rows.surroundings(every[0])}\n{every[0].quote}"):
        return None
    tied = [row for row in every[:3] if rows.match(question, row) >= rows.match(question, every[0])]
    # The reranker sees no captions, so the row of the table that the question names must not lose to its twin.
    tied = [row for row in tied if rows.names_caption(question, row) >= rows.names_caption(question, tied[0])]
    order = await rank(inquiry.question, step, [rows.narrowed(question, row) for row in tied])
    best = order.parts[0]
    quoted = [rows.captioned(best), *(rows.narrowed(question, row) for row in rows.named_beside(question, best, every))]
    text = "\n".join([rows.surroundings(best), *(row.quote for row in quoted)])
    others = [row for row in every if row.quote not in text]
    signals = overlap.shortfalls(question, text, "") | rows.signals(question, best, others)
    return scored(
        inquiry,
        "row",
        quoted,
        signals | {"sentence_relevance": order.score(best), "relevance": relevance(best.passage)},
    )
