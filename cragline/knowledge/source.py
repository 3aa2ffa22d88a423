"""What an agent needs of the place where it searches. `Knowledge` is one, and a `Retriever` is another."""

from collections.abc import Iterable
from typing import Any, Literal, Protocol

from cragline.core.documents import SearchResult
from cragline.core.principal import Principal
from cragline.knowledge.scope import Where
from cragline.policies.fusion import varied
from cragline.policies.searching import POOL, Searching


class Source(Protocol):
    """Every method may block. One that fails for a reason that may pass raises a retryable `CallError`."""

    @property
    def may_hang(self) -> bool:
        """Whether a search waits for someone else's code or server."""

    @property
    def may_skip_reranker(self) -> bool:
        """Whether its first stage is ours, and the application has chosen no reranker of its own."""

    def retrieve(
        self,
        query: str,
        *,
        k: int = ...,
        principal: Principal | None = ...,
        where: Where | None = ...,
        mode: Literal["hybrid", "dense", "keyword"] = ...,
        rerank: bool = ...,
        topic: str = ...,
        effort: Searching | None = ...,
    ) -> SearchResult:
        """Passages that the principal may read, best first. With `rerank`, each has the local reranker's logit."""

    def mendings(self, query: str, *, principal: Principal | None = ...) -> dict[str, str]: ...

    def may_read(self, principal: Principal | None, doc_ids: Iterable[str]) -> set[str]:
        """Those of the documents that the principal may read now."""

    def still_says(self, principal: Principal | None, quotes: Iterable[tuple[str, str]]) -> bool:
        """Whether, as far as can be known, the principal would still find each `(doc_id, quote)`."""

    def warm(self) -> None: ...


def varied_search(source: Source, query: str, *, k: int, **options: Any) -> SearchResult:
    """Search a wider pool than `k`, and return the first `k` hits once they are put in a varied order."""
    found = source.retrieve(query, k=max(k, POOL), **options)
    return found.replace(hits=tuple(varied(found.hits)[:k]))
