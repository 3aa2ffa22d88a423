"""grade: correct evidence is cut down, ambiguous evidence is kept and added to, incorrect evidence is dropped."""

from pydantic import BaseModel, JsonValue

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.evidence import Evidence
from cragline.core.excerpts import excerpts
from cragline.graph import prompts
from cragline.graph.deciding import decide
from cragline.graph.disputes import dispute
from cragline.graph.extracting import with_extracts
from cragline.graph.extracting.signals import rank
from cragline.graph.turn import Ending, Move, Turn
from cragline.policies.evidence import grading, quoting, rows
from cragline.policies.evidence.asking import form
from cragline.policies.evidence.calibration import probability
from cragline.policies.language import is_english
from cragline.runtime.gate import Step


class Opinion(BaseModel):
    answerable: bool


async def grade(turn: Turn, step: Step) -> Move:
    if not turn.new:
        return await conclude(turn, step, "the rewrite brought nothing new")
    turn = await _graded(_with_notices(turn), step)
    if turn.grade == "correct" and step.spent.iterations >= turn.hops:
        return await conclude(turn, step, "that is enough")
    if step.broken_limit(Spend(iterations=1)):
        return await conclude(turn, step, "no iterations are left")
    return turn.go("rewrite", "another hop" if turn.grade == "correct" else str(turn.grade), **_notes(turn))


async def conclude(turn: Turn, step: Step, why: str) -> Move:
    """Searching is over: go on to the answer, or say what kind of "no" this is."""
    why, notes = f"{turn.grade}, and {why}", _notes(turn)
    if turn.grade != "incorrect" and (ending := await dispute(turn, step)):
        return turn.end(ending, why, **notes)
    if turn.model:
        goes_on = turn.grade == "correct" or (turn.grade == "ambiguous" and await _second_opinion(turn, step))
    else:
        goes_on = turn.extract is not None and turn.extract.confidence >= turn.settings.grading.confident
    if goes_on:
        return turn.go("generate", why, **notes)
    reason = grading.refusal(turn.grade, turn.extract, _on_topic(turn), turn.settings.grading)
    return turn.end(Ending("abstained", reason), why, **notes)


async def _graded(turn: Turn, step: Step) -> Turn:
    settings, on_topic = turn.settings.grading, _on_topic(turn)
    if on_topic < settings.incorrect:
        return turn.but(grade="incorrect", evidence=(), extract=None)
    if turn.model:
        verdict = "correct" if on_topic >= settings.correct else "ambiguous"
        return turn.but(grade=verdict, evidence=await _for_the_writer(turn, step))
    turn = await with_extracts(turn, step, turn.found)
    if turn.extract and turn.extract.method == "sentence" and not is_english(turn.question):
        turn = turn.cut("The reader does not read this language, so the reranker alone chose the sentence.")
    kept = tuple(Evidence(passage=p, excerpts=tuple(excerpts(p))) for p in grading.worth_keeping(turn.found, settings))
    is_settled = turn.extract is not None and turn.extract.chance >= settings.settled
    return turn.but(grade="correct" if is_settled else "ambiguous", evidence=kept)


async def _for_the_writer(turn: Turn, step: Step) -> tuple[Evidence, ...]:
    earlier = {kept.passage.id: kept for kept in turn.evidence}
    evidence: list[Evidence] = []
    passages = grading.worth_keeping(turn.found, turn.settings.grading)
    for passage in passages:
        if evidence and passage.id in earlier:
            evidence.append(earlier[passage.id])
        elif kept := await cut_down(turn, step, passage, passages[0]):
            evidence.append(kept)
    return tuple(evidence)


async def cut_down(turn: Turn, step: Step, passage: Passage, best: Passage) -> Evidence | None:
    """The sentences or rows that a prompt holds of `passage`: fewer, the further it is behind `best`."""
    if not (parts := excerpts(passage)):
        return None
    if passage.layout == "table":
        return Evidence(passage=passage, excerpts=tuple(rows.closest(turn.question, parts)))
    ranked, most = (await rank(turn, step, parts)).parts, grading.sentences_of(passage, best, turn.settings.grading)
    steps = quoting.steps(ranked[0], parts, anywhere=form(turn.question) == "steps")
    return Evidence(passage=passage, excerpts=(*steps, *(one for one in ranked[:most] if one not in steps)))


async def _second_opinion(turn: Turn, step: Step) -> bool:
    """With no room to ask, or no sense in the reply, the writer gets the benefit of the doubt."""
    system, sources = turn.settings.prompts.grade, prompts.sources(turn.evidence)
    opinion = await decide(
        turn, step, "grade", prompts.conversation(system, sources, prompts.question(turn.question)), Opinion
    )
    return opinion is None or opinion.answerable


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
