"""Runs and their journals."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Text, UniqueConstraint

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "runs",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("user_id", Text, nullable=False),
        Column("request_id", Text),
        Column("thread_id", Text),
        Column("turn", Integer),
        Column("state", Text, nullable=False),
        Column("opening", JSON, nullable=False),
        Column("answer", JSON),
        Column("started_at", Double, nullable=False),
        Column("epoch", Integer, nullable=False),
        Column("leased_until", Double, nullable=False),
        UniqueConstraint("tenant", "user_id", "request_id", name="runs_request"),
        UniqueConstraint("tenant", "user_id", "thread_id", "turn", name="runs_turn"),
    )
    op.create_index("runs_by_time", "runs", ["tenant", "started_at"])
    op.create_table(
        "journal",
        Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("entry", JSON, nullable=False),
    )
    op.create_table(
        "run_sources",
        Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        Column("doc_id", Text, primary_key=True),
    )
    op.create_index("run_sources_by_document", "run_sources", ["doc_id"])
