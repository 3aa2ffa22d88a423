"""How much of a passage answers: a fact's sentence, or else the paragraphs, whole list or code that fit."""

from collections.abc import Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.extractive import quotes
from cragline.extractive.quotes import Unit
from cragline.extractive.signals import Inquiry, entailment
from cragline.extractive.spans import MarkedSpan
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text import overlap, question_forms

#: The reader's margin from which a fact's sentence is given alone. The lower one holds for the sentence
#: that has most of the question's words.
SURE, FAIRLY_SURE = 6.0, 2.0
#: What it is worth, in the reranker's logits, to have all of the question's words, or the reader's answer.
WORDS, ANSWER = 3.0, 3.0
#: The most units that the reranker scores, of a passage and of its rival: those with most of the question's words.
MOST_RANKED, MOST_OF_A_RIVAL = 10, 3
#: The most words of a section that only introduces those under it.
INTRODUCTION = 30


async def yes_or_no(inquiry: Inquiry, step: Step, parts: list[Excerpt]) -> tuple[str, list[Excerpt]] | None:
    """The verdict and its sentence, where one plain sentence decides the question."""
    question = inquiry.point
    sentences = (part for part in parts if question_forms.form(question) == "polar" and quotes.is_prose([part]))
    if not (plain := next((part for part in sentences if question_forms.may_decide(question, part.shown)), None)):
        return None
    view = await entailment(step, plain.shown, question_forms.affirmed(question))
    is_yes = question_forms.decided(question, plain.shown, view)
    return None if is_yes is None else (inquiry.yes if is_yes else inquiry.no, [plain])


def fact(question: str, parts: list[Excerpt], marked: MarkedSpan | None) -> list[Excerpt] | None:
    """The reader's sentence and the one with most of the question's words, if it is sure of the one fact wanted.

    An item is not parted from its list, nor a lead-in from what follows.
    """
    if marked is None or marked.margin < FAIRLY_SURE or not question_forms.wants_one_fact(question):
        return None
    quoted = quotes.rounded_out(marked.chosen, parts)
    closest = max(parts, key=lambda part: (likeness(question, [part]), part in quoted))
    if marked.margin < SURE and (closest not in quoted or overlap.covers(question, closest.shown) < 0.5):
        return None
    if closest not in quoted and quotes.length([*quoted, closest]) <= quotes.ROOM:
        quoted = sorted([*quoted, closest], key=lambda part: part.start)
    around = [part for unit in quotes.units(parts) if marked.chosen[0] in unit for part in unit]
    is_whole = quotes.is_prose([*around, *quoted]) and not any(part.shown.endswith(":") for part in quoted)
    has_codes = not overlap.lacks_code(question, "\n".join(map(overlap.in_place, quoted)))
    return quoted if is_whole and has_codes else None


def entry(question: str, parts: list[Excerpt]) -> list[Excerpt] | None:
    """The one sentence on the code that is asked about, where the sentences beside it are on other codes."""
    with_codes = [part for part in parts if overlap.has_code(part.shown)]
    own = [part for part in with_codes if not overlap.lacks_code(question, part.shown)]
    is_one_of_several = overlap.has_code(question) and len(own) == 1 < len(with_codes)
    return quotes.rounded_out(own, parts) if is_one_of_several and quotes.is_prose(parts) else None


async def paragraphs(
    inquiry: Inquiry, step: Step, parts: list[Excerpt], marked: MarkedSpan | None, rival: Passage | None
) -> list[Excerpt]:
    """The steps that are asked for; or else as many of the best units of the passage, and of its rival, as fit."""
    whole = quotes.units(parts)
    is_one_paragraph = len(whole) == 1 and quotes.is_prose(parts)
    room = min(inquiry.room, quotes.PARAGRAPH) if is_one_paragraph else inquiry.room
    if not is_one_paragraph and _is_a_look_up(inquiry, parts[0].passage, marked):
        room = min(room, quotes.ROOM)
    units = [piece for unit in whole for piece in _fitted(inquiry.point, unit, room)]
    asks_how = question_forms.form(inquiry.point) == "steps"
    if len(steps := [unit for unit in units if asks_how and quotes.has_steps(unit)]) == 1:
        return steps[0]
    others = quotes.units(quotes.parts_of(rival)) if rival else []
    others.sort(key=lambda unit: -likeness(inquiry.point, unit))
    if quotes.length(parts) <= room:
        has_room = others and quotes.length([*parts, *others[0]]) <= inquiry.room
        return _filled([parts, *others], inquiry.room) if has_room else parts
    if is_one_paragraph and only_names(inquiry.point, parts[0].passage):
        return _filled(units, room)
    if is_one_paragraph and (marked or not overlap.is_guide(parts[0].passage)):
        at = parts.index(marked.chosen[0] if marked else max(parts, key=lambda part: likeness(inquiry.point, [part])))
        units.sort(key=lambda sentence: _distance(inquiry.question, sentence, parts.index(sentence[0]) - at))
        return _filled(units, room)
    return _filled(await _best_first(inquiry, step, units, marked, others), room)


def read_on(inquiry: Inquiry, quoted: list[Excerpt], parts: list[Excerpt], after: Sequence[Passage]) -> list[Excerpt]:
    """With the list or table that goes on after the passage, or else the openings of the sections under it."""
    if parts[-1] not in quoted:
        return quoted
    own, headings = [part for part in quoted if part in parts], parts[0].passage.headings
    if rest := [part for piece in after if piece.headings == headings for part in quotes.parts_of(piece)]:
        is_list = rest[0].passage.layout != "table"
        return [*own, *rest] if is_list or quotes.length([*own, *rest]) <= inquiry.room else quoted
    if len(after) < 2 or not (question_forms.wants_several(inquiry.point) or quotes.length(own) <= INTRODUCTION):
        return quoted
    outlines = ([line for piece in after for line in quotes.opening(piece, len(headings), most)] for most in (1, 0))
    return next((longer for lines in outlines if quotes.length(longer := [*own, *lines]) <= inquiry.room), quoted)


def only_names(question: str, section: Passage) -> bool:
    """Whether the question is the section's heading, and so asks for no fact in particular."""
    return question_forms.form(question) == "keywords" and overlap.covers(question, "".join(section.headings[-1:])) == 1


def is_advice(inquiry: Inquiry, passage: Passage) -> bool:
    """Whether the answer is to be acted on: the passage is a guide, or the asker speaks of their own case."""
    return overlap.is_guide(passage) or question_forms.is_personal(inquiry.question)


def likeness(question: str, unit: Sequence[Excerpt]) -> float:
    """The share of the question's words that it has, and much less if it lacks one of its codes."""
    text = quotes.text_of(unit)
    return overlap.covers(question, text) - 3 * overlap.lacks_code(question, text)


def _is_a_look_up(inquiry: Inquiry, passage: Passage, marked: MarkedSpan | None) -> bool:
    """Whether the reader has found the one fact that is wanted in a report or a record, whose lists are no steps."""
    is_found = marked is not None and marked.margin > 0 and question_forms.wants_one_fact(inquiry.point)
    return is_found and not is_advice(inquiry, passage)


def _fitted(question: str, unit: Unit, room: int) -> list[Unit]:
    """A unit that is too long is taken apart, unless it is a list that is wanted whole."""
    if quotes.length(unit) <= room:
        return [unit]
    is_wanted_whole = question_forms.form(question) == "steps" or question_forms.wants_several(question)
    if quotes.has_list(unit) and is_wanted_whole:
        return [quotes.abridged(unit, room)]
    return [quotes.abridged(item, room) for item in quotes.items(unit)]


def _distance(question: str, sentence: Unit, offset: int) -> float:
    """From the likeliest sentence. What follows it, and what has the question's words, counts as nearer."""
    return abs(offset - 0.25) - 3 * likeness(question, sentence) if offset else -10


async def _best_first(
    inquiry: Inquiry, step: Step, units: list[Unit], marked: MarkedSpan | None, others: list[Unit]
) -> list[Unit]:
    """By the reranker, the question's words and the reader. One of the passage's own comes first."""
    if len(units) == 1:
        return units
    own = sorted(units, key=lambda unit: -likeness(inquiry.question, unit))[:MOST_RANKED]
    units = [*own, *others[:MOST_OF_A_RIVAL]]
    logits = await step.call(calls.rerank(inquiry.point, [*map(quotes.text_of, units)])) or [0.0] * len(units)
    answering = marked.chosen[0] if marked and marked.margin > 0 else None
    scores = [
        logit + WORDS * likeness(inquiry.question, unit) + ANSWER * (answering in unit)
        for unit, logit in zip(units, logits, strict=True)
    ]
    order = sorted(range(len(units)), key=lambda at: -scores[at])
    first = next(at for at in order if at < len(own))
    return [units[at] for at in dict.fromkeys([first, *order])]


def _filled(best_first: Sequence[Unit], room: int) -> list[Excerpt]:
    """The first unit, and each other that there is room for, in the order of the text."""
    quoted = list(best_first[0])
    for unit in best_first[1:]:
        if quotes.length(longer := [*quoted, *(part for part in unit if part not in quoted)]) <= room:
            quoted = longer
    return sorted(quoted, key=lambda part: (part.passage.id != quoted[0].passage.id, part.start))
