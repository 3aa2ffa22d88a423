"""The writer's prompt, and one reply to it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from pydantic import JsonValue

from cragline.core.chat import ChatRequest, Message, ModelCard
from cragline.core.errors import ModelError, OutOfBudget
from cragline.core.evidence import Evidence
from cragline.graph import prompts
from cragline.graph.checking import checked
from cragline.graph.deciding import TOO_LARGE, output_cap
from cragline.graph.seats import Seat
from cragline.graph.turn import Draft, Turn
from cragline.runtime.gate import Step

#: The time that writing leaves for checking its last sentences: this many seconds, or a tenth of a short run.
CHECKING_SECONDS = 2.0
BY_ANOTHER = "Another chat model wrote the answer, because the first was down."


async def write(turn: Turn, step: Step, request: ChatRequest, seat: Seat, evidence: Sequence[Evidence]) -> Draft:
    """One reply. Sentences are checked, and released, while the later ones are still being written."""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    spare = min(CHECKING_SECONDS, turn.settings.budget.max_seconds / 10)
    writing = asyncio.create_task(step.call(seat.chat(request, on_text=pieces.put_nowait, spare_seconds=spare)))
    writing.add_done_callback(lambda _: pieces.put_nowait(None))
    draft = Draft("", False, request.messages, placed(evidence))
    try:
        while (piece := await pieces.get()) is not None:
            draft = replace(draft, text=draft.text + piece)
            if not turn.settings.editing.judge_checks_all:  # a judge's calls are paid, so they wait for the writer's
                draft = await checked(turn, step, draft)
    except asyncio.CancelledError:
        writing.cancel()
        raise
    finally:
        await asyncio.gather(writing, return_exceptions=True)  # even after a failed check, so that it is recorded
    error = writing.exception()
    if draft.judged and isinstance(error, ModelError | OutOfBudget) and error.code in TOO_LARGE:
        return draft  # cut off, and not begun again with a smaller prompt: its start may have been shown
    return replace(draft, complete=writing.result().finish == "stop", chances=writing.result().chances)


def whole_request(turn: Turn, card: ModelCard) -> ChatRequest:
    """With all the evidence. Less of it for a stronger model would be a poor trade."""
    cap = output_cap(turn, card, turn.settings.answer_tokens)
    return ChatRequest(purpose="generate", messages=prompt_for(turn, placed(turn.evidence)), max_output_tokens=cap)


def prompt_for(turn: Turn, evidence: Sequence[Evidence]) -> tuple[Message, ...]:
    system = "\n\n".join(filter(None, (turn.settings.instructions, turn.settings.prompts.generate)))
    return prompts.conversation(system, prompts.sources(evidence), prompts.question(turn.question))


def placed(evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """In the order of the prompt."""
    return tuple(sorted(evidence, key=lambda kept: kept.place))


def packed(offered: Sequence[Evidence], used: Sequence[Evidence]) -> dict[str, JsonValue]:
    """Notes on which passages reached the prompt."""
    ids = [one.passage.id for one in used]
    return {"packed": [*ids], "dropped": [one.passage.id for one in offered if one.passage.id not in ids]}
