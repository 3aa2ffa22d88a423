"""grade: whether to search again. Only evidence that is plainly off the topic is kept from a chat model."""

import re
from pathlib import PurePosixPath

from pydantic import JsonValue

from cragline.core.documents import Passage
from cragline.core.evidence import Evidence, Grade
from cragline.extractive import cells, extracts, hits, quotes
from cragline.extractive.disputes import dispute
from cragline.extractive.lookups import numbered_clause
from cragline.extractive.ranking import ranked
from cragline.extractive.signals import Inquiry, rank
from cragline.graph.edges import why_searching_is_over
from cragline.graph.endings import unanswered
from cragline.graph.tool_loop import has_passages, talk, wants_documents
from cragline.graph.turn import Ending, Turn
from cragline.policies import grading
from cragline.policies.calibration import probability
from cragline.policies.grading import Grading
from cragline.policies.searching import closeness
from cragline.runtime.gate import Step
from cragline.text.excerpts import excerpts
from cragline.text.language import is_english
from cragline.text.overlap import covers, said
from cragline.text.question_forms import form

#: With no chat model, the passages that are looked through for a rival to the answer, and for sections to offer.
PASSAGES_KEPT = 8


async def grade(turn: Turn, step: Step) -> Turn:
    if turn.found and turn.model:
        graded = await _graded_for_a_writer(_with_notices(turn.but(question=_for_the_documents(turn))), step)
        turn = graded.but(question=turn.question)
    elif turn.found and turn.search.new:
        turn = await _graded_for_quoting(_with_notices(turn), step)
    if why := why_searching_is_over(turn, step):
        return await conclude(turn, step, why)
    return turn.because("another hop" if turn.grade == "correct" else str(turn.grade), **_notes(turn))


async def conclude(turn: Turn, step: Step, why: str) -> Turn:
    """Searching is over: leave the turn ready for its answer, or end it with the right kind of "no"."""
    why, notes = f"{turn.grade}, and {why}", _notes(turn)
    turn = turn.with_search(is_due=False)
    if turn.has_results:
        return _with_results(turn).because(why, **notes)
    if turn.model:
        goes_on = turn.grade != "incorrect"
    elif turn.grade != "incorrect" and (ending := await _dispute(turn, step)):
        return turn.ended(ending, why, **notes)
    else:
        goes_on = turn.extract is not None and turn.settings.grading.gives(turn.extract)
    if goes_on:
        return turn.because(why, **notes)
    reason = grading.refusal(turn.grade, turn.extract, _on_topic(turn), turn.settings.grading)
    return unanswered(turn, Ending("abstained", reason), why, **notes)


def inquiry_of(turn: Turn) -> Inquiry:
    """What the quoting of an answer needs to know of a turn."""
    settings, models = turn.settings, turn.opening.setup.local_models
    yes, no = settings.wording.yes, settings.wording.no
    return Inquiry(turn.question, turn.question, settings.grading, models, turn.search.hops, yes, no)


def _with_results(turn: Turn) -> Turn:
    """The tools' results go to the answer with what the documents add. The model's reply stands if they add little."""
    evidence = tuple({kept.passage.id: kept for kept in (*turn.acting.evidence, *turn.evidence)}.values())
    has_answered = turn.acting.reply and not (wants_documents(turn) or has_passages(turn))
    return talk(turn, evidence, "") if has_answered and turn.grade != "correct" else turn.but(evidence=evidence)


def _for_the_documents(turn: Turn) -> str:
    """The question without what a tool looked up and no passage names. No policy is off topic for lacking "A17"."""
    question, found = turn.question, "\n".join(f"{passage.title}\n{passage.text}" for passage in turn.found)
    for result in (result for result in turn.acting.results if not result.returned.passages):
        for value in (value for value in map(str, result.arguments.values()) if len(value.split()) == 1):
            named = re.compile(rf"(?i) ?#?(?<!\w){re.escape(value)}(?!\w)")
            question = question if named.search(found) else named.sub("", question)
    return question.strip() if turn.has_results and re.search(r"\w", question) else turn.question


async def _dispute(turn: Turn, step: Step) -> Ending | None:
    passages = [*(kept.passage for kept in turn.evidence), *filter(grading.is_unjudged, turn.found)]
    if turn.extract is None or (found := await dispute(inquiry_of(turn), step, turn.extract, passages)) is None:
        return None
    if not found.readings:
        return Ending("abstained", "conflicting_evidence", found.sides)
    question = turn.settings.wording.which.replace("{}", " / ".join(found.readings))
    return Ending("needs_clarification", "ambiguous_question", found.sides, question)


def refusal(turn: Turn) -> str:
    """The reason for a writer's "I don't know"."""
    is_off_topic = turn.found and _on_topic(turn) < turn.settings.grading.incorrect
    return "low_confidence" if is_off_topic else "insufficient_context"


async def as_evidence(turn: Turn, step: Step, passage: Passage, best: Passage) -> Evidence | None:
    """Return what the writer gets of a passage: all of it, or under `grading.sentences` less than of the `best`."""
    if turn.search.is_unranked and passage is not best:
        return Evidence(passage=passage, excerpts=())  # only the best is ever cut within
    if not (parts := excerpts(passage)):
        return None
    if turn.settings.grading.sentences == Grading().sentences:
        return Evidence(passage=passage, excerpts=tuple(ranked(turn.question, parts, None).parts))
    if passage.layout == "table":
        return Evidence(passage=passage, excerpts=tuple(cells.closest(turn.question, parts)))
    order, most = (
        (await rank(turn.question, step, parts)).parts,
        grading.sentences_of(passage, best, turn.settings.grading),
    )
    steps = quotes.steps(order[0], parts, anywhere=form(turn.question) == "steps")
    return Evidence(passage=passage, excerpts=(*steps, *(one for one in order[:most] if one not in steps)))


async def _graded_for_a_writer(turn: Turn, step: Step) -> Turn:
    if (verdict := _topic_grade(turn)) == "incorrect":
        return turn.but(grade=verdict, evidence=())
    named = [one for one in turn.found if one.doc_id in turn.search.extent.named or one.kind == "tool"]
    passages = list({one.id: one for one in (*named, *grading.in_order(turn.found))}.values())
    kept = [await as_evidence(turn, step, one, passages[0]) for one in passages[: turn.settings.grading.passages]]
    return turn.but(grade=verdict, evidence=tuple(filter(None, kept)))


def _topic_grade(turn: Turn) -> Grade:
    settings, on_topic = turn.settings.grading, _on_topic(turn)
    if turn.search.own_grade or turn.search.extent.named:
        return turn.search.own_grade or "correct"
    is_chosen = settings.incorrect != Grading().incorrect
    is_unrelated = (
        all(map(grading.is_unrelated, turn.found)) and covers(turn.question, turn.settings.instructions) < 0.5
    )
    if on_topic < settings.incorrect if is_chosen else is_unrelated and not _names_a_found_file(turn):
        return "incorrect"
    return "correct" if on_topic >= settings.correct else "ambiguous"


def _names_a_found_file(turn: Turn) -> bool:
    """The local models never see a file's name, which may be all that the asker knows of it."""
    names = (said(re.sub(r"[_-]", " ", PurePosixPath(passage.doc_id).stem)) for passage in turn.found)
    return any(name and name <= said(turn.question) for name in names)


async def _graded_for_quoting(turn: Turn, step: Step) -> Turn:
    is_off_topic = _topic_grade(turn) == "incorrect"
    if is_off_topic and (turn.search.own_grade or not numbered_clause(inquiry_of(turn), turn.found)):
        return turn.but(grade="incorrect", evidence=()).with_search(extracts={})
    turn = turn.with_search(extracts=await extracts(inquiry_of(turn), step, turn.found, turn.search.extracts))
    if turn.extract and turn.extract.method in ("span", "section") and not is_english(turn.question):
        turn = turn.cut("The reader does not read this language, so the reranker alone chose the quotation.")
    kept = hits.best_first(turn.found)[: min(turn.settings.grading.passages, PASSAGES_KEPT)]
    evidence = tuple(Evidence(passage=passage, excerpts=tuple(excerpts(passage))) for passage in kept)
    is_settled = turn.extract is not None and turn.extract.chance >= turn.settings.grading.settled
    return turn.but(grade="correct" if is_settled else "ambiguous", evidence=evidence)


def _on_topic(turn: Turn) -> float:
    if turn.search.own_grade:
        return {"correct": 1.0, "ambiguous": turn.settings.grading.incorrect, "incorrect": 0.0}[turn.search.own_grade]
    if turn.search.is_unranked:
        return closeness(turn.question, turn.found)[0]
    least = turn.settings.grading.incorrect if any(map(grading.answers_other_words, turn.found)) else 0.0
    return max(probability(*grading.topic(turn.question, turn.found)), least) if turn.found else 0.0


def _with_notices(turn: Turn) -> Turn:
    if turn.search.is_unranked:
        return turn
    if not any("relevance" in passage.scores for passage in turn.found):
        return turn.cut(
            "The reranker does not read this language, so the evidence was graded by its words alone; "
            "choose the multilingual models to do better."
        )
    notice = turn.settings.grading.notice(turn.opening.setup.local_models)
    return turn.cut(notice) if notice else turn


def _notes(turn: Turn) -> dict[str, JsonValue]:
    """Every signal behind the decision, for whoever reads the trace, and for fitting."""
    if not turn.found:
        return {}
    if turn.search.is_unranked:
        method, signals = "closeness", closeness(turn.question, turn.found)[1]
    else:
        method, signals = grading.topic(turn.question, turn.found)
    tried = filter(None, turn.search.extracts.values())
    extracts: list[JsonValue] = [
        {
            "method": extract.method,
            "chance": extract.chance,
            "signals": {**extract.signals},
            "text": " ".join(statement.text for statement in extract.statements),
            "documents": list(dict.fromkeys(e.passage.doc_id for s in extract.statements for e in s.excerpts)),
        }
        for answer in tried
        for extract in answer.considered or [answer]
    ]
    return {
        "topic": {"method": method, "chance": _on_topic(turn), "signals": {**signals}},
        "extracts": extracts,
        "ranked": [passage.id for passage in grading.in_order(turn.found)],
    }
