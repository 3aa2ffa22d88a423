"""What any release stored opens, whole, in this one; and what a later release stored is refused."""

import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text

from cragline import Agent, Knowledge, Settings, UsageError
from cragline.core.record import digest
from cragline.storage.conversations import ConversationStore
from cragline.storage.keys import Keys
from tests.formats.specimen import ADA, HERE, POLICY, QUESTION, restore, shop
from tests.knowledge.stores import write

SPECIMENS = sorted(HERE.glob("store-*.sql"))


@pytest.fixture
def store(request, tmp_path):
    with Knowledge(restore(getattr(request, "param", SPECIMENS[-1]), tmp_path / "store"), create=False) as knowledge:
        yield knowledge


def change(store, statement):
    with store.database.write() as connection:
        connection.execute(text(statement))


@pytest.mark.parametrize("store", SPECIMENS, indirect=True, ids=lambda dump: dump.stem)
class TestEachRelease:
    def test_its_documents_are_found_under_their_rights(self, store):
        [hit] = store.search("returning a rope", k=1, principal=ADA, rerank=False)

        assert (hit.doc_id, hit.text) == (POLICY.id, POLICY.text)
        assert store.document(POLICY.id, principal=ADA.replace(roles=[])) is None
        assert [entry.answer for entry in store.faq.entries(tenant="acme").values()] == ["At 4 Crag Lane."]

    def test_its_conversations_traces_keys_and_calibration_are_read(self, store):
        agent = Agent(store)

        answer = agent.ask(QUESTION, principal=ADA, request_id="question")
        [turn] = ConversationStore(store.database, ADA).turns("returns", 10)

        assert [citation.quote for citation in answer.citations] == [POLICY.text]
        assert (turn["run_id"], turn["question"], turn["comment"]) == (answer.run_id, QUESTION, "Clear.")
        assert agent.trace(answer.run_id, principal=ADA).answer == answer
        assert [key.principal for key in Keys(store.database).all()] == [ADA]
        assert agent.settings.grading.calibration.threshold == 0.45

    def test_its_paused_run_is_approved_and_its_write_is_not_repeated(self, store):
        agent = shop(store, refunded := [])
        [pending] = agent.approvals()

        again = agent.ask("Refund order A16", principal=ADA, request_id="refunded")
        approved = agent.resume(pending.run_id, approval_id=pending.id, approve=True, principal=ADA)

        assert (again.status, approved.status, approved.reason, refunded) == ("answered", "answered", None, ["A17"])
        written = [(write.arguments["order_id"], write.outcome) for write in agent.ledger.latest()]
        assert written == [("A17", "succeeded"), ("A16", "succeeded")]


def test_a_canary_keeps_the_stores_calibration(store):
    agent = Agent(store)

    assert agent.with_settings(Settings(variant="canary")).settings.grading == agent.settings.grading


def test_a_newer_store_is_refused(store):
    change(store, "UPDATE cragline_version SET version_num = '9999'")

    with pytest.raises(UsageError, match=r"has format 9999 .* upgrade cragline"):
        Knowledge(store.database.folder)


@pytest.mark.parametrize("newer", ["'$.format', 99", "'$.version', '99.0.0'"])
def test_a_run_that_a_later_release_began_is_left_to_it(store, newer):
    change(store, f"UPDATE runs SET opening = json_set(opening, {newer}, '$.settings.invented', 1)")
    agent = shop(store, refunded := [])
    [pending] = agent.approvals()

    with pytest.raises(UsageError, match=r"was begun by cragline .* upgrade it"):
        agent.resume(pending.run_id, approval_id=pending.id, approve=True, principal=ADA)
    assert agent.approvals() == [pending]

    change(store, "UPDATE runs SET state = 'running', answer = NULL WHERE state = 'paused'")
    with pytest.raises(UsageError, match="upgrade it"):
        agent.ask("Refund order A17", principal=ADA, request_id="paused")
    assert (agent.recover(), refunded) == ([], [])


def test_the_trace_of_a_run_in_a_newer_format_is_refused(store):
    change(store, "UPDATE runs SET opening = json_set(opening, '$.format', 99, '$.invented', 1)")
    agent = Agent(store)

    with pytest.raises(UsageError, match=r"has format 99 .* upgrade it"):
        agent.trace(agent.approvals()[0].run_id)


def test_the_hidden_rules_of_0_1_become_a_sources_and_nobody_gains_access(tmp_path):
    texts = {"menu.md": "Soup.", "hr/pay.md": "Pay.", "stuck.md": "Its rule was opened while it was unreadable."}
    co = write(tmp_path.resolve() / "r1/co", texts)
    (current := tmp_path.resolve() / "current").symlink_to("r1")
    folder = restore(SPECIMENS[0], tmp_path / "store")
    with closing(sqlite3.connect(folder / "cragline.db")) as old, old:
        for path, role in ("hr", "hr"), ("board", "board"):
            rule = json.dumps({"roles": [role], "users": [], "inherited": False})
            old.execute("INSERT INTO path_access VALUES ('default', ?, ?)", [digest(f"file:{co / path}"), rule])
        for name, words in texts.items():
            access = json.dumps({"roles": [] if name == "menu.md" else ["hr"], "users": [], "inherited": True})
            about = json.dumps({"html": "x" * 100_000})
            old.execute(
                "INSERT INTO documents VALUES (NULL, 'default', ?, ?, 1, '', 'structure', 0, ?, '', ?, ?, '[]', ?)",
                [f"co/{name}", f"file:{co / name}", access, (current / "co" / name).as_uri(), about, words],
            )
    write(tmp_path / "r2/co", texts | {"hr/new.md": "Bonus.", "board/plan.md": "Plan."})
    current.unlink()
    current.symlink_to("r2")

    with Knowledge(folder) as knowledge:
        assert len(knowledge.document("co/menu.md").metadata["html"]) == 100_000
        [held] = knowledge.ingest(current / "co").held
        roles = {listing.id: listing.access.roles for listing in knowledge.documents()}

    assert held.startswith("co/stuck.md is open to hr, not to everyone")
    hr = dict.fromkeys(["co/hr/pay.md", "co/hr/new.md", "co/stuck.md"], ("hr",))
    assert roles == hr | {"co/menu.md": (), "co/board/plan.md": ("board",)}


def test_a_file_that_0_1_left_open_in_a_restricted_folder_closes_and_one_that_left_it_stays_closed(tmp_path):
    moved = {"hr/in.md": "staff", "out.md": "hr"}
    co = write(tmp_path.resolve() / "co", {name: name for name in moved})
    folder = restore(SPECIMENS[0], tmp_path / "store")
    with closing(sqlite3.connect(folder / "cragline.db")) as old, old:
        for path, role in ({".": "staff", "hr": "hr"} | moved).items():
            access = json.dumps({"roles": [role], "users": [], "inherited": path in moved})
            old.execute("INSERT INTO path_access VALUES ('co', ?, ?)", [digest(f"file:{co / path}"), access])
            if path in moved:
                old.execute(
                    "INSERT INTO documents VALUES (NULL, 'co', ?, ?, 1, '', 'structure', 0, ?, '', '', '{}', '[]', ?)",
                    [f"co/{path}", f"file:{co / path}", access, path],
                )

    def roles_after(path, roles):
        knowledge.ingest(path, roles=roles, tenant="co")
        return [listing.access.roles for listing in knowledge.documents(tenant="co")]

    with Knowledge(folder) as knowledge:
        assert roles_after(co, "staff") == [(), ("hr",)]
        assert roles_after(co / "hr", "hr") == [("hr",), ("hr",)]
