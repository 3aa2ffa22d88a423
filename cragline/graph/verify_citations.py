"""verify_citations: each claim is supported, replaced by its source, repaired once, or dropped."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import JsonValue

from cragline.graph.checking import checked, ruling
from cragline.graph.turn import Draft, Ending, Move, Turn
from cragline.policies.editing import Judged, answers, edit, repaired
from cragline.runtime.gate import Step


async def verify_citations(turn: Turn, step: Step) -> Move:
    if turn.draft is None:
        assert turn.extract
        quoted = Ending("answered", None, turn.extract.statements, basis="evidence", confidence=turn.extract.confidence)
        return turn.end(quoted, "the sources' own words need no model's check")
    draft = await _with_rulings(turn, step, await checked(turn, step, turn.draft))
    if _needs_the_strong_model(turn, draft):
        return turn.but(draft=draft, escalated=True).go("generate", "it is no answer", claims=_notes(draft.judged))
    if not draft.complete:
        turn = turn.cut("The chat model's reply was cut off, and its unfinished sentence was left out.")
    if turn.first_draft:
        return _conclude(turn, repaired(turn.first_draft.judged, draft.judged))
    if any(judged.failed for judged in draft.judged) and not turn.settings.editing.observe_only:
        return turn.but(first_draft=draft).go("generate", "a claim is unsupported", claims=_notes(draft.judged))
    return _conclude(turn, draft.judged)


def _needs_the_strong_model(turn: Turn, draft: Draft) -> bool:
    """Only while nothing in the draft answers, so that nothing of it has been shown. Asking back is no failure."""
    if turn.opening.setup.strong is None or turn.escalated or turn.first_draft or turn.has_results:
        return False
    asks_back = draft.text.rstrip().endswith(("?", "？")) and not any(judged.is_claim for judged in draft.judged)
    return bool(turn.evidence) and not asks_back and not answers(draft.judged, turn.settings.editing)


def _conclude(turn: Turn, draft: Sequence[Judged]) -> Move:
    editing, claims = turn.settings.editing, _notes(draft)
    statements = edit(draft, editing)
    if any(judged.verdict.unsafe if editing.observe_only else judged.failed for judged in draft):
        turn = turn.cut("Sentences that the sources do not support were left out.")
    if answers(draft, editing):
        return turn.end(Ending("answered", None, statements, basis="evidence"), "checked", claims=claims)
    if statements and statements[-1].text.endswith(("?", "？")) and not any(judged.is_claim for judged in draft):
        return turn.end(
            Ending("needs_clarification", "ambiguous_question", statements, ""), "a question", claims=claims
        )
    if any(judged.sentence.kind == "gap" for judged in draft):
        return turn.end(Ending("abstained", "insufficient_context"), "the writer found no answer", claims=claims)
    turn = turn.cut("The chat model wrote nothing that both answers the question and is supported.")
    return turn.but(fallback=Ending("abstained", "unsupported")).go(
        "generate", "what is left is no answer", claims=claims
    )


async def _with_rulings(turn: Turn, step: Step, draft: Draft) -> Draft:
    """A doubtful claim that the judge model agrees with is supported. Any other still gives way to its source."""
    judged = list(draft.judged)
    for index, one in enumerate(judged):
        if one.verdict.label == "doubtful" and not turn.settings.editing.judge_checks_all:
            passages = dict.fromkeys(f"{e.passage.table_head}\n{e.passage.text}".strip() for e in one.verdict.excerpts)
            if await ruling(turn, step, "\n\n".join(passages), one.verdict.claim):
                judged[index] = one.replace(verdict=one.verdict.replace(label="supported", why="the judge agrees"))
    return replace(draft, judged=tuple(judged))


def _notes(draft: Sequence[Judged]) -> JsonValue:
    return [
        {
            "text": judged.sentence.text,
            "verdict": judged.verdict.label,
            "support": judged.verdict.support,
            "relevance": judged.relevance,
            "why": judged.verdict.why,
        }
        for judged in draft
    ]
