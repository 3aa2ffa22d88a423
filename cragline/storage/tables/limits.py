"""What the limits that hold across workers have counted."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, Table, Text

from cragline.storage.tables import metadata

rates = Table(
    "rates",
    metadata,
    Column("key", Text, primary_key=True),
    Column("full_at", Double, nullable=False),
)

#: Each tenant's total for a day: what its runs have spent, and what they may still spend.
spending = Table(
    "spending",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("tokens", BigInteger, nullable=False),
    Column("nanodollars", BigInteger, nullable=False),
)

#: How much of those totals is each unfinished run's.
charges = Table(
    "charges",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("day", Integer, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("nanodollars", BigInteger, nullable=False),
)
