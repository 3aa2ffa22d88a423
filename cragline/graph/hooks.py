"""Where a run meets the hooks. What they return is recorded, so a replay needs none of them."""

from collections.abc import Sequence
from typing import Any, TypeVar

from cragline.core.answer import Citation
from cragline.core.errors import Blocked, CallError
from cragline.core.principal import Principal
from cragline.core.record import digest
from cragline.graph.question import MAX_QUESTION_CHARACTERS, Question
from cragline.runtime.call import Attempt, Call
from cragline.runtime.entries import Failure, Opening
from cragline.runtime.gate import Gate, Step
from cragline.runtime.hooks import HOOK_FAILED, Hooks, Point, hook_names, through

T = TypeVar("T")

#: What is stored in place of a question that did not pass.
WITHHELD = "[withheld]"


async def admitted(question: Question, hooks: Hooks) -> Question:
    """The question as the hook leaves it. Nothing of the original is kept."""
    if hooks.question is None:
        return question
    try:
        [text] = await through(hooks, "question", [question.question], question.principal)
        history = question.history and [
            message.replace(content=await _earlier(message.content, hooks, question.principal))
            for message in question.history
        ]
    except CallError as error:
        return question.replace(question=WITHHELD, history=None, refusal=Failure.of(error))
    return question.replace(question=text.strip()[:MAX_QUESTION_CHARACTERS], history=history and tuple(history))


async def _earlier(text: str, hooks: Hooks, principal: Principal) -> str:
    """Front ends send the whole conversation each time, so one blocked message must not block all that follow."""
    try:
        return (await through(hooks, "question", [text], principal))[0]
    except Blocked:
        return WITHHELD


async def hooked(step: Step, opening: Opening, point: Point, texts: Sequence[str]) -> list[str]:
    if point not in opening.setup.hooks:
        return list(texts)

    async def perform(attempt: Attempt) -> list[str]:
        if point not in hook_names(attempt.world.hooks):
            raise CallError(f"The run began with a {point} hook, and this agent has none.", code=HOOK_FAILED)
        return await through(attempt.world.hooks, point, texts, opening.principal)

    request: dict[str, object] = {"purpose": point, "texts": texts}
    # Named by content, so that its place does not depend on how far a model's stream has come.
    return await step.branch(f"{point}-{digest(list(texts))[:12]}").call(Call("hook", request, list[str], perform))


async def without_hooked_quotes(step: Step, opening: Opening, citations: Sequence[Citation]) -> tuple[Citation, ...]:
    """A quote is verbatim or absent, so one that the sentence hook would change is left out."""

    async def passes(quote: str) -> bool:
        try:
            return await hooked(step, opening, "sentence", [quote]) == [quote]
        except CallError:
            return False

    return tuple([one if await passes(one.quote) else one.replace(quote="", end=one.start) for one in citations])


class Screening(Step):
    """Passes each chat request through the provider hook first, so that the budget reserves for what is sent."""

    def __init__(self, gate: Gate, node: str, visit: int, opening: Opening) -> None:
        super().__init__(gate, node, visit)
        self._opening = opening

    async def gather(self, calls: Sequence[Call[T]]) -> list[T | CallError]:
        return await super().gather([await self._screened(call) for call in calls])

    async def _screened(self, call: Call[Any]) -> Call[Any]:
        if call.outbound is None or "provider" not in self._opening.setup.hooks:
            return call
        request, instead = call.outbound
        texts = await hooked(self, self._opening, "provider", [message.content for message in request.messages])
        messages = (message.replace(content=text) for message, text in zip(request.messages, texts, strict=True))
        return instead(request.replace(messages=tuple(messages)))
