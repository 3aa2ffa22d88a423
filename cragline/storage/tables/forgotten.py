"""Erasures that a run may not have heard of."""

from sqlalchemy import JSON, Column, ForeignKey, Integer, Table, Text

from cragline.storage.tables import metadata

#: One row for each erasure and each run that a worker held at the time.
forgotten = Table(
    "forgotten",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("erasure", Integer, primary_key=True),
    # Hashes, since an id may hold the very name that was to be erased.
    Column("documents", JSON, nullable=False),
)
