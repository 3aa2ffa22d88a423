import pytest

from cragline.core.chat import Message
from cragline.text import followups, hops, spelling
from cragline.text.small_talk import small_talk

LEAVE = ["How many weeks of parental leave do I get?", "Every new parent gets 16 weeks of parental leave [1]."]
HOTEL = ["What is the hotel limit in London?", "City: London; Hotel, per night: £190 [1]"]
LAPTOPS = ["How often are laptops replaced?", "Laptops are replaced every three years [1]."]


def conversation(*texts):
    return [Message(role="assistant" if n % 2 else "user", content=text) for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("history", "asked", "completed"),
    [
        (LEAVE, "Can it be split?", "Can parental leave be split?"),
        (LEAVE, "What about sick leave?", "How many weeks of sick leave do I get?"),
        (HOTEL, "And in Manchester?", "What is the hotel limit in Manchester?"),
        (LAPTOPS, "Who pays for them?", "Who pays for laptops?"),
        ([*LEAVE, "Can it be split?", "Into three blocks [1]."], "Is it paid?", "Is parental leave paid?"),
        (LEAVE, "How often are laptops replaced?", None),
        (LEAVE, "Is it possible to return a gift card?", None),
        (LEAVE, "If I lose my work laptop, who wipes it?", None),
        (LEAVE, "Who runs IT?", None),
        ([], "Can it be split?", None),
    ],
)
def test_a_follow_up_is_completed_and_a_complete_question_is_not(history, asked, completed):
    assert followups.complete(asked, conversation(*history)).question == (completed or asked)


def test_a_long_history_is_summarised_to_its_size():
    history = conversation(*LAPTOPS, *(["Why? " * 2000] * 40), *LEAVE)

    summary = followups.summarised(history, 1000)

    assert sum(len(message.content) for message in summary) < 1050
    assert "laptops" in summary[0].content
    assert summary[-2:] == history[-2:]


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Hi there!", "greeting"),
        ("ok, thanks a lot", "thanks"),
        ("Thanks, bye", "farewell"),
        ("ok", None),
        ("Hi, is VPN needed?", None),
        ("???", None),
    ],
)
def test_small_talk_is_courtesies_and_nothing_else(message, kind):
    assert small_talk(message) == kind


def test_a_comparison_splits_into_one_question_a_subject():
    assert hops.sub_questions("Which is higher, Ben Nevis or Scafell Pike?") == (
        "Which is higher, Ben Nevis?",
        "Which is higher, Scafell Pike?",
    )
    assert hops.sub_questions("Who founded Marks and Spencer?") == ()


def test_identifiers_and_addresses_are_never_respelt():
    assert spelling.words("Is ERR_4471, v2.3.1, HTTPX or helpdsk@acme.example in notes.txt pasword?") == ["pasword"]


@pytest.mark.parametrize(
    ("last", "follow_up", "completed"),
    [
        ("where are the logs kept on linux", "and on macos?", "where are the logs kept on macos"),
        ("how much annual leave do i get", "and sick leave?", "how much sick leave do i get"),
    ],
)
def test_an_ellipsis_takes_the_place_of_the_whole_phrase_that_it_matches(last, follow_up, completed):
    assert followups.complete(follow_up, [Message(role="user", content=last)]).question == completed
