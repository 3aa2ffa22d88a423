"""The writer: its prompt, one reply to it, and drafts that an application's node has written aside."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from pydantic import JsonValue

from cragline.checker import Sentence, Splitter
from cragline.core.chat import ChatRequest, Message, ModelCard
from cragline.core.errors import ModelError, OutOfBudget
from cragline.core.evidence import Evidence, Statement
from cragline.graph import prompts
from cragline.graph.chat import TOO_LARGE, Seat, first_up, has_room_twice, is_hard, output_cap
from cragline.graph.check import Repeats, by_code, by_the_local_check, checked, passes_quotations, sentences_of
from cragline.graph.grounds import HISTORY_CHARACTERS, Grounds
from cragline.graph.tags import has_tag, untagged
from cragline.graph.turn import Draft, Turn
from cragline.graph.verifier import verifier
from cragline.graph.visit import Release, unless_it_fails
from cragline.policies.editing import Editor, Judged, states_something
from cragline.policies.fencing import escape
from cragline.runtime import calls
from cragline.runtime.gate import Step

#: The time that writing leaves for checking its last sentences: this many seconds, or a tenth of a short run.
CHECKING_SECONDS = 2.0
BY_ANOTHER = "Another chat model wrote the answer, because the first was down."


class _Stream:
    """Checks and releases a reply's sentences while it is being written, up to the first that has to wait.

    With the local check, that is one that fails. With a verifying call to come, it is any but a verbatim quotation.
    """

    def __init__(self, step: Step, grounds: Grounds, release: Release) -> None:
        self._step, self._grounds, self._turn, self._release = step, grounds, grounds.turn, release
        self._splitter, self._repeats, self._editor = Splitter(), Repeats(), Editor(self._turn.settings.editing)
        self._before: list[Sentence] = []
        self._statements: list[Statement] = []
        self._is_answer = self._has_stopped = False
        self.judged: list[Judged] = []

    async def feed(self, piece: str) -> None:
        for sentence in () if self._has_stopped else self._repeats.without(self._splitter.feed(piece)):
            if (judged := None if has_tag(sentence.text) else await self._judge(sentence)) is None:
                self._has_stopped = True
                return
            self.judged.append(judged)
            self._before.append(sentence)
            if judged.failed and not self._turn.settings.editing.observe_only:
                self._has_stopped = True
                return
            self._statements += (new := self._editor.add(judged))
            self._is_answer |= states_something(new)
            if self._is_answer:
                await self._release(self._statements)

    async def _judge(self, sentence: Sentence) -> Judged | None:
        if not verifier(self._turn):
            return await by_the_local_check(self._step, self._grounds, sentence, self._before)
        may_pass = passes_quotations(self._turn)
        return await asyncio.to_thread(by_code, self._grounds, sentence, self._before, may_pass=may_pass)


async def write(
    turn: Turn,
    step: Step,
    request: ChatRequest,
    seat: Seat,
    evidence: Sequence[Evidence],
    release: Release | None = None,
) -> Draft:
    """One reply. With `release`, its first sentences are released while the later ones are being written."""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    spare = min(CHECKING_SECONDS, turn.settings.budget.max_seconds / 10)
    writing = asyncio.create_task(step.call(seat.chat(request, on_text=pieces.put_nowait, spare_seconds=spare)))
    writing.add_done_callback(lambda _: pieces.put_nowait(None))
    stream, written = _Stream(step, Grounds(turn, placed(evidence)), release) if release else None, []
    try:
        while (piece := await pieces.get()) is not None:
            written.append(piece)
            if stream:
                await stream.feed(piece)
    except asyncio.CancelledError:
        writing.cancel()
        raise
    finally:
        await asyncio.gather(writing, return_exceptions=True)  # even after a failed check, so that it is recorded
    text, tag, requests = untagged("".join(written))
    so_far = tuple(stream.judged if stream else ())
    requests = () if any(judged.is_claim for judged in so_far) else requests  # it has begun to answer
    draft = Draft(text, False, request.messages, placed(evidence), so_far, tag=tag, requests=requests)
    error = writing.exception()
    if draft.judged and isinstance(error, ModelError | OutOfBudget) and error.code in TOO_LARGE:
        return draft  # cut off, and not begun again with a smaller prompt: its start may have been shown
    if not draft.judged:
        writing.result().raise_for_finish()
    return replace(draft, complete=writing.result().finish == "stop", chances=writing.result().chances)


def whole_request(turn: Turn, card: ModelCard) -> ChatRequest:
    """With all the evidence. Less of it for a stronger model would be a poor trade."""
    cap = output_cap(turn, card, turn.settings.answer_tokens)
    return ChatRequest(purpose="generate", messages=prompt_for(turn, placed(turn.evidence)), max_output_tokens=cap)


def prompt_for(
    turn: Turn,
    evidence: Sequence[Evidence],
    *,
    offers: str = "",
    history: int = HISTORY_CHARACTERS,
    is_brief: bool = False,
) -> tuple[Message, ...]:
    task = turn.settings.prompts.generate
    task = prompts.BRIEF if is_brief and task == prompts.Prompts().generate else task
    system = "\n\n".join(filter(None, (turn.settings.instructions, task)))
    return prompts.conversation(system, Grounds(turn, evidence).shown(history), offers, prompts.question(turn.asked))


def offers(turn: Turn, step: Step, evidence: Sequence[Evidence]) -> str:
    """What the writer may ask for in place of answering. Nothing, when no further round could be had or would help."""
    may_help = turn.search.new or (turn.search.is_unranked and not turn.search.is_further)
    if not (turn.opening.setup.has_documents and may_help and step.iterations_left and step.has_time_to_spare):
        return ""
    lines = ["If you need more than these sources, reply with nothing but one of these, and you will be asked again:"]
    lines.append("[search: other words] to look for what is missing, on up to three lines")
    if any(turn.search.extent.shares.get(kept.passage.doc_id, 1) < 1 for kept in evidence):
        lines.append("[read: n] for the whole file of source n, to summarise it or to list all that it has")
    if tables := dict.fromkeys(filter(None, (turn.search.extent.tables.get(kept.passage.id) for kept in evidence))):
        lines.append(f"[sql: SELECT … AS name …] to total, count or list over a whole table: {'; '.join(tables)}")
    return escape("\n".join([*lines, turn.search.query_fault]).strip())


def placed(evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """In the order of the prompt."""
    return tuple(sorted(evidence, key=lambda kept: kept.place))


def packed(offered: Sequence[Evidence], used: Sequence[Evidence]) -> dict[str, JsonValue]:
    """Notes on which passages reached the prompt."""
    ids = [one.passage.id for one in used]
    return {"packed": [*ids], "dropped": [one.passage.id for one in offered if one.passage.id not in ids]}


async def draft(
    turn: Turn, step: Step, evidence: Sequence[Evidence] | None = None, *, logprobs: bool = False
) -> Draft | None:
    """A locally checked answer from `evidence`, by default the turn's, of which the asker is shown nothing.

    None when there is no chat model, it fails, or there is no room or time for this draft and then another.
    """
    evidence = turn.evidence if evidence is None else evidence
    if not (turn.model and turn.is_unwritten and evidence):
        return None
    prompt = prompt_for(turn, placed(evidence))
    if earlier := next((one for one in turn.drafts if one.messages == prompt), None):
        return earlier
    job: calls.Job = "strong" if is_hard(turn) and turn.opening.setup.strong else "model"

    async def ask(seat: Seat) -> Draft | None:
        request, aside = (
            whole_request(turn.but(evidence=tuple(evidence)), seat.card).replace(logprobs=logprobs),
            step.aside(),
        )
        if not has_room_twice(step, request, seat):
            return None
        written = await write(turn, aside, request, seat, evidence)
        result = await checked(aside, Grounds(turn, written.evidence), sentences_of(written, Repeats()), locally=True)
        return replace(written, judged=result.judged, job=job, by_another=seat.job != job)

    return await unless_it_fails(first_up(turn, step, job, ask)) if step.has_time_to_spare else None


def adopting(turn: Turn, written: Draft) -> Turn:
    """As if `generate` had written it. A verifying call is paid for only now, for the one draft that is chosen."""
    if verifier(turn):
        turn = turn.but(draft=replace(written, judged=()))
    turn = turn.with_writing(used_strong_model=turn.writing.used_strong_model or written.job == "strong")
    return turn.cut(BY_ANOTHER) if written.by_another else turn
