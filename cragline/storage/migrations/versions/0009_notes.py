"""What annotators wrote about each chunk."""

from alembic import op
from sqlalchemy import JSON, Column

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("chunks", Column("notes", JSON(none_as_null=True)))
