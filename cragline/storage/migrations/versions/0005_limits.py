"""Rate limits and daily spending."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table("rates", Column("key", Text, primary_key=True), Column("full_at", Double, nullable=False))
    op.create_table(
        "spending",
        Column("tenant", Text, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("tokens", BigInteger, nullable=False),
        Column("nanodollars", BigInteger, nullable=False),
    )
    op.create_table(
        "charges",
        Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        Column("day", Integer, nullable=False),
        Column("tokens", BigInteger, nullable=False),
        Column("nanodollars", BigInteger, nullable=False),
    )
