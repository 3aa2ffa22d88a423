"""Chat calls: which model is asked, failover when it is down, and structured output for small decisions."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, JsonValue, ValidationError

from cragline.core.chat import ChatReply, ChatRequest, Message, ModelCard
from cragline.core.errors import CallError, ModelError, OutOfBudget
from cragline.graph.turn import Turn
from cragline.runtime import calls
from cragline.runtime.call import Call
from cragline.runtime.calls import DOWN, Job, chat
from cragline.runtime.gate import Step
from cragline.text.hops import compared

T = TypeVar("T")

_LINE: dict[Job, tuple[Job, ...]] = {
    "model": ("model", "fallback", "strong"),
    "strong": ("strong", "model", "fallback"),
    "judge": ("judge",),
}


class Seat(NamedTuple):
    """The chat model that is about to be asked: the one for the job, or the one that stands in for it."""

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


Decision = TypeVar("Decision", bound=BaseModel)

DECISION_TOKENS = 128
_UNSAID = ("title", "default")
#: The model or its provider will not answer this, however often it is asked.
DECLINED = ("model_refused", "content_filtered")
TOO_LARGE = ("context_overflow", "max_tokens", "max_cost_usd")


def output_cap(turn: Turn, card: ModelCard, tokens: int) -> int:
    return tokens + (min(turn.settings.reasoning_tokens, card.window // 3) if card.reasons else 0)


def broken_limit(step: Step, request: ChatRequest, card: ModelCard, job: calls.Job = "model") -> str | None:
    """What keeps this request from being sent: a limit of the budget, or `context_window`."""
    call = calls.chat(request, card, job=job)
    return step.broken_limit(step.worst(call)) or (None if step.fits_window(call) else "context_window")


def has_room_twice(step: Step, request: ChatRequest, seat: Seat) -> bool:
    """So that a call which the run can do without never takes the last of the budget from the answer."""
    worst = step.worst(seat.chat(request))
    return not (broken_limit(step, request, seat.card, seat.job) or step.broken_limit(worst + worst))


async def decide(
    turn: Turn,
    step: Step,
    purpose: str,
    messages: tuple[Message, ...],
    shape: type[Decision],
    tokens: int = DECISION_TOKENS,
) -> Decision | None:
    """The decision, or None when there is no such model, no room to ask, or no sense in its reply."""
    if turn.model is None:
        return None

    async def ask(seat: Seat) -> JsonValue:
        cap = output_cap(turn, seat.card, tokens)
        request = ChatRequest(purpose=purpose, messages=messages, max_output_tokens=cap, reply_schema=_schema(shape))
        return (await step.call(seat.chat(request))).data if has_room_twice(step, request, seat) else None

    try:
        return shape.model_validate(await first_up(turn, step, "model", ask))
    except ValidationError:
        return None
    except (ModelError, OutOfBudget) as error:
        if error.code in (*TOO_LARGE, *DECLINED):
            return None
        raise


def _schema(shape: type[BaseModel]) -> dict[str, JsonValue]:
    """Without titles and defaults, which cost tokens and tell the model nothing."""
    whole = shape.model_json_schema()
    fields = whole["properties"]
    shared: dict[str, JsonValue] = {"$defs": whole["$defs"]} if "$defs" in whole else {}
    untitled = {
        name: {key: value for key, value in field.items() if key not in _UNSAID} for name, field in fields.items()
    }
    closed: dict[str, JsonValue] = {"required": [*fields], "additionalProperties": False}
    return {"type": "object", "properties": {**untitled}, **closed, **shared}
