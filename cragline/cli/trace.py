"""cragline trace"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from cragline.cli import options

if TYPE_CHECKING:
    from cragline.storage.runs import Runs

command = Typer(help="List, show and export recorded runs.", no_args_is_help=True)


@command.command("list")
def list_runs(
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    limit: Annotated[int, Option(min=1)] = 20,
) -> None:
    """The latest runs, newest first."""
    from cragline.cli.output import out, plain

    for run in _runs(store).latest(tenant, limit=limit):
        status = run.answer["status"] if run.answer else "unfinished"
        out.print(f"{run.id}  {status:<13}  {' '.join(plain(run.opening['question']).split())[:80]}")


@command.command()
def show(run: str, store: options.Store = options.DEFAULT_STORE) -> None:
    """The path that a run took, and why."""
    from cragline.cli.output import out, plain
    from cragline.runtime.trace import Trace

    trace = Trace.from_store(_runs(store), run)
    out.print(plain(trace.opening.question))
    for entry in trace.entries:
        if entry.type == "decision":
            out.print(plain(f"{entry.at:7.2f} s  {entry.node} → {entry.to}: {entry.why}"))
    out.print(plain(trace.answer.text) if trace.answer else "The run has not ended.")


@command.command()
def export(
    run: str,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Write a run's trace, for `cragline replay`."""
    from cragline.runtime.trace import Trace

    Trace.from_store(_runs(store), run).save(output)


def _runs(store: str) -> "Runs":
    from cragline.storage.database import Database
    from cragline.storage.runs import Runs

    return Runs(Database(store, create=False))
