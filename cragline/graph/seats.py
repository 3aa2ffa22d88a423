"""Which chat model is asked: the usual one, the strong one, or the next in line when one is down."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from cragline.core.chat import ChatReply, ChatRequest, ModelCard
from cragline.core.errors import CallError
from cragline.graph.turn import Turn
from cragline.policies.queries.hops import compared
from cragline.runtime.call import Call
from cragline.runtime.calls import DOWN, Job, chat
from cragline.runtime.gate import Step

T = TypeVar("T")

_LINE: dict[Job, tuple[Job, ...]] = {
    "model": ("model", "fallback", "strong"),
    "strong": ("strong", "model", "fallback"),
    "judge": ("judge",),
}


class Seat(NamedTuple):
    job: Job
    card: ModelCard
    #: How long its reply may take to begin, while another model stands by.
    patience: float | None = None

    def chat(self, request: ChatRequest, **options: Any) -> Call[ChatReply]:
        return chat(request, self.card, job=self.job, patience=self.patience, **options)


async def first_up(turn: Turn, step: Step, job: Job, ask: Callable[[Seat], Awaitable[T]]) -> T:
    """Ask the model for this job, or the first after it that is up. Only the last is waited for and tried again."""
    cards = turn.opening.setup.chat_models
    *first, last = (one for one in _LINE[job] if one in cards)
    for one in first:
        try:
            return await _with_room(ask, Seat(one, cards[one], patience(turn, step)))
        except CallError as error:
            if error.code not in DOWN:
                raise
    return await _with_room(ask, Seat(last, cards[last]))


async def _with_room(ask: Callable[[Seat], Awaitable[T]], seat: Seat) -> T:
    """Ask again with room for reasoning, if a model that was not known to reason spent its whole cap on it."""
    try:
        return await ask(seat)
    except CallError as error:
        if error.code != "reasoning_too_long" or seat.card.reasons:
            raise
    return await ask(seat._replace(card=seat.card.replace(reasons=True)))


def patience(turn: Turn, step: Step) -> float:
    return min(turn.settings.fallback_seconds, step.seconds_left / 2)


def is_hard(turn: Turn) -> bool:
    """It spans documents, or its evidence was doubtful or took another search to find."""
    return turn.search.hops > 1 or bool(compared(turn.question)) or turn.grade == "ambiguous" or turn.search.reworded
