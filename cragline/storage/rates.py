"""Rate limits that every worker shares.

Each is a bucket that holds a minute's requests, stored as the time at which it will be full again.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, case

from cragline.core.record import digest
from cragline.storage.database import REQUEST_WAIT_SECONDS, Database, retried, upserting
from cragline.storage.tables.limits import rates

_MINUTE = 60.0
_ROUNDING = 0.001


def _counting(first: Any) -> Any:
    now, step = (bindparam(name, type_=rates.c.full_at.type) for name in ("now", "step"))
    later = case((rates.c.full_at > now, rates.c.full_at), else_=now) + step
    return first.on_conflict_do_update(index_elements=["key"], set_={"full_at": later}).returning(rates.c.full_at)


_COUNT = upserting(rates, _counting)


class Rate(NamedTuple):
    tenant: str
    #: None for the tenant as a whole.
    user: str | None
    per_minute: int


@retried
def take(database: Database, limits: Sequence[Rate]) -> dict[Rate, float]:
    """Count a request against all of `limits`, or against none: then give the one that is used up, and until when."""
    with database.write(brief=True, wait=REQUEST_WAIT_SECONDS) as connection:
        for rate in limits:
            now, step = time.time(), _MINUTE / rate.per_minute
            values = {"key": digest([rate.tenant, rate.user]), "full_at": now + step, "now": now, "step": step}
            full_at = connection.execute(_COUNT(connection), values).scalar_one()
            if full_at - _MINUTE > time.time() + _ROUNDING:
                connection.rollback()
                return {rate: full_at - _MINUTE}
    return {}
