"""What holds on every catalogue and every index. Set QDRANT_URL to include a Qdrant server."""

from datetime import date

import pytest

from cragline import Document, Principal
from tests.knowledge.stores import FACTS, documents, ids

HR = Principal(id="ann", roles=["hr"])


def test_each_mode_finds_and_scores_with_its_own_stages(anywhere):
    assert anywhere.search("anything") == []
    anywhere.upsert(documents())

    best = anywhere.search("time off for a new parent")[0]
    assert (best.doc_id, best.text) == ("leave", FACTS["leave"])
    assert best.scores.keys() == {"dense", "bm25", "fused", "rerank"}
    assert best.scores["fused"] == pytest.approx(2 / 61)
    assert ids(anywhere.search("notebook computer", k=1, mode="dense")) == ["laptops"]
    assert anywhere.search("notebook computer", mode="keyword") == []
    assert anywhere.search("of the", mode="keyword") == []
    assert anywhere.search("refunded", mode="keyword", rerank=False)[0].scores.keys() == {"bm25", "fused"}


def test_the_index_itself_filters_by_tenant_role_and_user(anywhere):
    """The forbidden documents would fill every place if they were only dropped afterwards."""
    crowd = {f"crowd{n}": f"Bonus {n}" for n in range(55)}
    anywhere.upsert(documents(crowd), roles="board")
    anywhere.upsert(documents({"public": "Everybody is told about the bonus in March."}))
    anywhere.upsert(documents({"hr": "The people team works out each bonus."}), roles=["hr", "legal"])
    anywhere.upsert(documents({"ann": "Your own bonus is attached to this letter."}), users="ann")
    anywhere.upsert(documents({"theirs": "Bonus"}), tenant="other")

    def seen(principal):
        return {
            mode: set(ids(anywhere.search("bonus", principal=principal, mode=mode))) for mode in ("dense", "keyword")
        }

    for principal, expected in [
        (None, {"public"}),
        (Principal(id="hr", roles=["ann"]), {"public"}),
        (HR, {"public", "hr", "ann"}),
        (Principal(id="ann", tenant="other", roles=["hr", "board"]), {"theirs"}),
        (Principal(tenant="nobody"), set()),
    ]:
        assert seen(principal) == {"dense": expected, "keyword": expected}


def test_keyword_scores_ignore_deleted_and_forbidden_documents(anywhere):
    def score():
        return anywhere.search("refunds", mode="keyword", rerank=False)[0].scores["bm25"]

    anywhere.upsert(documents())
    alone = score()
    more = {f"more{n}": f"Refunds, part {n}." for n in range(5)}
    anywhere.upsert(documents(more), tenant="other")
    anywhere.upsert(documents({"secret": "Refunds cost us dearly."}), roles="board")
    assert score() == pytest.approx(alone)
    anywhere.upsert(documents(more))
    assert score() < alone
    anywhere.delete(list(more))
    assert score() == pytest.approx(alone)


def test_another_handle_sees_updates_deletions_and_rights_at_once(open_anywhere):
    writer, reader = open_anywhere(), open_anywhere()
    writer.upsert(documents())
    assert len(reader.search("policy")) == 3

    writer.upsert(documents({"refunds": "Refunds are paid within 30 days.\0"}))
    writer.delete("laptops")
    writer.set_access("leave", roles="hr")

    assert [(hit.text.strip(), hit.version) for hit in reader.search("policy")] == [
        ("Refunds are paid within 30 days.", 2)
    ]
    assert set(ids(reader.search("policy", principal=HR))) == {"refunds", "leave"}
    assert reader.may_read(None, FACTS) == {"refunds"}
    assert [finding.status for finding in reader.check()] == ["ok", "ok"]


def test_metadata_filters_take_values_alternatives_and_bounds(anywhere):
    about = {
        "a": {"team": "billing", "year": 2024, "date": "2024-03-01", "tags": ["eu", "draft"], "final": False},
        "b": {"team": "billing", "year": 2025, "date": "2025-06-01T09:00:00+02:00", "owner": {"name": "Ann"}},
        "c": {"team": "legal"},
    }
    anywhere.upsert(Document(id=name, text=f"Report {name}{n}", metadata=about[name]) for n, name in enumerate(about))

    for where, expected in [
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
    ]:
        assert sorted(ids(anywhere.search("report", where=where, rerank=False))) == list(expected), where


def test_reindexing_and_forgetting_leave_a_whole_index(open_anywhere):
    knowledge, other = open_anywhere(), open_anywhere()
    knowledge.upsert(documents())
    before = other.search("parental leave")[0]

    knowledge.reindex(chunking="fixed")
    knowledge.reindex()
    assert knowledge.forget("laptops").documents == 1

    after = other.search("parental leave")
    assert ids(after) == ["leave", "refunds"]
    assert (after[0].text, after[0].version) == (before.text, before.version)
    assert after[0].id != before.id
    assert {listing.chunking for listing in knowledge.documents()} == {"fixed"}
    assert [finding.status for finding in other.check()] == ["ok", "ok"]
