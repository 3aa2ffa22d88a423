"""An erasure that comes between a run's reading of a document and the commit that lists it as a source."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, bindparam, insert, select

from cragline.core.record import digest
from cragline.storage.leases import Lease, LeaseLost
from cragline.storage.runs import erase_runs
from cragline.storage.tables.forgotten import forgotten
from cragline.storage.tables.runs import runs

_OF_RUN = select(forgotten.c.documents).where(forgotten.c.run_id == bindparam("run"))


class _Forgotten(Exception):
    pass


def warn_runs(connection: Connection, tenant: str, doc_ids: Collection[str], erasure: int) -> None:
    """Leave word for each run that a worker holds.

    Every write of a run locks its row. So it has committed before this returns, or it will find the word.
    """
    held = select(runs.c.id).where(runs.c.tenant == tenant, runs.c.state == "running", runs.c.leased_until > 0)
    run_ids = connection.scalars(held.order_by(runs.c.id).with_for_update()).all()
    if run_ids and doc_ids:
        word = {"erasure": erasure, "documents": [digest(doc_id) for doc_id in doc_ids]}
        connection.execute(insert(forgotten), [{"run_id": run_id, **word} for run_id in run_ids])


@contextmanager
def unless_forgotten(
    lease: Lease, transaction: Callable[[], AbstractContextManager[Connection]], doc_ids: Collection[str]
) -> Iterator[Connection]:
    """A transaction for what was made from these documents. If one is forgotten, the run is erased instead."""
    try:
        with transaction() as connection:
            erasures = connection.scalars(_OF_RUN, {"run": lease.run_id}).all() if doc_ids else []
            if any(set(map(digest, doc_ids)).intersection(hashes) for hashes in erasures):
                raise _Forgotten
            yield connection
    except _Forgotten:
        with lease.write() as connection:
            erase_runs(connection, [lease.run_id])
        raise LeaseLost(lease.run_id) from None
