"""Checking a draft's sentences, whether it is still being written or is finished."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from cragline.checker import Sentence, check, parse
from cragline.core.documents import Excerpt
from cragline.core.record import digest
from cragline.core.signals import Entailment
from cragline.graph import prompts
from cragline.graph.deciding import decide
from cragline.graph.turn import Draft, Turn
from cragline.policies.editing import Judged, settled
from cragline.policies.evidence.grading import is_partial
from cragline.policies.evidence.overlap import in_place
from cragline.policies.fencing import fence
from cragline.runtime import calls
from cragline.runtime.gate import Step


class Ruling(BaseModel):
    supported: bool


class _Unreadable(Exception):
    """No entailment model can be had for this sentence."""


async def checked(turn: Turn, step: Step, draft: Draft) -> Draft:
    """The draft, with a verdict on each finished sentence that had none. What is settled is released on the way."""
    has_judge = turn.opening.setup.judge is not None
    for sentence in parse(draft.text, complete=draft.complete)[len(draft.judged) :]:
        before = [judged.sentence for judged in draft.judged]
        # Named by content: after a crash the model writes other sentences, which must not meet these records.
        branch = step.branch(f"{len(before) + 1}-{digest([one.model_dump() for one in (*before, sentence)])[:8]}")
        draft = replace(draft, judged=(*draft.judged, await _judge(turn, branch, draft, sentence, before)))
        if not turn.first_draft:
            await turn.release(settled(draft.judged, turn.settings.editing, has_judge=has_judge))
    return draft


async def ruling(turn: Turn, step: Step, source: str, claim: str) -> bool | None:
    """The judge model's view of one claim, if there is a judge and room to ask it."""
    asked = prompts.conversation(turn.settings.prompts.judge, fence("sources", source), fence("claim", claim))
    decision = await decide(turn, step, "judge", asked, Ruling, job="judge")
    return decision.supported if decision else None


async def _judge(turn: Turn, step: Step, draft: Draft, sentence: Sentence, before: Sequence[Sentence]) -> Judged:
    async def entail(pairs: Sequence[tuple[str, str]]) -> Sequence[Entailment]:
        by_judge = turn.settings.editing.judge_checks_all
        views = await _entail_by_judge(turn, step, pairs) if by_judge else await step.call(calls.entail(pairs))
        if views is None:
            raise _Unreadable
        return views

    against = partial(
        check,
        sentence,
        before=before,
        evidence=[kept.passage for kept in draft.evidence],
        question="\n".join([*(one.content for one in turn.history[-6:] if one.role == "user"), turn.opening.question]),
        settings=turn.settings.checking,
    )
    try:
        verdict = await against(entail=entail)
    except _Unreadable:
        verdict = await against(entail=None)
    shown = {"supported": verdict.excerpts, "doubtful": verdict.excerpts[:1], "unsupported": ()}[verdict.label]
    # The other sources of a sentence that opens with a pronoun only name what the pronoun stands for.
    relevance = await _relevance(turn, step, draft, shown[:1] if sentence.leans_back and before else shown)
    return Judged(sentence=sentence, verdict=verdict, relevance=relevance)


async def _entail_by_judge(turn: Turn, step: Step, pairs: Sequence[tuple[str, str]]) -> list[Entailment] | None:
    rulings = [await ruling(turn, step, premise, claim) for premise, claim in pairs]
    if None in rulings:
        return None
    return [Entailment(entails=float(bool(agreed)), contradicts=float(not agreed)) for agreed in rulings]


async def _relevance(turn: Turn, step: Step, draft: Draft, excerpts: Sequence[Excerpt]) -> float | None:
    """Scored on the source's words, since a writer that echoes the question always looks relevant.

    The reranker cannot tell for a tool's result, or for a passage that answers only a part of the question.
    """
    if not excerpts or any(one.passage.kind == "tool" or is_partial(one.passage) for one in excerpts):
        return None
    best = (turn.evidence or draft.evidence)[0].excerpts[0]
    if turn.hops > 1 or best.passage.kind == "tool":
        return None
    if best in excerpts:
        return 0.0
    scores = await step.call(calls.rerank(turn.question, [in_place(one) for one in (best, *excerpts)]))
    return max(scores[1:]) - scores[0] if scores else None
