"""The ledger, approvals, the stop switch, and the runs that parent graphs' tasks began."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "effects",
        Column("key", Text, primary_key=True),
        Column("run_id", Text, nullable=False),
        Column("tenant", Text, nullable=False),
        Column("user_id", Text, nullable=False),
        Column("tool", Text, nullable=False),
        Column("arguments", JSON, nullable=False),
        Column("call", Text, nullable=False),
        Column("outcome", Text, nullable=False),
        Column("reply", JSON),
        Column("attempts", Integer, nullable=False),
        Column("first_sent_at", Double, nullable=False),
        Column("in_flight_until", Double, nullable=False),
        Column("settled_by", Text),
    )
    op.create_index("effects_by_run", "effects", ["run_id"])
    op.create_index("effects_by_call", "effects", ["tenant", "user_id", "call"])
    op.create_index("effects_by_outcome", "effects", ["outcome", "first_sent_at"])
    op.create_table(
        "approvals",
        Column("id", Text, primary_key=True),
        Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
        Column("call", Text, nullable=False),
        Column("pending", JSON, nullable=False),
        Column("state", Text, nullable=False),
        Column("expires_at", Double, nullable=False),
        Column("decided_by", Text),
        Column("decided_at", Double),
    )
    op.create_index("approvals_by_run", "approvals", ["run_id"])
    op.create_index("approvals_by_state", "approvals", ["state", "expires_at"])
    op.create_table(
        "write_stops",
        Column("tenant", Text, primary_key=True),
        Column("stopped_by", Text, nullable=False),
        Column("stopped_at", Double, nullable=False),
    )
    op.create_table(
        "parent_tasks",
        Column("id", Text, primary_key=True),
        Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    )
    op.create_index("runs_by_state", "runs", ["state"])
