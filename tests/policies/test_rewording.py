import pytest

from cragline.text import paraphrases
from cragline.text.paraphrases import plain


def may_be_the_same(one, other, answer=""):
    return paraphrases.may_be_the_same(one, other, answer, lambda word: False)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("How long do refunds take?", "  how long do refunds  take", True),
        ("HOW LONG DO REFUNDS TAKE?", "How long do refunds take?", True),
        ("When is pay day?\u00a0", "When is pay day…", True),
        ("Wie sind die Maße?", "Wie sind die Masse?", False),
        ("Who runs IT?", "Who runs it?", False),
        ("Is 10 Mb enough?", "Is 10 MB enough?", False),
        ("What is C++?", "What is C?", False),
        ("Is 1.5 allowed?", "Is 15 allowed?", False),
    ],
)
def test_only_case_spaces_and_closing_marks_are_passed_over(one, other, is_same):
    assert (plain(one) == plain(other)) == is_same


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Can I return it after 30 days?", "Can I return it after 60 days?"),
        ("Can I return it after 30 days?", "Can I return it after 30 weeks?"),
        ("Can I return it after 30 days?", "Can I return it before 30 days?"),
        ("Does it work at 5 degrees?", "Does it work at -5 degrees?"),
        ("Where is order A17?", "Where is order A71?"),
        ("Do you ship to France?", "do you ship to spain"),
        ("Can I email Robert?", "Can I email Roberts?"),
        ("Do you support C++?", "Do you support C#?"),
        ("Does Ana report to Ben?", "Does Ben report to Ana?"),
        ("Can I move from monthly to yearly?", "Can I move from yearly to monthly?"),
        ("Which items can be refunded?", "Which items can't be refunded?"),
        ("Can I pay without signing in?", "Can I sign in without paying?"),
        ("When is the party?", "Where is the party?"),
        ("Can I work from home?", "Must I work from home?"),
    ],
)
def test_questions_that_differ_in_a_number_name_negation_or_aim_are_kept_apart(one, other):
    assert not may_be_the_same(one, other)
    assert not may_be_the_same(other, one)


def test_the_answer_shows_which_words_are_names():
    pair = "do you ship to france", "do you ship to spain"

    assert may_be_the_same(*pair)
    assert not may_be_the_same(*pair, "Orders reach France in three days.")


def test_other_words_for_the_same_thing_are_left_to_the_models():
    assert may_be_the_same("Can I return it after thirty days?", "May I send it back after 30 days?")
