"""The answer within one passage, and the signals for the chance that it is right."""

from collections.abc import Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Extract
from cragline.extractive import hits, quotes, selection
from cragline.extractive.ranking import ranked
from cragline.extractive.signals import Inquiry, scored
from cragline.extractive.spans import MarkedSpan, read
from cragline.policies.calibration import Signals, clamp
from cragline.policies.grading import UNRELATED_COSINE, relevance
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text import followups, overlap, question_forms

#: The reranker's logit below which a passage is not worth the reader's time.
WORTH_READING = -4.5
#: The share of the question's words from which a sentence is glanced at before the whole passage is read.
PLAINLY = 0.6
#: In reference text, a margin for "no answer" counts up to this. The reader is as firm about many short, right answers.
FIRMEST_NO = 4.0


async def within(inquiry: Inquiry, step: Step, passage: Passage, found: Sequence[Passage]) -> Extract | None:
    if not (parts := quotes.parts_of(passage)):
        return None
    if "relevance" not in passage.scores:
        return _by_words(inquiry, parts, found)
    is_readable = relevance(passage) >= WORTH_READING and passage.layout == "prose"
    if selection.is_advice(inquiry, passage) or (passage.headings and not _asks_a_plain_fact(inquiry)):
        wants_a_sentence = is_readable and question_forms.wants_one_fact(inquiry.point)
        wants_a_sentence &= not selection.only_names(inquiry.point, passage)
        may_deny = passage.layout == "prose" and _asks_a_plain_fact(inquiry)
        marked = await read(inquiry.point, step, parts) if wants_a_sentence or may_deny else None
        return await _as_help(inquiry, step, parts, found, marked)
    if not is_readable:
        return await _as_reference(inquiry, step, parts, found, None)
    by_words = sorted(parts, key=lambda part: -selection.likeness(inquiry.question, [part]))
    likeliest = quotes.with_ties(by_words, parts)
    is_plain = len(likeliest) < len(parts) and overlap.covers(inquiry.question, by_words[0].shown) >= PLAINLY
    if is_plain and (marked := await read(inquiry.point, step, likeliest)):
        glance, (low, high) = await _as_reference(inquiry, step, parts, found, marked), inquiry.grading.doubtful
        if not low <= glance.chance <= high:
            return glance
    return await _as_reference(inquiry, step, parts, found, await read(inquiry.point, step, parts))


async def _as_reference(
    inquiry: Inquiry, step: Step, parts: list[Excerpt], found: Sequence[Passage], marked: MarkedSpan | None
) -> Extract:
    """For the kind of text and question that the reader was trained on, where its "no answer" is to be believed."""
    passage = parts[0].passage
    verdict, quoted = await _chosen(inquiry, step, parts, found, marked)
    margin, others = marked.margin if marked else 0.0, _others(found, [passage])
    # The reader knows names by their capitals. Without any, its margin says less and the reranker's score more.
    is_uncased = inquiry.question.islower()
    signals = fit(inquiry, quoted, [passage]) | {
        "lead": clamp(relevance(passage) - max(map(relevance, others), default=-10), -6, 6),
        "margin": max(margin, 0),
        "denial": clamp(margin, -FIRMEST_NO, 0),
        "size": quotes.length(quoted) / 100,
        "uncased_margin": is_uncased * margin,
        "uncased_relevance": is_uncased * relevance(passage),
    }
    return scored(inquiry, "span", quoted, signals, verdict)


async def _as_help(
    inquiry: Inquiry, step: Step, parts: list[Excerpt], found: Sequence[Passage], marked: MarkedSpan | None
) -> Extract:
    """For a manual or a handbook, or the asker's own case. The reader's "no" counts only for a plain fact."""
    verdict, quoted = await _chosen(inquiry, step, parts, found, marked, _runner_up(parts[0].passage, found))
    margin = marked.margin if marked else 0.0
    signals = await standing(inquiry, step, quoted, found) | {
        "margin": max(margin, 0),
        "denial": min(margin, 0) if _asks_a_plain_fact(inquiry) else 0.0,
    }
    return scored(inquiry, "section", quoted, signals, verdict)


async def _chosen(
    inquiry: Inquiry,
    step: Step,
    parts: list[Excerpt],
    found: Sequence[Passage],
    marked: MarkedSpan | None,
    rival: Passage | None = None,
) -> tuple[str, list[Excerpt]]:
    """A "Yes." or "No." if there is one to say, and what to quote."""
    if decided := await selection.yes_or_no(inquiry, step, parts):
        return decided
    if sentence := selection.fact(inquiry.point, parts, marked) or selection.entry(inquiry.point, parts):
        return "", sentence
    quoted = await selection.paragraphs(inquiry, step, parts, marked, rival)
    return "", selection.read_on(inquiry, quoted, parts, hits.sequels(parts[0].passage, found))


def _asks_a_plain_fact(inquiry: Inquiry) -> bool:
    """Whether it is the kind of question that the reader was trained on."""
    is_one_fact = question_forms.form(inquiry.point) == "fact" and question_forms.wants_one_fact(inquiry.point)
    return is_one_fact and not question_forms.is_personal(inquiry.question)


def _runner_up(passage: Passage, found: Sequence[Passage]) -> Passage | None:
    """A second passage, if the search could hardly tell it from this one."""
    other = next((other for other in _others(found, [passage]) if other.layout != "table"), None)
    return other if other and other.scores.get("lead", -hits.NEARLY) > -hits.NEARLY else None


async def standing(inquiry: Inquiry, step: Step, quoted: Sequence[Excerpt], found: Sequence[Passage]) -> Signals:
    """The signals of a section: how well the quoted text fits, and how its passages did against the other hits."""
    own = [*{part.passage.id: part.passage for part in quoted if not hits.is_sequel(part.passage)}.values()]
    cosines = [[hit.scores["dense"] for hit in group if "dense" in hit.scores] for group in (own, _others(found, own))]
    text = "\n".join([overlap.place(own[0]), quotes.text_of(quoted)])
    asked = inquiry.question if followups.leans(inquiry.point) else inquiry.point
    [logit] = await step.call(calls.rerank(asked, [text])) or [relevance(own[0])]
    return fit(inquiry, quoted, own[:1]) | {
        "quoted_relevance": logit,
        "search_lead": clamp(own[0].scores.get("lead", 0.0), -1.5, 1.5),
        "cosine_lead": max(cosines[0]) - max(cosines[1], default=UNRELATED_COSINE) if cosines[0] else 0.0,
        "two_passages": float(len(own) > 1),
        "length": min(len(set(inquiry.question.split())), 30),
        "overlong": float(quotes.length(quoted) > quotes.WHOLE),
    }


def fit(inquiry: Inquiry, quoted: Sequence[Excerpt], passages: Sequence[Passage]) -> Signals:
    """The signals that every quotation of prose has. The first of `passages` is the one that the search found."""
    text = "\n".join([overlap.place(quoted[0].passage), quotes.text_of(quoted)])
    question = question_forms.without_measure(inquiry.point)
    shortfalls = overlap.shortfalls(question, text, "\n".join(map(overlap.whole, passages)))
    return shortfalls | {
        "relevance": relevance(passages[0]),
        # Other embedders have other ranges, and an application's own retriever may give no cosine.
        "cosine": clamp(passages[0].scores.get("dense", 0.5), 0.2, 0.7),
        "keywords": float(question_forms.form(inquiry.point) == "keywords"),
        "fact": float(question_forms.form(inquiry.point) == "fact"),
    }


def _others(found: Sequence[Passage], own: Sequence[Passage]) -> list[Passage]:
    """Best first."""
    return [other for other in hits.best_first(found) if not any(hits.overlap(other, passage) for passage in own)]


def _by_words(inquiry: Inquiry, parts: Sequence[Excerpt], found: Sequence[Passage]) -> Extract:
    """For a language that the reranker does not read."""
    best, wanted = ranked(inquiry.question, parts, None).parts[0], overlap.pieces(inquiry.question)
    held = {passage.id: overlap.share(wanted, overlap.pieces(overlap.whole(passage))) for passage in found}
    own = held.pop(best.passage.id)
    signals = {
        "covers": overlap.share(wanted, overlap.pieces(best.shown)),
        "passage_covers": own,
        "lead": own - max(held.values(), default=0),
        "missing_code": float(overlap.lacks_code(inquiry.question, overlap.in_place(best))),
    }
    return scored(inquiry, "words", [best], signals)
