"""Workers that approve a payment and are killed at one step of it. Each line of input starts one.

They are forked, so that the library is imported once.
"""

import json
import os
import signal
import sys

from cragline import Knowledge
from cragline.runtime import tool_calls
from cragline.runtime.run import Run
from cragline.storage import approvals, leases, ledger
from examples.support_bot.bot import SUPERVISOR, Shop, make_agent

#: The function that each step is, and whether the worker dies on its way in or out.
STEPS = {
    "decided": (approvals.ApprovalStore, "decide", "out"),
    "reserved": (ledger, "intend", "in"),
    "intended": (ledger, "intend", "out"),
    "sent": (ledger, "conclude", "in"),
    "concluded": (ledger, "conclude", "out"),
    "asked the backend": (tool_calls, "conclude", "in"),
    "reconciled": (tool_calls, "conclude", "out"),
    "recorded": (Run, "close", "in"),
}


def approve_and_die(step, folder, url, run_id, approval_id):
    owner, name, way = STEPS[step]
    real = getattr(owner, name)

    def fatal(*arguments, **options):
        if way == "out":
            real(*arguments, **options)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, fatal)
    leases.LEASE_SECONDS = 0.5
    agent = make_agent(Shop(folder, url), Knowledge(f"{folder}/store"))
    agent.resume(run_id, approval_id=approval_id, approve=True, principal=SUPERVISOR)


if __name__ == "__main__":
    for line in sys.stdin:
        if not (worker := os.fork()):
            try:
                approve_and_die(**json.loads(line))
            finally:
                os._exit(1)
        print(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]), flush=True)
