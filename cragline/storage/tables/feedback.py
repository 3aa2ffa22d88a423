"""What askers thought of their answers."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Table, Text

from cragline.storage.tables import metadata

feedback = Table(
    "feedback",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("helpful", Boolean),
    Column("comment", Text, nullable=False),
    Column("given_at", Double, nullable=False),
)
