import pytest

from cragline.core.documents import Passage
from cragline.extractive.rivals import rivals
from cragline.text.excerpts import excerpts


def sentence(doc_id, text):
    return excerpts(Passage(id=doc_id, doc_id=doc_id, text=text, start=0, end=len(text)))[0]


def found(question, one, other):
    return [rival.readings or "conflict" for rival in rivals(question, sentence("a", one), [sentence("b", other)])]


@pytest.mark.parametrize(
    ("question", "one", "other"),
    [
        ("How long do refunds take?", "Refunds take 5 days.", "Refunds take two weeks to arrive."),
        ("Are gift cards refundable?", "Gift cards are refundable.", "Gift cards are not refundable."),
        ("Who is the fire warden?", "The fire warden is Ana Ruiz.", "Our fire warden is Tom Berg."),
        ("退货保留多少天？", "退货保留30天。", "退货保留14天。"),
    ],
)
def test_the_same_thing_said_two_ways_is_a_conflict(question, one, other):
    assert found(question, one, other) == ["conflict"]


def test_different_things_that_fit_a_short_question_are_its_readings():
    assert found("How long is leave?", "Sick leave lasts 30 days.", "Parental leave lasts 16 weeks.") == [
        ("Sick leave", "Parental leave")
    ]


@pytest.mark.parametrize(
    ("question", "one", "other"),
    [
        ("How long do refunds take?", "Refunds take 14 days.", "Refunds take two weeks."),
        ("How long is sick leave?", "Sick leave lasts 30 days.", "Parental leave lasts 16 weeks."),
        (
            "How long are returns kept in Leeds?",
            "Returns are kept 30 days in Leeds.",
            "Returns are kept 31 days in York.",
        ),
        ("北京仓库的退货保留多少天？", "北京仓库的退货保留30天。", "上海仓库的退货保留31天。"),
        ("How long do refunds take?", "Refunds take 5 days.", "Refunds above £500 take approval."),
    ],
)
def test_agreement_and_other_subjects_are_no_rivals(question, one, other):
    assert found(question, one, other) == []
