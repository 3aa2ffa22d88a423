"""The tools that an agent is given, checked before any question is asked."""

import copy
from collections.abc import Iterable
from typing import Any

from cragline.core.chat import ModelCard
from cragline.core.errors import UsageError
from cragline.tools.contract import Contract
from cragline.tools.declare import declared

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
