"""The catalogue: what was ingested, who may read it, and in which order it changed."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from cragline.storage.tables import metadata

#: SQLite only numbers rows by itself when the type is spelt INTEGER.
_Serial = BigInteger().with_variant(Integer(), "sqlite")

#: One row. Writers lock it, so change numbers commit in order; a sequence's would not, and a follower would skip one.
catalogue = Table(
    "catalogue",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("change", BigInteger, nullable=False),
    # Counts erasures. A replica begun before the last one may hold traces of what was erased, and is rebuilt.
    Column("erased", BigInteger, nullable=False),
    # The generation of chunks that is searched, and the one that a reindex is building.
    Column("live", JSON(none_as_null=True)),
    Column("pending", JSON(none_as_null=True)),
    Column("settings", JSON, nullable=False),
    # The latest in `history`.
    Column("mark", Text),
)

#: A random mark for each recent transaction that changed documents. A restored catalogue gives the same change numbers
#: out again, so an index knows by its mark whether it followed this history or a lost one.
history = Table(
    "history",
    metadata,
    Column("mark", Text, primary_key=True),
    Column("change", BigInteger, nullable=False),
    Index("history_by_change", "change"),
)

documents = Table(
    "documents",
    metadata,
    Column("key", _Serial, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("digest", Text, nullable=False),
    Column("chunking", Text, nullable=False),
    Column("updated", Double, nullable=False),
    Column("access", JSON, nullable=False),
    Column("title", Text, nullable=False),
    Column("uri", Text),
    Column("metadata", JSON, nullable=False),
    # The large columns come last, so that SQLite reaches the others without reading through them.
    Column("regions", JSON, nullable=False),
    Column("text", Text, nullable=False),
    # The fields of its metadata that are too large to go with every passage.
    Column("bulky_metadata", JSON(none_as_null=True)),
    UniqueConstraint("tenant", "id", name="documents_by_id"),
    Index("documents_by_source", "tenant", "source"),
    sqlite_autoincrement=True,
)

#: Ids are never reused, so that a stale index cannot point at another document's text.
chunks = Table(
    "chunks",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("document", BigInteger, ForeignKey("documents.key", ondelete="CASCADE"), nullable=False),
    Column("generation", Text, nullable=False),
    Column("position", Integer, nullable=False),
    # Of the text that was embedded: a chunk that survives an edit keeps its vector.
    Column("digest", Text, nullable=False),
    Column("english", Boolean, nullable=False),
    Column("region", JSON, nullable=False),
    Column("text", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),
    # What annotators wrote. It is indexed with the text, and never quoted.
    Column("notes", JSON(none_as_null=True)),
    Index("chunks_by_document", "document", "generation", "position"),
    sqlite_autoincrement=True,
)

#: The change log. It keeps each document's last change only, deletions included, so edits do not grow it.
changes = Table(
    "changes",
    metadata,
    Column("document", BigInteger, primary_key=True, autoincrement=False),
    Column("number", BigInteger, nullable=False),
    Column("tenant", Text, nullable=False),
    Index("changes_by_number", "number", unique=True),
)

#: Files whose documents are all stored, with a stamp of the bytes that they were read from.
stamps = Table(
    "stamps",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("stamp", Text, nullable=False),
)

#: A folder that files are ingested from, with its rules by relative path.
sources = Table(
    "sources",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("root", Text, nullable=False),
    Column("is_named", Boolean, nullable=False),
    # Other ways to the root: through links, and from the store's folder.
    Column("addresses", JSON, nullable=False),
    Column("rules", JSON, nullable=False),
)

#: A sample of the hashes of a document's phrases. It is a cache, filled when texts are first compared.
fingerprints = Table(
    "fingerprints",
    metadata,
    Column("document", BigInteger, ForeignKey("documents.key", ondelete="CASCADE"), primary_key=True),
    Column("hashes", LargeBinary, nullable=False),
)

#: Restricted text that is in no document: removed, replaced, or seen in a file that has not been read yet.
former_texts = Table(
    "former_texts",
    metadata,
    Column("tenant", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("doc_id", Text),
    Column("access", JSON, nullable=False),
    Column("file_hash", Text),
    Column("noted_at", Double, nullable=False),
    Column("hashes", LargeBinary, nullable=False),
    Index("former_texts_by_source", "tenant", "source"),
)

#: Rules whose path the store knows only by its hash: a forgotten file's, and those of 0.1 with no file under them.
path_access = Table(
    "path_access",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("access", JSON, nullable=False),
)
