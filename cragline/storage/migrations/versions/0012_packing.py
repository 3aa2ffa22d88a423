"""Compressed journals and openings, and default settings stored once. The rows that are there stay as they are."""

from alembic import op
from sqlalchemy import JSON, Column, LargeBinary, Text

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("journal", Column("packed", LargeBinary))
    op.add_column("runs", Column("packed", LargeBinary))
    op.add_column("runs", Column("defaults", Text))
    op.create_table("defaults", Column("id", Text, primary_key=True), Column("settings", JSON, nullable=False))
