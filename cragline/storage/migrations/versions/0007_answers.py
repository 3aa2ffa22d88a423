"""The answer cache."""

from alembic import op
from sqlalchemy import JSON, Column, Double, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "answers",
        Column("scope", Text, primary_key=True),
        Column("asked", Text, primary_key=True),
        Column("effort", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("expires_at", Double, nullable=False),
        Column("question", Text),
        Column("words", Text),
        Column("entry", JSON, nullable=False),
    )
    op.create_index("answers_by_tenant", "answers", ["tenant", "expires_at"])
    op.create_index("answers_by_age", "answers", ["expires_at"])
    op.create_index("changes_by_tenant", "changes", ["tenant", "number"])
