"""Runs, their journals, and the documents that each was made from."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text, UniqueConstraint

from cragline.storage.tables import metadata

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("request_id", Text),
    Column("thread_id", Text),
    Column("turn", Integer),
    Column("state", Text, nullable=False),
    Column("opening", JSON, nullable=False),
    # The bulky fields of the opening, compressed, and the id of the settings that it shares. Release 0.1 has neither.
    Column("packed", LargeBinary),
    Column("defaults", Text),
    Column("answer", JSON(none_as_null=True)),
    Column("started_at", Double, nullable=False),
    Column("epoch", Integer, nullable=False),
    Column("leased_until", Double, nullable=False),
    UniqueConstraint("tenant", "user_id", "request_id", name="runs_request"),
    UniqueConstraint("tenant", "user_id", "thread_id", "turn", name="runs_turn"),
    Index("runs_by_time", "tenant", "started_at"),
    Index("runs_by_state", "state"),
)

#: Settings that runs left at their release's defaults. They hold nothing of any application or asker.
defaults = Table(
    "defaults",
    metadata,
    Column("id", Text, primary_key=True),
    Column("settings", JSON, nullable=False),
)

journal = Table(
    "journal",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    # Where there is a `packed`, that is the entry, and this holds only its `kind`.
    Column("entry", JSON, nullable=False),
    Column("packed", LargeBinary),
)

run_sources = Table(
    "run_sources",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("doc_id", Text, primary_key=True),
    Index("run_sources_by_document", "doc_id"),
)
