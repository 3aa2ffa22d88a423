"""No credential reaches the journal, and runs replay all the same."""

import json
from types import SimpleNamespace

import pytest

from cragline import Document, Settings, tool
from cragline.runtime.credentials import MASK, mask
from cragline.testing import ScriptedModel
from cragline.tools import Unavailable
from examples.support_bot.script import call

SECRET = "Zq8vT2mXw41LpR7c"


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://app:{}@db.example/shop",
        "redis://:{}@cache.example",
        "https://app:p@{}@db.example/shop",
        "GET https://api.example/v1?q=rope&key={}&page=2",
        "https://files.example/a?X-Amz-Signature={}",
        "Authorization: Bearer {}",
        "authorization: Basic {}==",
        "{{'Authorization': 'Token {}'}}",
        '{{"x-api-key": "{}", "ok": true}}',
        '{{"password": "a \\" {}"}}',
        '"{{\\"client_secret\\": \\"{}\\"}}"',
        "Set-Cookie: session={}; Path=/",
        "X-Api-Key: {}",
        "state: up\nheaders.Set-Cookie: {}\nnext: 2",
        "user: ada; token: {}; page: 2",
        "host=db password={} user=app",
        "Server=db;Uid=app;Pwd={};",
        "AccountName=shop;AccountKey={}==;EndpointSuffix=example",
        "connect(api_key='{}')",
        "Incorrect API key provided: sk-proj-{}.",
        "ghp_{0}{0}",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_credential_is_masked_once(text):
    masked = mask(text.format(SECRET))

    assert SECRET not in masked
    assert MASK in masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password: how do I reset it?",
        "Your return authorization: RMA-48213",
        '{"next_page_token": "abc123def456", "idempotency_key": "k1", "max_tokens": "5"}',
        "https://shop.example:8443/orders?id=17&email=ada@example.com",
        "The bearer of this voucher gets a risk-assessment-for-2025 booklet.",
        "Cookie: chocolate chip",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def fails(error):
    def status() -> str:
        raise error

    return status


@pytest.mark.parametrize(
    "code",
    [
        fails(Unavailable(f"No reply from https://app:{SECRET}@crm.example/")),
        fails(RuntimeError(f"login refused for {SECRET[::-1]}")),
        lambda: {"state": "up", "headers": {"Authorization": f"Bearer {SECRET}", "Set-Cookie": SECRET}},
        lambda: [{"user": "ada", "token": SECRET}, {"user": "bo", "token": SECRET}],
    ],
)
def test_what_a_tool_gives_away_reaches_neither_the_model_nor_the_store(make_agent, knowledge, monkeypatch, code):
    monkeypatch.setenv("CRM_TOKEN", SECRET[::-1])
    model = ScriptedModel({"act": [call("status"), "It is up."], "*": "I don't know."})
    status = tool(code, name="status", description="The service's state.", effect="read")
    agent = make_agent(model, knowledge, tools=[status], settings=Settings(retry={"first_wait": 0}))

    kept = agent.trace(agent.ask("Is it up?").run_id).dumps()

    stored = b"".join(file.read_bytes() for file in knowledge.database.folder.glob("cragline.db*"))
    for text in kept, stored.decode(errors="replace"), repr(model.calls):
        assert SECRET not in text
        assert SECRET[::-1] not in text
    assert MASK in kept


def test_the_question_history_instructions_and_schemas_are_masked(make_agent):
    @tool(effect="read")
    def status(api_key: str = SECRET) -> str:
        """The service's state."""

    agent = make_agent(ScriptedModel("I don't know."), tools=[status], instructions=f"Use api_key={SECRET}")
    history = [{"role": "user", "content": f"My password: {SECRET}"}]

    trace = agent.trace(agent.ask(f"Why is sk-{SECRET} refused?", history=history).run_id)

    assert SECRET not in trace.dumps()
    assert trace.opening.question == f"Why is {MASK} refused?"


@pytest.mark.parametrize("masks", [True, False])
def test_a_tool_is_never_sent_a_mask_in_place_of_a_credential(make_agent, masks):
    sent = []

    @tool(effect="write", approval=False)
    def send(headers: dict[str, str]) -> str:
        """Send a request."""
        sent.append(headers)
        return "It was sent."

    model = ScriptedModel({"act": [call("send", headers={"X-Api-Key": SECRET}), "It was sent."], "*": "I don't know."})
    agent = make_agent(model, tools=[send], settings=Settings(mask_credentials=masks))

    kept = agent.trace(agent.ask("Send it").run_id).dumps()

    assert sent == ([] if masks else [{"X-Api-Key": SECRET}])
    assert (SECRET in kept, "An argument is a credential" in kept) == (not masks, masks)


def test_a_document_is_quoted_as_it_is(make_agent, knowledge):
    text = "To call the parcels API, send the header X-Api-Key: YOUR_KEY_1 with every request."
    knowledge.upsert([Document(id="api", text=text)])

    assert make_agent(knowledge=knowledge).ask("Which header does the parcels API need?").citations[0].quote == text


def test_the_opening_names_the_release_and_each_prompts_version(make_agent):
    openings = [
        json.loads(agent.trace(agent.ask("Hello").run_id).dumps().splitlines()[0])
        for agent in (make_agent(), make_agent(settings=Settings(prompts={"repair": "Again."})))
    ]

    one, other = (opening["prompt_versions"] for opening in openings)
    assert [name for name in one if one[name] != other[name]] == ["repair"]
    assert openings[0]["version"][0].isdigit()


PHRASE = "correct horse battery"


@pytest.mark.parametrize(
    "value",
    [
        {"user": "ada", "password": PHRASE},
        {"user": "ada", "api_key": {"value": PHRASE, "scopes": ["read"]}},
        [{"user": "ada", "Client Secret": ["first", PHRASE]}],
        {"user": "ada", "settings": [{"name": "DB_PASSWORD", "value": PHRASE}]},
        {"user": "ada", "headers": [("X-Api-Key", PHRASE)]},
        SimpleNamespace(user="ada", credentials=SimpleNamespace(word=PHRASE)),
        json.dumps({"user": "ada", "api_key": {"value": PHRASE}}),
        "ada " * 990 + json.dumps({"password": f"{PHRASE} " * 9}),
    ],
    ids=["field", "record", "list", "named value", "pair", "object", "json", "across the cut"],
)
def test_a_result_is_masked_before_it_is_flattened_or_enters_the_ledger(make_agent, knowledge, value):
    model = ScriptedModel({"act": [call("account"), "It is done."], "*": "I don't know."})
    account = tool(lambda: value, name="account", description="Open an account.", approval=False)
    agent = make_agent(model, knowledge, tools=[account])

    kept = agent.trace(agent.ask("Open an account").run_id).dumps()

    stored = b"".join(file.read_bytes() for file in knowledge.database.folder.glob("cragline.db*"))
    assert "horse" not in kept + stored.decode(errors="replace") + repr(model.calls)
    assert "ada" in kept
    assert MASK in kept


def test_a_result_is_left_whole_when_masking_is_off(make_agent):
    model = ScriptedModel({"act": [call("account"), "It is done."], "*": "I don't know."})
    account = tool(lambda: {"password": PHRASE}, name="account", description="An account.", effect="read")
    agent = make_agent(model, tools=[account], settings=Settings(mask_credentials=False))

    assert f"password: {PHRASE}" in agent.trace(agent.ask("Show the account").run_id).dumps()
