"""The index is derived: it may be stale, deleted or damaged, and nothing is lost or leaked."""

import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from qdrant_client import QdrantClient

from cragline import Document, Knowledge, Principal
from cragline.core.errors import CraglineError, StoreError, StoreUnavailable
from cragline.knowledge.index import edge, follower, replicas, seals
from cragline.knowledge.index.contract import Point
from cragline.knowledge.scope import Scope
from cragline.storage import backups
from tests.knowledge.stores import FACTS, Hashing, documents, files_holding, ids

WRITER = """
import sys
from cragline import Document, Knowledge
knowledge = Knowledge(sys.argv[1])
knowledge.warm()
for n in range(10_000):
    knowledge.upsert(Document(id="moving", text=f"# One\\n\\nEdition {n} starts.\\n\\n# Two\\n\\nEdition {n} ends."))
    print(n, flush=True)
"""


def shards(store):
    return sorted(path.parent for path in store.glob("index/*/*/*/marks.json"))


def test_a_process_searches_while_another_writes_and_after_it_is_killed(open_store, tmp_path):
    def editions(knowledge):
        return [hit.text.split()[3] for hit in knowledge.search("edition", mode="keyword", rerank=False)]

    reader = open_store()
    reader.upsert(documents())
    reader.warm()
    command = [sys.executable, "-c", WRITER, tmp_path / "store"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        for _ in range(10):
            written = int(writer.stdout.readline())
            assert all(int(edition) >= written for edition in editions(reader))
            assert ids(reader.search("refunds", mode="keyword", rerank=False)) == ["refunds"]
        writer.kill()

    heir = open_store()  # takes the replica that was being written
    first, second = editions(heir)
    assert first == second == editions(reader)[0]
    assert len(shards(tmp_path / "store")) == 2
    assert [finding.status for finding in heir.check()] == ["ok", "ok"]


FORKER = """
import os, sys
from cragline import Document, Knowledge
knowledge = Knowledge(sys.argv[1])
knowledge.retrieve("leave", mode="keyword", rerank=False)
knowledge.database.close()
if not os.fork():
    knowledge.delete("handbook/it.md")
    print(knowledge.retrieve("leave", mode="keyword", rerank=False).hits[0].doc_id)
    sys.exit()
os.wait()
print(knowledge.check()[-1].status)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here.")
def test_a_forked_worker_takes_a_replica_of_its_own(knowledge, tmp_path):
    done = subprocess.run([sys.executable, "-c", FORKER, tmp_path / "store"], capture_output=True, text=True)
    assert done.stdout.split() == ["handbook/leave.md", "ok"]
    assert len(shards(tmp_path / "store")) == 2


def test_threads_search_while_one_writes(empty):
    empty.upsert(documents())
    found = []
    searchers = [threading.Thread(target=lambda: found.extend(empty.search("refunds", k=1))) for _ in range(4)]
    for number, thread in enumerate(searchers):
        thread.start()
        empty.upsert(documents({"leave": f"Leave is {number} weeks."}))
    for thread in searchers:
        thread.join()
    assert ids(found) == ["refunds"] * 4


def test_a_replica_is_reused_by_whoever_opens_the_store_next(knowledge, open_store, tmp_path):
    before = shards(tmp_path / "store")
    knowledge.warm()
    knowledge.close()
    open_store().warm()
    assert shards(tmp_path / "store") == before != []


def test_a_stale_index_can_miss_but_cannot_leak_or_revive(open_store, monkeypatch):
    writer, reader = open_store(), open_store()
    writer.upsert(documents())
    reader.warm()
    monkeypatch.setattr(follower, "follow", lambda *_: None)

    writer.delete("laptops")
    writer.set_access("leave", roles="hr")
    writer.upsert(documents({"new": "Laptops and leave."}))

    found = reader.retrieve("laptops and leave")
    assert ids(found.hits) == ids(found.candidates) == ["refunds"]
    assert "still catching up" in found.notes[0]
    assert reader.mendings("parentla laptosp refudns") == {"refudns": "refunds"}


@pytest.mark.parametrize("damaged", ["index", "**/marks.json", "**/segment.json", "**/ready"])
def test_a_deleted_or_damaged_index_is_rebuilt_with_no_embedding(open_store, watched, tmp_path, damaged):
    with open_store(embedder=watched) as first:
        first.upsert(documents())
        expected = first.search("leave", rerank=False)
    watched.embedded.clear()
    (path,) = (tmp_path / "store").glob(damaged)
    shutil.rmtree(path) if path.is_dir() else path.write_bytes(b"\xff{")

    assert open_store(embedder=watched).search("leave", rerank=False) == expected
    assert watched.embedded == []


def test_a_catalogue_restored_from_a_backup_is_not_searched_through_a_newer_index(knowledge, open_store, tmp_path):
    backup = (tmp_path / "store" / "cragline.db").read_bytes()
    knowledge.warm()
    knowledge.delete("handbook/leave.md")
    knowledge.close()
    (tmp_path / "store" / "cragline.db").write_bytes(backup)
    assert ids(open_store().search("parental leave", k=1)) == ["handbook/leave.md"]


def test_a_deleted_collection_is_filled_again(open_store):
    client = QdrantClient(":memory:")
    knowledge = open_store(qdrant=client)
    knowledge.upsert(documents())
    client.delete_collection(client.get_collections().collections[0].name)
    assert ids(knowledge.search("refunds", k=1)) == ["refunds"]


def test_a_check_finds_missing_points_and_a_reindex_mends_them(open_store):
    client = QdrantClient(":memory:")
    knowledge = open_store(qdrant=client)
    knowledge.upsert(documents())
    client.delete(client.get_collections().collections[0].name, [1])
    assert knowledge.check()[-1].detail == "it holds 2 chunks; cragline reindex rebuilds it"
    knowledge.reindex()
    assert knowledge.check()[-1].status == "ok"


@pytest.mark.parametrize("url", ["localhost:6333", "http://ann:secret@localhost:6333"])
def test_a_mistaken_qdrant_url_is_refused_and_not_remembered(open_store, url):
    with pytest.raises(StoreError, match="looks like http://localhost:6333"):
        open_store(qdrant=url).upsert(documents())
    assert open_store().upsert(documents()).added == 3


def test_a_large_replica_gets_its_graph_in_a_subprocess(knowledge, tmp_path, monkeypatch):
    expected = knowledge.search("parental leave")
    monkeypatch.setattr(replicas, "SUBPROCESS_FROM", 1)
    monkeypatch.setattr(edge.EdgeIndex, "optimise", lambda self: pytest.fail("optimised while serving"))
    before = shards(tmp_path / "store")
    knowledge.reindex()
    assert len(shards(tmp_path / "store")) == 1
    assert shards(tmp_path / "store") != before
    assert knowledge.search("parental leave") == expected


def test_a_quantised_graph_gives_true_scores_and_all_of_the_nearest_under_many_small_roles(tmp_path, monkeypatch):
    monkeypatch.setattr(edge, "HNSW_FROM", 7000)
    random = np.random.default_rng(0)
    vectors = random.standard_normal((7000, 8)) @ random.standard_normal((8, 384))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    index = edge.EdgeIndex.create(tmp_path / "shard", 384, len(vectors), 0)
    index.add([Point(n, vector.tolist(), {}, {"labels": [str(n % 100)]}) for n, vector in enumerate(vectors)])
    index.optimise()
    assert index._shard.info().indexed_vectors_count >= len(vectors)
    for roles in 3, 30, 100:
        scores = np.where(np.arange(len(vectors)) % 100 < roles, vectors @ vectors[50], -1)
        found = index.search(vectors[50], Scope("", list(map(str, range(roles))), [], {}), 50, ef=256)
        assert list(found)[:10] == list(np.argsort(-scores)[:10])
        assert list(found.values()) == pytest.approx(scores[list(found)], abs=1e-5)
    index.close()


def test_churn_leaves_neither_dead_points_nor_a_growing_log(empty, monkeypatch):
    monkeypatch.setattr(edge, "DEAD_POINTS_ALLOWED", 5)
    for edition in range(8):
        empty.sync("wiki", documents({name: f"{text} Edition {edition}." for name, text in FACTS.items()}))
    assert empty._store._followers[0].index.marks.written <= 3 + 5
    with empty.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM changes").scalar() == 3


def test_the_index_holds_no_text_ids_or_names(empty, tmp_path):
    empty.upsert(
        Document(id="zanzibar", text="zanzibar", metadata={"zanzibar": "zanzibar"}), tenant="zanzibar", roles="zanzibar"
    )
    assert empty.search("zanzibar", principal=Principal(tenant="zanzibar", roles=["zanzibar"]))
    assert files_holding(tmp_path / "store" / "index", b"zanzibar") == []


@pytest.mark.parametrize("spoilt", [[np.nan] * 384, [1.0] * 3])
def test_a_vector_that_qdrant_would_accept_but_cannot_rank_is_refused(open_store, watched, spoilt):
    knowledge = open_store(embedder=watched)
    watched.embed_documents = lambda texts: [spoilt] * len(texts)
    with pytest.raises(CraglineError, match="embedder"):
        knowledge.upsert(documents())
    assert knowledge.documents() == []


def test_a_check_finds_a_damaged_catalogue(knowledge, open_store, tmp_path):
    with knowledge.database.read() as connection:
        page = connection.exec_driver_sql("SELECT rootpage FROM sqlite_master WHERE name = 'chunks'").scalar()
    knowledge.close()
    with (tmp_path / "store" / "cragline.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 100)
    assert [(finding.check, finding.status) for finding in open_store().check()] == [("store", "failed")]


def test_a_missing_store_is_not_made_by_a_reader(tmp_path):
    with pytest.raises(StoreError, match="cragline ingest"):
        Knowledge(tmp_path / "none", create=False)


def test_no_file_of_a_replica_is_trusted_once_it_is_emptied_lost_or_changed(open_store, tmp_path):
    with open_store(embedder=Hashing()) as first:
        first.sync("wiki", documents())
    [shard] = shards(tmp_path / "store")
    files = [path for path in shard.rglob("*") if path.is_file() and path.name != "edge_config.json"]
    assert len(files) > 30
    for path in files:
        with path.open("r+b") as file:
            start = file.read(1)
            os.pwrite(file.fileno(), bytes([start[0] ^ 1]) if start else b"x", 0)
            assert not seals.is_intact(shard), path
            os.pwrite(file.fileno(), start, 0) if start else file.truncate(0)
    assert seals.is_intact(shard)

    for name in "vectors/status.dat", "mutable_id_tracker.mappings", "edge_config.json", "seal":
        os.truncate(next((tmp_path / "store").glob(f"index/**/{name}")), 0)
        with open_store(embedder=Hashing()) as knowledge:
            assert ids(knowledge.search("refunds", mode="keyword", rerank=False)) == ["refunds"]


@pytest.mark.parametrize("is_running", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize("on_a_server", [False, True], ids=["edge", "server"])
def test_an_index_of_a_history_that_a_restore_lost_is_rebuilt(open_store, tmp_path, on_a_server, is_running):
    def found(word):
        return ids(reader.search(word, mode="keyword", rerank=False))

    options = {"embedder": Hashing(), "qdrant": QdrantClient(":memory:") if on_a_server else None}
    reader = open_store(**options)
    reader.upsert(documents())
    backups.back_up(str(tmp_path / "store"), tmp_path / "backup")
    reader.upsert(documents({"wrong": "Giraffes are tall."}))
    assert found("giraffes") == ["wrong"]
    if not is_running:
        reader.close()

    backups.restore(tmp_path / "backup", str(tmp_path / "store"), replace=True, by="ann")
    # It takes the same change number and chunk id, and leaves the index alone.
    open_store(embedder=Hashing()).upsert(documents({"right": "Ropes are nylon."}))

    reader = reader if is_running else open_store(**options)
    assert (found("giraffes"), found("ropes")) == ([], ["right"])


def test_a_full_disk_stops_the_index_and_not_its_searches(open_store, monkeypatch):
    knowledge = open_store(embedder=Hashing())
    knowledge.sync("wiki", documents())
    with monkeypatch.context() as full:
        full.setattr(edge, "SPARE_BYTES", 1 << 60)
        with pytest.raises(StoreUnavailable, match=r"The disk of the index .* is full"):
            knowledge.upsert(documents({"ropes": "Ropes are nylon."}))
        full.setattr(follower, "REST_SECONDS", 0)
        found = knowledge.retrieve("refunds ropes", mode="keyword", rerank=False)
        assert (ids(found.hits), len(found.notes)) == (["refunds"], 1)

    assert ids(knowledge.search("ropes", mode="keyword", rerank=False)) == ["ropes"]


def test_bulky_metadata_stays_with_its_document_and_out_of_the_index_and_an_agents_hits(open_store):
    knowledge, about = open_store(embedder=Hashing()), {"team": "billing", "html": "<p>" * 100_000}
    [omission] = knowledge.upsert(documents({"page": FACTS["refunds"]}, metadata=about)).omissions
    options = {"mode": "keyword", "rerank": False, "where": {"team": "billing"}}

    assert "do not see html" in omission
    assert knowledge.retrieve("refunds", **options).hits[0].metadata == {"team": "billing"}
    assert knowledge.search("refunds", **options)[0].metadata == knowledge.document("page").metadata == about
