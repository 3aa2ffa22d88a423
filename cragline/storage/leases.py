"""One worker owns a run at a time."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection, Executable, bindparam, exists, select, update

from cragline.core.answer import Effect
from cragline.core.errors import Refused, StoreUnavailable
from cragline.storage.database import Database, retried
from cragline.storage.spending import Allowance
from cragline.storage.tables.runs import runs

LEASE_SECONDS = 15.0
#: How often a lease is renewed in that time.
RENEWALS = 5
#: A write waits this long for the store even after the run's deadline, since its ending must be recorded.
GRACE_SECONDS = 1.5

_OWNED = update(runs).where(runs.c.id == bindparam("run"), runs.c.epoch == bindparam("owner"))


class LeaseLost(Refused):
    """Another worker took the run over, or it was erased. This worker may write nothing more."""

    def __init__(self, run_id: str) -> None:
        message = f"Run {run_id} was taken over by another worker, or erased; ask again with the same request id."
        super().__init__(message, code="taken_over", retry_after=1, status=503)


@dataclass
class Lease:
    database: Database
    run_id: str
    epoch: int
    #: None when the run is under no daily cap.
    allowance: Allowance | None = None
    #: Until the run's deadline.
    seconds_left: Callable[[], float] = lambda: math.inf
    #: The run's writes by key, as this worker knows them. They can be told when the store cannot be read or written.
    effects: dict[str, Effect] = field(default_factory=dict)
    #: By key, the statements that record a success which the store has not taken yet.
    unsaved: dict[str, Executable] = field(default_factory=dict)
    #: Whether the store failed the latest write.
    is_failing: bool = False

    @classmethod
    @retried
    def take(
        cls, database: Database, run_id: str, allowance: Allowance | None = None, *, wait: float | None = None
    ) -> "Lease | None":
        """Take a run that is unfinished and that nobody holds, or return None."""
        with database.write(brief=True, wait=wait) as connection:
            now = time.time()
            # Nobody can renew a lease during an outage, so its owner is given time to show that it is alive.
            is_recovering = time.monotonic() < database.down_at + 2 * LEASE_SECONDS / RENEWALS
            is_free = runs.c.leased_until == 0 if is_recovering else runs.c.leased_until < now
            epoch = connection.scalar(
                update(runs)
                .where(runs.c.id == run_id, runs.c.state == "running", is_free)
                .values(epoch=runs.c.epoch + 1, leased_until=now + LEASE_SECONDS)
                .returning(runs.c.epoch)
            )
            if epoch and allowance:
                allowance.reserve(connection)
        return None if epoch is None else cls(database, run_id, epoch, allowance)

    @contextmanager
    def write(self, **changes: object) -> Iterator[Connection]:
        """A transaction that commits only while this epoch owns the run. It renews the lease.

        A stalled worker is not a dead one: it may wake at any time, so the check is part of each write.
        """
        wait = max(self.seconds_left(), 0) + GRACE_SECONDS
        with self.telling_effects(), self.database.write(brief=True, wait=wait) as connection:
            values = {"run": self.run_id, "owner": self.epoch, "leased_until": time.time() + LEASE_SECONDS, **changes}
            if not connection.execute(_OWNED, values).rowcount:
                raise LeaseLost(self.run_id)
            yield connection
        self.is_failing = False

    @contextmanager
    def telling_effects(self) -> Iterator[None]:
        """A failure of the store must not read as if the run's writes had failed."""
        try:
            yield
        except StoreUnavailable as error:
            self.is_failing, error.effects = True, tuple(self.effects.values())
            raise

    @retried
    def renew(self) -> None:
        with self.write():
            pass

    @contextmanager
    def last_write(self, **changes: object) -> Iterator[Connection]:
        """Like `write`, and gives the run up. The epoch moves on, so a late renewal cannot take it back."""
        with self.write(leased_until=0.0, epoch=self.epoch + 1, **changes) as connection:
            yield connection

    @retried
    def was_given_up(self) -> bool:
        """Whether a `last_write` has committed. If the connection broke just then, nothing else can tell."""
        left = runs.c.epoch == self.epoch + 1, runs.c.leased_until == 0, runs.c.state != "erased"
        with self.database.read() as connection:
            return bool(connection.scalar(select(exists().where(runs.c.id == self.run_id, *left))))
