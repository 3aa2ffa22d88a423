"""Hooks: the application's functions that change or block a question, a prompt or a sentence of the answer."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from typing import Literal

from cragline.core.errors import Blocked, CallError, UsageError
from cragline.core.log import logger
from cragline.core.loop import run_sync
from cragline.core.principal import Principal
from cragline.core.record import storable
from cragline.core.screening import screening
from cragline.tools.attempt import attempt

Hook = Callable[[str, Principal], str | Awaitable[str]]
Point = Literal["question", "provider", "sentence"]

HOOK_SECONDS = 10.0
HOOK_FAILED = "hook_failed"


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """Functions that change or block text as it comes in, goes to a provider, or goes to the asker.

    Each takes a text and the asker, and returns the text to use or raises `Blocked`. It may be async. A hook that
    raises anything else, or hangs, lets nothing through.
    """

    #: The question, and any history that comes with it, before either is stored.
    question: Hook | None = None
    #: Each text on its way to a chat model, a hosted embedder or reranker, or the web search.
    provider: Hook | None = None
    #: Each checked sentence and quote, before the asker sees it.
    sentence: Hook | None = None

    def __post_init__(self) -> None:
        if wrong := next((point for point in hook_names(self) if not callable(getattr(self, point))), None):
            raise UsageError(f"The {wrong} hook is not a function; give one that takes a text and a principal.")


def hook_names(hooks: Hooks) -> dict[str, str]:
    """Return the name of each hook that is set, by its point."""
    given = {field.name: hook for field in fields(hooks) if (hook := getattr(hooks, field.name)) is not None}
    return {point: getattr(hook, "__qualname__", type(hook).__name__) for point, hook in given.items()}


async def through(hooks: Hooks, point: Point, texts: Sequence[str], principal: Principal) -> list[str]:
    """Pass each text through the hook at `point`. Raises `Blocked`, or a `CallError` if the hook fails."""
    if (hook := getattr(hooks, point)) is None:
        return list(texts)

    async def one(text: str) -> str:
        changed = await attempt(lambda: hook(text, principal), HOOK_SECONDS, TimeoutError("no reply"))
        if not isinstance(changed, str):
            raise TypeError(f"A hook returns the text to use, and this one returned {type(changed).__name__}.")
        if point != "provider" and not storable(changed).strip():
            raise Blocked
        return storable(changed)

    try:
        return [await one(text) if text.strip() else text for text in texts]
    except Blocked:
        raise
    except Exception as error:
        logger().exception("hook_failed", hook=point)
        # Its message may repeat the very text that the hook was to keep out of the store.
        raise CallError(f"The {point} hook raised {type(error).__name__}.", code=HOOK_FAILED) from error


def provider_hook(hooks: Hooks, principal: Principal) -> AbstractContextManager[None]:
    """Apply the provider hook to what a search inside this block sends to a hosted embedder or reranker."""
    if hooks.provider is None:
        return screening(list)
    return screening(lambda texts: run_sync(through(hooks, "provider", texts, principal)))
