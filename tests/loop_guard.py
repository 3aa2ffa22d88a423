"""Fails any test in which one step of an event loop computes for long enough to hold up other requests."""

import asyncio
import gc
import sys
import time
from collections import Counter
from threading import get_ident

import pytest

#: Of the loop's own CPU time, so a busy machine does not count.
LONGEST_STEP_SECONDS = 1.0


@pytest.fixture(autouse=True)
def unblocked_loop(monkeypatch):
    """Gives the steps that were too long. Importing a module and collecting garbage are not a step's own work."""
    blocking, collecting = [], Counter()
    run = asyncio.Handle._run

    def working():
        return time.thread_time() - collecting[get_ident()]

    def timed(handle):
        began, modules = working(), len(sys.modules)
        run(handle)
        seconds = working() - began
        if seconds > LONGEST_STEP_SECONDS and len(sys.modules) == modules:
            blocking.append(f"{seconds:.1f} s in {getattr(handle._callback, '__self__', handle)!r:.500}")

    def count(phase, _):
        collecting[get_ident()] += time.thread_time() * (1 if phase == "stop" else -1)

    monkeypatch.setattr(asyncio.Handle, "_run", timed)
    gc.callbacks.append(count)
    yield blocking
    gc.callbacks.remove(count)
    assert not blocking, f"The event loop was blocked: {blocking}"
