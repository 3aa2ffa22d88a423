"""API keys."""

from alembic import op
from sqlalchemy import JSON, Column, Double, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "api_keys",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        Column("tenant", Text, nullable=False),
        Column("user_id", Text, nullable=False),
        Column("roles", JSON, nullable=False),
        Column("scopes", JSON, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("ends_at", Double),
    )
