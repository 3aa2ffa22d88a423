"""The ledger of writes, the approvals that they wait for, and the switch that stops them."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, Table, Text

from cragline.storage.tables import metadata

effects = Table(
    "effects",
    metadata,
    Column("key", Text, primary_key=True),
    # No foreign key: a key must outlive whatever becomes of its run.
    Column("run_id", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("arguments", JSON, nullable=False),
    Column("call", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reply", JSON(none_as_null=True)),
    Column("attempts", Integer, nullable=False),
    Column("first_sent_at", Double, nullable=False),
    Column("in_flight_until", Double, nullable=False),
    Column("settled_by", Text),
    Index("effects_by_run", "run_id"),
    Index("effects_by_call", "tenant", "user_id", "call"),
    Index("effects_by_outcome", "outcome", "first_sent_at"),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    Column("call", Text, nullable=False),
    Column("pending", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("decided_by", Text),
    Column("decided_at", Double),
    # The id of the approval, in the row of a run that joined it.
    Column("joins", Text),
    # The run through which a write was decided. Every run that shares the decision uses that run's idempotency key.
    Column("leader", Text),
    Column("reason", Text),
    Index("approvals_by_joins", "joins"),
    Index("approvals_by_call", "call"),
    Index("approvals_by_decider", "decided_by", "decided_at"),
    Index("approvals_by_run", "run_id"),
    Index("approvals_by_state", "state", "expires_at"),
)

write_stops = Table(
    "write_stops",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("stopped_by", Text, nullable=False),
    Column("stopped_at", Double, nullable=False),
)

parent_tasks = Table(
    "parent_tasks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
)
