"""One worker owns a run at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, update

from cragline.core.errors import CraglineError
from cragline.storage.database import Database
from cragline.storage.tables.runs import runs

LEASE_SECONDS = 15.0


class LeaseLost(CraglineError):
    """Another worker took the run over, or it was erased. This worker may write nothing more."""


@dataclass(frozen=True)
class Lease:
    database: Database
    run_id: str
    epoch: int

    @classmethod
    def take(cls, database: Database, run_id: str) -> "Lease | None":
        """Take a run that is unfinished and that nobody holds, or return None."""
        now = time.time()
        with database.write() as connection:
            epoch = connection.scalar(
                update(runs)
                .where(runs.c.id == run_id, runs.c.state == "running", runs.c.leased_until < now)
                .values(epoch=runs.c.epoch + 1, leased_until=now + LEASE_SECONDS)
                .returning(runs.c.epoch)
            )
        return None if epoch is None else cls(database, run_id, epoch)

    @contextmanager
    def write(self, **changes: object) -> Iterator[Connection]:
        """A transaction that commits only while this epoch owns the run. It renews the lease.

        A stalled worker is not a dead one: it may wake at any time, so the check is part of each write.
        """
        with self.database.write() as connection:
            owned = update(runs).where(runs.c.id == self.run_id, runs.c.epoch == self.epoch)
            if not connection.execute(owned.values({"leased_until": time.time() + LEASE_SECONDS, **changes})).rowcount:
                raise LeaseLost(f"Run {self.run_id} was taken over by another worker, or erased.")
            yield connection

    def renew(self) -> None:
        with self.write():
            pass

    @contextmanager
    def last_write(self, **changes: object) -> Iterator[Connection]:
        """Like `write`, and gives the run up. The epoch moves on, so a late renewal cannot take it back."""
        with self.write(leased_until=0.0, epoch=self.epoch + 1, **changes) as connection:
            yield connection
