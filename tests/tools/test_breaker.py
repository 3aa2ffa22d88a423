import pytest

from cragline.tools import NotFound, OutcomeUnknown, Unavailable
from cragline.tools.breaker import Breaker


@pytest.fixture
def now():
    return [0.0]


@pytest.fixture
def tripped(now):
    breaker = Breaker(lambda: now[0], failures=2, cooldown=30)
    breaker.record("shop", Unavailable())
    breaker.check("shop")
    breaker.record("shop", OutcomeUnknown())
    return breaker


def refusal(breaker, name="shop"):
    try:
        return breaker.check(name)
    except Unavailable as error:
        return error


def test_outages_in_a_row_stop_calls_to_that_service_alone(tripped, now):
    now[0] = 10
    error = refusal(tripped)
    assert (error.code, error.retryable, error.retry_after) == ("circuit_open", False, 20)
    assert refusal(tripped, "other") is None


def test_one_trial_is_let_through_after_each_cooldown(tripped, now):
    for now[0] in (30, 60):
        assert [refusal(tripped) is None for _ in range(3)] == [True, False, False]


@pytest.mark.parametrize("ending", [None, NotFound()])
def test_any_reply_closes_it(tripped, ending):
    tripped.record("shop", ending)
    tripped.record("shop", Unavailable())
    assert refusal(tripped) is None


def test_its_own_refusals_do_not_keep_it_open(tripped, now):
    now[0] = 29
    tripped.record("shop", refusal(tripped))
    now[0] = 30
    assert refusal(tripped) is None
