"""The chat models that an agent is given, by job."""

from collections.abc import Mapping
from typing import Any

from cragline.core.chat import Price
from cragline.core.errors import UsageError
from cragline.graph.settings import Settings
from cragline.models.chat import ChatModel


def chat_models(
    settings: Settings,
    model: Any,
    judge: Any,
    base_url: str | None,
    price: Price | None,
    *,
    strong: Any = None,
    fallback: Any = None,
) -> dict[str, ChatModel]:
    if model is None and (base_url or price):
        raise UsageError("base_url and price describe a chat model; name one with model= or --model.")
    if model is None and (strong is not None or fallback is not None):
        raise UsageError("A strong model and a fallback model stand beside the usual one; name that with model= too.")
    chat = {}
    if model is not None:
        chat["model"] = model if isinstance(model, ChatModel) else ChatModel(model, base_url=base_url, price=price)
    for job, other in {"strong": strong, "fallback": fallback, "judge": judge}.items():
        if other is not None:
            chat[job] = other if isinstance(other, ChatModel) else ChatModel(other)
    check_enough(chat, settings)
    return chat


def check_enough(chat: Mapping[str, ChatModel], settings: Settings) -> None:
    """That these models can do what the settings ask."""
    for one in chat.values():
        if settings.budget.max_cost_usd is not None and one.card.price is None:
            raise UsageError(
                f"max_cost_usd is set, but the price of {one.card.name} is not known; give it in US dollars for a "
                "million tokens, as price=Price(input=0.15, output=0.60) or --price 0.15,0.60."
            )
