import io
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from cragline import Agent, Knowledge, Principal
from tests.serve.serving import ask, problem, serving, until

GYM = {"id": "wiki/gym", "title": "Gym", "text": "The gym opens at 7 in the morning."}


@pytest.fixture(scope="module")
def server(handbook_store, tmp_path_factory):
    store = shutil.copytree(handbook_store, tmp_path_factory.mktemp("served") / "store")
    with Knowledge(store) as knowledge, serving(Agent(knowledge), max_upload_bytes=100_000) as server:
        yield server


@pytest.fixture
def tenant(request):
    return request.node.name


@pytest.fixture
def client(server, tenant):
    return server.client(Principal(id="ada", tenant=tenant))


def listed(client, **query):
    return {one["id"]: one["roles"] for one in client.get("/v1/documents", params=query).json()["documents"]}


def test_a_document_is_found_once_added_in_its_tenant_alone_and_until_deleted(server, client):
    stranger = server.client(Principal(id="ada", tenant="other"))
    assert client.post("/v1/documents", json={"documents": [GYM]}).json()["added"] == 1
    assert ask(client, "When does the gym open?")["citations"][0]["doc_id"] == "wiki/gym"
    assert listed(stranger) == {}
    assert stranger.get("/v1/documents/wiki/gym").status_code == 404
    assert stranger.delete("/v1/documents/wiki/gym").status_code == 404
    assert client.delete("/v1/documents/wiki%2Fgym").status_code == 204
    assert ask(client, "When does the gym open?")["reason"] == "no_hits"


def test_erasing_a_document_takes_its_runs_with_it(client):
    client.post("/v1/documents", json={"documents": [GYM]})
    run_id = ask(client, "When does the gym open?")["run_id"]
    assert client.delete("/v1/documents/wiki/gym?erase=true").status_code == 204
    assert client.get(f"/v1/runs/{run_id}").status_code == 404
    assert problem(client.delete("/v1/documents/wiki/misspelt?erase=true")) == (404, "not_found")


def test_a_replaced_document_keeps_its_readers(client):
    client.post("/v1/documents", json={"documents": [GYM], "roles": ["staff"]})
    client.post("/v1/documents", json={"documents": [GYM | {"text": "The gym is shut."}]})
    assert listed(client) == {"wiki/gym": ["staff"]}
    assert client.get("/v1/documents/wiki/gym").status_code == 404


def test_uploads_are_read_as_ingest_reads_them_and_a_bad_one_costs_the_others_nothing(server, client, tenant):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Room", "Seats"])
    book.active.append(["Alder", 12])
    book.save(saved)
    files = {
        "rooms.xlsx": saved.getvalue(),
        "../../café.md": "\ufeff# Café\r\n\r\nIt opens at 8.\r\n".encode(),
        "rows.jsonl": b'{"_id": "r1", "text": "One row."}\n',
        "broken.pdf": b"not one",
        "..": b"nameless",
    }
    report = client.post(
        "/v1/uploads", files=[("files", one) for one in files.items()], data={"roles": "hr, it"}
    ).json()
    assert listed(client) == {name: ["hr", "it"] for name in ("café.md", "r1", "rooms.xlsx")}
    assert list(listed(client, after="café.md", limit=1)) == ["r1"]
    assert [failure.split()[0] for failure in report["failures"]] == ["broken.pdf", "A"]
    source = server.client(Principal(tenant=tenant, roles=["hr"])).get("/v1/documents/café.md").json()
    assert (source["title"], source["uri"]) == ("Café", None) and "It opens at 8." in source["text"]


@pytest.mark.parametrize(
    ("request_parts", "expected"),
    [
        ({"files": {"files": ("a.md", b"Text.")}, "data": {"role": "hr"}}, (422, "invalid_request")),
        ({"files": {"files": ("a.md", b"Text.")}, "params": {"roles": "hr"}}, (422, "invalid_request")),
        ({"files": {"files": ("a.md", b"Text.")}, "data": {"tenant": "other"}}, (422, "invalid_request")),
        ({"files": {"files": ("a.exe", b"MZ")}}, (422, "unreadable")),
        ({"files": {"files": ("a.md", b"a" * 100_000)}}, (413, "too_large")),
        ({"content": b"--", "headers": {"Content-Type": "multipart/form-data"}}, (400, "invalid_request")),
        (
            {"content": b"junk", "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
            (400, "invalid_request"),
        ),
        ({"json": {}}, (422, "invalid_request")),
    ],
)
def test_an_upload_that_is_not_understood_stores_nothing(client, request_parts, expected):
    assert problem(client.post("/v1/uploads", **request_parts)) == expected
    assert listed(client) == {}


def test_questions_are_answered_while_uploads_dawdle_and_ingestions_wait(server, client, monkeypatch):
    knowledge, release, entered = server.agent.knowledge, threading.Event(), []

    def slowly(*args, upsert=knowledge.upsert, **options):
        entered.append(args)
        release.wait()
        return upsert(*args, **options)

    monkeypatch.setattr(knowledge, "upsert", slowly)
    form = {"Authorization": client.headers["Authorization"], "Content-Type": "multipart/form-data; boundary=x"}
    with ThreadPoolExecutor(33) as pool, server.begun("/v1/uploads", b"--x\r\n", form, length=5000):
        adding = [pool.submit(client.post, "/v1/documents", json={"documents": [GYM]}) for _ in range(33)]
        try:
            [shed] = until(lambda: entered and [one.result() for one in adding if one.done()])
            assert ask(server.client(Principal()))["status"] == "answered"
        finally:
            release.set()
    assert problem(shed) == (503, "overloaded") and shed.headers["Retry-After"]
    assert sorted(one.result().status_code for one in adding) == [200] * 32 + [503]
