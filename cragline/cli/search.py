"""cragline search"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from cragline.cli import options
from cragline.cli.output import err, print_json
from cragline.cli.where import Where, parse_where

if TYPE_CHECKING:
    from cragline.core.documents import Passage


def command(
    query: Annotated[str | None, Argument(help="What to search for.", show_default=False)] = None,
    k: Annotated[int, Option("-k", help="How many passages.")] = 10,
    mode: Annotated[Literal["hybrid", "dense", "keyword"], Option(help="Search by meaning, words or both.")] = "hybrid",
    rerank: Annotated[bool, Option(help="Let the cross-encoder reorder the best passages.")] = True,
    widen: Annotated[
        Literal["neighbours", "section"] | None, Option(help="Grow each hit to the text around it.")
    ] = None,
    hops: Annotated[int, Option(help="Search on from what was found, for a question that spans documents.")] = 1,
    where: Where = None,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    roles: options.Roles = "",
    user: options.User = "anonymous",
    batch: options.Batch = None,
    json: options.Json = False,
) -> None:
    """Find the passages that best match a query."""
    from cragline.cli.batch import BatchRow, questions
    from cragline.core.errors import UsageError
    from cragline.knowledge import Knowledge
    from cragline.knowledge.hops import search_in_hops

    if (query is None) == (batch is None):
        raise UsageError("Give either a query or --batch FILE.")
    rows = questions(batch) if batch else [BatchRow(id="", text=query or "")]
    principal, wanted = options.principal(user, tenant, roles), parse_where(where)
    how = {"where": wanted, "mode": mode, "rerank": rerank, "widen": widen}
    noted: set[str] = set()
    with Knowledge(store, create=False) as knowledge:
        for row in rows:
            found = search_in_hops(knowledge, row.text, k=k, principal=principal, hops=hops, history=row.history, **how)
            for note in sorted(set(found.notes) - noted):
                err.print(note)
                noted.add(note)
            fields: dict[str, Any] = {"hits": [hit.model_dump(mode="json") for hit in found.hits]}
            if batch or json:
                print_json({"id": row.id} | fields if batch else fields)
            else:
                _show(found.hits)


def _show(hits: "tuple[Passage, ...]") -> None:
    from cragline.cli.answers import print_passage

    if not hits:
        err.print("Nothing was found in the documents that you may read.")
    for rank, hit in enumerate(hits, 1):
        print_passage(rank, hit, f"score {hit.score:.2f}")
