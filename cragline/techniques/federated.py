"""Several sources behind one agent, by reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Set
from contextlib import suppress
from functools import partial
from typing import Any

from cragline.core.documents import Passage, SearchResult
from cragline.core.errors import CallError, StoreUnavailable, Unavailable, UsageError
from cragline.core.log import logger
from cragline.core.loop import in_own_thread, run_sync
from cragline.core.principal import DEFAULT_TENANT, Principal
from cragline.knowledge import Knowledge, erasure
from cragline.knowledge.retriever import Retriever
from cragline.knowledge.rights import Names, listed
from cragline.knowledge.scope import Where
from cragline.policies.fusion import interleaved
from cragline.tools.breaker import OPEN, Breaker

#: The name of the main source.
MAIN = ""


class Federated(Retriever):
    """In place of a `Knowledge`: `Agent(Federated(handbook, wiki=Retriever(search), tickets=Knowledge("tickets")))`.

    The main source keeps the runs, and its reranker orders what all of them found. Its documents keep their ids, and
    the others' are named like `wiki::page-7`. Each source checks the rights to its own. One that is down is left out.
    """

    def __init__(self, main: Knowledge | Retriever, /, **others: Knowledge | Retriever) -> None:
        self._sources = {MAIN: main, **others}
        if not (others and all(map(str.isidentifier, others))):
            raise UsageError("Give the other sources under plain names, as in Federated(main, wiki=other).")
        if any(not isinstance(s, Knowledge | Retriever) or isinstance(s, Federated) for s in self._sources.values()):
            raise UsageError("Each source is a Knowledge or a Retriever; wrap a search of your own in the latter.")
        self.database, self.models, self._reranker = main.database, main.models, main._reranker
        self._may_read = None
        self.may_hang = any(source.may_hang for source in self._sources.values())
        self._breaker = Breaker(time.monotonic, failures=3)

    def may_read(self, principal: Principal | None, doc_ids: Iterable[str]) -> set[str]:
        allowed: set[str] = set()
        for name, own in self._by_source(doc_ids).items():
            if isinstance(source := self._sources[name], Retriever) and source._may_read is None:
                # What it has given to whom is recorded in the main store, and not in its own.
                allowed |= super().may_read(principal, (_id(name, one) for one in own))
            else:
                allowed |= {_id(name, one) for one in source.may_read(principal, own)}
        return allowed

    def still_says(self, principal: Principal | None, quotes: Iterable[tuple[str, str]]) -> bool:
        """While a source is down, what it said is not repeated, and a conversation goes on without it."""

        def says(doc_id: str, quote: str) -> bool:
            name, own = self._parted(doc_id)
            if isinstance(source := self._sources[name], Knowledge):
                return source.still_says(principal, [(own, quote)])
            return bool(self.may_read(principal, [doc_id]))

        try:
            return all(says(*cited) for cited in quotes)
        except (CallError, StoreUnavailable) as error:
            if _is_outage(error):
                return False
            raise

    def forget(
        self, doc_ids: Names = (), *, user: str | None = None, tenant: str = DEFAULT_TENANT
    ) -> erasure.Forgotten:
        """As `Knowledge.forget`, by the ids in citations. Another source's own `forget` cannot reach the runs."""
        own, counts = self._by_source(wanted := listed(doc_ids)), []
        for name, source in self._sources.items():
            if name != MAIN and isinstance(source, Knowledge) and (user or own[name]):
                counts.append(source.forget(own[name], user=user, tenant=tenant))
        if isinstance(main := self._sources[MAIN], Knowledge):  # last, so that no new run can read the others
            counts.append(main.forget(wanted, user=user, tenant=tenant))
        else:
            counts.append(erasure.forget_retrieved(self.database, tenant, wanted, user))
        return erasure.Forgotten(*map(sum, zip(*counts, strict=True)))

    def warm(self) -> None:
        """Load what each source needs for a search. A source that is down is passed over."""
        for source in self._sources.values():
            with suppress(CallError, StoreUnavailable):  # a search meets the same, and tells of it
                source.warm()

    def close(self) -> None:
        """Close every source."""
        for source in self._sources.values():
            source.close()

    def _first_stage(
        self, query: str, depth: int, asker: Principal, where: Where | None, **options: Any
    ) -> tuple[list[Passage], tuple[str, ...]]:
        async def at_once() -> list[SearchResult | None]:
            search = partial(self._search_in, query=query, where=where, k=depth, principal=asker, **options)
            return await asyncio.gather(*(in_own_thread(partial(search, name)) for name in self._sources))

        results = dict(zip(self._sources, run_sync(at_once()), strict=True))
        found = [result for result in results.values() if result]
        down = [f"The source {name or 'main'} is down, and was not searched." for name in results if not results[name]]
        if not (pool := interleaved([result.hits for result in found])[:depth]) and down:
            raise CallError(" ".join(down), code="retriever_unavailable", retryable=True)
        return pool, (*dict.fromkeys(note for result in found for note in result.notes), *down)

    def _search_in(self, name: str, *, where: Where | None, **options: Any) -> SearchResult | None:
        """None if it is down. A fault that will not pass, such as a wrong key, must be seen, so it is raised."""
        if where and "doc_id" in where and isinstance(named := where["doc_id"], str | int | list | tuple | Set):
            where = {**where, "doc_id": self._by_source(listed(str(named) if isinstance(named, int) else named))[name]}
        try:
            self._breaker.check(name)
            found = self._sources[name].retrieve(where=where, rerank=False, **options)
        except (CallError, StoreUnavailable) as error:
            if not _is_outage(error):
                raise
            logger(source=name or "main").warning("source_left_out")
            self._breaker.record(name, Unavailable(code=error.code))
            return None
        self._breaker.record(name)
        hits = (hit.replace(id=_id(name, hit.id), doc_id=_id(name, hit.doc_id)) for hit in found.hits)
        # A main document that is named like another source's would be checked against that one's rights.
        return found.replace(hits=tuple(hit for hit in hits if self._parted(hit.doc_id)[0] == name))

    def _parted(self, doc_id: str) -> tuple[str, str]:
        """The name of its source, and its id there."""
        name, mark, own = doc_id.partition("::")
        return (name, own) if name and mark and name in self._sources else (MAIN, doc_id)

    def _by_source(self, doc_ids: Iterable[str]) -> defaultdict[str, list[str]]:
        parts = defaultdict(list)
        for name, own in map(self._parted, doc_ids):
            parts[name].append(own)
        return parts


def _id(name: str, own: str) -> str:
    return own if name == MAIN else f"{name}::{own}"


def _is_outage(error: CallError | StoreUnavailable) -> bool:
    return error.code == OPEN or error.code.endswith("unavailable")
