"""Calls that a run can do without, whose failure must not cost it the answer."""

from collections.abc import Awaitable
from typing import TypeVar

from cragline.core.errors import Blocked, CallError
from cragline.runtime.gate import Step
from cragline.runtime.hooks import HOOK_FAILED

T = TypeVar("T")


def is_from_a_hook(error: CallError) -> bool:
    """What a hook stops ends the run, however little the call was needed."""
    return isinstance(error, Blocked) or error.code == HOOK_FAILED


async def unless_it_fails(work: Awaitable[T]) -> T | None:
    try:
        return await work
    except CallError as error:
        if is_from_a_hook(error):
            raise
        return None


async def if_possible(step: Step, work: Awaitable[T]) -> T | None:
    """As `unless_it_fails`, and None too when the calls would take the time that is kept for the answer."""
    with step.sparing():
        return await unless_it_fails(work)
