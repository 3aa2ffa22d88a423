"""Finding the answer in prose: within one passage, or across two that belong together."""

from collections.abc import Sequence
from typing import NamedTuple

from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Extract
from cragline.core.signals import Reading
from cragline.extractive import quotes
from cragline.extractive.links import Link
from cragline.extractive.ranking import Ranked, contenders
from cragline.extractive.signals import Inquiry, entailment, rank, scored
from cragline.policies.calibration import Signals, clamp
from cragline.policies.grading import relevance
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text import overlap, question_forms
from cragline.text.excerpts import excerpts
from cragline.text.language import is_english
from cragline.text.overlap import mentions

#: In the reranker's logits. A sentence that it did not score counts as this far behind the best.
FURTHEST_BEHIND = 6


class _Marked(NamedTuple):
    """The reader's span, the excerpts that it touches, and its words."""

    reading: Reading
    chosen: list[Excerpt]
    answer: str


async def within(inquiry: Inquiry, step: Step, passage: Passage, found: Sequence[Passage]) -> Extract | None:
    if not (parts := excerpts(passage)):
        return None
    is_for_reader = question_forms.suits_reader(inquiry.question) and is_english(inquiry.question)
    order = await rank(inquiry.question, step, contenders(inquiry.question, parts) if is_for_reader else parts)
    if order.scores is None:
        return _by_words(inquiry, order, found)
    others = [relevance(other) for other in found if other.id != passage.id]
    signals = {"relevance": relevance(passage), "lead": clamp(relevance(passage) - max(others, default=-10), -6, 6)}
    if len(best := quotes.to_read(order.parts, parts)) < len(parts) and (marked := await _read(inquiry, step, best)):
        glance, (low, high) = _by_span(inquiry, "glance", marked, parts, order, signals), inquiry.grading.doubtful
        is_sure = glance.chance > high and not question_forms.is_of_another_kind(inquiry.question, marked.answer)
        if is_sure or glance.chance < low:
            return glance
    if marked := await _read(inquiry, step, parts):
        return _by_span(inquiry, "span", marked, parts, order, signals | await _checked(inquiry, step, marked))
    return await _by_sentence(inquiry, step, parts, order, signals)


def _by_span(
    inquiry: Inquiry, method: str, marked: _Marked, parts: Sequence[Excerpt], order: Ranked, signals: Signals
) -> Extract:
    question, chosen = inquiry.question, marked.chosen
    if overlap.lacks_code(question, chosen[0].shown) and not overlap.lacks_code(question, order.parts[0].shown):
        chosen = order.parts[:1]
    also = order.parts[:1] if question_forms.form(question) == "fact" else order.close(3)[:2]
    quoted = quotes.rounded_out(chosen, parts, also)
    best = order.score(order.parts[0])
    own = order.score(chosen[0]) if chosen[0] in order.parts else best - FURTHEST_BEHIND
    signals = signals | _fit(inquiry, quoted, [parts[0].passage]) | _span_signals(question, marked)
    signals |= {
        "sentence_relevance": own,
        "best_sentence": best,
        "sentence_behind": clamp(best - own, 0, FURTHEST_BEHIND),
    }
    # The reader knows names by their capitals. Without any, its margin says less and the reranker's score more.
    return scored(inquiry, f"{method}_uncased" if question.islower() else method, quoted, signals)


async def across(inquiry: Inquiry, step: Step, link: Link) -> Extract | None:
    """Quotes the sentence that holds the answer, and the one in the other passage that leads to it."""
    pair = [link.first, link.second]
    marked = await _read(inquiry, step, *filter(None, map(excerpts, pair)))
    if marked is None:
        return None
    chosen = marked.chosen
    home, other = pair if chosen[0].passage.id == link.first.id else pair[::-1]
    if not (parts := excerpts(other)):
        return None
    order = await rank(inquiry.question, step, parts)
    bridge = next((part for part in order.parts if mentions(part.shown, home)), order.parts[0])
    quoted = [*chosen, bridge] if quotes.length([*chosen, bridge]) <= 78 else chosen
    signals = (
        _fit(inquiry, quoted, pair) | _span_signals(inquiry.question, marked) | await _checked(inquiry, step, marked)
    )
    signals |= {
        "relevance": relevance(link.first),
        "second_relevance": relevance(link.second),
        "names_second": float(mentions(link.first.text, link.second)),
        "names_first": float(mentions(link.second.text, link.first)),
        "second_adds": signals["passage_covers"] - overlap.covers(inquiry.question, overlap.whole(link.first)),
    }
    return scored(inquiry, "chain", quoted, signals)


async def _read(inquiry: Inquiry, step: Step, *groups: Sequence[Excerpt]) -> _Marked | None:
    """Reads the excerpts as one text. A group is one passage's."""
    if not groups or not question_forms.suits_reader(inquiry.question):
        return None
    text, spans = "", []
    for parts in groups:
        text += overlap.heading_for_reader(inquiry.question, parts)
        for part in parts:
            spans.append((len(text), len(text) + len(part.shown), part))
            text += part.shown + ("\n" if part is parts[-1] else " ")
    if not (readings := await step.call(calls.read(question_forms.tidied(inquiry.question), [text.rstrip()]))):
        return None
    [reading] = readings
    onwards = [(start, part) for start, end, part in spans if reading.start < end]
    touched = [part for start, part in onwards if start < reading.end] or [onwards[0][1]]
    chosen = [part for part in touched[:2] if part.passage is touched[0].passage]
    return _Marked(reading, chosen, text[reading.start : reading.end])


async def _checked(inquiry: Inquiry, step: Step, marked: _Marked) -> Signals:
    first, *rest = marked.chosen
    premise = " ".join([overlap.in_place(first), *(part.shown for part in rest)])
    view = await entailment(step, premise, question_forms.answered_with(inquiry.question, marked.answer))
    return {"entails": view.entails, "contradicts": view.contradicts}


def _span_signals(question: str, marked: _Marked) -> Signals:
    reading, _, answer = marked
    return {
        "margin": clamp(reading.margin, -12, 12),
        "margin_near": clamp(reading.margin, -3, 3),
        "span_logit": clamp(reading.logit, -5, 16),
        "echo": overlap.share(overlap.said(answer), overlap.said(question)),
        "span_words": min(len(answer.split()), 12),
    }


def _fit(inquiry: Inquiry, quoted: Sequence[Excerpt], passages: Sequence[Passage]) -> Signals:
    question, text = inquiry.question, "\n".join(map(overlap.in_place, quoted))
    form = question_forms.form(question)
    return overlap.shortfalls(question, text, "\n".join(map(overlap.whole, passages))) | {
        "lone_negation": float(overlap.is_negated(question) and not overlap.is_negated(text)),
        "no_quantity": float(
            question_forms.wants_quantity(question) and not any(overlap.has_number(e.shown) for e in quoted)
        ),
        "open": float(form == "open"),
        "keywords": float(form == "keywords"),
        "steps": float(form == "steps"),
        "words": min(len(overlap.asked(question)), 12),
        "passage_size": min(len(passages[0].text) / 500, 2),
    }


async def _by_sentence(
    inquiry: Inquiry, step: Step, parts: Sequence[Excerpt], order: Ranked, signals: Signals
) -> Extract:
    best, form, verdict = order.parts[0], question_forms.form(inquiry.question), ""
    steps = quotes.steps(best, parts, anywhere=form == "steps")
    has_steps = form == "steps" and len(steps) > 1
    quoted = steps if has_steps else quotes.rounded_out([best], parts, order.close(1.5)[:2])
    signals = signals | _fit(inquiry, quoted, [best.passage])
    signals |= {"sentence_relevance": order.score(best), "has_steps": float(has_steps)}
    if form == "polar":
        view = await entailment(
            step, " ".join(part.shown for part in quoted), question_forms.affirmed(inquiry.question)
        )
        signals |= {"decided": max(view.entails, view.contradicts)}
        verdict = {True: inquiry.yes, False: inquiry.no, None: ""}[
            question_forms.decided(inquiry.question, " ".join(part.shown for part in quoted), view)
        ]
    return scored(inquiry, "sentence", quoted, signals, verdict)


def _by_words(inquiry: Inquiry, order: Ranked, found: Sequence[Passage]) -> Extract:
    best, wanted = order.parts[0], overlap.pieces(inquiry.question)
    held = {passage.id: overlap.share(wanted, overlap.pieces(overlap.whole(passage))) for passage in found}
    own, *rest = (overlap.share(wanted, overlap.pieces(part.shown)) for part in order.parts)
    signals = {
        "covers": own,
        "passage_covers": held.pop(best.passage.id),
        "next_sentence_covers": max(rest, default=0),
        "next_passage_covers": max(held.values(), default=0),
        "pieces": min(len(wanted), 30) / 30,
        "missing_code": float(overlap.lacks_code(inquiry.question, overlap.in_place(best))),
    }
    return scored(inquiry, "words", [best], signals)
