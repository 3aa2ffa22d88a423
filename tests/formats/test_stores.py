"""What any release stored opens, whole, in this one; and what a later release stored is refused."""

import pytest
from sqlalchemy import text

from cragline import Agent, Knowledge, Settings, UsageError
from cragline.storage.conversations import Conversations
from cragline.storage.keys import Keys
from tests.formats.specimen import ADA, HERE, POLICY, QUESTION, restore, shop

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
        [turn] = Conversations(store.database, ADA).turns("returns", 10)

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
