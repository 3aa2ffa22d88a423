"""A Qdrant server by its URL, as far as a stand-in on loopback can show it."""

import json
from contextlib import closing

import pytest
from qdrant_client import QdrantClient
from typer.testing import CliRunner

from cragline import Settings, UsageError
from cragline.cli import application
from cragline.knowledge.index.server import IndexFailed, connect, reach
from cragline.testing import contract
from tests.knowledge.stores import documents, ids
from tests.loopback import QdrantStandIn, serving

REFUNDS = "Within how many days are refunds paid?"


@pytest.fixture
def qdrant(monkeypatch):
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    stand_in = QdrantStandIn()
    with serving(stand_in) as stand_in.url:
        yield stand_in


def examine(url):
    result = CliRunner().invoke(application(), ["doctor", "--qdrant", url, "--json"], catch_exceptions=False)
    return result.exit_code, {one["check"]: one["status"] for one in json.loads(result.stdout)["findings"]}


def test_the_url_lays_the_collection_out_and_every_filtered_field_is_indexed(qdrant, open_store):
    open_store(qdrant=f"{qdrant.url}?shards=6&replicas=3&on_disk=true").upsert(documents())

    [made] = qdrant.created.values()
    assert (made["shard_number"], made["replication_factor"], made["write_consistency_factor"]) == (6, 3, 2)
    assert made["vectors"]["dense"]["memory"] == made["sparse_vectors"]["bm25"]["index"]["memory"] == "cold"
    assert made["vectors"]["dense"]["quantization_config"] == {"scalar": {"type": "int8", "memory": "pinned"}}
    assert qdrant.indexed == {
        "tenant": {"type": "keyword", "is_tenant": True},
        "labels": "keyword",
        "document": "integer",
        "numbers[].key": "keyword",
        "numbers[].value": "float",
    }


def test_reindexing_takes_a_store_to_a_server_or_a_new_layout(qdrant, open_store):
    open_store().upsert(documents())

    for shards in (2, 4):
        open_store(qdrant=f"{qdrant.url}?shards={shards}").reindex()
        assert [made["shard_number"] for made in qdrant.created.values()] == [shards]
    qdrant.touched.clear()
    assert ids(open_store().search("refunds", k=1)) == ["refunds"]
    assert qdrant.touched


def test_a_worker_that_starts_while_another_ingests_leaves_the_shared_collection_standing(open_store):
    client, dropped = QdrantClient(":memory:"), []
    writer = open_store(qdrant=client)
    writer.upsert(documents())

    def ingest_meanwhile(name):
        del client.collection_exists
        writer.upsert(documents({"ropes": "Ropes are made of nylon."}))
        return True

    client.collection_exists = ingest_meanwhile
    client.delete_collection = dropped.append

    assert ids(open_store(qdrant=client).search("ropes", k=1, rerank=False)) == ["ropes"]
    assert dropped == []


@pytest.mark.parametrize(("query", "said"), [("shard=2", "no option 'shard'"), ("replicas=0", "replicas='0'")])
def test_a_mistaken_option_is_named(qdrant, open_store, query, said):
    with pytest.raises(UsageError, match=said):
        open_store(qdrant=f"{qdrant.url}?{query}").upsert(documents())


def test_an_outage_is_retried_and_then_ends_the_run_with_a_reason(qdrant, open_store, make_agent):
    knowledge = open_store(qdrant=qdrant.url)
    knowledge.upsert(documents())
    agent = make_agent(knowledge=knowledge, settings=Settings(retry={"first_wait": 0}))

    qdrant.failures = [503, 503]
    assert agent.ask(REFUNDS).status == "answered"
    qdrant.failures = [503] * 20
    answer = agent.ask("How often are laptops replaced?")
    assert (answer.status, answer.reason) == ("failed", "index_unavailable")


@pytest.mark.parametrize(
    ("status", "wait", "advice", "retry"),
    [
        (429, "7", "limiting the rate", (True, 7)),
        (429, "", "limiting the rate", (True, None)),
        (503, "7", "that it is up", (True, 7)),
        (507, "", "out of disk or memory", (False, None)),
        (403, "", "check QDRANT_API_KEY", (False, None)),
    ],
)
def test_a_refusal_says_what_is_wrong_and_how_long_to_wait(qdrant, status, wait, advice, retry):
    qdrant.failures, qdrant.failure_headers = [status], {"Retry-After": wait}
    with closing(connect(qdrant.url)) as client, pytest.raises(IndexFailed, match=advice) as raised:
        reach(client)
    assert (raised.value.retryable, raised.value.retry_after) == retry
    assert ("KEY" in str(raised.value)) == (status == 403)


@pytest.mark.parametrize(
    ("url", "port"), [("https://a.test/qdrant", 443), ("https://a.test:6333", 6333), ("http://a.test", 6333)]
)
def test_a_url_with_no_port_goes_to_that_of_https_or_else_to_qdrants_own(url, port):
    def note(request, _send):
        raise LookupError(request.url.port or 443)

    with closing(connect(url)) as client, pytest.raises(LookupError, match=f"^{port}$"):
        client.http.client.middleware = note  # nothing is sent
        client.get_collections()


def test_doctor_runs_the_contract_in_scratch_collections_only(qdrant, monkeypatch):
    monkeypatch.setattr(contract, "CHECKS", [contract.filters, contract.rebuilding])
    qdrant.local.create_collection("theirs", {})

    assert examine(qdrant.url) == (0, {"filters": "ok", "rebuilding": "ok"})
    assert qdrant.names == {"theirs"}
    assert qdrant.touched == qdrant.created.keys()


def test_doctor_fails_a_server_that_breaks_the_contract_and_still_cleans_up(qdrant, monkeypatch):
    monkeypatch.setattr(contract, "CHECKS", [contract.statistics])
    qdrant.ignores_idf_corpus = True

    assert examine(qdrant.url) == (1, {"statistics": "failed"})
    assert qdrant.names == set()
