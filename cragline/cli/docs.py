"""cragline docs"""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cragline.cli import options
from cragline.cli.output import err, plain, print_json

if TYPE_CHECKING:
    from cragline.knowledge.catalogue import Listing

command = typer.Typer(help="List the stored documents, or show one.")

Everything = Annotated[bool, Option("--all", help="Include those that the asker may not read.")]


@command.callback(invoke_without_command=True)
@command.command("list")
def list_documents(
    context: typer.Context,
    everything: Everything = False,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    roles: options.Roles = "",
    user: options.User = "anonymous",
    json: options.Json = False,
) -> None:
    """List the documents, with their versions and who may read them."""
    if context.invoked_subcommand:
        return
    from cragline.knowledge import Knowledge
    from cragline.policies.access import may_read

    principal = options.principal(user, tenant, roles)
    with Knowledge(store, create=False) as knowledge:
        stored = knowledge.documents(tenant=tenant)
    shown = [listing for listing in stored if everything or may_read(principal, tenant, listing.access)]
    if json:
        print_json({"documents": [_fields(listing) for listing in shown]})
    else:
        for listing in shown:
            print(plain(_line(listing)))
    if len(shown) < len(stored):
        err.print(f"Not shown: {len(stored) - len(shown):,} restricted; add --roles, --user or --all.")
    elif not stored:
        err.print(plain(f"The tenant {tenant} has no documents."))


@command.command()
def show(
    doc_id: Annotated[str, Argument(help="As cragline docs lists it.", show_default=False)],
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    roles: options.Roles = "",
    user: options.User = "anonymous",
    json: options.Json = False,
) -> None:
    """Show a document as it was read, chunk by chunk."""
    from cragline.cli.answers import print_passage
    from cragline.core.errors import UsageError
    from cragline.knowledge import Knowledge

    principal = options.principal(user, tenant, roles)
    with Knowledge(store, create=False) as knowledge:
        document = knowledge.document(doc_id, principal=principal)
        passages = knowledge.passages(doc_id, principal=principal)
    if document is None:
        raise UsageError(f"There is no document {doc_id!r} that you may read; `cragline docs` lists the ids.")
    if json:
        chunks = [passage.model_dump(mode="json", exclude={"score", "scores"}) for passage in passages]
        return print_json({"doc_id": doc_id, **document.model_dump(exclude={"id", "regions"}), "chunks": chunks})
    for number, passage in enumerate(passages, 1):
        print_passage(number, passage, f"characters {passage.start}-{passage.end}")
    return None


def _fields(listing: "Listing") -> dict[str, Any]:
    updated = datetime.fromtimestamp(listing.updated, UTC).isoformat(timespec="seconds")
    about = {name: getattr(listing, name) for name in ("title", "uri", "source", "version", "chunking")}
    return {"doc_id": listing.id, **about, "updated": updated, **listing.access.model_dump(include={"roles", "users"})}


def _line(listing: "Listing") -> str:
    readers = [*listing.access.roles, *(f"user {user}" if user else "nobody" for user in listing.access.users)]
    cells = (listing.id, f"v{listing.version}", _fields(listing)["updated"], ",".join(readers) or "everyone")
    return "\t".join(" ".join(cell.split()) for cell in (*cells, listing.title))
