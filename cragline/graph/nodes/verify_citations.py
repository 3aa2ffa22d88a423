"""verify_citations: each sentence is shown as it was written, repaired once by its writer, or left out."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import JsonValue

from cragline.checker import Sentence
from cragline.core.evidence import GIVEN, Statement
from cragline.graph.action_claims import must_say_nothing_was_done, signs_off
from cragline.graph.check import CheckResult, Repeats, checked, sentences_of
from cragline.graph.endings import unanswered
from cragline.graph.grounds import Grounds
from cragline.graph.memory import STANDING
from cragline.graph.nodes.grade import refusal
from cragline.graph.tool_loop import asks, has_documents
from cragline.graph.turn import Draft, Ending, Turn
from cragline.graph.visit import Visit
from cragline.policies.editing import Editor, Judged, repaired, settled, states_something


async def verify_citations(turn: Turn, step: Visit) -> Turn:
    if (draft := turn.draft) is None:
        assert turn.extract
        rest = turn.settings.wording.rest_unknown if turn.extract.is_partial else None
        quoted = Ending("answered", None, turn.extract.statements, rest, "evidence", turn.extract.confidence)
        return turn.ended(quoted, "the sources' own words need no model's check")
    repeats, first = Repeats(), turn.writing.first_draft
    sentences = sentences_of(draft, repeats)
    if first:
        sentences = repaired(first.judged, [item for item in sentences if not isinstance(item, Judged)])
    # A bare "I don't know" gives way to the application's wording, so no call is paid to check it.
    is_bare = not (draft.tag or draft.is_talk) and all(isinstance(s, Sentence) and s.kind == "gap" for s in sentences)
    result = await checked(step, Grounds(turn, draft.evidence), sentences, locally=is_bare)
    if result.distrust:
        turn = turn.with_writing(distrusts_judge=True).cut(result.distrust.cut)
    if repeats.count:
        turn = turn.cut("Sentences that the chat model repeated were left out.")
    if not draft.complete:
        turn = turn.cut("The chat model's reply was cut off, and its unfinished sentence was left out.")
    turn = await _next(turn, step, replace(first or draft, judged=result.judged))
    return turn.because(turn.outcome.why, **_notes(result))


async def _next(turn: Turn, step: Visit, draft: Draft) -> Turn:
    """End the turn with what passed, or leave it ready for a search, the strong model or a repair."""
    editing = turn.settings.editing
    statements = Editor(editing).edit(draft.judged, complete=draft.complete)
    if turn.writing.stopped:
        is_explained = any(part.passage.kind == "document" for one in statements for part in one.excerpts)
        return turn.ended(
            replace(turn.writing.stopped, statements=statements) if is_explained else turn.writing.stopped,
            "against a rule",
        )
    has_failed = any(judged.failed for judged in draft.judged) and not editing.observe_only
    may_search = has_documents(turn) and not (turn.search.searched or turn.acting.written or turn.writing.first_draft)
    if has_failed and draft.is_talk and may_search and not _asks_back(statements):
        turn = turn.with_acting(reply="").but(draft=None, evidence=()).to_search([turn.question])
        return turn.because("the reply needs the documents")
    if _needs_the_strong_model(turn, draft, statements):
        return turn.but(draft=draft).with_writing(next="strong", used_strong_model=True).because("it is no answer")
    if has_failed and not turn.writing.first_draft:
        if draft.tag is None:
            await step.release(settled(draft.judged, editing))
        return turn.with_writing(next="repair", first_draft=draft).because("a claim is unsupported")
    return _conclude(turn, draft, statements)


def _needs_the_strong_model(turn: Turn, draft: Draft, statements: Sequence[Statement]) -> bool:
    """Only while nothing in the draft answers, so that nothing of it has been shown. Asking back is no failure."""
    if (
        turn.opening.setup.strong is None
        or turn.writing.used_strong_model
        or turn.writing.first_draft
        or turn.has_results
        or draft.is_talk
    ):
        return False
    asks_back = draft.tag == "unclear" or (asks(draft.text) and not any(judged.is_claim for judged in draft.judged))
    return bool(turn.evidence) and not asks_back and (draft.tag == "not found" or not states_something(statements))


def _conclude(turn: Turn, draft: Draft, statements: Sequence[Statement]) -> Turn:
    every = (*(turn.writing.first_draft.judged if turn.writing.first_draft else ()), *draft.judged)
    is_whole = not any(one.verdict.unsafe if turn.settings.editing.observe_only else one.failed for one in every)
    if not is_whole:
        turn = turn.cut("Sentences that the sources do not support were left out.")
    for cut in turn.search.extent.cuts((part.passage for one in statements for part in one.excerpts), draft.evidence):
        turn = turn.cut(cut)
    if draft.is_talk and is_whole and statements and all(judged.by == "judge" for judged in every):
        turn = turn.with_acting(failures_told=True)
    turn = turn.with_acting(
        says_nothing_was_done=must_say_nothing_was_done(turn, every, is_talk=draft.is_talk),
        overstated=any(judged.failed and (judged.by, judged.kind) == ("judge", "action") for judged in every),
    )
    if (
        ending := _as_talk(turn, statements, is_whole)
        if draft.is_talk
        else _as_answer(turn, draft, statements, is_whole)
    ):
        return (
            turn.ended(ending, "checked")
            if ending.status == "answered"
            else unanswered(turn, ending, str(ending.reason))
        )
    if draft.is_talk and _speaks_of_a_waiting_call(every):
        waiting = Ending("answered", notice=turn.settings.wording.approval_waiting, basis="conversation")
        return turn.with_acting(says_nothing_was_done=False).ended(waiting, "the ledger says how it stands")
    turn = turn.cut("The chat model wrote nothing that both answers the question and is supported.")
    return turn.with_writing(next="quote", fallback=Ending("abstained", "unsupported")).because(
        "what is left is no answer"
    )


def _as_answer(turn: Turn, draft: Draft, statements: Sequence[Statement], is_whole: bool) -> Ending | None:
    """How a draft from the documents ends the run. None if nothing is left of it."""
    states = states_something(statements)
    if draft.tag == "conflict" and states:
        return Ending("abstained", "conflicting_evidence", statements, "" if is_whole else None)
    if draft.tag == "not found":
        return Ending("abstained", refusal(turn), statements, "" if statements and is_whole else None)
    if statements and (draft.tag == "unclear" or (not states and is_whole and _asks_back(statements))):
        return Ending("needs_clarification", "ambiguous_question", statements, "")
    if states:
        return _answered(statements)
    if any(judged.sentence.kind == "gap" for judged in draft.judged):
        return Ending("abstained", refusal(turn))
    is_chat = not turn.evidence or all(judged.by == "judge" for judged in draft.judged)
    return _answered(statements) if statements and is_whole and is_chat else None


def _as_talk(turn: Turn, statements: Sequence[Statement], is_whole: bool) -> Ending | None:
    """A turn of talk need state nothing. What is left of a damaged one must, or must ask for something."""
    states, asks_back = states_something(statements), _asks_back(statements)
    if asks_back and not (states or turn.acting.written):
        return Ending("needs_clarification", "ambiguous_question", statements, "")
    if not (states or asks_back or (statements and is_whole)):
        return None
    if turn.acting.failures and not (turn.has_results or asks_back):
        return Ending("abstained", "insufficient_context", statements, "")
    return _answered(statements)


def _speaks_of_a_waiting_call(draft: Sequence[Judged]) -> bool:
    """Whether the local check found the ledger's line on an open approval to be a sentence's nearest source."""
    nearest = (part.passage for judged in draft for part in judged.verdict.excerpts[:1])
    return any(source.id.startswith(GIVEN) and source.text.startswith(STANDING["waiting"]) for source in nearest)


def _answered(statements: Sequence[Statement]) -> Ending:
    is_cited = any(statement.excerpts for statement in statements)
    return Ending("answered", None, statements, basis="evidence" if is_cited else "conversation")


def _asks_back(statements: Sequence[Statement]) -> bool:
    """Whether they ask for something. "Shall I look again, or is there anything else?" does, by its first choice."""
    return any(asks(said.text) and not signs_off(said.text.partition(" or ")[0]) for said in statements)


def _notes(result: CheckResult) -> dict[str, JsonValue]:
    claims: list[JsonValue] = [
        {
            "text": judged.sentence.text,
            "verdict": judged.verdict.label,
            "support": judged.verdict.support,
            "kind": judged.kind,
            "by": judged.by,
            "why": judged.verdict.why,
        }
        for judged in result.judged
    ]
    return {"claims": claims, **({"verifier": result.verifier} if result.verifier else {})}
