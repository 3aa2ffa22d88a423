"""Asking a chat model for a decision that the run can do without."""

from typing import TypeVar

from pydantic import BaseModel, JsonValue, ValidationError

from cragline.core.chat import ChatRequest, Message, ModelCard
from cragline.core.errors import ModelError, OutOfBudget
from cragline.graph.seats import Seat, first_up
from cragline.graph.turn import Turn
from cragline.runtime import calls
from cragline.runtime.gate import Step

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
