"""cragline forget"""

from typing import Annotated

from typer import Argument, Option

from cragline.cli import options
from cragline.cli.output import err, out, print_json


def command(
    doc_ids: Annotated[list[str] | None, Argument(help="Ids, as cragline docs lists them.", show_default=False)] = None,
    user: Annotated[str | None, Option(help="Erase this user's questions, answers and conversations.")] = None,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    json: options.Json = False,
) -> None:
    """Erase documents or a user from the store's files, with every run made from them. It cannot be undone."""
    from cragline.knowledge import Knowledge

    with Knowledge(store, create=False) as knowledge:
        forgotten = knowledge.forget(doc_ids or (), user=user, tenant=tenant)
    if json:
        print_json(forgotten._asdict())
    else:
        out.print(f"Documents erased: {forgotten.documents:,}. Runs erased: {forgotten.runs:,}.")
    if forgotten.documents < len(set(doc_ids or ())):
        err.print(f"Not every id named a stored document of the tenant {tenant}; cragline docs --all lists them.")
    if forgotten.replicas_in_use:
        err.print("A running process holds a copy of the index, which is erased when that process next searches.")
