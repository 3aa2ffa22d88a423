"""cragline search"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from cragline.cli import options
from cragline.cli.output import err, out, plain, print_json

if TYPE_CHECKING:
    from cragline.core.documents import Passage


def command(
    query: Annotated[str | None, Argument(help="What to search for.", show_default=False)] = None,
    k: Annotated[int, Option("-k", help="How many passages.")] = 10,
    mode: Annotated[Literal["hybrid", "dense", "keyword"], Option(help="Search by meaning, words or both.")] = "hybrid",
    rerank: Annotated[bool, Option(help="Let the cross-encoder reorder the best passages.")] = True,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    roles: options.Roles = "",
    user: options.User = "anonymous",
    batch: options.Batch = None,
    json: options.Json = False,
) -> None:
    """Find the passages that best match a query."""
    from cragline.cli.batch import Row, questions
    from cragline.core.errors import UsageError
    from cragline.knowledge import Knowledge
    from cragline.models.local import show_progress

    if (query is None) == (batch is None):
        raise UsageError("Give either a query or --batch FILE.")
    rows = questions(batch) if batch else [Row(id="", text=query or "")]
    principal = options.principal(user, tenant, roles)
    show_progress()
    noted: set[str] = set()
    with Knowledge(store, create=False) as knowledge:
        for row in rows:
            found = knowledge.retrieve(row.text, k=k, principal=principal, mode=mode, rerank=rerank)
            for note in set(found.notes) - noted:
                err.print(note)
                noted.add(note)
            fields: dict[str, Any] = {"hits": [hit.model_dump(mode="json") for hit in found.hits]}
            if batch or json:
                print_json({"id": row.id} | fields if batch else fields)
            else:
                _show(found.hits)


def _show(hits: "tuple[Passage, ...]") -> None:
    if not hits:
        err.print("Nothing was found in the documents that you may read.")
    for rank, hit in enumerate(hits, 1):
        place = [hit.doc_id, " > ".join(hit.headings), f"page {hit.page}" if hit.page else hit.location]
        out.print(plain(f"{rank}. {', '.join(filter(None, place))}  ({hit.score:.2f})"), style="bold")
        out.print(plain("\n".join(filter(None, (hit.table_head, hit.text)))), end="\n\n")
