"""What a worker gives up as work piles up: first effort, in steps, and then questions.

`pressure` is the load as a share of its limit.
"""

import math
from collections.abc import Mapping

from cragline.core.errors import Refused

#: The pressures at which it cuts the search depth, then the rerank depth, then the rewrites.
STEPS = (0.4, 0.5, 0.6)
#: The room above this is kept for tenants that are using little.
RESERVED = 0.75
#: Clients that were all told the same time would all come back at once.
_SPREAD = 3


def level(pressure: float) -> int:
    return sum(pressure >= step for step in STEPS)


def refusal(pressure: float, tenant: str, running: Mapping[str, int], chance: float) -> Refused | None:
    """`running` counts the questions under way, for each tenant that has any. `chance` is from 0 to 1."""
    if pressure < RESERVED:
        return None
    own, wait = running.get(tenant, 0), math.floor(1 + _SPREAD * chance)
    share = sum(running.values()) / (len(running) + (not own))
    if pressure < 1 and own <= share / 2:
        return None
    if own > share:
        message = "The server is busy, and this tenant has more than its share of questions under way; ask again soon."
        return Refused(message, code="tenant_busy", retry_after=wait)
    return Refused("The server is overloaded; ask again soon.", code="overloaded", retry_after=wait, status=503)
