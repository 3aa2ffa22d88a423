"""Finding the answer in prose: within one passage, or across two that belong together."""

from collections.abc import Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Extract
from cragline.core.excerpts import excerpts
from cragline.core.signals import Reading
from cragline.graph.extracting.signals import entailment, rank, scored
from cragline.graph.turn import Turn
from cragline.policies.evidence import asking, overlap, quoting
from cragline.policies.evidence.calibration import Signals, clamp
from cragline.policies.evidence.grading import relevance
from cragline.policies.evidence.linking import Link, mentions
from cragline.policies.evidence.ranking import Ranked
from cragline.runtime import calls
from cragline.runtime.gate import Step


async def within(turn: Turn, step: Step, passage: Passage, found: Sequence[Passage]) -> Extract | None:
    if not (parts := excerpts(passage)):
        return None
    order = await rank(turn, step, parts)
    if order.scores is None:
        return _by_words(turn, order, found)
    others = [relevance(other) for other in found if other.id != passage.id]
    signals = {"relevance": relevance(passage), "lead": clamp(relevance(passage) - max(others, default=-10), -6, 6)}
    marked = await _read(turn, step, [passage])
    if marked is None:
        return await _by_sentence(turn, step, parts, order, signals)
    reading, chosen, answer = marked
    if overlap.lacks_code(turn.question, chosen[0].shown) and not overlap.lacks_code(
        turn.question, order.parts[0].shown
    ):
        chosen = order.parts[:1]
    is_fact = asking.form(turn.question) == "fact"
    also = order.parts[:1] if is_fact else order.close(3)[:2]
    quoted = quoting.rounded_out(chosen, parts, also)
    signals |= _fit(turn, quoted, [passage]) | await _marked(turn, step, reading, chosen, answer)
    signals |= {
        "sentence_relevance": order.score(chosen[0]),
        "best_sentence": order.score(order.parts[0]),
        "sentence_behind": clamp(order.score(order.parts[0]) - order.score(chosen[0]), 0, 6),
    }
    # The reader knows names by their capitals. Without any, its margin says less and the reranker's score more.
    return scored(turn, "span_uncased" if turn.question.islower() else "span", quoted, signals)


async def across(turn: Turn, step: Step, link: Link) -> Extract | None:
    """Quotes the sentence that holds the answer, and the one in the other passage that leads to it."""
    pair = [link.first, link.second]
    marked = await _read(turn, step, pair)
    if marked is None:
        return None
    reading, chosen, answer = marked
    home, other = pair if chosen[0].passage.id == link.first.id else pair[::-1]
    if not (parts := excerpts(other)):
        return None
    order = await rank(turn, step, parts)
    bridge = next((part for part in order.parts if mentions(part.shown, home)), order.parts[0])
    quoted = [*chosen, bridge] if quoting.length([*chosen, bridge]) <= 78 else chosen
    signals = _fit(turn, quoted, pair) | await _marked(turn, step, reading, chosen, answer)
    signals |= {
        "relevance": relevance(link.first),
        "second_relevance": relevance(link.second),
        "names_second": float(mentions(link.first.text, link.second)),
        "names_first": float(mentions(link.second.text, link.first)),
        "second_adds": signals["passage_covers"] - overlap.covers(turn.question, overlap.whole(link.first)),
    }
    return scored(turn, "chain", quoted, signals)


async def _read(turn: Turn, step: Step, passages: Sequence[Passage]) -> tuple[Reading, list[Excerpt], str] | None:
    """The reader's span in the passages as one text, the excerpts that it touches, and its words."""
    if not asking.suits_reader(turn.question):
        return None
    text, starts = "", []
    for passage in passages:
        text += "\n" * bool(text) + overlap.for_reader(turn.question, passage)
        starts.append(len(text) - len(passage.text))
    if not (readings := await step.call(calls.read(asking.tidied(turn.question), [text]))):
        return None
    [reading] = readings
    for passage, start in zip(passages, starts, strict=True):
        if reading.start < start + len(passage.text):
            parts = excerpts(passage)
            touched = [e for e in parts if start + e.start < reading.end and reading.start < start + e.end]
            return (reading, touched[:2] or parts[:1], text[reading.start : reading.end]) if parts else None
    return None


async def _marked(turn: Turn, step: Step, reading: Reading, chosen: Sequence[Excerpt], answer: str) -> Signals:
    premise = " ".join([overlap.in_place(chosen[0]), *(part.shown for part in chosen[1:])])
    view = await entailment(step, premise, asking.answered_with(turn.question, answer))
    return {
        "margin": clamp(reading.margin, -12, 12),
        "margin_near": clamp(reading.margin, -3, 3),
        "span_logit": clamp(reading.logit, -5, 16),
        "entails": view.entails,
        "contradicts": view.contradicts,
        "echo": overlap.share(overlap.said(answer), overlap.said(turn.question)),
        "span_words": min(len(answer.split()), 12),
    }


def _fit(turn: Turn, quoted: Sequence[Excerpt], passages: Sequence[Passage]) -> Signals:
    question, text = turn.question, "\n".join(map(overlap.in_place, quoted))
    form = asking.form(question)
    return overlap.shortfalls(question, text, "\n".join(map(overlap.whole, passages))) | {
        "lone_negation": float(overlap.is_negated(question) and not overlap.is_negated(text)),
        "no_quantity": float(asking.wants_quantity(question) and not any(overlap.has_number(e.shown) for e in quoted)),
        "open": float(form == "open"),
        "keywords": float(form == "keywords"),
        "steps": float(form == "steps"),
        "words": min(len(overlap.asked(question)), 12),
        "passage_size": min(len(passages[0].text) / 500, 2),
    }


async def _by_sentence(turn: Turn, step: Step, parts: Sequence[Excerpt], order: Ranked, signals: Signals) -> Extract:
    best, form, verdict = order.parts[0], asking.form(turn.question), ""
    steps = quoting.steps(best, parts, anywhere=form == "steps")
    has_steps = form == "steps" and len(steps) > 1
    quoted = steps if has_steps else quoting.rounded_out([best], parts, order.close(1.5)[:2])
    signals = signals | _fit(turn, quoted, [best.passage])
    signals |= {"sentence_relevance": order.score(best), "has_steps": float(has_steps)}
    if form == "polar":
        view = await entailment(step, " ".join(part.shown for part in quoted), asking.affirmed(turn.question))
        signals |= {"decided": max(view.entails, view.contradicts)}
        verdict = {True: turn.settings.wording.yes, False: turn.settings.wording.no, None: ""}[
            asking.decided(turn.question, " ".join(part.shown for part in quoted), view)
        ]
    return scored(turn, "sentence", quoted, signals, verdict)


def _by_words(turn: Turn, order: Ranked, found: Sequence[Passage]) -> Extract:
    best, wanted = order.parts[0], overlap.pieces(turn.question)
    held = {passage.id: overlap.share(wanted, overlap.pieces(overlap.whole(passage))) for passage in found}
    own, *rest = (overlap.share(wanted, overlap.pieces(part.shown)) for part in order.parts)
    signals = {
        "covers": own,
        "passage_covers": held.pop(best.passage.id),
        "next_sentence_covers": max(rest, default=0),
        "next_passage_covers": max(held.values(), default=0),
        "pieces": min(len(wanted), 30) / 30,
        "missing_code": float(overlap.lacks_code(turn.question, overlap.in_place(best))),
    }
    return scored(turn, "words", [best], signals)
