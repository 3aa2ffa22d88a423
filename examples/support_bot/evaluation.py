"""The bot as a suite plays it, with a payment service of its own in every trial.

cragline eval examples/support_bot/scenarios.yaml --agent examples.support_bot.evaluation:stage --allow-writes
"""

import atexit
import json
import tempfile
import threading
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import httpx

from examples.support_bot.bot import Shop, make_agent, policies
from examples.support_bot.payments import Service

_kept = ExitStack()
atexit.register(_kept.close)
_making = threading.Lock()


class Rehearsal(Shop):
    """A shop whose payment service runs in this process."""

    def __init__(self):
        super().__init__(_folder(), "http://payments.test")
        self.client = httpx.Client(base_url="http://payments.test", transport=httpx.MockTransport(self._serve))
        self.reset()

    def reset(self):
        self.service, self.tickets = Service(), []

    def state(self):
        paid = [f"{one['kind']} {one['order_id']} ${one['amount']:g}" for one in self.service.payments]
        return {"paid": paid, "tickets": len(self.tickets)}

    def _serve(self, request):
        key = request.headers.get("Idempotency-Key")
        status, body = self.service.handle(request.url.path.strip("/"), json.loads(request.content), key)
        return httpx.Response(status, text=json.dumps(body))


def staging(**options):
    """A thread plays one trial at a time, so each thread has a shop and an agent."""
    mine = threading.local()

    def stage():
        if not hasattr(mine, "agent"):
            with _making:
                mine.shop = Rehearsal()
                mine.agent = make_agent(mine.shop, knowledge(), **options)
        mine.shop.reset()
        return mine.agent, mine.shop.state

    return stage


stage = staging()


@cache
def knowledge():
    return _kept.enter_context(policies(_folder()))


def _folder():
    return Path(_kept.enter_context(tempfile.TemporaryDirectory()))
