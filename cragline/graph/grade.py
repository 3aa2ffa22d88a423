"""grade: whether to search again. Only evidence that is plainly off the topic is kept from a chat model."""

from pydantic import JsonValue

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.evidence import Evidence, Grade
from cragline.core.excerpts import excerpts
from cragline.graph.disputes import dispute
from cragline.graph.extracting import with_extracts
from cragline.graph.extracting.clauses import numbered_clause
from cragline.graph.extracting.signals import rank
from cragline.graph.turn import Ending, Move, Turn
from cragline.policies.evidence import grading, quoting, rows
from cragline.policies.evidence.asking import form
from cragline.policies.evidence.calibration import probability
from cragline.policies.evidence.grading import Grading
from cragline.policies.evidence.overlap import covers
from cragline.policies.evidence.ranking import ranked
from cragline.policies.language import is_english
from cragline.runtime.gate import Step


async def grade(turn: Turn, step: Step) -> Move:
    if turn.model:
        turn = await _graded_for_a_writer(_with_notices(turn), step)
    if not turn.new:
        return await conclude(turn, step, "the rewrite brought nothing new")
    if not turn.model:
        turn = await _graded_for_quoting(_with_notices(turn), step)
    if (turn.grade == "correct" and step.spent.iterations >= turn.hops) or (turn.model and turn.graded):
        return await conclude(turn, step, "that is enough")
    if step.broken_limit(Spend(iterations=1)):
        return await conclude(turn, step, "no iterations are left")
    return turn.go("rewrite", "another hop" if turn.grade == "correct" else str(turn.grade), **_notes(turn))


async def conclude(turn: Turn, step: Step, why: str) -> Move:
    """Searching is over: go on to the answer, or say what kind of "no" this is."""
    why, notes = f"{turn.grade}, and {why}", _notes(turn)
    if turn.model:
        goes_on = turn.grade != "incorrect"
    elif turn.grade != "incorrect" and (ending := await dispute(turn, step)):
        return turn.end(ending, why, **notes)
    else:
        goes_on = turn.extract is not None and turn.extract.confidence >= turn.settings.grading.confident
    if goes_on:
        return turn.go("generate", why, **notes)
    reason = grading.refusal(turn.grade, turn.extract, _on_topic(turn), turn.settings.grading)
    return turn.end(Ending("abstained", reason), why, **notes)


def refusal(turn: Turn) -> str:
    """The reason for a writer's "I don't know"."""
    is_off_topic = turn.found and _on_topic(turn) < turn.settings.grading.incorrect
    return "low_confidence" if is_off_topic else "insufficient_context"


async def as_evidence(turn: Turn, step: Step, passage: Passage, best: Passage) -> Evidence | None:
    """The whole passage. If the application limits the sentences: fewer, the further it is behind `best`."""
    if not (parts := excerpts(passage)):
        return None
    if turn.settings.grading.sentences == Grading().sentences:
        return Evidence(passage=passage, excerpts=tuple(ranked(turn.question, parts, None).parts))
    if passage.layout == "table":
        return Evidence(passage=passage, excerpts=tuple(rows.closest(turn.question, parts)))
    order, most = (await rank(turn, step, parts)).parts, grading.sentences_of(passage, best, turn.settings.grading)
    steps = quoting.steps(order[0], parts, anywhere=form(turn.question) == "steps")
    return Evidence(passage=passage, excerpts=(*steps, *(one for one in order[:most] if one not in steps)))


async def _graded_for_a_writer(turn: Turn, step: Step) -> Turn:
    if (verdict := _verdict_for_a_writer(turn)) == "incorrect":
        return turn.but(grade=verdict, evidence=())
    named = [one for one in turn.found if one.doc_id in turn.extent.named or one.kind == "tool"]
    passages = list({one.id: one for one in (*named, *grading.in_order(turn.found))}.values())
    kept = [await as_evidence(turn, step, one, passages[0]) for one in passages[: turn.settings.grading.passages]]
    return turn.but(grade=verdict, evidence=tuple(filter(None, kept)))


def _verdict_for_a_writer(turn: Turn) -> Grade:
    settings, on_topic = turn.settings.grading, _on_topic(turn)
    if turn.own_grade or turn.extent.named:
        return turn.own_grade or "correct"
    is_chosen = settings.incorrect != Grading().incorrect
    is_unrelated = (
        all(map(grading.is_unrelated, turn.found)) and covers(turn.question, turn.settings.instructions) < 0.5
    )
    if on_topic < settings.incorrect if is_chosen else is_unrelated:
        return "incorrect"
    return "correct" if on_topic >= settings.correct else "ambiguous"


async def _graded_for_quoting(turn: Turn, step: Step) -> Turn:
    settings = turn.settings.grading
    if clause := turn.own_grade != "incorrect" and numbered_clause(turn):
        turn = turn.but(extracts={"clause": clause}, extract=clause)
    elif _on_topic(turn) < settings.incorrect:
        return turn.but(grade="incorrect", evidence=(), extract=None)
    else:
        turn = await with_extracts(turn, step, turn.found)
    if turn.extract and turn.extract.method == "sentence" and not is_english(turn.question):
        turn = turn.cut("The reader does not read this language, so the reranker alone chose the sentence.")
    kept = tuple(Evidence(passage=p, excerpts=tuple(excerpts(p))) for p in grading.worth_keeping(turn.found, settings))
    is_settled = turn.extract is not None and turn.extract.chance >= settings.settled
    return turn.but(grade="correct" if is_settled else "ambiguous", evidence=kept)


def _on_topic(turn: Turn) -> float:
    if turn.own_grade:
        return {"correct": 1.0, "ambiguous": turn.settings.grading.incorrect, "incorrect": 0.0}[turn.own_grade]
    least = turn.settings.grading.incorrect if any(map(grading.answers_other_words, turn.found)) else 0.0
    return max(probability(*grading.topic(turn.question, turn.found)), least) if turn.found else 0.0


def _with_notices(turn: Turn) -> Turn:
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
    method, signals = grading.topic(turn.question, turn.found)
    extracts: list[JsonValue] = [
        {
            "method": one.method,
            "chance": one.chance,
            "signals": {**one.signals},
            "text": " ".join(statement.text for statement in one.statements),
            "documents": list(dict.fromkeys(e.passage.doc_id for s in one.statements for e in s.excerpts)),
        }
        for one in filter(None, turn.extracts.values())
    ]
    return {
        "topic": {"method": method, "chance": _on_topic(turn), "signals": {**signals}},
        "extracts": extracts,
        "ranked": [passage.id for passage in grading.in_order(turn.found)],
    }
