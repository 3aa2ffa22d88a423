"""The answer cache. Any row may be deleted at any time."""

from sqlalchemy import JSON, Column, Double, Index, Table, Text

from cragline.storage.tables import metadata
from cragline.storage.tables.catalogue import changes

answers = Table(
    "answers",
    metadata,
    # Hashes: of all that an answer depends on but these two, of how hard the run searched, and of the question.
    Column("scope", Text, primary_key=True),
    Column("asked", Text, primary_key=True),
    Column("effort", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    # The question and its stems, kept only for matching by meaning.
    Column("question", Text),
    Column("words", Text),
    Column("entry", JSON, nullable=False),
    Index("answers_by_tenant", "tenant", "expires_at"),
    Index("answers_by_age", "expires_at"),
)

#: Finds a tenant's change number in one step.
Index("changes_by_tenant", changes.c.tenant, changes.c.number)
