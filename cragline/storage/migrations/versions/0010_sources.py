"""Named sources with their rules, fingerprints of text, the catalogue's history, and bulky metadata.

No document's readers change.
"""

import os
import uuid
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa
from alembic import op

from cragline.core.metadata import PASSAGE_METADATA_BYTES, split_metadata
from cragline.core.record import digest

revision = "0010"
down_revision = "0009"

_FILE = "file:"
_documents = sa.table(
    "documents",
    *map(sa.column, ["key", "tenant", "id", "source", "uri"]),
    sa.column("access", sa.JSON),
    sa.column("metadata", sa.JSON),
    sa.column("bulky_metadata", sa.JSON),
)
_path_access = sa.table("path_access", sa.column("tenant"), sa.column("path"), sa.column("access", sa.JSON))


def upgrade() -> None:
    sources = op.create_table(
        "sources",
        sa.Column("tenant", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("root", sa.Text, nullable=False),
        sa.Column("is_named", sa.Boolean, nullable=False),
        sa.Column("addresses", sa.JSON, nullable=False),
        sa.Column("rules", sa.JSON, nullable=False),
    )
    op.create_table(
        "fingerprints",
        sa.Column(
            "document",
            sa.BigInteger,
            sa.ForeignKey("documents.key", ondelete="CASCADE"),
            primary_key=True,
            autoincrement=False,
        ),
        sa.Column("hashes", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "former_texts",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("doc_id", sa.Text),
        sa.Column("access", sa.JSON, nullable=False),
        sa.Column("file_hash", sa.Text),
        sa.Column("noted_at", sa.Double, nullable=False),
        sa.Column("hashes", sa.LargeBinary, nullable=False),
        sa.Index("former_texts_by_source", "tenant", "source"),
    )
    op.add_column("documents", sa.Column("bulky_metadata", sa.JSON))
    _begin_history()
    _set_bulky_metadata_aside()
    tenants = op.get_bind().scalars(sa.select(_documents.c.tenant).distinct()).all()
    op.bulk_insert(sources, [source for tenant in tenants for source in _sources(tenant)])


def _begin_history() -> None:
    """A Qdrant collection of 0.1 has no mark. The empty one lets it go on from where it is."""
    history = op.create_table(
        "history",
        sa.Column("mark", sa.Text, primary_key=True),
        sa.Column("change", sa.BigInteger, nullable=False),
        sa.Index("history_by_change", "change"),
    )
    mark, change = uuid.uuid4().hex, op.get_bind().scalar(sa.text("SELECT change FROM catalogue"))
    op.add_column("catalogue", sa.Column("mark", sa.Text))
    op.execute(sa.text("UPDATE catalogue SET mark = :mark").bindparams(mark=mark))
    if change:
        op.bulk_insert(history, [{"mark": known, "change": change} for known in ("", mark)])


def _set_bulky_metadata_aside() -> None:
    connection = op.get_bind()
    is_long = sa.func.length(sa.cast(_documents.c.metadata, sa.Text)) > PASSAGE_METADATA_BYTES
    for key in connection.scalars(sa.select(_documents.c.key).where(is_long)).all():
        this = _documents.c.key == key
        brief, bulky = split_metadata(connection.execute(sa.select(_documents.c.metadata).where(this)).scalar_one())
        connection.execute(_documents.update().where(this).values(metadata=brief, bulky_metadata=bulky))


def _sources(tenant: str) -> list[dict[str, Any]]:
    """The folders that were ingested, as the files' ids tell them, each with the rules under it."""
    connection = op.get_bind()
    are_files = _documents.c.tenant == tenant, _documents.c.source.startswith(_FILE)
    links: defaultdict[PurePosixPath, set[str]] = defaultdict(set)
    files = set()
    for row in connection.execute(sa.select(*_documents.c["id", "source", "uri"]).where(*are_files)):
        file = PurePosixPath(row.source.removeprefix(_FILE))
        depth = max(row.id.count("/"), 1) if row.source.endswith(f"/{row.id}") else 1
        root = file.parents[min(depth, len(file.parents)) - 1]
        links[root].update(_link_to(root, file, row.uri or ""))
        files.add(file)
    rules = _rules(tenant, files)
    _drop_rules_that_moved_in(tenant, rules, files)
    folders = links.keys() | (rules.keys() - files)
    roots = {folder for folder in folders if not _is_part_of_another(folder, folders, links)}
    found: dict[PurePosixPath, dict[str, Any]] = {}
    names: set[str] = set()
    for root in sorted(roots):
        name = root.name if root.name and root.name not in names else str(root)
        names.add(name)
        addresses = sorted(links[root] | _from_store(root))
        place = _FILE + str(root).rstrip("/")
        found[root] = {"tenant": tenant, "name": name, "root": place, "is_named": False, "addresses": addresses}
        found[root]["rules"] = {}
    for path, access in rules.items():
        root = next(folder for folder in (path, *path.parents) if folder in roots)
        found[root]["rules"][str(path.relative_to(root))] = {"roles": access["roles"], "users": access["users"]}
    return list(found.values())


def _is_part_of_another(
    folder: PurePosixPath, folders: set[PurePosixPath], links: defaultdict[PurePosixPath, set[str]]
) -> bool:
    """Whether every way to it leads through another of the folders."""
    outer = folders.intersection(folder.parents)
    through = {f"{link}/{folder.relative_to(above)}" for above in outer for link in links[above]}
    return bool(outer) and links[folder] <= through


def _rules(tenant: str, files: set[PurePosixPath]) -> dict[PurePosixPath, dict[str, Any]]:
    """0.1 kept only a hash of each rule's path. A rule with no stored file under it stays in that table."""
    connection, mine = op.get_bind(), _path_access.c.tenant == tenant
    hashed = {row.path: row.access for row in connection.execute(sa.select(_path_access).where(mine))}
    rules = {}
    for path in {path for file in files for path in (file, *file.parents)} if hashed else ():
        if (key := digest(_FILE + str(path).rstrip("/"))) in hashed:
            rules[path] = hashed[key]
            connection.execute(_path_access.delete().where(mine, _path_access.c.path == key))
    return rules


def _drop_rules_that_moved_in(
    tenant: str, rules: dict[PurePosixPath, dict[str, Any]], files: set[PurePosixPath]
) -> None:
    """0.1 gave a file that moved from `co` into `co/hr` a rule with the readers of `co`, marked as inherited.

    Its document is held back instead, so that the next ingestion closes it, and the readers of `co/hr` can be given.
    """
    for file in [path for path, access in rules.items() if path in files and access.get("inherited")]:
        nearest, *outer = [folder for folder in file.parents if folder in rules] or [file]
        if any(_readers(rules[folder]) == _readers(rules[file]) for folder in outer):
            del rules[file]
            held = {"held": {"levels": len(file.relative_to(nearest).parts)}}
            its = _documents.c.tenant == tenant, _documents.c.source == f"{_FILE}{file}"
            for row in op.get_bind().execute(sa.select(*_documents.c["key", "access"]).where(*its)).all():
                if row.access.get("inherited"):
                    op.execute(_documents.update().where(_documents.c.key == row.key).values(access=row.access | held))


def _readers(access: dict[str, Any]) -> tuple[list[str], list[str]]:
    return access["roles"], access["users"]


def _link_to(root: PurePosixPath, file: PurePosixPath, uri: str) -> set[str]:
    """A file's URI has its path as it was typed, which may lead through a link such as `current`."""
    typed, below = unquote(urlsplit(uri).path) if uri.startswith(_FILE) else "", f"/{file.relative_to(root)}"
    return {os.path.normpath(typed.removesuffix(below))} - {str(root)} if typed.endswith(below) else set()


def _from_store(root: PurePosixPath) -> set[str]:
    url = op.get_bind().engine.url
    if url.get_backend_name() != "sqlite":
        return set()
    store = Path(str(url.database)).parent.resolve()
    return {Path(os.path.relpath(root, store)).as_posix()} if Path(root).anchor == store.anchor else set()
