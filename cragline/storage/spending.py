"""Daily caps. A run's worst case is reserved in the transaction that leases it, and settled in the one that ends it.

So no crash can come between the two and refund anything. Money is kept in whole billionths of a dollar.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from cragline.core.budget import Cap, Spend
from cragline.core.errors import Refused
from cragline.core.record import digest
from cragline.storage.database import upserting
from cragline.storage.journals import entries_of
from cragline.storage.tables.limits import charges, spending
from cragline.storage.tables.runs import runs

_DAY = 86_400
_NANO = 1e9
#: When only the reservations of runs under way stand in the way.
_SOON = 5


class Amount(NamedTuple):
    tokens: int = 0
    nanodollars: int = 0

    @classmethod
    def of(cls, spend: Spend) -> "Amount":
        return cls(spend.tokens + spend.margin_tokens, round((spend.cost_usd + spend.margin_usd) * _NANO))

    def less(self, other: "Amount") -> "Amount":
        return Amount(self.tokens - other.tokens, self.nanodollars - other.nanodollars)

    def exceeds(self, cap: Cap) -> bool:
        too_many = cap.tokens is not None and self.tokens > cap.tokens
        return too_many or (cap.cost_usd is not None and self.nanodollars > round(cap.cost_usd * _NANO))


def _adding(first: Any) -> Any:
    sums = {name: spending.c[name] + first.excluded[name] for name in Amount._fields}
    added = first.on_conflict_do_update(index_elements=["tenant", "day"], set_=sums)
    return added.returning(*spending.c[Amount._fields])


_ADD = upserting(spending, _adding)
_CHARGED = select(charges).where(charges.c.run_id == bindparam("run"))
_UNCHARGE = delete(charges).where(charges.c.run_id == bindparam("run"))


@dataclass(frozen=True)
class Allowance:
    """One run's part in its tenant's day."""

    run_id: str
    tenant: str
    cap: Cap
    worst: Spend

    def reserve(self, connection: Connection) -> None:
        """Raises `Refused` unless today has room for as much of the worst case as is not yet charged."""
        _, charged = self._charged(connection)
        worst, day = Amount(*map(max, Amount.of(self.worst), charged)), today()
        if worst == charged:
            return
        self._charge(connection, day, worst)
        if (total := self._add(connection, day, worst.less(charged))).exceeds(self.cap):
            raise self._refusal(connection, total, day)

    def settle(self, connection: Connection, spent: Spend, *, for_good: bool) -> None:
        """Give back what cannot have been spent."""
        day, charged = self._charged(connection)
        self._charge(connection, day, None if for_good else Amount.of(spent))
        self._add(connection, day, Amount.of(spent).less(charged))

    def _charged(self, connection: Connection) -> tuple[int, Amount]:
        row = connection.execute(_CHARGED, {"run": self.run_id}).first()
        return (row.day, Amount(row.tokens, row.nanodollars)) if row else (today(), Amount())

    def _charge(self, connection: Connection, day: int, amount: Amount | None) -> None:
        connection.execute(_UNCHARGE, {"run": self.run_id})
        if amount:
            connection.execute(insert(charges), {"run_id": self.run_id, "day": day, **amount._asdict()})

    def _add(self, connection: Connection, day: int, more: Amount) -> Amount:
        """Last in its transaction, since all of the tenant's runs wait for this row."""
        added = connection.execute(_ADD(connection), {"tenant": self.tenant, "day": day, **more._asdict()})
        return Amount(*added.one())

    def _refusal(self, connection: Connection, total: Amount, day: int) -> Refused:
        others = runs.c.tenant == self.tenant, runs.c.id != self.run_id, runs.c.leased_until > 0, charges.c.day == day
        sums = (func.coalesce(func.sum(column), 0) for column in charges.c[Amount._fields])
        held = connection.execute(select(*sums).select_from(charges.join(runs)).where(*others)).one()
        if total.less(Amount(*map(int, held))).exceeds(self.cap):
            message, wait = "too little is left today; ask after midnight UTC", (day + 1) * _DAY - time.time()
        else:
            message, wait = "what is left is reserved for questions under way; ask again soon", _SOON
        return Refused(f"This tenant's daily spending is capped, and {message}.", code="daily_cap", retry_after=wait)


def settle_erased(connection: Connection, run_ids: Collection[str]) -> None:
    """Give back what these runs had reserved and not spent. Call it with their rows locked and their journals whole.

    A paid call is in the journal before it starts, so one in flight counts as its worst case.
    """
    reserving = select(runs.c.id, runs.c.tenant).join(charges).where(runs.c.id.in_(run_ids))
    for run in connection.execute(reserving.order_by(runs.c.tenant)).all():
        entries = entries_of(connection, run.id)
        latest = {digest(entry["place"]): entry["spend"] for entry in entries if "spend" in entry}
        spent = sum(map(Spend.model_validate, latest.values()), Spend())
        Allowance(run.id, run.tenant, Cap(), Spend()).settle(connection, spent, for_good=True)


def today() -> int:
    """Days since 1970, in UTC."""
    return int(time.time() // _DAY)
