"""generate: the chat model writes the answer from the evidence. With no model, or no room for one, it is quoted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cragline.core.chat import ChatRequest, Message, ModelCard
from cragline.core.errors import CallError, ModelError, OutOfBudget
from cragline.core.evidence import Evidence
from cragline.extractive import extracts
from cragline.extractive.signals import rank
from cragline.graph import prompts
from cragline.graph.chat import TOO_LARGE, Seat, broken_limit, first_up, is_hard, output_cap, patience
from cragline.graph.endings import unanswered
from cragline.graph.grounds import HISTORY_CHARACTERS
from cragline.graph.nodes.grade import inquiry_of
from cragline.graph.nodes.retrieve import scored
from cragline.graph.nodes.rewrite import MOST_QUERIES, new_queries
from cragline.graph.tags import Request
from cragline.graph.turn import Draft, Ending, Turn
from cragline.graph.visit import Visit
from cragline.graph.writer import BY_ANOTHER, offers, packed, placed, prompt_for, whole_request, write
from cragline.policies.fencing import escape
from cragline.policies.packing import packings
from cragline.policies.tokens import likely_input_tokens
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text.excerpts import excerpts

#: Of a passage that must be cut, the reranker reads this many sentences: those with most of the question's words.
MOST_RANKED = 30


async def generate(turn: Turn, step: Visit) -> Turn:
    if turn.model is None:
        return turn.because("quoted")
    match turn.writing.next:
        case "first":
            return await _first(turn, step)
        case "strong":
            return await _again(turn, step)
        case "repair":
            return await _repair(turn, step)
        case "quote":
            return await _quote(turn, step)


async def _first(turn: Turn, step: Visit) -> Turn:
    """The strong model writes the answer to a hard question, if all of the evidence fits."""
    if is_hard(turn) and (strong := turn.opening.setup.strong):
        if not (limit := broken_limit(step, whole_request(turn, strong), strong)):
            turn = turn.with_writing(used_strong_model=True)
            return await first_up(turn, step, "strong", partial(_answer, turn, step, "strong"))
        turn = turn.cut(f"The strong model was not asked, because of {limit}.")
    return await first_up(turn, step, "model", partial(_answer, turn, step, "model"))


async def _answer(turn: Turn, step: Visit, job: calls.Job, seat: Seat) -> Turn:
    cap, limit = output_cap(turn, seat.card, turn.settings.answer_tokens), None
    turn = await _ready_to_cut(turn, step, seat)
    whole = turn.acting.with_earlier(turn.evidence)
    for evidence, tokens in packings(whole, cap):
        is_cut = evidence[: len(turn.evidence)] != turn.evidence
        more = "" if limit and is_cut else offers(turn, step, evidence)
        history = HISTORY_CHARACTERS * len(evidence) // len(whole) if is_cut else HISTORY_CHARACTERS
        prompt = prompt_for(
            turn, placed(evidence), offers=more, history=history, is_brief=is_cut and len(evidence) == 1
        )
        request = ChatRequest(purpose="generate", messages=prompt, max_output_tokens=tokens)
        if broken := broken_limit(step, request, seat.card, seat.job):
            limit = broken
            continue
        try:
            draft = await write(turn, step, request, seat, evidence, step.release)
        except (ModelError, OutOfBudget) as error:
            has_no_room_to_retry = error.retryable and step.broken_limit(step.worst(seat.chat(request)))
            if has_no_room_to_retry or (error.code == "reasoning_too_long" and seat.card.reasons):
                turn = turn.cut(f"The answer was not written by the chat model, because of {error.code}.")
                return await _quote(turn.with_writing(next="quote", fallback=Ending("failed", error.code)), step)
            if error.code not in TOO_LARGE:
                raise
            limit = "context_window" if error.code == "context_overflow" else error.code
            seat = seat._replace(card=seat.card.replace(window=(likely_input_tokens(request) + tokens) * 2 // 3))
            continue
        if draft.requests:
            return _asked_for_more(turn, draft, is_offered=bool(more))
        if seat.job != job:
            turn = turn.cut(BY_ANOTHER)
        if is_cut:
            turn = turn.cut(
                f"The context was cut from {_size(turn.evidence)} to {_size(evidence)} sentences, to fit {limit}."
            )
        if tokens < cap:
            turn = turn.cut(f"The reply was limited to {tokens} tokens, to fit {limit}.")
        return turn.but(draft=draft).because("written", **packed(turn.evidence, draft.evidence))
    turn = turn.cut(f"The answer was not written by the chat model, because no prompt fits {limit}.")
    return await _quote(turn.with_writing(next="quote", fallback=Ending("out_of_budget", limit)), step)


async def _ready_to_cut(turn: Turn, step: Step, seat: Seat) -> Turn:
    """If not even the best passage is sure to fit, the reranker chooses which of its sentences go last."""
    if not turn.evidence or (best := turn.evidence[0]).passage.kind == "tool" or best.passage.layout != "prose":
        return turn
    if not broken_limit(step, whole_request(turn.but(evidence=(best,)), seat.card), seat.card, seat.job):
        return turn
    first = (await rank(turn.question, step, best.excerpts[:MOST_RANKED])).parts
    return turn.but(evidence=(best.replace(excerpts=(*first, *best.excerpts[MOST_RANKED:])), *turn.evidence[1:]))


def _asked_for_more(turn: Turn, draft: Draft, *, is_offered: bool) -> Turn:
    """The writer gets its round even if that can bring nothing new, so that it then answers from what it has."""
    if not is_offered:
        unanswered = replace(draft, text="", judged=(), tag="not found", requests=())
        return turn.but(draft=unanswered).because("it asks for more, and no round is left")
    files = {str(n): kept.passage.doc_id for n, kept in enumerate(draft.evidence, 1) if kept.passage.kind == "document"}
    files |= {prompts.file_name(kept.passage): kept.passage.doc_id for kept in reversed(draft.evidence)}
    reads = [Request("read", files[text]) for kind, text in draft.requests if kind == "read" and text in files]
    tables = [request for request in draft.requests if request.kind == "sql"]
    queries = new_queries(turn, (text for kind, text in draft.requests if kind == "search"))
    turn = turn.to_search(queries, requests=(*reads[:1], *tables[:MOST_QUERIES]), hopping=True, is_further=True)
    return turn.because("the writer asks for more", queries=[text for _, text in draft.requests])


async def _again(turn: Turn, step: Visit) -> Turn:
    """The strong model begins afresh. If it cannot, the usual model's draft is made the best of."""
    strong = turn.opening.setup.strong
    assert strong
    request, seat = whole_request(turn, strong), Seat("strong", strong, patience(turn, step))
    if not (obstacle := broken_limit(step, request, strong)):
        try:
            draft = await write(turn, step, request, seat, turn.evidence, step.release)
            return turn.but(draft=draft).because("written again")
        except CallError as error:
            if error.code not in (*TOO_LARGE, *calls.DOWN):
                raise
            obstacle = error.code
    return turn.cut(f"The strong model was not used, because of {obstacle}.").because("no second draft")


async def _repair(turn: Turn, step: Step) -> Turn:
    first = turn.writing.first_draft
    assert first
    faults = "\n".join(f"- {judged.sentence.text} ({judged.verdict.why})" for judged in first.judged if judged.failed)
    messages = (
        *first.messages,
        Message(role="assistant", content=escape(first.text)),
        Message(role="user", content=f"{turn.settings.prompts.repair}\n{escape(faults)}"),
    )

    def request(card: ModelCard) -> ChatRequest:
        cap = output_cap(turn, card, max(turn.settings.answer_tokens // 2, 1))
        return ChatRequest(purpose="repair", messages=messages, max_output_tokens=cap)

    async def ask(seat: Seat) -> Draft:
        if limit := broken_limit(step, request(seat.card), seat.card, seat.job):
            raise OutOfBudget(code=limit)
        return await write(turn, step, request(seat.card), seat, first.evidence)

    strong = turn.opening.setup.strong
    job: calls.Job = "strong" if strong and not broken_limit(step, request(strong), strong) else "model"
    try:
        return turn.but(draft=await first_up(turn, step, job, ask)).because("repaired")
    except (ModelError, OutOfBudget) as error:  # what passed in the first draft still stands
        turn = turn.cut(f"The draft was not repaired, because of {error.code}.")
    return turn.but(draft=Draft("", True, messages, first.evidence)).because("no repair")


async def _quote(turn: Turn, step: Step) -> Turn:
    """The whole answer is replaced by a quotation, if one answers with confidence."""
    assert turn.writing.fallback
    passages = await scored(turn, step, [kept.passage for kept in turn.evidence if kept.passage.kind != "tool"])
    quoted = turn.but(draft=None).with_search(
        extracts=await extracts(inquiry_of(turn), step, passages) if passages else {}
    )
    if quoted.extract is None or not turn.settings.grading.gives(quoted.extract):
        return unanswered(turn, turn.writing.fallback, "nothing to quote")
    return quoted.because("quoted")


def _size(evidence: Sequence[Evidence]) -> int:
    return sum(len(kept.excerpts or excerpts(kept.passage)) for kept in evidence)
