import asyncio
import time

from tests import loop_guard


def test_a_step_that_computes_is_caught_and_one_that_waits_for_a_thread_is_not(unblocked_loop, monkeypatch):
    def compute():
        until = time.thread_time() + 0.2
        while time.thread_time() < until:
            pass

    async def both():
        await asyncio.to_thread(compute)
        await asyncio.sleep(0)
        compute()

    monkeypatch.setattr(loop_guard, "LONGEST_STEP_SECONDS", 0.1)
    asyncio.run(both())

    assert len(unblocked_loop) == 1
    unblocked_loop.clear()
