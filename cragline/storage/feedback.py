"""A thumb and a comment on a run, from its own asker. They last as long as the run does."""

import time

from sqlalchemy import delete, insert, select

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import storable
from cragline.storage.database import Database
from cragline.storage.tables.feedback import feedback
from cragline.storage.tables.runs import runs

MAX_COMMENT = 4000


def give(database: Database, run_id: str, asker: Principal, *, helpful: bool | None, comment: str = "") -> None:
    """Replace the run's feedback. With no thumb and no comment, take it back."""
    if not isinstance(helpful, bool | None):
        raise UsageError(f"`helpful` is True, False or None, not {helpful!r:.40}.")
    if not isinstance(comment, str) or len(comment) > MAX_COMMENT:
        raise UsageError(f"A comment is text of at most {MAX_COMMENT:,} characters; shorten it.")
    run_id, comment = storable(run_id), storable(comment).strip()
    theirs = select(runs.c.id).filter_by(id=run_id, tenant=asker.tenant, user_id=asker.id)
    with database.write() as connection:
        # Locked, so that an erasure under way cannot leave the comment behind.
        if not connection.scalar(theirs.where(runs.c.state != "erased").with_for_update()):
            raise UsageError(f"{asker.id} has no run {run_id:.64}; only a run's own asker may give feedback on it.")
        connection.execute(delete(feedback).where(feedback.c.run_id == run_id))
        if helpful is not None or comment:
            row = {"run_id": run_id, "helpful": helpful, "comment": comment, "given_at": time.time()}
            connection.execute(insert(feedback), row)
