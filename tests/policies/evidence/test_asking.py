import pytest

from cragline.core.signals import Entailment
from cragline.text.messages import asks
from cragline.text.overlap import lacks_code
from cragline.text.question_forms import affirmed, decided, form, tidied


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
    ("message", "questions"),
    [
        ("When is pay day and who signs my timesheet?", ["When is pay day?", "who signs my timesheet?"]),
        ("how do i book a desk, also can i bring a guest", ["how do i book a desk?", "can i bring a guest"]),
        ("Hi! My badge broke this morning. Where do I get a new badge? Thanks.", ["Where do I get a new badge?"]),
        ("### Task\nBe brief.\n<query>When is pay day?</query>", ["When is pay day?"]),
        ("Who founded Marks and Spencer?", ["Who founded Marks and Spencer?"]),
        ("When and where is the summer party?", ["When and where is the summer party?"]),
    ],
)
def test_the_questions_of_a_message_are_found(message, questions):
    assert [ask.question for ask in asks(message)] == questions


def test_a_second_question_is_searched_for_with_what_its_pronoun_stands_for():
    assert asks("Is parking free? Can it be reserved?")[1].wordings == ("Is parking free? Can it be reserved?",)
