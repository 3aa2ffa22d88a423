"""From a folder to PostgreSQL."""

import json
from contextlib import closing

import pytest
from sqlalchemy import func, inspect, select, text
from typer.testing import CliRunner

from cragline import Agent, Document, Knowledge, Principal, UsageError, replay
from cragline.cli import application
from cragline.storage import moving
from cragline.storage.database import FILE_NAME, Database
from cragline.storage.keys import Keys
from cragline.storage.tables.catalogue import chunks, documents

LEAVE = "How many weeks of parental leave do I get?"
ODD = Document(id="odd\t\\N", text="Tabs\tand \\N, \\. and 🧗\r\nstay.", metadata={"none": None, "ratio": 0.1})


@pytest.fixture(autouse=True)
def own_replicas(monkeypatch, tmp_path):
    monkeypatch.setattr("cragline.knowledge.index.replicas.user_cache", lambda: tmp_path / "cache")


def scalar(location, query):
    with closing(Database(location)) as database, database.read() as connection:
        return connection.scalar(query)


def test_everything_arrives_and_the_folder_is_unchanged(knowledge, postgres):
    folder, first = knowledge.database.folder, Agent(knowledge).ask(LEAVE, request_id="r1", thread_id="t")
    Keys(knowledge.database).create(Principal(id="ann"), ["ask"])
    knowledge.upsert([ODD, Document(id="last", text="It has the highest id.")])
    highest, odd = scalar(folder, select(func.max(chunks.c.id))), knowledge.document(ODD.id)
    knowledge.delete("last")
    tables = set(inspect(knowledge.database.engine).get_table_names()) - {"cragline_version"}
    knowledge.close()
    before = (folder / FILE_NAME).read_bytes()

    result = CliRunner().invoke(application(), ["move", postgres, "--store", str(folder), "--json"])

    rows = json.loads(result.stdout)["rows"]
    assert rows == {table: scalar(postgres, text(f"SELECT count(*) FROM {table}")) for table in tables}
    assert rows == {table: scalar(folder, text(f"SELECT count(*) FROM {table}")) for table in tables}
    assert (folder / FILE_NAME).read_bytes() == before
    with Knowledge(postgres) as moved:
        agent = Agent(moved)
        assert agent.ask(LEAVE, request_id="r1", thread_id="t") == first
        assert replay(agent.trace(first.run_id)).difference is None
        assert moved.document(ODD.id) == odd
        moved.upsert(Document(id="new", text="Ropes are made of nylon."))
        assert int(moved.search("ropes", k=1)[0].id) > highest
        assert [finding.status for finding in moved.check()] == ["ok", "ok"]
    with pytest.raises(UsageError, match="is in use"):
        moving.move(folder, postgres)


def test_a_move_that_fails_or_does_not_compare_leaves_the_target_unused(knowledge, postgres):
    folder = knowledge.database.folder
    with closing(Database(postgres)) as target:
        for change, said in [
            ("ADD CONSTRAINT spoilt CHECK (position = 0)", "nothing was copied"),
            ("DROP CONSTRAINT spoilt, ALTER digest TYPE char(80)", "chunks differs"),
        ]:
            with target.write() as connection:
                connection.exec_driver_sql(f"ALTER TABLE chunks {change}")
            with pytest.raises(UsageError, match=said):
                moving.move(folder, postgres)
            assert scalar(postgres, select(func.count()).select_from(documents)) == 0


def test_a_store_that_is_answering_or_missing_is_not_moved(knowledge, postgres, tmp_path):
    Agent(knowledge).ask("Hello")
    with knowledge.database.write() as connection:
        connection.exec_driver_sql("UPDATE runs SET state = 'running', leased_until = 1e12")

    for source, target, said in [
        (knowledge.database.folder, postgres, "answering a question"),
        (tmp_path / "nowhere", postgres, "no store at"),
        (knowledge.database.folder, str(tmp_path / "other"), "postgresql://"),
    ]:
        with pytest.raises(UsageError, match=said):
            moving.move(source, target)
