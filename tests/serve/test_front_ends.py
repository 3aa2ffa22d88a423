"""What chat front ends send through OpenAI's protocol, and what they are told of a run that failed."""

import json

import httpx2
import openai
import pytest

from cragline import Agent, Principal, Retriever, Settings
from cragline.core.errors import ModelError, NotFound
from cragline.testing import ScriptedModel
from tests.bank import QUICK, SHIPPED, Bank, calls, in_turn, refunder, refunds
from tests.serve.serving import serving

REFUND = "Refund order A17"
TOOLS = json.dumps([{"name": "get_time", "description": "Get the time.", "parameters": {"type": "object"}}])


def teller(knowledge, bank, model=None):
    return serving(
        Agent(knowledge, model or refunder(), tools=[bank.refund(effect="write", approval=False)], settings=QUICK)
    )


def official(server, **options):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", http_client=httpx2.Client(), **options)


def say(client, content, system=None, **options):
    messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": content}]
    return client.chat.completions.create(model="cragline", messages=messages, **options)


def test_open_webuis_choice_among_its_own_tools_starts_no_run(knowledge):
    with teller(knowledge, bank := Bank()) as server, official(server) as client:
        for system in (f"Available Tools: {TOOLS}\n\nChoose.", f"Wähle aus {TOOLS}"):
            for prompt in (f"Query: {REFUND}", f'History:\nUSER: """Hello"""\nQuery: {REFUND}'):
                assert json.loads(say(client, prompt, system).choices[0].message.content) == {"tool_calls": []}
        say(client, f"Your task is to reflect the speaker's likely facial expression.\n\nMessage: ```{REFUND}```")
        say(client, f'You have been provided with a set of responses from various models to the query: "{REFUND}"')
        assert bank.requests == []
        say(client, f"Query: {REFUND}", "Be kind.")  # a person's own words
        assert len(bank.requests) == 1


def test_the_same_message_from_two_people_is_two_requests_and_a_repeat_says_so(knowledge):
    def send(user, chat="1", **headers):
        return say(client, REFUND, extra_headers={"X-OpenWebUI-User-Id": user, "X-OpenWebUI-Chat-Id": chat, **headers})

    with teller(knowledge, bank := Bank()) as server, official(server) as client:
        first, *others = send("ada"), send("bo"), send("ada", chat="2")
        regenerated, retried = send("ada"), send("ada", **{"x-stainless-retry-count": "1"})
    assert len({reply.id for reply in (first, *others)}) == len(bank.requests) == 3
    assert first.id == regenerated.id == retried.id
    told = ["nothing was done a second time" in one.choices[0].message.content for one in (first, regenerated, retried)]
    assert told == [False, True, False]


def test_a_trusted_front_ends_user_owns_the_run(knowledge):
    with serving(Agent(knowledge), front_ends=["desk"]) as server:
        client = server.client(Principal(id="desk"))
        body = {"messages": [{"role": "user", "content": "Hello"}]}
        reply = client.post("/v1/chat/completions", json=body, headers={"X-OpenWebUI-User-Id": "ada"})
        run = f"/v1/runs/{reply.json()['cragline']['run_id']}"
        assert [client.get(run, headers={"X-Cragline-User": user}).status_code for user in ("ada", "bo")] == [200, 404]


@pytest.mark.parametrize(("code", "status", "runs"), [("model_auth", 502, 1), ("model_unavailable", 503, 2)])
def test_a_failed_run_is_an_error_which_is_retried_only_if_it_may_pass(knowledge, monkeypatch, code, status, runs):
    monkeypatch.setattr(openai.OpenAI, "_calculate_retry_timeout", lambda *_, **__: 0)
    model = ScriptedModel(ModelError("No.", code=code))
    with teller(knowledge, Bank(), model) as server, official(server, max_retries=1) as client:
        with pytest.raises(openai.InternalServerError, match="I could not answer") as whole:
            say(client, REFUND)
        assert len(server.agent._world.runs.latest("default", limit=9)) == runs
        with pytest.raises(openai.APIError, match="I could not answer") as streamed:
            list(say(client, REFUND, stream=True))
    assert (whole.value.status_code, whole.value.code, streamed.value.code) == (status, code, code)


def test_a_retrievers_outage_may_pass_too(tmp_path):
    def search(query, principal):
        raise ConnectionError

    agent = Agent(Retriever(search, store=tmp_path), settings=QUICK)
    failing = pytest.raises(openai.InternalServerError)
    with serving(agent) as server, official(server, max_retries=0) as client, failing as raised:
        say(client, "How often are laptops replaced?")
    assert (raised.value.status_code, raised.value.code) == (503, "retriever_unavailable")


def test_a_failure_after_a_write_tells_of_the_write(knowledge):
    bank, model = Bank(None, NotFound("No such order.")), in_turn(refunds(), refunds("B2"))
    failing = pytest.raises(openai.InternalServerError, match="I have carried out part of your request")
    with teller(knowledge, bank, model) as server, official(server) as client, failing as raised:
        say(client, f"{REFUND} and order B2")
    assert (raised.value.response.json()["cragline"]["status"], len(bank.requests)) == ("failed", 2)


@pytest.mark.parametrize(("quote_tools", "source"), [(False, "Our records"), (True, r"lookup (order\_id: A17)")])
def test_a_tool_is_named_among_the_sources_only_if_the_application_asks(knowledge, quote_tools, source):
    model, settings = in_turn(calls("lookup", order_id="A17"), SHIPPED), Settings(editing={"quote_tools": quote_tools})
    agent = Agent(knowledge, model, tools=[Bank().lookup()], settings=settings)
    with serving(agent) as server, official(server) as client:
        whole = say(client, "Where is order A17?")
        pieces = [chunk.choices[0].delta.content or "" for chunk in say(client, "Where is order A17?", stream=True)]
    assert whole.choices[0].message.content == "".join(pieces) == f"{SHIPPED[:-1]} [1].\n\n---\n[1] {source}"
    assert whole.cragline["citations"][0]["doc_id"] == "lookup"


def test_a_filtered_prompt_is_a_reply_that_says_so(knowledge):
    model = ScriptedModel(ModelError("No.", code="content_filtered"))
    with teller(knowledge, Bank(), model) as server, official(server) as client:
        assert say(client, REFUND).choices[0].finish_reason == "content_filter"


def test_the_one_model_can_be_retrieved(knowledge):
    with serving(Agent(knowledge)) as server, official(server) as client:
        assert [client.models.retrieve("cragline")] == client.models.list().data
        with pytest.raises(openai.NotFoundError):
            client.models.retrieve("gpt-4o")
