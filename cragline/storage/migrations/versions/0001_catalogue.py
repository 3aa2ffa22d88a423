"""The catalogue."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    catalogue = op.create_table(
        "catalogue",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("change", sa.BigInteger, nullable=False),
        sa.Column("erased", sa.BigInteger, nullable=False),
        sa.Column("live", sa.JSON),
        sa.Column("pending", sa.JSON),
        sa.Column("settings", sa.JSON, nullable=False),
    )
    op.bulk_insert(catalogue, [{"id": 1, "change": 0, "erased": 0, "settings": {}}])
    op.create_table(
        "documents",
        sa.Column("key", serial, primary_key=True),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("chunking", sa.Text, nullable=False),
        sa.Column("updated", sa.Double, nullable=False),
        sa.Column("access", sa.JSON, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("uri", sa.Text),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("regions", sa.JSON, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.UniqueConstraint("tenant", "id", name="documents_by_id"),
        sa.Index("documents_by_source", "tenant", "source"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "chunks",
        sa.Column("id", serial, primary_key=True),
        sa.Column("document", sa.BigInteger, sa.ForeignKey("documents.key", ondelete="CASCADE"), nullable=False),
        sa.Column("generation", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("english", sa.Boolean, nullable=False),
        sa.Column("region", sa.JSON, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Index("chunks_by_document", "document", "generation", "position"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "changes",
        sa.Column("document", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Index("changes_by_number", "number", unique=True),
    )
    op.create_table(
        "stamps",
        sa.Column("tenant", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("stamp", sa.Text, nullable=False),
    )
    op.create_table(
        "path_access",
        sa.Column("tenant", sa.Text, primary_key=True),
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("access", sa.JSON, nullable=False),
    )
