"""No call starts unless its worst case fits."""

import asyncio
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cragline import Budget, ChatModel, Price, Settings, UsageError
from cragline.core.budget import Spend
from cragline.core.errors import CallError, ModelError
from cragline.policies.retry import Retry
from cragline.runtime.call import Call, World
from cragline.runtime.clock import Clock
from cragline.runtime.gate import Gate, Step
from cragline.runtime.journal import Journal
from cragline.runtime.live import Live
from cragline.testing import ScriptedModel

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."
NO_WAITING = Settings(retry=Retry(first_wait=0))


def outage(**options):
    return ModelError("down", code="model_unavailable", retryable=True, **options)


def test_a_tight_budget_shrinks_the_context_and_then_quotes(make_agent):
    seen = []
    for max_tokens in 20_000, 500, 100:
        model = ScriptedModel(TRUE)
        answer = make_agent(model, budget=Budget(max_tokens=max_tokens)).ask(LEAVE)
        assert (answer.status, answer.text) == ("answered", TRUE)
        assert all("max_tokens" in cut for cut in answer.cuts)
        seen.append((sum(len(call.prompt) for call in model.calls), bool(answer.cuts)))

    assert seen[0][0] > seen[1][0] > seen[2][0] == 0
    assert [cut for _, cut in seen] == [False, True, True]


@pytest.mark.parametrize(("max_tokens", "window"), [(700, 128_000), (20_000, 512)])
def test_a_model_with_no_tokenizer_and_little_room_is_still_shown_the_sentence_that_answers(
    make_agent, max_tokens, window
):
    model = ScriptedModel("Up to 5 unused days carry over [1].", custom_get_token_ids=None)

    make_agent(ChatModel(model, window=window), budget=Budget(max_tokens=max_tokens)).ask(
        "How many days of holiday can carry over?"
    )

    assert "Up to 5 unused days" in model.calls[0].prompt


def test_with_no_room_to_write_and_nothing_to_quote_the_run_is_out_of_budget(make_agent):
    answer = make_agent(ScriptedModel([]), budget=Budget(max_tokens=10)).ask("Who is the head of the help desk?")

    assert (answer.status, answer.reason) == ("out_of_budget", "max_tokens")


def test_the_context_is_packed_to_the_models_window(make_agent):
    answer = make_agent(ChatModel(ScriptedModel(TRUE), window=700)).ask(LEAVE)

    assert answer.usage.model_calls == 1
    assert "context_window" in answer.cuts[0]


def test_a_context_that_overflows_is_sent_again_smaller(make_agent):
    model = ScriptedModel([ModelError("too long", code="context_overflow"), TRUE])

    answer = make_agent(model).ask(LEAVE)

    assert answer.text == TRUE
    assert model.calls[1].max_tokens < model.calls[0].max_tokens


def test_a_cost_limit_needs_a_price(make_agent):
    with pytest.raises(UsageError, match="--price"):
        make_agent(ScriptedModel(TRUE), budget=Budget(max_cost_usd=0.02))


@pytest.mark.parametrize(("limit", "calls"), [(0.01, 1), (0.0001, 0)])
def test_a_cost_limit_holds(make_agent, limit, calls):
    agent = make_agent(ScriptedModel(TRUE), price=Price(input=1, output=4), budget=Budget(max_cost_usd=limit))

    usage = agent.ask(LEAVE).usage

    assert usage.model_calls == calls
    assert usage.cost_usd == pytest.approx((usage.input_tokens + 4 * usage.output_tokens) / 1e6)


def test_the_bytes_taken_in_are_limited(make_agent):
    some = make_agent(budget=Budget(max_bytes=400)).ask(LEAVE)
    none = make_agent(budget=Budget(max_bytes=10)).ask(LEAVE)

    assert some.text == TRUE
    assert 0 < some.usage.bytes <= 400
    assert "max_bytes" in some.cuts[0]
    assert (none.status, none.reason, none.usage.bytes) == ("out_of_budget", "max_bytes", 0)


def test_the_deadline_cancels_a_call_in_flight_and_charges_for_it(make_agent):
    answer = make_agent(ScriptedModel(TRUE, delay=3600), budget=Budget(max_seconds=3)).ask(LEAVE)

    assert (answer.status, answer.reason) == ("out_of_budget", "max_seconds")
    assert answer.usage.estimated
    assert answer.usage.output_tokens > 0


def test_an_outage_is_retried_and_the_retries_count(make_agent):
    answer = make_agent(ScriptedModel([outage(), outage(), TRUE]), settings=NO_WAITING).ask(LEAVE)

    assert (answer.text, answer.usage.model_calls) == (TRUE, 3)


def test_an_outage_that_lasts_fails_the_run(make_agent):
    answer = make_agent(ScriptedModel([outage()] * 9), settings=NO_WAITING).ask(LEAVE)

    assert (answer.status, answer.reason, answer.usage.model_calls) == ("failed", "model_unavailable", 4)


def test_when_time_outs_leave_no_room_for_another_try_the_source_is_quoted(make_agent):
    model = ScriptedModel([outage(billable=True)] * 4)

    answer = make_agent(model, settings=NO_WAITING, budget=Budget(max_tokens=4500)).ask(LEAVE)

    assert (answer.status, answer.text) == ("answered", TRUE)
    assert len(model.calls) < 4
    assert "because of model_unavailable" in answer.cuts[-1]


def test_a_retry_that_would_come_after_the_deadline_is_not_waited_for(make_agent):
    answer = make_agent(ScriptedModel([outage(retry_after=3600), TRUE])).ask(LEAVE)

    assert (answer.status, answer.usage.model_calls) == ("failed", 1)


def test_a_wrong_key_fails_at_once_and_says_so(make_agent):
    answer = make_agent(ScriptedModel([ModelError("401", code="model_auth"), TRUE])).ask(LEAVE)

    assert (answer.status, answer.reason, answer.usage.model_calls) == ("failed", "model_auth", 1)
    assert "API key" in answer.text


@pytest.mark.parametrize(
    ("failures", "retry_after", "jitter", "wait"),
    [(1, None, 0, 0.25), (1, None, 1, 0.5), (3, None, 1, 2), (5000, None, 1, 8), (1, 30, 0, 30), (1, 30, 1, 30.25)],
)
def test_waits_grow_and_respect_retry_after(failures, retry_after, jitter, wait):
    assert Retry().wait(failures, retry_after, jitter) == wait


class Provider:
    """Bills as a provider would, and notes how many calls it has at once."""

    def __init__(self):
        self.billed = self.busy = self.busiest = 0

    def call(self, worst, share, faults, yields):
        faults = list(faults)

        async def perform(_):
            self.busy += 1
            self.busiest = max(self.busiest, self.busy)
            for _ in range(yields):
                await asyncio.sleep(0)
            self.busy -= 1
            billable = faults.pop() if faults else None
            self.billed += 0 if billable is False else int(worst * share)
            if billable is not None:
                raise outage(billable=billable)
            return int(worst * share)

        worst_case = Spend(model_calls=1, input_tokens=worst)
        return Call(
            "chat", {"worst": worst}, int, perform, worst_case, lambda used: worst_case.replace(input_tokens=used)
        )


CALLS = st.tuples(st.integers(1, 400), st.floats(0, 1), st.lists(st.booleans(), max_size=5), st.integers(0, 5))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(CALLS, min_size=1, max_size=5), max_size=4), st.integers(0, 2000), st.integers(1, 3))
def test_parallel_calls_and_retries_never_overspend_and_replay_alike(rounds, max_tokens, max_concurrency):
    budget = Budget(max_tokens=max_tokens, max_concurrency=max_concurrency)

    async def run(journal, provider):
        gate = Gate(
            budget,
            journal,
            Live(
                World(None, None, None),
                SimpleNamespace(run_id="run", principal=None),
                budget,
                Retry(first_wait=0),
                Clock(),
            ),
        )
        step = Step(gate, "node", 1)
        outcomes = [one for calls in rounds for one in await step.gather([provider.call(*call) for call in calls])]
        return [one.code if isinstance(one, CallError) else one for one in outcomes], gate.balance.spent

    journal, provider, idle = Journal(), Provider(), Provider()
    outcomes, spent = asyncio.run(run(journal, provider))

    assert provider.billed <= spent.tokens <= max_tokens
    assert provider.busiest <= max_concurrency
    assert asyncio.run(run(Journal(journal.entries), idle)) == (outcomes, spent)
    assert idle.busiest == 0
