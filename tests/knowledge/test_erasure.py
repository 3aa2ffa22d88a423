import asyncio

import pytest
from sqlalchemy import select

from cragline import Agent, Knowledge, Principal, UsageError
from cragline.core.errors import Refused
from cragline.runtime.intercepting import intercepting
from cragline.storage.tables.catalogue import chunks
from cragline.storage.tables.runs import journal, runs
from tests.knowledge.stores import documents, files_holding, ids

SECRET = {"merger": "The merger with Zanzibar Ropes closes on 4 May."}


def traces(knowledge, vector):
    folder = knowledge.database.folder
    return {name for needle in (b"Zanzibar", vector) for name in files_holding(folder, needle)}


def last_vector(knowledge):
    with knowledge.database.read() as connection:
        return connection.execute(chunks.select().order_by(chunks.c.id.desc())).first().vector[:64]


@pytest.mark.parametrize("deleted_first", [False, True])
def test_a_forgotten_document_is_in_no_file_of_the_store(knowledge, open_store, make_agent, deleted_first):
    knowledge.upsert(documents(SECRET))
    vector = last_vector(knowledge)
    answer = make_agent(knowledge=knowledge).ask("When does the merger close?")
    with open_store() as earlier_process:
        earlier_process.warm()
    assert "Zanzibar" in answer.text
    assert {"cragline.db-wal", "chunk_0.mmap"} <= traces(knowledge, vector)
    if deleted_first:
        knowledge.delete("merger")

    assert knowledge.forget("merger") == (0 if deleted_first else 1, 1, 0)

    assert traces(knowledge, vector) == set()
    assert ids(knowledge.search("parental leave", k=1)) == ["handbook/leave.md"]


@pytest.mark.parametrize("on", ["sqlite", "postgres"])
def test_a_run_that_has_just_read_a_forgotten_document_is_erased_and_others_go_on(on, request, tmp_path):
    def ask_while_forgetting(doc_id):
        async def after_the_search(place, call, onward, attempt):
            found = await onward(attempt)
            if call.kind == "search":
                await asyncio.to_thread(knowledge.forget, doc_id)
            return found

        with intercepting(after_the_search):
            return agent.ask("When does the merger close?", request_id=doc_id)

    with Knowledge(request.getfixturevalue("postgres") if on == "postgres" else tmp_path) as knowledge:
        knowledge.upsert(documents(SECRET))
        agent = Agent(knowledge)

        assert "Zanzibar" in ask_while_forgetting("another").text
        with pytest.raises(Refused, match="erased"):
            ask_while_forgetting("merger")

        assert agent.ask("When does the merger close?", request_id="merger").reason == "sources_withdrawn"
        with knowledge.database.read() as connection:
            assert connection.execute(journal.select()).all() == []


def test_the_compressed_records_of_a_run_are_erased_from_the_files_too(knowledge):
    knowledge.upsert(documents(SECRET))
    Agent(knowledge, instructions="Be brief.").ask("When does the merger close?")
    with knowledge.database.read() as connection:
        packed = [*connection.scalars(select(journal.c.packed)), connection.scalar(select(runs.c.packed))]
    needles = [data[40:60] for data in packed if len(data) > 100]
    assert len(needles) > 2
    assert all(files_holding(knowledge.database.folder, needle) for needle in needles)

    knowledge.forget("merger")

    assert not any(files_holding(knowledge.database.folder, needle) for needle in needles)


def test_a_replica_in_use_is_reported_and_erased_by_its_next_search(knowledge, open_store):
    knowledge.upsert(documents(SECRET))
    vector = last_vector(knowledge)
    with open_store() as server:
        server.warm()
        assert knowledge.forget("merger").replicas_in_use == 1
        assert "merger" not in ids(server.search("merger"))
    assert traces(knowledge, vector) == set()


def test_a_forgotten_users_questions_go_and_their_documents_do_not_open_up(knowledge, make_agent):
    knowledge.upsert(documents({"letter": "Your bonus is large."}), users="ann")
    agent = make_agent(knowledge=knowledge)
    agent.ask("How long is parental leave for Zanzibar?", principal=Principal(id="ann"))
    agent.ask("How long is parental leave?", principal=Principal(id="bob"))

    assert knowledge.forget(user="ann").runs == 1

    assert files_holding(knowledge.database.folder, b"Zanzibar") == []
    assert knowledge.may_read(Principal(id="ann"), ["letter"]) == knowledge.may_read(None, ["letter"]) == set()


def test_forgetting_stays_in_its_tenant_and_needs_something_to_forget(knowledge):
    assert knowledge.forget("handbook/leave.md", tenant="other").documents == 0
    assert knowledge.document("handbook/leave.md")
    with pytest.raises(UsageError, match="nothing to forget"):
        knowledge.forget()
