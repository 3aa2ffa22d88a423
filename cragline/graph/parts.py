"""The chat models, tools and calibration that an agent is given, checked before any question is asked."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from cragline.core.chat import ModelCard, Price
from cragline.core.errors import UsageError
from cragline.graph.settings import Settings
from cragline.knowledge import Knowledge
from cragline.knowledge.retriever import Retriever
from cragline.models.chat import ChatModel
from cragline.models.local import Models
from cragline.policies.calibration import JOBS
from cragline.policies.grading import Grading
from cragline.storage.calibration import load_calibration
from cragline.tools.contract import Contract
from cragline.tools.declare import declared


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


_HANDED_OVER = ("reason", "transcript", "evidence")
#: Short, since a write keeps this much of the run's time free for a hand-off.
HAND_OFF_SECONDS = 5.0


def toolbox(given: Iterable[Any], hand_off: Any, model: ModelCard | None) -> dict[str, Contract]:
    if callable(given) or isinstance(given, str):
        raise UsageError("`tools` is a list; write tools=[...], even for one.")
    listed = [declared(one, {}) for one in given]
    chosen = next((one.name for one in listed if not one.card.fallback), None)
    if chosen and (model is None or not model.calls_tools):
        raise UsageError(f"Only a chat model with tool calling can choose {chosen}; name one with model=.")
    if sum(one.card.fallback for one in listed) > 1:
        raise UsageError("An agent falls back on one web search; leave the others out.")
    if waits := next((one.name for one in listed if one.card.fallback and one.card.approval), None):
        raise UsageError(f"{waits} is a fallback, which cannot wait for approval; give it approval=False.")
    tools: dict[str, Contract] = {}
    for one in listed if hand_off is None else [*listed, _hand_off(hand_off)]:
        if tools.setdefault(one.name, one) is not one:
            raise UsageError(f"Two tools are called {one.name}; give one of them another with name=.")
    return tools


def _hand_off(source: Any) -> Contract:
    made = copy.copy(source) if isinstance(source, Contract) else declared(source, {"timeout": HAND_OFF_SECONDS})
    required = made.card.parameters.get("required")
    if isinstance(required, list) and (other := next((name for name in required if name not in _HANDED_OVER), None)):
        raise UsageError(f"`hand_off` asks for `{other}`; it can take, by name, any of: {', '.join(_HANDED_OVER)}.")
    made.card = made.card.replace(hands_off=True, effect="write", approval=False)
    return made


def calibrated(grading: Grading, knowledge: Knowledge | Retriever) -> Grading:
    stored = None if grading.calibration else load_calibration(knowledge.database)
    return grading.calibrated(stored, local_models(knowledge.models))


def local_models(models: Models) -> dict[str, str]:
    return {job: getattr(models, job).name for job in JOBS}
