"""Answering with no chat model: the sources' own sentences, lists, code or rows, and the chance that it is right."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from cragline.core.documents import Passage
from cragline.core.evidence import Extract, Statement
from cragline.extractive import hits
from cragline.extractive.chains import across, strongest_link
from cragline.extractive.comparisons import compared
from cragline.extractive.lookups import mentions_of, numbered_clause
from cragline.extractive.pairs import comparison
from cragline.extractive.passages import within
from cragline.extractive.quotes import is_only_headings
from cragline.extractive.signals import Inquiry
from cragline.extractive.tables import looked_up
from cragline.policies.grading import relevance
from cragline.runtime.gate import Step
from cragline.text.messages import asks
from cragline.text.overlap import asked, covers, said, whole
from cragline.text.question_forms import is_personal, wants_several

#: By what was read: a passage's id, two of them, or the name of a method. None where that gave nothing to quote.
Tried = Mapping[str, Extract | None]


async def extracts(inquiry: Inquiry, step: Step, passages: Sequence[Passage], before: Tried | None = None) -> Tried:
    """The quotations that the passages give, added to those from `before`. The likeliest is the answer."""
    message = inquiry.question
    if exact := numbered_clause(inquiry, passages) or mentions_of(inquiry, passages):
        return {exact.method: exact}
    if len(asks(message)) > 1:
        return {"questions": await _of_questions(inquiry, step, passages)}
    [ask] = asks(message)
    if ask.question == message:  # nothing is plainly a question, so the best passage shows which words are
        best = "".join(map(whole, hits.best_first(passages)[:1]))
        ask = ask._replace(
            question=max(ask.wordings, key=lambda wording: len(asked(wording) & said(best)) * covers(wording, best))
        )
    question = message if is_personal(message) or len(ask.wordings) == 1 or inquiry.hops > 1 else ask.question
    return await _of_question(replace(inquiry, question=question, point=ask.question), step, passages, before or {})


def likeliest(found: Iterable[Extract | None]) -> Extract | None:
    return max(filter(None, found), key=lambda extract: extract.chance, default=None)


async def _of_questions(inquiry: Inquiry, step: Step, passages: Sequence[Passage]) -> Extract | None:
    """The answers to those of a message's questions that have one. With none, the message is read as one question."""

    async def tried(wording: str, point: str, room: int) -> list[Extract]:
        own = hits.found_by(passages, wording) or passages
        found = await _of_question(replace(inquiry, question=wording, point=point, room=room), step, own, {})
        return [*filter(None, found.values())]

    questions = asks(inquiry.question)
    parts = [await tried(ask.wordings[0], ask.question, inquiry.room // len(questions)) for ask in questions]
    considered, answers = [extract for part in parts for extract in part], [*map(likeliest, parts)]
    if given := [answer for answer in answers if answer and inquiry.grading.gives(answer)]:
        return _together(given).replace(considered=tuple(considered), is_partial=len(given) < len(answers))
    considered += await tried(inquiry.question, inquiry.question, inquiry.room)
    return (best := likeliest(considered)) and best.replace(considered=tuple(considered))


async def _of_question(inquiry: Inquiry, step: Step, passages: Sequence[Passage], before: Tried) -> Tried:
    """The cheapest and likeliest are read first, nothing twice, and no more once one answer is settled."""
    ranked = sorted(hits.without_sequels(passages), key=relevance, reverse=True)
    if asking := comparison(inquiry.question, ranked):
        # No single passage answers a comparison, however sure the reader is of it.
        return {"comparison": await compared(inquiry, step, asking)}
    tried = dict(before)
    if tables := [passage for passage in hits.without_sequels(passages) if passage.layout == "table"]:
        tried["tables"] = await looked_up(inquiry, step, tables)
    link = strongest_link(inquiry.question, ranked, expected=inquiry.hops > 1)
    if link and (key := f"{link.first.id}+{link.second.id}") not in tried:
        tried[key] = await across(inquiry, step, link)
    overview = hits.introducing(passages) if wants_several(inquiry.point) else []
    saying = [passage for passage in passages if hits.sequels(passage, passages) or not is_only_headings(passage)]
    for passage in overview or hits.worth_reading(saying):
        best = likeliest([*tried.values()])
        if passage.id not in tried and not (best and best.chance >= inquiry.grading.settled):
            tried[passage.id] = await within(inquiry, step, passage, passages)
    return tried


def _together(answers: Sequence[Extract]) -> Extract:
    """Each answer in a paragraph of its own, and nothing twice. It is as sure as the least sure of them."""
    statements: list[Statement] = []
    for answer in answers:
        if new := [part for part in answer.statements if not any(part.text in old.text for old in statements)]:
            kept = [old for old in statements if not any(old.text in part.text for part in new)]
            statements = [*kept, new[0].replace(lead="\n\n" + new[0].lead.lstrip()), *new[1:]]
    return min(answers, key=lambda answer: answer.chance).replace(statements=tuple(statements), method="questions")
