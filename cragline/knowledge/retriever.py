"""The application's own search, in place of the catalogue and the index."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from sqlalchemy import select

from cragline.core.documents import Candidate, Passage, SearchResult
from cragline.core.errors import CallError, UsageError
from cragline.core.log import logger
from cragline.core.principal import DEFAULT_TENANT, Principal
from cragline.knowledge.reranking import own_reranker, reranked
from cragline.knowledge.retrieved import admitted, shortlist
from cragline.knowledge.scope import Where, scope_of
from cragline.models.foreign import call_foreign, checked_timeout
from cragline.models.local import Models
from cragline.policies.searching import RANKING, Searching
from cragline.storage.database import DEFAULT_STORE, Database, batches
from cragline.storage.tables.runs import run_sources, runs

_OFFERED = ("principal", "k", "where")


class Retriever:
    """Wraps the application's own search, for an `Agent` to use in place of a `Knowledge`. Threads may share one.

    A document's id is its metadata's `doc_id`, or else its link, its `id` or a hash of its text. Its page is the
    metadata's `page` (from 0) or `page_number` (from 1), and `start_index` is added to a citation's offsets. Its text
    is read as Markdown and cut into passages of 1,200 bytes, of which the reranker scores 20. A search reads up to a
    million characters, and drops metadata values of more than 1,000.

    Without `may_read`, an approver sees only what `search` has also given to them. A function that hangs is abandoned
    in its thread, so give its client a time-out too.
    """

    may_hang = True
    may_skip_reranker = False

    def __init__(
        self,
        search: Any,
        *,
        may_read: Callable[[Principal, set[str]], Any] | None = None,
        timeout: float = 10.0,
        store: str | Path = DEFAULT_STORE,
        models: Models | None = None,
        reranker: Any = None,
    ) -> None:
        """
        Args:
            search: A LangChain retriever, or a function `(query, principal)` that gives documents, best first.
                Either is also given `principal`, `k` and `where` where it has parameters of those names.
            may_read: Gives those of the documents' ids that the principal may read now. Without it, a user
                keeps what `search` has given them for as long as they keep the roles that they had then.
            timeout: Seconds for one call of either.
            store: Where runs and conversations are kept.
            reranker: As for `Knowledge`.
        """
        if not (may_read is None or callable(may_read)):
            raise UsageError(f"`may_read` is a {type(may_read).__name__}; give a function (principal, doc_ids).")
        self._search, self._wanted = _entry_point(search)
        self._may_read, self._timeout, self._reranker = may_read, checked_timeout(timeout), own_reranker(reranker)
        self.models = models or Models()
        self.database = Database(store)

    def retrieve(
        self,
        query: str,
        *,
        k: int = 10,
        principal: Principal | None = None,
        where: Where | None = None,
        rerank: bool = True,
        effort: Searching | None = None,
        **options: Any,
    ) -> SearchResult:
        """The best passages of what `search` gives. The options that only an index of ours has are ignored."""
        asker, effort = Principal.model_validate(principal or {}), effort or RANKING
        depth = max(effort.rerank_depth, k)
        pool, notes = self._first_stage(query, depth, asker, where, effort=effort, **options)
        found = SearchResult(hits=tuple(pool), candidates=tuple(map(_candidate, pool)), notes=notes)
        if not rerank:
            return found.replace(hits=found.hits[:k])
        return reranked(query, found, k, self.models.reranker, self._reranker)

    def mendings(self, query: str, *, principal: Principal | None = None) -> dict[str, str]:
        """There is no vocabulary to mend a spelling from."""
        return {}

    def may_read(self, principal: Principal | None, doc_ids: Iterable[str]) -> set[str]:
        asker, wanted, ask = Principal.model_validate(principal or {}), set(doc_ids), self._may_read
        if ask is None or not wanted:
            return _given_before(self.database, asker, wanted)
        allowed = self._call(partial(ask, asker, set(wanted)))
        if isinstance(allowed, str | dict) or not isinstance(allowed, Iterable):
            raise CallError(f"`may_read` gave a {type(allowed).__name__}; give a set of ids.", code="retriever_error")
        return wanted & set(map(str, allowed))

    def still_says(self, principal: Principal | None, quotes: Iterable[tuple[str, str]]) -> bool:
        """An edit cannot be seen from here, so only the rights are checked."""
        cited = {doc_id for doc_id, _ in quotes}
        return self.may_read(principal, cited) == cited

    def warm(self) -> None:
        """Load the rerankers now, so that the first search does not wait for them."""
        self.models.reranker.warm()
        if self._reranker:
            self._reranker.warm()

    def close(self) -> None:
        """Close the connections to the store that holds the runs."""
        self.database.close()

    def __enter__(self) -> Self:
        """Return the retriever, which is closed at the end of the `with` block."""
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _first_stage(
        self, query: str, depth: int, asker: Principal, where: Where | None, **_: Any
    ) -> tuple[list[Passage], tuple[str, ...]]:
        """At most `depth` passages that the asker may read, best first, and notes."""
        offered = zip(_OFFERED, (asker, depth, where), strict=True)
        options = {name: value for name, value in offered if name in self._wanted}
        scope = scope_of(asker, where)
        given = self._call(partial(self._search, query, **options))
        # What was never told who asks cannot have kept tenants apart.
        documents = admitted(
            given, scope, asker.tenant, trusted="principal" in options or asker.tenant == DEFAULT_TENANT
        )
        if self._may_read:
            allowed = self.may_read(asker, (one.document.id for one in documents))
            documents = [one for one in documents if one.document.id in allowed]
        return shortlist(query, documents, depth)

    def _call(self, work: Callable[[], Any]) -> Any:
        try:
            return call_foreign("retriever", work, self._timeout)
        except CallError:
            logger().warning("retriever_failed", exc_info=True)
            raise


def _entry_point(search: Any) -> tuple[Callable[..., Any], set[str]]:
    """What to call with the query, and the keywords that it wants."""
    if hasattr(search, "invoke"):
        return search.invoke, set(
            inspect.signature(getattr(search, "_get_relevant_documents", search.invoke)).parameters
        )
    with suppress(TypeError, ValueError):
        signature = inspect.signature(search)
        others = list(signature.parameters.values())[1:]
        named = {one.name for one in others if one.kind != one.POSITIONAL_ONLY} & set(_OFFERED)
        if "principal" in named:
            signature.bind("query", **dict.fromkeys(named))
            return search, named
        # Not `similarity_search(query, k=4)`, which would be trusted to keep tenants apart.
        if all(second.default is second.empty for second in others[:1]):
            signature.bind("query", "principal", **dict.fromkeys(named))
            return lambda query, principal, **options: search(query, principal, **options), {"principal", *named}
    raise UsageError(
        f"A {type(search).__name__} that does not take (query, principal) cannot be searched; "
        "give a function that does, or a LangChain retriever."
    )


def _given_before(database: Database, asker: Principal, doc_ids: set[str]) -> set[str]:
    """The documents that this user's own runs were made from, under no role that they have since lost."""
    theirs = select(run_sources).join(runs).where(runs.c.tenant == asker.tenant, runs.c.user_id == asker.id)
    found: set[str] = set()
    with database.read() as connection:

        @cache
        def is_entitled(run_id: str) -> bool:
            opening = connection.execute(select(runs.c.opening).where(runs.c.id == run_id)).scalar_one()
            return set(opening["principal"]["roles"]) <= set(asker.roles)

        for ids in batches(sorted(doc_ids)):
            for row in connection.execute(theirs.where(run_sources.c.doc_id.in_(ids))).all():
                if row.doc_id not in found and is_entitled(row.run_id):
                    found.add(row.doc_id)
    return found


def _candidate(passage: Passage) -> Candidate:
    return Candidate(id=passage.id, doc_id=passage.doc_id, scores=passage.scores)
