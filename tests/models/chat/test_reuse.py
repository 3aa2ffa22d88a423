"""What one call leaves for the next: the provider's cached prefix, and the connection."""

import asyncio

import pytest

from cragline import ChatModel, Price
from cragline.core.chat import Message
from cragline.runtime.calls import chat
from tests.models.chat.calls import ANSWER, ENDLESS, complete, request
from tests.vendors import Provider, Refuse, Say

POOLED = ("completions", "responses", "anthropic")
LONG = (Message(role="system", content="Be kind. " * 400), Message(role="user", content="Why?"))
PRICE = Price(input=10, output=0, cached_input=1, cache_write=20)


def dollars(model, reply):
    return chat(request(), model.card).cost(reply).cost_usd * 1e6


@pytest.mark.parametrize("api", POOLED)
def test_tokens_read_from_and_written_to_the_cache_have_their_own_prices(api):
    with Provider(Say(ANSWER, cached=9, stored=5)) as provider:
        reply = complete(model := ChatModel(provider.model(api), price=PRICE))

    assert (reply.cached_tokens, reply.cache_write_tokens) == (9, 5)
    assert dollars(model, reply) == pytest.approx((provider.exchanges[0].input_tokens - 14) * 10 + 9 + 5 * 20)
    worst = chat(request(), model.card).worst
    assert worst.cost_usd == pytest.approx(worst.input_tokens * 20 / 1e6)


def test_a_server_that_charges_for_writes_and_tells_of_none_is_taken_to_have_written_all():
    with Provider(Say(ANSWER, cached=9), Say(ANSWER, cached=9, stored=0)) as provider:
        model = ChatModel(provider.model("completions"), price=PRICE)
        untold, told = complete(model), complete(model)

    assert (untold.cache_write_tokens, told.cache_write_tokens) == (untold.input_tokens - 9, 0)


def test_anthropic_is_told_where_a_long_prefix_ends_unless_it_refuses():
    with Provider(ANSWER, ANSWER, Refuse(400, "cache_control: Extra inputs are not permitted"), ANSWER) as provider:
        model = ChatModel(provider.model("anthropic"), price=Price(input=4, output=8))
        complete(model)
        complete(model, messages=LONG)
        with pytest.raises(Exception, match="cache_control") as refusal:
            complete(model, messages=LONG)
        complete(model, messages=LONG)

    short, long, _, adapted = (exchange.body["system"] for exchange in provider.exchanges)
    assert long == [{"type": "text", "text": LONG[0].content, "cache_control": {"type": "ephemeral"}}]
    assert (short, adapted, refusal.value.retryable) == ("Be brief.", LONG[0].content, True)
    assert model.card.price.cache_write == 5


def test_prompts_for_different_questions_and_askers_begin_alike(make_agent):
    with Provider("I don't know.") as provider:
        agent = make_agent(provider.model("completions"), instructions="You are Acme's assistant.")
        agent.ask("How many weeks of parental leave do I get?", principal={"id": "ana"})
        agent.ask("How long do refunds take?", principal={"id": "ben"})

    first, second = (exchange.body["messages"] for exchange in provider.exchanges)
    assert first[0] == second[0]
    assert first[0]["content"].startswith("You are Acme's assistant.")
    assert first[1] != second[1]


@pytest.mark.parametrize("api", POOLED)
def test_a_connection_serves_its_loops_next_call_unless_the_reply_was_abandoned(api):
    async def calls(model, count):
        return [await model.complete(request(cap=16)) for _ in range(count)]

    with Provider(ANSWER, ANSWER, ENDLESS, ANSWER, keeps_alive=True, obeys=()) as provider:
        model = ChatModel(provider.model(api))
        replies = asyncio.run(calls(model, 4)) + asyncio.run(calls(model, 1))

    ports = [exchange.port for exchange in provider.exchanges]
    assert [ports.index(port) for port in ports] == [0, 0, 0, 3, 4]
    assert [reply.text == ANSWER for reply in replies] == [True, True, False, True, True]
