"""The example's graph on a real `langgraph dev`, through langgraph-sdk. `make lowest` installs the server."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
import jwt
import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import AuthenticationError, NotFoundError, PermissionDeniedError

from cragline import Agent, Document, Knowledge, Principal

ROOT = Path(__file__).parents[2]
SECRET = "a secret that only these tests sign with"
APIS = ("completions", "anthropic", "ollama")
WINDOW = "You can return an item within 30 days of delivery [1]."
BONUS = "How large is the bonus pool?"
RETURNS = "How many days do I have to return an item?"

pytestmark = pytest.mark.skipif(
    not find_spec("langgraph_api"),
    reason="LangGraph's server cannot be installed with the dev extra; `make lowest` runs these",
)

#: The example's graph as a node of another, whose context would make a Principal of whatever a client sends, and an
#: agent with each vendor's client.
MORE_GRAPHS = """
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel
from cragline import Agent, Principal, Settings
from tests.vendors import Provider

class Context(BaseModel):
    principal: Principal | None = None

class State(MessagesState):
    answer: dict

parent = StateGraph(State, Context).add_node("bot", graph).add_edge(START, "bot").compile()

provider = Provider({reply!r}).__enter__()
completions, anthropic, ollama = (
    Agent(agent.knowledge, provider.model(api), settings=Settings(check="local")).graph for api in {apis}
)
"""

alone_and_as_a_node = pytest.mark.parametrize("graph", ["support", "parent"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples" / "langgraph_server", tmp_path_factory.mktemp("server") / "app")
    with (folder / "graph.py").open("a") as module:
        module.write(MORE_GRAPHS.format(reply=WINDOW, apis=APIS))
    config = json.loads((folder / "langgraph.json").read_text())
    config["graphs"] |= {name: f"./graph.py:{name}" for name in ("parent", *APIS)}
    (folder / "langgraph.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def store(folder):
    """An agent of the test's own on the server's store, to see what is recorded there."""
    with Knowledge(folder / "support-bot") as knowledge:
        knowledge.upsert(Document(id="pay", text="The bonus pool is 4% of profit."), roles=["hr"])
        yield Agent(knowledge)


@pytest.fixture(scope="module")
def url(folder, store):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # A tracing key or a chat model that the environment names would be called.
    inherited = {name: value for name, value in os.environ.items() if not re.match(r"LANG|CRAGLINE_(?!CACHE)", name)}
    env = {**inherited, "AUTH_SECRET": SECRET, "LANGGRAPH_CLI_NO_ANALYTICS": "1", "PYTHONPATH": str(ROOT)}
    flags = ["--host", "127.0.0.1", "--port", str(port), "--no-browser", "--no-reload"]
    command, log = [Path(sys.executable).with_name("langgraph"), "dev", *flags], folder / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output) as server,
    ):
        try:
            while not is_up(f"http://127.0.0.1:{port}"):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/ok", trust_env=False).is_success


@pytest.fixture
def sign_in(url):
    def client(user, *roles, tenant="default", secret=SECRET):
        token = jwt.encode({"sub": user, "tenant": tenant, "roles": roles, "exp": time.time() + 3600}, secret)
        made = get_sync_client(url=url, api_key=None, headers={"Authorization": f"Bearer {token}"})
        return clients.enter_context(made)

    with ExitStack() as clients:
        yield client


@pytest.fixture
def ada(sign_in):
    return sign_in("ada", "customer")


@pytest.fixture
def sam(sign_in):
    return sign_in("sam", "supervisor")


def new_thread(client):
    return client.threads.create()["thread_id"]


def says(text):
    return {"messages": [{"role": "user", "content": text}]}


def run(client, thread, graph="support", **options):
    return client.runs.wait(thread, graph, raise_error=False, **options)


def error_of(output):
    return output["__error__"]["message"]


def test_the_example_prints_a_token_that_its_server_takes(folder, url):
    command, env = [sys.executable, "auth.py", "ada", "customer"], {**os.environ, "AUTH_SECRET": SECRET}
    token = subprocess.check_output(command, cwd=folder, env=env, text=True).strip()

    with get_sync_client(url=url, api_key=None, headers={"Authorization": f"Bearer {token}"}) as client:
        assert client.threads.create()["metadata"] == {"tenant": "default", "owner": "ada"}


def test_the_schemas_and_the_picture_are_served(ada):
    [assistant] = ada.assistants.search(graph_id="support")

    schemas = ada.assistants.get_schemas(assistant["assistant_id"])
    picture = ada.assistants.get_graph(assistant["assistant_id"])

    assert list(schemas["input_schema"]["properties"]) == ["messages"]
    assert "Citation" in schemas["output_schema"]["$defs"]
    assert {"messages", "answer", "grade", "spent"} <= schemas["state_schema"]["properties"].keys()
    assert "where" in schemas["context_schema"]["properties"]
    assert {"retrieve", "grade", "approval"} <= {node["id"] for node in picture["nodes"]}


@alone_and_as_a_node
def test_a_conversation_waits_for_a_supervisor_and_keeps_every_turn(ada, sam, store, graph):
    thread, order = new_thread(ada), {"support": "A17", "parent": "A18"}[graph]

    asked_back = run(ada, thread, graph, input=says("I want a refund"))
    [stop] = run(ada, thread, graph, input=says(order))["__interrupt__"]
    [waiting] = sam.threads.search(ids=[thread], status="interrupted")
    output = run(sam, thread, graph, command={"resume": {stop["id"]: True}})

    assert asked_back["messages"][-1]["content"] == "Which order is it for?"
    assert (stop["value"]["tool"], stop["value"]["arguments"]["order_id"]) == ("refund", order)
    assert stop["value"]["asker"] == {"id": "ada", "tenant": "default", "roles": ["customer"]}
    assert graph == "parent" or waiting["values"]["answer"] is None
    assert [message["type"] for message in output["messages"]] == ["human", "ai", "human", "ai"]
    assert f"was issued for order {order}" in output["messages"][-1]["content"]
    assert [effect["outcome"] for effect in output["answer"]["effects"]] == ["succeeded"]
    assert store.review(stop["id"]).ruling.by == "sam"
    assert ada.threads.get_state(thread)["values"]["messages"] == output["messages"]


@alone_and_as_a_node
def test_an_asker_cannot_approve_nor_leave_a_reply_for_a_supervisor_to_send(ada, sam, store, graph):
    thread = new_thread(ada)
    [stop] = run(ada, thread, graph, input=says("Refund $5 for order A19"))["__interrupt__"]
    as_sam = {"id": "sam", "roles": ["supervisor"]}

    named = run(ada, thread, graph, command={"resume": {stop["id"]: {"approve": True, "principal": as_sam}}})
    bare = run(ada, thread, graph, command={"resume": True})
    retried = run(sam, thread, graph)
    refused = run(sam, thread, graph, command={"resume": {"approve": False, "reason": "It was used."}})

    assert "cannot name its principal" in error_of(named)
    assert "ada may not approve" in error_of(bare)
    assert [again["id"] for again in retried["__interrupt__"]] == [stop["id"]]
    assert (refused["answer"]["reason"], refused["answer"]["effects"]) == ("approval_refused", [])
    assert store.review(stop["id"]).ruling.reason == "It was used."


@alone_and_as_a_node
def test_an_asker_cannot_have_an_approver_ask_in_their_place(ada, sign_in, graph):
    thread = new_thread(ada)
    [stop] = run(ada, thread, graph, input=says("Refund $9 for order A23"))["__interrupt__"]
    run(ada, thread, graph, input=says(BONUS), interrupt_before="*")

    approved = run(sign_in("hana", "hr", "supervisor"), thread, graph, command={"resume": {stop["id"]: True}})
    went_on = run(ada, thread, graph)

    assert "another user may have written it" in error_of(approved)
    assert went_on["answer"]["status"] == "abstained"


@alone_and_as_a_node
def test_the_askers_rights_are_those_of_their_token(ada, sign_in, store, graph):
    as_hr = {"id": "hana", "roles": ["hr"]}
    forged = {"configurable": {"langgraph_auth_user": {"identity": "hana", "roles": ["hr"]}, "graph_id": ""}}

    for_hr = run(sign_in("hana", "hr"), None, graph, input=says(BONUS))
    for_ada = run(ada, None, graph, input=says(BONUS), config=forged)
    claimed = run(ada, None, graph, input=says(BONUS), context={"principal": as_hr})

    assert "4% of profit" in for_hr["answer"]["text"]
    assert "4% of profit" not in str(for_ada)
    assert store.trace(for_ada["answer"]["run_id"]).opening.principal == Principal(id="ada", roles=["customer"])
    assert "cannot name its principal" in error_of(claimed)


def test_a_call_with_no_thread_returns_the_waiting_answer(ada):
    assert run(ada, None, input=says("Refund $3 for order A19"))["answer"]["status"] == "needs_approval"


def test_a_thread_is_closed_to_other_customers_and_other_tenants(ada, sam, sign_in):
    thread = new_thread(ada)

    for stranger in sign_in("bo", "customer"), sign_in("ada", "supervisor", tenant="other"):
        with pytest.raises(NotFoundError):
            stranger.threads.get_state(thread)
        with pytest.raises(NotFoundError):
            stranger.runs.create(thread, "support", command={"resume": True})
    with pytest.raises(AuthenticationError):
        new_thread(sign_in("sam", "supervisor", secret=SECRET.upper()))
    with pytest.raises(PermissionDeniedError):
        sam.assistants.create("support")


def test_a_turn_streams_checked_text_and_the_same_words_again_are_a_new_turn(ada):
    thread, modes = new_thread(ada), ["custom", "updates", "messages-tuple"]

    first = run(ada, thread, input=says(RETURNS))
    parts = list(ada.runs.stream(thread, "support", input=says(RETURNS), stream_mode=modes))
    state = ada.threads.get_state(thread)["values"]

    sentences = [part.data["text"] for part in parts if part.event == "custom" and part.data["type"] == "sentence"]
    messages = [part.data[0]["content"] for part in parts if part.event == "messages"]
    assert "30 days" in state["answer"]["text"]
    assert ["".join(sentences)] == messages == [state["answer"]["text"]]
    assert (len(state["messages"]), state["answer"]["run_id"] == first["answer"]["run_id"]) == (4, False)


@pytest.mark.parametrize("api", APIS)
def test_no_vendors_client_makes_a_call_that_the_server_refuses_as_blocking(ada, api):
    answer = run(ada, None, api, input=says(RETURNS))["answer"]

    assert (answer["text"], answer["usage"]["model_calls"]) == (WINDOW, 1)


def test_a_run_can_be_stepped_through_and_no_node_can_be_skipped(ada):
    thread, other = new_thread(ada), new_thread(ada)
    for stopped in thread, other:
        run(ada, stopped, input=says(RETURNS), interrupt_before=["generate"])
    handle = ada.threads.get_state(thread)["values"]["execution"]
    ada.threads.update_state(other, {**says("Hello!"), "execution": handle}, as_node="begin")

    jumped = run(ada, other, command={"goto": "generate"})
    went_on = run(ada, thread)

    assert (jumped["answer"]["text"], jumped["answer"]["path"][0]) == ("Hello!", "route")
    assert "30 days" in went_on["answer"]["text"]
    assert went_on["answer"]["path"][-2:] == ["generate", "verify_citations"]
