"""cragline ingest"""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cragline.cli import options
from cragline.cli.output import err, out, plain, print_json, progress_bar

MOST_OMISSIONS = 50


def command(
    paths: Annotated[list[Path], Argument(help='Files, folders, or JSON Lines of {"_id", "title", "text"}.')],
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    roles: Annotated[str | None, Option(help="Roles that may read them, separated by commas.")] = None,
    users: Annotated[str | None, Option(help="Users who may read them, separated by commas.")] = None,
    prune: Annotated[bool, Option("--prune", help="Remove documents under these paths that are gone.")] = False,
    chunking: options.Chunking = None,
    multilingual: options.Multilingual = False,
    embedder: Annotated[str | None, Option(help="For a new store: the embedding model's name or folder.")] = None,
    qdrant: Annotated[str | None, Option(help="A Qdrant server's URL, in place of the embedded index.")] = None,
    json: options.Json = False,
) -> None:
    """Take in documents. Unchanged ones cost nothing; the exit status is 1 if any could not be read."""
    from cragline.knowledge import Knowledge
    from cragline.knowledge.readers import walk

    next(walk(paths), None)  # a missing path must not leave an empty store behind
    with (
        Knowledge(store, qdrant=qdrant, embedder=embedder, multilingual=multilingual) as knowledge,
        progress_bar("Ingesting") as progress,
    ):
        report = knowledge.ingest(
            paths,
            tenant=tenant,
            roles=None if roles is None else options.split(roles),
            users=None if users is None else options.split(users),
            prune=prune,
            chunking=chunking,
            progress=progress,
        )
    for sentence in report.omissions[:MOST_OMISSIONS]:
        err.print(plain(f"cragline: {sentence}"))
    if len(report.omissions) > MOST_OMISSIONS:
        err.print(f"cragline: {len(report.omissions) - MOST_OMISSIONS:,} more things were left out; --json lists all.")
    for failure in report.failures:
        err.print(plain(f"cragline: {failure}"))
    if json:
        print_json(dataclasses.asdict(report))
    else:
        out.print(
            f"Documents: {report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged, "
            f"{report.removed:,} removed, {len(report.failures):,} failed. Chunks embedded: {report.embedded:,}."
        )
        if report.skipped:
            out.print(f"Files that are no documents, such as logos: {report.skipped:,} skipped.")
    raise typer.Exit(1 if report.failures else 0)
