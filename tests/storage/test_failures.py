"""A store that is full, locked, pooled or restored."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import event

from cragline import Agent, Knowledge, Refused, UsageError
from cragline.agent import Internals
from cragline.serve.errors import rejection_for
from cragline.storage import backups, leases
from cragline.storage.database import FILE_NAME, Database
from cragline.storage.ledger import Ledger
from tests.bank import Bank, in_turn, outcomes, refunds
from tests.knowledge.stores import Hashing, documents, ids
from tests.postgres import pooled, program


@pytest.fixture(autouse=True)
def own_replicas(monkeypatch, tmp_path):
    monkeypatch.setattr("cragline.knowledge.index.replicas.user_cache", lambda: tmp_path / "cache")


def found(knowledge, word):
    return ids(knowledge.search(word, mode="keyword", rerank=False))


def test_a_payment_that_the_store_cannot_record_is_told_and_recorded_later(tmp_path):
    failing = []
    bank = Bank(lambda: failing.append(True))
    agent = Agent(None, in_turn(refunds(), ""), tools=[bank.refund(approval=False)], store=tmp_path)

    @event.listens_for(Internals(agent).world.database.engine, "checkout")
    def refuse_writes(connection, *_):
        connection.execute(f"PRAGMA query_only = {len(failing)}")

    with pytest.raises(Refused, match=r"readonly database.* Before that, refund succeeded\.") as raised:
        agent.ask("Refund order A17", request_id="r")
    assert outcomes(raised.value) == ["succeeded"]
    assert "refund succeeded" in str(rejection_for(raised.value))
    failing.clear()

    assert (outcomes(agent.ask("Refund order A17", request_id="r")), len(bank.paid)) == (["succeeded"], 1)


def test_a_full_database_is_named_and_loses_nothing(tmp_path):
    with Knowledge(tmp_path, embedder=Hashing()) as knowledge:
        knowledge.upsert(documents())
        event.listen(knowledge.database.engine, "checkout", lambda raw, *_: raw.execute("PRAGMA max_page_count = 1"))

        with pytest.raises(Refused, match="disk is full"):
            knowledge.upsert(documents({"long": "Ropes are made of nylon. " * 2000}))

        assert found(knowledge, "refunds") == ["refunds"]


@pytest.mark.parametrize("moment", ["before the run", "after its write"])
@pytest.mark.parametrize("on", ["sqlite", "postgresql"])
def test_a_lock_is_waited_for_only_until_the_deadline(request, tmp_path, monkeypatch, on, moment):
    """The lock is never given up, so a run that waited for it would fail by the test's own time limit."""
    store = request.getfixturevalue("postgres") if on == "postgresql" else tmp_path
    monkeypatch.setattr("cragline.storage.database.LOCK_WAIT_SECONDS", 3600)
    monkeypatch.setattr(leases, "LEASE_SECONDS", 60)

    with closing(Database(store)) as other, other.engine.connect() as holder:

        def lock():
            holder.exec_driver_sql("BEGIN IMMEDIATE" if on == "sqlite" else "BEGIN; LOCK runs IN EXCLUSIVE MODE")
            agent_clock[0] = 1000.0

        agent_clock = [0.0]
        monkeypatch.setattr("cragline.runtime.run._seconds_left", lambda *_: 60 - agent_clock[0])
        monkeypatch.setattr(leases, "GRACE_SECONDS", 0.05)
        bank = Bank(lock)
        agent = Agent(None, in_turn(refunds(), ""), tools=[bank.refund(approval=False)], store=store)
        if moment == "before the run":
            lock()

        with pytest.raises(Refused, match="keeps the store busy") as raised:
            agent.ask("Refund order A17", request_id="r")

        assert outcomes(raised.value) == ["succeeded"] * len(bank.paid)
        assert len(bank.paid) == (moment == "after its write")
        holder.exec_driver_sql("ROLLBACK")
        if bank.paid:
            agent_clock[0] = 0.0
            assert (outcomes(agent.ask("Refund order A17", request_id="r")), len(bank.paid)) == (["succeeded"], 1)


def test_everything_works_behind_a_transaction_pooler(postgres):
    bank = Bank()
    with pooled(postgres) as url, Knowledge(url, embedder=Hashing()) as knowledge:
        agent = Agent(None, in_turn(refunds(), ""), tools=[bank.refund(approval=False)], store=url)
        knowledge.sync("wiki", documents())

        def work(number):
            asker = {"id": f"user{number}"}
            return outcomes(agent.ask("Refund order A17", principal=asker)), found(knowledge, "refunds")

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, range(12))) == [(["succeeded"], ["refunds"])] * 12
        assert knowledge.forget("refunds").documents == 1


def test_postgresql_is_restored_by_the_manuals_recipe(postgres, tmp_path):
    dump = tmp_path / "store.dump"
    with Knowledge(postgres, embedder=Hashing()) as knowledge:
        knowledge.sync("wiki", documents())
        subprocess.run([program("pg_dump"), "--format=custom", "--file", dump, postgres], check=True)
        knowledge.sync("more", documents({"wrong": "Giraffes are tall."}))

    flags = ["--clean", "--if-exists", "--single-transaction"]
    subprocess.run([program("pg_restore"), *flags, "--dbname", postgres, dump], check=True)

    with Knowledge(postgres, embedder=Hashing()) as knowledge:
        knowledge.upsert(documents({"right": "Ropes are nylon."}))
        assert [found(knowledge, word) for word in ("giraffes", "ropes", "refunds")] == [[], ["right"], ["refunds"]]


def test_a_backup_of_a_store_in_use_replaces_a_damaged_one_and_stops_writes(tmp_path):
    store, backup = str(tmp_path / "store"), tmp_path / "backup.db"
    with Knowledge(store, embedder=Hashing()) as knowledge:
        knowledge.sync("wiki", documents())
        backups.back_up(store, backup)
    (tmp_path / "store" / FILE_NAME).write_text("not a database " * 100)
    with pytest.raises(UsageError, match="add --replace"):
        backups.restore(backup, store, replace=False, by="ann")

    backups.restore(backup, store, replace=True, by="ann")

    with Knowledge(store, embedder=Hashing()) as knowledge:
        assert (found(knowledge, "refunds"), Ledger(knowledge.database).stops()) == (["refunds"], {None: "ann"})


@pytest.mark.parametrize("size", [0, 10_000])
def test_a_backup_that_was_cut_off_replaces_nothing(tmp_path, size):
    store, backup = str(tmp_path / "store"), tmp_path / "backup.db"
    with Knowledge(store, embedder=Hashing()) as knowledge:
        knowledge.upsert(documents())
        backups.back_up(store, backup)
        backup.write_bytes(backup.read_bytes()[:size])

        with pytest.raises(UsageError, match="could not be restored"):
            backups.restore(backup, store, replace=True, by="ann")
        assert len(knowledge.documents()) == 3
