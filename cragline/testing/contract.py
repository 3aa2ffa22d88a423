"""What holds on every catalogue and every index. It is in the package so that anyone can run it on their server."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date
from typing import Any

from cragline.core.documents import Document, Passage
from cragline.core.errors import CraglineError
from cragline.core.findings import Finding
from cragline.core.principal import Principal
from cragline.knowledge.base import Knowledge

#: Opens the same store, empty at first, as often as it is called.
Opener = Callable[[], Knowledge]

FACTS = {
    "leave": "Every new parent gets 16 weeks of parental leave at full pay.",
    "refunds": "Refunds are paid within 14 days of the return.",
    "laptops": "Laptops are replaced every three years.",
}
HR = Principal(id="ann", roles=["hr"])
#: More than either stage of a search puts forward, and enough to reach every shard of a modest cluster.
CROWD = 55


def search(open_store: Opener) -> None:
    """Dense and keyword search each find and score, and are fused."""
    store = open_store()
    _expect("an empty store's hits", store.search("anything"), [])
    store.upsert(_documents(FACTS))
    best = store.search("time off for a new parent")[0]
    _expect("the best hit", (best.doc_id, best.text), ("leave", FACTS["leave"]))
    _expect("its stages", set(best.scores), {"dense", "bm25", "fused", "rerank"})
    _expect("a dense search's hits", _ids(store.search("notebook computer", k=1, mode="dense")), ["laptops"])
    for query in ("notebook computer", "of the"):
        _expect(f"the keyword hits for {query!r}", store.search(query, mode="keyword"), [])
    [stemmed] = store.search("refunded", mode="keyword", rerank=False)
    _expect("a keyword search's stages", set(stemmed.scores), {"bm25", "fused"})


def rights(open_store: Opener) -> None:
    """The index itself filters by tenant, role and user, so forbidden documents crowd nothing out."""
    store = open_store()
    store.upsert(_documents({f"crowd{n}": f"Bonus {n}" for n in range(CROWD)}), roles="board")
    store.upsert(_documents({"public": "Everybody is told about the bonus in March."}))
    store.upsert(_documents({"hr": "The people team works out each bonus."}), roles=["hr", "legal"])
    store.upsert(_documents({"ann": "Your own bonus is attached to this letter."}), users="ann")
    store.upsert(_documents({"theirs": "Bonus"}), tenant="other")
    cases: list[tuple[Principal, list[str]]] = [
        (Principal(), ["public"]),
        (Principal(id="hr", roles=["ann"]), ["public"]),
        (HR, ["ann", "hr", "public"]),
        (Principal(id="ann", tenant="other", roles=["hr", "board"]), ["theirs"]),
        (Principal(tenant="nobody"), []),
    ]
    for asker, expected in cases:
        _expect(f"the dense hits of {asker}", _ids(store.search("bonus", principal=asker, mode="dense")), expected)
        _expect(f"the keyword hits of {asker}", _ids(store.search("bonus", principal=asker, mode="keyword")), expected)


def statistics(open_store: Opener) -> None:
    """Keyword scores count neither deleted nor forbidden documents. A server needs Qdrant 1.19 for this."""
    store = open_store()

    def score() -> float:
        [hit] = store.search("refunds", mode="keyword", rerank=False, where={"doc_id": "refunds"})
        return round(hit.scores["bm25"], 4)

    store.upsert(_documents(FACTS))
    alone, more = score(), {f"more{n}": f"Refunds, part {n}." for n in range(CROWD)}
    store.upsert(_documents(more), tenant="other")
    store.upsert(_documents({"secret": "Refunds cost us dearly."}), roles="board")
    _expect("the score beside forbidden documents", score(), alone)
    store.upsert(_documents(more))
    _expect("whether a common word scores less", score() < alone, True)
    store.delete(list(more))
    _expect("the score after deletions", score(), alone)


def changes(open_store: Opener) -> None:
    """Another worker sees updates, deletions and new rights at once."""
    writer, reader = open_store(), open_store()
    writer.upsert(_documents(FACTS))
    _expect("the hits at first", _ids(reader.search("policy")), sorted(FACTS))
    writer.upsert(_documents({"refunds": "Refunds are paid within 30 days.\0"}))
    writer.delete("laptops")
    writer.set_access("leave", roles="hr")
    seen = [(hit.text.strip(), hit.version) for hit in reader.search("policy")]
    _expect("the hits afterwards", seen, [("Refunds are paid within 30 days.", 2)])
    _expect("those of the role", _ids(reader.search("policy", principal=HR)), ["leave", "refunds"])
    _expect("what anyone may read", reader.may_read(None, FACTS), {"refunds"})
    _expect("the store's check", [finding.status for finding in reader.check()], ["ok", "ok"])


def filters(open_store: Opener) -> None:
    """Filters on metadata take values, alternatives and bounds."""
    store = open_store()
    about: dict[str, Any] = {
        "a": {"team": "billing", "year": 2024, "date": "2024-03-01", "tags": ["eu", "draft"], "final": False},
        "b": {"team": "billing", "year": 2025, "date": "2025-06-01T09:00:00+02:00", "owner": {"name": "Ann"}},
        "c": {"team": "legal"},
    }
    store.upsert(Document(id=name, text=f"Report {name}{n}", metadata=about[name]) for n, name in enumerate(about))
    cases: list[tuple[dict[str, Any], str]] = [
        ({"team": "billing"}, "ab"),
        ({"team": ["legal", "sales"]}, "c"),
        ({"team": []}, ""),
        ({"team": "billing", "year": "2025"}, "b"),
        ({"tags": "eu", "final": False}, "a"),
        ({"owner.name": "Ann"}, "b"),
        ({"year": {"gt": 2024}}, "b"),
        ({"date": {"gte": date(2024, 3, 1), "lt": "2025-01-01"}}, "a"),
        ({"doc_id": "c"}, "c"),
        ({"unknown": "x"}, ""),
    ]
    for where, expected in cases:
        _expect(f"the hits where {where}", _ids(store.search("report", where=where, rerank=False)), list(expected))


def rebuilding(open_store: Opener) -> None:
    """Reindexing and erasing leave a whole index."""
    store, other = open_store(), open_store()
    store.upsert(_documents(FACTS))
    before = other.search("parental leave")[0]
    store.reindex(chunking="fixed")
    store.reindex()
    _expect("the documents erased", store.forget("laptops").documents, 1)
    after = other.search("parental leave")
    _expect("the hits", [hit.doc_id for hit in after], ["leave", "refunds"])
    _expect("the best", (after[0].text, after[0].version), (before.text, before.version))
    _expect("whether its id is used again", after[0].id == before.id, False)
    _expect("the chunking", {listing.chunking for listing in store.documents()}, {"fixed"})
    _expect("the store's check", [finding.status for finding in other.check()], ["ok", "ok"])


CHECKS = (search, rights, statistics, changes, filters, rebuilding)


def examine(url: str) -> Iterator[Finding]:
    """Run every check on a Qdrant server. Each has a store of its own, whose collections have random names."""
    from cragline.knowledge.index.server import connect, reach

    reach(connect(url))
    for check in CHECKS:
        try:
            with _scratch(url) as open_store:
                check(open_store)
        except (AssertionError, CraglineError, LookupError, ValueError) as error:
            yield Finding(check=check.__name__, status="failed", detail=f"{check.__doc__} But: {error}")
        else:
            yield Finding(check=check.__name__, status="ok", detail=check.__doc__ or "")


@contextmanager
def _scratch(url: str) -> Iterator[Opener]:
    with tempfile.TemporaryDirectory(prefix="cragline-contract-") as folder, Knowledge(folder, qdrant=url) as keeper:
        try:
            with ExitStack() as opened:
                yield lambda: opened.enter_context(Knowledge(folder, qdrant=url))
        finally:
            state = keeper._store.state()
            for generation in (state.live, state.pending):
                keeper._store.drop_collection(generation)


def _expect(what: str, found: object, expected: object) -> None:
    if found != expected:  # not `assert`, which python -O would skip
        raise AssertionError(f"{what}: {found!r}, where {expected!r} was expected.")


def _documents(texts: Mapping[str, str]) -> list[Document]:
    return [Document(id=doc_id, text=text) for doc_id, text in texts.items()]


def _ids(hits: Iterable[Passage]) -> list[str]:
    return sorted(hit.doc_id for hit in hits)
