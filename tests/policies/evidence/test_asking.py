import pytest

from cragline.core.signals import Entailment
from cragline.text.overlap import lacks_code
from cragline.text.question_forms import affirmed, answered_with, decided, form, is_of_another_kind, tidied


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How many days of holiday do I get?", "fact"),
        ("The pass is valid for how long", "fact"),
        ("Can you tell me when the office opens?", "fact"),
        ("why are usb drives banned", "open"),
        ("what does ERR_4471 mean", "open"),
        ("How do I claim an expense?", "steps"),
        ("my laptop was stolen, what should I do", "steps"),
        ("Can I bring a dog when it rains?", "polar"),
        ("I bought a gift card. Is it refundable?", "polar"),
        ("hi, isn't alcohol reimbursed", "polar"),
        ("parental leave", "keywords"),
    ],
)
def test_a_questions_form(question, expected):
    assert form(question) == expected


def test_a_hasty_question_is_tidied_for_the_reader():
    assert tidied("hi, when does the office open") == "When does the office open?"


@pytest.mark.parametrize(
    ("question", "answer", "claim"),
    [
        ("Who approves refunds?", "a team lead", "a team lead approves refunds."),
        ("When does the office open?", "at nine", "the office open at nine."),
        ("notice period", "a month", "Notice period is a month."),
    ],
)
def test_a_question_and_its_answer_make_a_claim(question, answer, claim):
    assert answered_with(question, answer) == claim


@pytest.mark.parametrize(
    ("question", "claim"),
    [("Are gift cards refundable?", "gift cards are refundable."), ("Can I work abroad", "I can work abroad.")],
)
def test_what_yes_would_claim(question, claim):
    assert affirmed(question) == claim


@pytest.mark.parametrize(
    ("quoted", "entails", "contradicts", "expected"),
    [
        ("Alcohol is reimbursed.", 0.99, 0, True),
        ("Alcohol is not reimbursed.", 0, 0.99, False),
        ("Alcohol is not reimbursed.", 0, 0.7, None),
        ("Alcohol is not reimbursed.", 0.99, 0, None),
        ("Alcohol is reimbursed only with a client.", 0.99, 0, None),
        ("Meals are reimbursed.", 0.99, 0, None),
        ("Meals are not reimbursed, and alcohol is reimbursed.", 0, 0.99, None),
    ],
)
def test_yes_or_no_is_said_only_when_nothing_leaves_room_for_doubt(quoted, entails, contradicts, expected):
    assert decided("Is alcohol reimbursed?", quoted, Entailment(entails=entails, contradicts=contradicts)) is expected


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        ("what is err_4471", "Error ERR_4471 means that it expired.", False),
        ("what is ERR_4471", "Error ERR_4417 means that it is full.", True),
        ("what is ERR_447", "Error ERR_4471 means that it expired.", True),
        ("Is v2.3.1 too old?", "Older than v2.3.1.", False),
        ("When is the 2nd part-time review?", "In April.", False),
    ],
)
def test_a_code_must_be_there_as_typed(question, text, expected):
    assert lacks_code(question, text) is expected


@pytest.mark.parametrize(
    ("question", "answer", "is_other"),
    [
        ("Where was she born?", "26 June 1968", True),
        ("Who signed it?", "in 1550", True),
        ("Where was she born?", "Whitby", False),
        ("When was the man who signed it born?", "26 June 1968", False),
    ],
)
def test_a_date_is_no_place_or_person(question, answer, is_other):
    assert is_of_another_kind(question, answer) is is_other
