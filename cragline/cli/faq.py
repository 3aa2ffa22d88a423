"""cragline faq"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cragline.cli import options
from cragline.cli.output import err, out, plain, print_json

command = typer.Typer(help="Curated answers, which are given with no model call.", no_args_is_help=True)


@command.command()
def load(
    file: Annotated[Path, Argument(help="CSV, YAML, JSON or JSON Lines: question, answer, also, roles.")],
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    json: options.Json = False,
) -> None:
    """Make the tenant's entries those of a file. Entries that it lacks are removed."""
    from cragline.knowledge import Knowledge

    with Knowledge(store) as knowledge:
        report = knowledge.faq.load(file, tenant=tenant)
    counts = {name: getattr(report, name) for name in ("added", "updated", "unchanged", "removed")}
    if json:
        print_json(counts)
    else:
        out.print(f"FAQ entries: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.")


@command.command("list")
def list_entries(
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    json: Annotated[bool, Option("--json", help="Print JSON, with the answers.")] = False,
) -> None:
    """List the tenant's entries, whoever may read them."""
    from cragline.knowledge import Knowledge

    with Knowledge(store, create=False) as knowledge:
        entries = knowledge.faq.entries(tenant=tenant)
    if json:
        return print_json({"entries": [{"doc_id": doc_id, **entry._asdict()} for doc_id, entry in entries.items()]})
    for doc_id, entry in entries.items():
        print(plain("\t".join((doc_id, ",".join(entry.roles) or "everyone", " ".join(entry.question.split())))))
    if not entries:
        err.print(plain(f"The tenant {tenant} has no FAQ entries; `cragline faq load FILE` reads some."))
    return None
