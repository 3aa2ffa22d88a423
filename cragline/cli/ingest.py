"""cragline ingest"""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cragline.cli import options
from cragline.cli.output import err, out, plain, print_json

Chunking = Annotated[str | None, Option(help="structure (the default), recursive, fixed, semantic or code.")]
Multilingual = Annotated[bool, Option("--multilingual", help="Use models that read many languages.")]


def command(
    paths: Annotated[list[Path], Argument(help='Files, folders, or JSON Lines of {"_id", "title", "text"}.')],
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    roles: Annotated[str | None, Option(help="Roles that may read them, separated by commas.")] = None,
    users: Annotated[str | None, Option(help="Users who may read them, separated by commas.")] = None,
    prune: Annotated[bool, Option("--prune", help="Remove documents under these paths that are gone.")] = False,
    chunking: Chunking = None,
    multilingual: Multilingual = False,
    embedder: Annotated[str | None, Option(help="For a new store: the embedding model's name or folder.")] = None,
    qdrant: Annotated[str | None, Option(help="A Qdrant server's URL, in place of the embedded index.")] = None,
    json: options.Json = False,
) -> None:
    """Take in documents. Unchanged ones cost nothing; the exit status is 1 if any could not be read."""
    from cragline.knowledge import Knowledge
    from cragline.knowledge.readers import walk
    from cragline.models.local import show_progress

    next(walk(paths), None)  # a missing path must not leave an empty store behind
    show_progress()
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
    for failure in report.failures:
        err.print(plain(f"cragline: {failure}"))
    if json:
        print_json(dataclasses.asdict(report))
    else:
        out.print(
            f"Documents: {report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged, "
            f"{report.removed:,} removed, {len(report.failures):,} failed. Chunks embedded: {report.embedded:,}."
        )
    raise typer.Exit(1 if report.failures else 0)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int, int], None]]:
    from rich.progress import Progress, ProgressColumn, SpinnerColumn, TextColumn, TimeElapsedColumn

    counts = TextColumn("{task.fields[seen]:,} documents")
    columns: list[ProgressColumn] = [SpinnerColumn(), *Progress.get_default_columns()[:3], counts, TimeElapsedColumn()]
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(title, total=None, seen=0)
        yield lambda done, total, seen: bar.update(task, completed=done, total=total, seen=seen)
