"""Finding an answer with no chat model: the reader marks a span, and its sentence is quoted."""

from collections.abc import Sequence

from cragline.core.documents import Passage
from cragline.core.evidence import Extract
from cragline.core.excerpts import excerpts
from cragline.graph.turn import Turn
from cragline.policies.editing import quotation
from cragline.policies.evidence import confidence, relevance
from cragline.runtime import calls
from cragline.runtime.gate import Step


async def extract(turn: Turn, step: Step, passages: Sequence[Passage]) -> Extract | None:
    found = []
    passages = passages[:2]
    readings = await step.call(calls.read(turn.question, [passage.text for passage in passages]))
    for passage, reading in zip(passages, readings or (), strict=False):
        if quoted := [e for e in excerpts(passage) if e.start < reading.end and reading.start < e.end]:
            sure = confidence(relevance(passage), reading.margin)
            found.append(Extract(statements=tuple(map(quotation, quoted)), confidence=sure))
    return max(found, key=lambda one: one.confidence, default=None)
