"""Erasures that a run may not have heard of."""

from alembic import op
from sqlalchemy import JSON, Column, ForeignKey, Integer, Text

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "forgotten",
        Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        Column("erasure", Integer, primary_key=True),
        Column("documents", JSON, nullable=False),
    )
