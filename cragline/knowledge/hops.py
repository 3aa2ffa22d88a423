"""A search for a question as people ask it: misspelt, leaning on a conversation, or reaching across documents."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from cragline.core.documents import Passage, SearchResult
from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.knowledge import search
from cragline.knowledge.history import as_history
from cragline.knowledge.source import Source, varied_search
from cragline.text.followups import complete
from cragline.text.hops import merged, next_queries
from cragline.text.spelling import notice, respelt

MOST_HOPS = 5
#: A hop is built from the best passages, so this many are fetched however few were asked for.
FEWEST_HITS = 10


def search_in_hops(
    source: Source,
    query: str,
    *,
    k: int,
    principal: Principal | None,
    hops: int,
    history: Sequence[Any],
    **options: Any,
) -> SearchResult:
    """Correct the query's spelling, complete it from `history`, and search on from the best hits for each hop."""
    if not 1 <= hops <= MOST_HOPS:
        raise UsageError(f"hops is {hops}; ask for 1 to {MOST_HOPS}.")
    search.check(query, k, options["mode"], options["widen"])
    retrieve: Callable[..., SearchResult] = partial(source.retrieve, principal=principal, **options)
    mended = source.mendings(query, principal=principal)
    question, topic = complete(respelt(query, mended), as_history(history))
    depth = max(k, FEWEST_HITS)
    if hops == 1:
        first = varied_search(source, question, k=k, principal=principal, topic=topic, **options)
    else:
        first = retrieve(question, k=depth, topic=topic)
    hits = list(first.hits)
    later: dict[str, Sequence[Passage]] = {}
    for _ in range(hops - 1):
        # A hop's query is a list of names, which the reranker was not trained on.
        later |= {hop: retrieve(hop, k=depth, rerank=False).hits for hop in next_queries(question, hits, later)}
        hits = merged(question, first.hits, [*later.values()])
    return first.replace(hits=tuple(hits[:k]), notes=(*first.notes, *filter(None, [notice(mended)])))
