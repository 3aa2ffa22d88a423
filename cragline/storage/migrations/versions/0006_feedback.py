"""Feedback on runs."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "feedback",
        Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        Column("helpful", Boolean),
        Column("comment", Text, nullable=False),
        Column("given_at", Double, nullable=False),
    )
