"""cragline ingest"""

import dataclasses
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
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
    source: Annotated[
        str | None, Option(help="A name for the folder, under which it keeps its rules if it moves.")
    ] = None,
    widen: Annotated[bool, Option("--widen", help="Let existing text gain the readers that the rules give.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Change nothing, and list what would gain readers.")] = False,
    chunking: options.Chunking = None,
    multilingual: options.Multilingual = False,
    embedder: Annotated[str | None, Option(help="For a new store: the embedding model's name or folder.")] = None,
    qdrant: Annotated[str | None, Option(help="A Qdrant server's URL, in place of the embedded index.")] = None,
    json: options.Json = False,
) -> None:
    """Take in documents. Unchanged ones cost nothing; the exit status is 1 if any was unreadable or held back."""
    from cragline.knowledge import Knowledge
    from cragline.knowledge.readers import walk

    next(walk(paths), None)  # a missing path must not leave an empty store behind
    is_new = "://" not in store and not Path(store).expanduser().exists()
    with (
        TemporaryDirectory() if dry_run and is_new else nullcontext(store) as location,
        Knowledge(location, qdrant=qdrant, embedder=embedder, multilingual=multilingual) as knowledge,
        progress_bar("Ingesting") as progress,
    ):
        report = knowledge.ingest(
            paths,
            tenant=tenant,
            roles=None if roles is None else options.split(roles),
            users=None if users is None else options.split(users),
            prune=prune,
            source=source,
            widen=widen,
            dry_run=dry_run,
            chunking=chunking,
            progress=progress,
        )
    for sentence in report.omissions[:MOST_OMISSIONS]:
        err.print(plain(f"cragline: {sentence}"))
    if len(report.omissions) > MOST_OMISSIONS:
        err.print(f"cragline: {len(report.omissions) - MOST_OMISSIONS:,} more things were left out; --json lists all.")
    for failure in report.failures:
        err.print(plain(f"cragline: {failure}"))
    for sentence in report.held:
        err.print(plain(f"cragline: Held back: {sentence}"))
    if report.held:
        err.print(
            "cragline: To open these as the rules say, add --widen. To keep them closed, move them or give them a rule."
        )
    if json:
        print_json(dataclasses.asdict(report))
    else:
        for sentence in report.widened:
            out.print(plain(f"{'Would widen' if dry_run else 'Widened'} {sentence}"))
        if dry_run:
            out.print("This was a dry run, and changed nothing.")
        out.print(
            f"Documents: {report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged, "
            f"{report.removed:,} removed, {len(report.failures):,} failed. Chunks embedded: {report.embedded:,}."
        )
        if report.skipped:
            out.print(f"Files that are no documents, such as logos: {report.skipped:,} skipped.")
    raise typer.Exit(1 if report.failures or report.held else 0)
