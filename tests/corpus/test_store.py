"""The runs that any release left paused or crashed go on, and each write is made once, as it was approved."""

import pytest

from cragline import Knowledge, replay
from cragline.storage.conversations import ConversationStore
from tests.corpus.record import ADA, CRASHED, HERE, PAUSED, POLICY, QUESTION, SAM, UNKNOWN, approve, scripted, shop
from tests.formats.specimen import restore

#: The orders that each paused run has yet to refund.
OWED = {"with-history": ["A11"], "after-a-read": ["A12"], "second-approval": ["A14"], "two-at-once": ["A15", "A16"]}


@pytest.fixture(params=sorted(HERE.glob("*/store.sql")), ids=lambda dump: dump.parent.name)
def store(request, tmp_path):
    with Knowledge(restore(request.param, tmp_path / "store"), create=False) as knowledge:
        knowledge.corpus = request.param.parent
        yield knowledge


def outcomes(answer):
    return {effect.arguments["order_id"]: effect.outcome for effect in answer.effects}


def test_its_conversation_calibration_and_unknown_outcome_are_read(store):
    agent = shop(store, refunded := [])
    calibration = agent.settings.grading.calibration

    unknown = agent.ask(UNKNOWN, principal=ADA, request_id="unknown")
    again = agent.ask(UNKNOWN, principal=ADA)

    assert calibration == calibration.model_validate_json((store.corpus / "calibration.json").read_text())
    assert QUESTION in [turn["question"] for turn in ConversationStore(store.database, ADA).turns("returns", 10)]
    assert (outcomes(unknown), again.reason, refunded) == ({"A19": "unknown"}, "earlier_outcome_unknown", [])


@pytest.mark.parametrize("request_id", PAUSED)
def test_a_paused_run_is_approved_and_writes_once_what_was_approved(store, request_id):
    agent, approved = shop(store, refunded := []), []
    answer = agent.ask(PAUSED[request_id], principal=ADA, request_id=request_id)

    while pending := answer.pending:
        approved.append(pending.arguments)
        answer = approve(agent, pending)
        assert approve(agent, pending) == answer

    assert refunded == approved == [{"order_id": order, "amount": 40.5} for order in OWED[request_id]]
    assert (answer.status, set(outcomes(answer).values())) == ("answered", {"succeeded"}), answer
    assert set(outcomes(answer)) >= set(OWED[request_id])
    replayed = replay(agent.trace(answer.run_id)).answer
    assert (replayed.status, replayed.effects) == (answer.status, answer.effects)


def test_a_paused_run_is_refused_with_a_reason(store):
    agent = shop(store, refunded := [])
    pending = agent.ask(PAUSED["second-approval"], principal=ADA, request_id="second-approval").pending

    answer = agent.resume(pending.run_id, approval_id=pending.id, approve=False, principal=SAM, reason="One is enough.")

    assert (answer.reason, outcomes(answer), refunded) == ("approval_refused", {"A13": "succeeded"}, [])
    assert [(ruling.state, ruling.by) for ruling in answer.rulings] == [("approved", "sam"), ("refused", "sam")]
    assert answer.text.endswith("One is enough.")


@pytest.mark.parametrize(
    ("request_id", "told"), [("after-a-read", "Order A12 is a rope"), ("with-history", "Check and refund order A10")]
)
def test_the_model_goes_on_from_all_that_it_had_been_told(store, request_id, told):
    agent = shop(store, [], model := scripted())

    approve(agent, agent.ask(PAUSED[request_id], principal=ADA, request_id=request_id).pending)

    [asked] = [call for call in model.calls if call.purpose == "act"]
    assert (told in asked.prompt, asked.messages[-1].text.endswith("was refunded.")) == (True, True)


def test_crashed_runs_are_finished_and_repeat_no_write(store):
    agent = shop(store, refunded := [])

    recovered = agent.recover()  # takes the runs that have written; the other waits to be asked again
    answers = {name: agent.ask(question, principal=ADA, request_id=name) for name, question in CRASHED.items()}

    assert ({answer.run_id for answer in recovered}, refunded) == (
        {answers[name].run_id for name in [*CRASHED][:2]},
        [],
    )
    assert (answers["in-a-write"].reason, outcomes(answers["in-a-write"])) == ("outcome_unknown", {"A17": "unknown"})
    assert (answers["after-a-write"].status, outcomes(answers["after-a-write"])) == ("answered", {"A18": "succeeded"})
    assert [citation.quote for citation in answers["in-a-draft"].citations] == [POLICY.text]
