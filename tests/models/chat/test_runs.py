"""Whole runs, through the real clients."""

from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks import budgets
from cragline import Budget, ChatModel, Price, Settings, UsageError
from cragline.policies import tokens
from cragline.policies.retry import Retry
from tests.bank import ADA, REFUNDED, Bank, decide
from tests.vendors import DIALECTS, KEY, PATIENCE, SIGNATURE, Provider, Refuse, Say

QUESTION = "How many weeks of parental leave does a new parent get?"
ANSWER = "Every new parent gets 16 weeks of parental leave at full pay [1]."
HASTY = Settings(retry=Retry(first_wait=0))


def spent(answer):
    return answer.usage.input_tokens + answer.usage.output_tokens


def test_a_question_costs_one_call_at_the_providers_count(make_agent, api):
    with Provider(Say(ANSWER, reasoning="It is in the first source.")) as provider:
        answer = make_agent(provider.model(api), price=Price(input=1, output=1)).ask(QUESTION)
    assert (answer.status, answer.usage.model_calls, spent(answer)) == ("answered", 1, provider.tokens)
    assert "16 weeks" in answer.text and "first source" not in answer.text
    assert answer.usage.cost_usd == pytest.approx(provider.tokens / 1e6)


def test_refused_attempts_are_counted_as_calls_and_cost_no_tokens(make_agent, api):
    with Provider(Refuse(429), Refuse(529), ANSWER) as provider:
        answer = make_agent(provider.model(api), settings=HASTY).ask(QUESTION)
    assert (answer.status, answer.usage.model_calls, len(provider.exchanges)) == ("answered", 3, 3)
    assert spent(answer) == provider.tokens


def test_attempts_that_may_have_been_billed_use_up_the_budget(make_agent):
    with Provider(Say(ANSWER, fault="drop")) as provider:
        agent = make_agent(provider.model("anthropic"), settings=Settings(retry=Retry(attempts=50, first_wait=0)))
        answer = agent.ask(QUESTION)
    assert 1 < len(provider.exchanges) == answer.usage.model_calls < 50
    assert provider.tokens <= spent(answer) <= Budget().max_tokens
    assert answer.usage.estimated


def test_a_retry_waits_for_as_long_as_the_provider_asks(make_agent):
    with Provider(Refuse(429, headers={"retry-after-ms": "600"}), ANSWER) as provider:
        agent = make_agent(provider.model("completions"), settings=HASTY)
        answer = agent.ask(QUESTION)
    [call] = [entry for entry in agent.trace(answer.run_id).entries if getattr(entry, "kind", "") == "chat"]
    assert answer.status == "answered" and call.at - call.started >= 0.6


def test_a_wait_that_ends_after_the_deadline_is_not_begun(make_agent):
    with Provider(Refuse(429, headers={"retry-after": "3600"}), ANSWER) as provider:
        answer = make_agent(provider.model("completions")).ask(QUESTION)
    assert (answer.status, answer.reason, len(provider.exchanges)) == ("failed", "model_rate_limited", 1)


def test_a_wrong_key_fails_at_once_says_so_and_stays_out_of_the_trace(make_agent):
    with Provider(Refuse(401, f"Incorrect API key provided: {KEY}.", "invalid_api_key")) as provider:
        agent = make_agent(provider.model("completions"))
        answer = agent.ask(QUESTION)
    assert (answer.status, answer.reason, len(provider.exchanges)) == ("failed", "model_auth", 1)
    assert "key" in answer.text and KEY not in agent.trace(answer.run_id).dumps()


def test_the_deadline_hangs_up_on_a_call_in_flight(make_agent):
    with Provider(Say(ANSWER, fault="stall", after=2)) as provider:
        answer = make_agent(provider.model("completions"), budget=Budget(max_seconds=4)).ask(QUESTION)
        assert all(exchange.hung_up.wait(PATIENCE) for exchange in provider.exchanges)
    assert "max_seconds" in f"{answer.reason} {answer.cuts}"
    assert answer.usage.model_calls >= len(provider.exchanges)


def test_the_half_sentence_of_a_cut_stream_is_not_shown(make_agent):
    text = f"{ANSWER} The leave can be split into at most three blocks [1]."
    with Provider(Say(text, fault="end", after=22)) as provider:
        answer = make_agent(provider.model("completions")).ask(QUESTION)
    assert "16 weeks" in answer.text and "split" not in answer.text
    assert answer.usage.estimated


def test_a_server_that_refuses_max_tokens_gets_the_other_name_in_the_same_run(make_agent):
    refusal = Refuse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    with Provider(lambda exchange: refusal if "max_tokens" in exchange.caps else ANSWER) as provider:
        answer = make_agent("openai:house-model", base_url=f"{provider.url}/v1", settings=HASTY).ask(QUESTION)
    assert (answer.status, [*provider.exchanges[1].caps]) == ("answered", ["max_completion_tokens"])


def test_a_cost_limit_on_a_local_model_needs_a_price(make_agent, silent):
    with pytest.raises(UsageError, match="--price"):
        make_agent(ChatModel("openai:house-model", base_url=silent), budget=Budget(max_cost_usd=1))


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    with closing(budgets.stock(tmp_path_factory.mktemp("budgets"))) as knowledge:
        yield knowledge


def test_no_run_goes_over_its_budget_by_the_count_of_the_worst_tokenizer(stocked):
    runs = list(budgets.loopback_runs(stocked, ["bytes"], budgets=[900, 2400]))
    assert [run for run in runs if run.tokens > run.budget] == []
    assert {run.language for run in runs if run.tokens > run.budget / 2} == set(budgets.QUESTIONS)


def test_a_quarter_of_the_characters_would_go_over(stocked, monkeypatch):
    monkeypatch.setattr(tokens, "most_tokens", lambda text: len(text) // 4)
    assert any(run.tokens > run.budget for run in budgets.loopback_runs(stocked, ["bytes"], [900]))


REFUND = "Refund order A17"
REFUNDING = Say(reasoning="The order can be refunded.", tool=("refund", '{"order_id": "A17", "amount": 20}'))


def refunder(exchange):
    return REFUNDING if exchange.body.get("tools") and "was refunded" not in exchange.prompt else REFUNDED


@pytest.mark.parametrize("dialect", [*DIALECTS, "anthropic"])
def test_reasoning_outlasts_a_pause_and_a_restart(make_agent, dialect):
    def worker():
        thinking = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
        model = provider.model("anthropic", **thinking) if dialect == "anthropic" else provider.model("completions")
        return make_agent(model, tools=[bank.refund(approval=True)])

    bank = Bank()
    with Provider(refunder, dialect=dialect) as provider:
        answer = decide(worker(), worker().ask(REFUND, principal=ADA), ADA)
    assert (answer.status, len(bank.paid)) == ("answered", 1)
    _, going_on = (exchange.body for exchange in provider.exchanges if exchange.body.get("tools"))
    assert (REFUNDING.reasoning if dialect == "deepseek" else SIGNATURE) in str(going_on)
    assert answer.usage.model_calls == len(provider.exchanges)  # none was refused


@pytest.mark.parametrize("name", ["Qwen/Qwen3-8B", "house"])
def test_a_thinking_model_with_an_unknown_window_calls_its_tool(make_agent, name):
    def thinker(exchange):
        return replace(REFUNDING, reasoning="so " * 700) if refunder(exchange) is REFUNDING else REFUNDED

    bank = Bank()
    with Provider(thinker) as provider:
        agent = make_agent(f"openai:{name}", base_url=f"{provider.url}/v1", tools=[bank.refund(approval=False)])
        answer = agent.ask(REFUND)
    assert (answer.status, len(bank.paid)) == ("answered", 1)


def test_tools_that_do_not_fit_the_window_are_the_reason_given(make_agent):
    with Provider(refunder) as provider:
        model = ChatModel(provider.model("completions"), window=200)
        answer = make_agent(model, tools=[Bank().refund(approval=False)]).ask(REFUND)
    assert answer.reason == "context_window" and "context window" in answer.text


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Say("No.", refused=True), "model_refused"),
        (Say(filtered=True), "content_filtered"),
        (Refuse(400, "The prompt was filtered.", "content_filter"), "content_filtered"),
        (Say(ending={"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}), "malformed_call"),
    ],
)
def test_a_refusal_a_filter_and_a_malformed_call_each_have_their_reason_and_words(make_agent, reply, reason):
    with Provider(reply) as provider:
        answer = make_agent(provider.model("completions"), tools=[Bank().refund(approval=False)]).ask(REFUND)
    assert (answer.reason, answer.text) == (reason, getattr(Settings().wording, reason))


def test_an_error_inside_a_stream_goes_to_the_fallback_model(make_agent):
    gone = Say(fault="error", error={"error": {"code": 502, "message": "Provider disconnected"}})
    with Provider(gone) as first, Provider(ANSWER) as second:
        answer = make_agent(first.model("completions"), fallback_model=second.model("anthropic")).ask(QUESTION)
    assert (answer.status, len(first.exchanges)) == ("answered", 1)
