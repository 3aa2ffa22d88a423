"""grade: correct evidence is cut down, ambiguous evidence is kept and added to, incorrect evidence is dropped."""

from collections.abc import Sequence

from pydantic import BaseModel

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.evidence import Evidence
from cragline.core.excerpts import excerpts
from cragline.graph import prompts
from cragline.graph.deciding import decide
from cragline.graph.extracting import extract
from cragline.graph.turn import Ending, Move, Turn
from cragline.policies.evidence import cut_down, relevance, three_way
from cragline.runtime import calls
from cragline.runtime.gate import Step


class Opinion(BaseModel):
    answerable: bool


async def grade(turn: Turn, step: Step) -> Move:
    if not turn.new:
        return await conclude(turn, step, "the rewrite brought nothing new")
    turn = await _graded(turn, step)
    if turn.grade == "correct":
        return turn.go("generate", "correct")
    if step.broken_limit(Spend(iterations=1)):
        return await conclude(turn, step, "no iterations are left")
    return turn.go("rewrite", str(turn.grade))


async def conclude(turn: Turn, step: Step, why: str) -> Move:
    """Searching is over: answer from ambiguous evidence if a chat model can read it, and otherwise refuse."""
    if turn.model and turn.evidence:
        asked = prompts.conversation(
            turn.settings.prompts.grade, prompts.sources(turn.evidence), prompts.question(turn.question)
        )
        opinion = await decide(turn, step, "grade", asked, Opinion)
        if opinion is None or opinion.answerable:
            return turn.go("generate", f"ambiguous, and {why}")
    return turn.end(Ending("abstained", "low_confidence"), f"{turn.grade}, and {why}")


async def _graded(turn: Turn, step: Step) -> Turn:
    grading = turn.settings.grading
    ranked = sorted(turn.found, key=relevance, reverse=True)
    kept = [passage for passage in ranked[: grading.passages] if relevance(passage) >= grading.incorrect]
    if not kept:
        return turn.but(grade="incorrect", evidence=())
    if turn.model:
        verdict = three_way(relevance(kept[0]), grading.incorrect, grading.correct)
        return turn.but(grade=verdict, evidence=await _cut_down(turn, step, kept))
    found = await extract(turn, step, kept)
    return turn.but(
        grade=three_way(found.confidence if found else 0, grading.hopeless, grading.confident), extract=found
    )


async def _cut_down(turn: Turn, step: Step, passages: Sequence[Passage]) -> tuple[Evidence, ...]:
    evidence = []
    for passage in passages:
        if parts := excerpts(passage):
            scores = await step.call(calls.rerank(turn.question, [part.shown for part in parts]))
            evidence.append(cut_down(passage, parts, scores or [0.0] * len(parts), turn.settings.grading))
    return tuple(evidence)
