"""What a provider has counted once bounds the same text wherever it comes again."""

import pytest
from langchain_core.messages import AIMessage

from benchmarks.token_bounds import TOKENIZERS, bounds, counter
from cragline import Agent, Budget, ChatModel, Settings, replay, tool
from cragline.core.chat import ChatRequest, Message
from cragline.core.errors import ModelError
from cragline.policies.retry import Retry
from cragline.policies.tokens import Count, likely_tokens, most_input_tokens
from cragline.testing import ScriptedModel

POLICY = "\n".join(f"Parcels of the kind numbered {n} are carried without any further charge." for n in range(120))
ASK_BACK = "Which parcel do you mean?"


@tool(effect="read")
def track(parcel: str) -> str:
    """Track a parcel."""
    return "It is in Leeds."


def untokenized(replies=ASK_BACK):
    """Like a hosted model, of which only the bills are known."""
    return ScriptedModel({"act": replies, "*": "{}"}, custom_get_token_ids=None)


def ask(model, store, max_tokens, **asking):
    settings = Settings(retry=Retry(first_wait=0), budget=Budget(max_tokens=max_tokens), instructions=POLICY)
    agent = Agent(model=model, tools=[track], store=store, settings=settings)
    answer = agent.ask("Where is my parcel?", **asking)
    return answer, agent.trace(answer.run_id)


def acts(trace):
    return [call for call in trace.calls if call.request.get("purpose") == "act"]


def prompt(*contents):
    return ChatRequest(purpose="act", messages=[Message(role="user", content=c) for c in contents], max_output_tokens=1)


@pytest.mark.parametrize("name", [TOKENIZERS[0], TOKENIZERS[3]])
def test_no_real_tokenizer_counts_more_than_a_bound(name):
    rows = list(bounds(counter(name), seeds=12))

    assert all(row["true"] == min(row.values()) for row in rows)
    assert sum(row["counts"] for row in rows) < 0.8 * sum(row["bytes"] for row in rows)


def test_counted_text_is_bounded_by_its_count_under_another_prompt():
    counted = Count.of(prompt("Answer briefly.", POLICY), 1700)

    assert 1700 < most_input_tokens(prompt(f"Check this.\n<source>\n{POLICY}\n</source>"), [counted]) < 1900


def test_text_that_comes_twice_is_paid_for_twice():
    assert 3400 < most_input_tokens(prompt(POLICY, POLICY), [Count.of(prompt(POLICY), 1700)]) < 3600


def test_reasoning_that_goes_back_is_bounded_by_what_it_took_to_write_and_is_counted_once():
    thought = Message(role="assistant", content="", state={"model": "m", "tokens": 900, "id": "rs_1"})
    first, second = (prompt("Hi").replace(messages=(thought.replace(state=thought.state | {"id": n}),)) for n in "12")
    counted = [Count.of(first, 700)]

    assert most_input_tokens(first, counted) < 900 < most_input_tokens(second, counted)


def test_a_prompt_that_nobody_has_counted_needs_a_token_for_each_byte(tmp_path):
    assert not acts(ask(untokenized(), tmp_path, 5000)[1])


def test_a_tokenizer_bounds_the_first_prompt(tmp_path):
    assert acts(ask(ScriptedModel({"act": ASK_BACK, "*": "{}"}), tmp_path, 5000)[1])


def test_a_model_remembers_the_count_of_the_instructions_and_the_run_replays_without_it(tmp_path):
    model = ChatModel(untokenized())
    ask(model, tmp_path / "first", 50_000)

    answer, trace = ask(model, tmp_path / "second", 5000)

    assert answer.text == ASK_BACK
    assert replay(trace).same


def test_a_refusal_replays_although_the_trace_holds_a_count_that_would_have_let_the_call_through(tmp_path):
    lost = ModelError("timed out", code="model_unavailable", retryable=True, billable=True)

    answer, trace = ask(untokenized([lost, ASK_BACK]), tmp_path, 15_000)

    assert answer.usage.model_calls == 1
    assert replay(trace).same


def test_another_worker_takes_the_counts_from_the_conversations_last_turn(tmp_path):
    ask(untokenized(), tmp_path, 50_000, thread_id="parcel")

    assert ask(untokenized(), tmp_path, 5000, thread_id="parcel")[0].text == ASK_BACK
    assert not acts(ask(untokenized(), tmp_path, 5000, thread_id="another")[1])


def test_a_timed_out_attempt_is_charged_for_the_prompt_as_its_retry_was(tmp_path):
    lost = ModelError("timed out", code="model_unavailable", retryable=True, billable=True)

    _, trace = ask(untokenized([lost, ASK_BACK]), tmp_path, 50_000)

    [call] = acts(trace)
    assert call.spend.input_tokens == 2 * call.result["input_tokens"]
    assert call.spend.output_tokens == call.request["max_output_tokens"] + call.result["output_tokens"]


def billed(tokens):
    return AIMessage(ASK_BACK, usage_metadata={"input_tokens": tokens, "output_tokens": 6, "total_tokens": tokens + 6})


@pytest.mark.parametrize(
    "bills",
    [[40], [likely_tokens(POLICY), 4000]],
    ids=["it leaves out what it had cached", "it bills more for the same text"],
)
def test_the_counts_of_a_provider_that_is_not_consistent_are_not_relied_on(tmp_path, bills):
    model = ChatModel(
        ScriptedModel({"act": [*map(billed, bills), ASK_BACK], "*": billed(1)}, custom_get_token_ids=None)
    )
    for _ in bills:
        ask(model, tmp_path, 50_000)

    assert not acts(ask(model, tmp_path, 5000)[1])
