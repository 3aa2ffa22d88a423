"""Questions, conversations and traces, through the native routes and through OpenAI's client."""

import json
import shutil

import httpx2
import openai
import pytest

import cragline
from cragline import Agent, Document, Knowledge, Principal
from tests.serve.serving import LEAVE, ask, problem, serving

ADA, BO = Principal(id="ada"), Principal(id="bo")
ADA_ELSEWHERE = Principal(id="ada", tenant="other")


@pytest.fixture(scope="module")
def server(handbook_store, tmp_path_factory):
    store = shutil.copytree(handbook_store, tmp_path_factory.mktemp("served") / "store")
    with Knowledge(store) as knowledge, serving(Agent(knowledge)) as server:
        yield server


@pytest.fixture(scope="module")
def ada(server):
    return server.client(ADA)


@pytest.fixture(scope="module")
def answer(ada):
    return ask(ada, key="first", thread_id="a/b ü")


@pytest.fixture(scope="module")
def official(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.key(BO), http_client=httpx2.Client()) as client:
        yield client


def test_a_citation_leads_to_its_words_in_the_source(ada, answer):
    [citation] = answer["citations"]
    source = ada.get(f"/v1/documents/{citation['doc_id']}").json()
    assert answer["status"] == "answered" and "weeks" in citation["quote"]
    assert source["text"][citation["start"] : citation["end"]] == citation["quote"]


def test_no_reply_shows_where_the_server_keeps_a_file(server, ada, answer):
    doc_id = answer["citations"][0]["doc_id"]
    assert server.agent.knowledge.document(doc_id).uri.startswith("file:///")
    paths = f"/v1/documents/{doc_id}", f"/v1/runs/{answer['run_id']}", "/v1/conversations/a/b ü"
    replies = [answer, ask(ada, key="first", stream=True), *(ada.get(path).json() for path in paths)]
    assert all("'uri': None" in str(reply) and "file:" not in str(reply) for reply in replies)


def test_a_stream_has_progress_then_cited_sentences_then_the_answer(ada, answer):
    events = ask(ada, stream=True)
    sentences = [data for name, data in events if name == "sentence"]
    assert [data["node"] for name, data in events if name == "progress"][:2] == ["route", "retrieve"]
    assert events[-1][0] == "answer"
    assert "".join(one["text"] for one in sentences) == events[-1][1]["answer"]["text"] == answer["text"]
    assert sentences[-1]["citations"] == answer["citations"]


def test_an_idempotency_key_gives_its_owner_the_same_run_and_nobody_else(server, ada, answer):
    assert ask(ada, key="first", thread_id="a/b ü") == answer
    assert ask(ada, key="first", thread_id="a/b ü", stream=True)[-1][1]["answer"] == answer
    assert ask(server.client(ADA_ELSEWHERE), key="first")["reason"] == "no_hits"
    reused = ada.post("/v1/ask", json={"question": "Hello"}, headers={"Idempotency-Key": "first"})
    assert problem(reused) == (422, "invalid_request") and "another question" in reused.text


def test_conversations_are_listed_and_read_a_page_at_a_time(server):
    client = server.client(Principal(id="talker"))
    for thread_id, question in [("t/1", "Hello"), ("t2", "Hi"), ("t/1", "Thanks"), ("t/1", "Bye")]:
        ask(client, question, thread_id=thread_id)
    newest, oldest = client.get("/v1/conversations").json()["conversations"]
    assert (newest["thread_id"], newest["title"], newest["turns"], oldest["title"]) == ("t/1", "Hello", 3, "Hi")
    assert client.get("/v1/conversations", params={"before": newest["updated_at"]}).json()["conversations"] == [oldest]
    latest = client.get("/v1/conversations/t%2F1?limit=2").json()["turns"]
    assert [(turn["turn"], turn["question"]) for turn in latest] == [(2, "Thanks"), (3, "Bye")]
    [first] = client.get("/v1/conversations/t%2F1?before=2").json()["turns"]
    assert first["answer"]["text"].startswith("Hello!")


def test_a_deleted_conversation_is_erased_and_its_id_starts_afresh(server):
    client, stranger = server.client(Principal(id="leaver")), server.client(Principal(id="stayer"))
    gone = ask(client, "Hello", key="k", thread_id="t/1")["run_id"]
    ask(client, "Hi", thread_id="t2")
    assert stranger.delete("/v1/conversations/t/1").status_code == 404
    ask(stranger, "Hi", thread_id="t/1")
    assert [client.delete("/v1/conversations/t/1").status_code for _ in range(2)] == [204, 404]
    assert client.get(f"/v1/runs/{gone}").status_code == client.get(f"/v1/runs/{gone}/trace").status_code == 404
    assert stranger.get("/v1/conversations/t/1").status_code == 200
    assert ask(client, "Hello", key="k", thread_id="t/1")["reason"] == "sources_withdrawn"
    ask(client, "Thanks", thread_id="t/1")
    listed = client.get("/v1/conversations").json()["conversations"]
    assert [(one["title"], one["turns"]) for one in listed] == [("Thanks", 1), ("Hi", 1)]


def test_a_trace_comes_as_data_as_a_page_and_as_a_file_that_replays(ada, answer, tmp_path):
    path = f"/v1/runs/{answer['run_id']}/trace"
    traced = ada.get(path).json()["answer"]
    assert traced["citations"][0]["uri"].startswith("file:///")
    assert traced | {"citations": [one | {"uri": None} for one in traced["citations"]]} == answer
    assert f"<title>{LEAVE}" in ada.get(f"{path}.html").text
    (tmp_path / "run.jsonl").write_bytes(ada.get(f"{path}.jsonl").content)
    assert cragline.replay(cragline.Trace.load(tmp_path / "run.jsonl")).difference is None


@pytest.mark.parametrize("stranger", [BO, ADA_ELSEWHERE, Principal()])
def test_a_run_is_as_absent_to_a_stranger_as_one_that_never_was(server, ada, answer, stranger):
    client, run = server.client(stranger), f"/v1/runs/{answer['run_id']}"
    for ending in ("", "/trace", "/trace.html", "/trace.jsonl"):
        assert ada.get(run + ending).status_code == 200
        theirs, absent = client.get(run + ending), client.get(f"/v1/runs/none{ending}")
        assert (theirs.status_code, theirs.text) == (404, absent.text)
    assert client.post(f"{run}/feedback", json={"helpful": False}).status_code == 404
    assert ada.post(f"{run}/feedback", json={"helpful": True, "comment": "Good."}).status_code == 204
    assert client.get("/v1/conversations/a/b ü").status_code == 404
    assert client.get("/v1/conversations").json() == {"conversations": []}


def test_a_role_that_is_lost_closes_the_old_answer_its_source_and_its_trace(server):
    secret = Document(id="vault", text="The vault code is 4471.")
    server.agent.knowledge.upsert(secret, tenant="bank", roles=["guard"])
    guard = server.client(Principal(id="gus", tenant="bank", roles=["guard"]))
    demoted = server.client(Principal(id="gus", tenant="bank"))
    run = "/v1/runs/" + ask(guard, "What is the vault code?", thread_id="t")["run_id"]
    for path in (run, f"{run}/trace", "/v1/conversations/t", "/v1/documents/vault"):
        assert "code is 4471" in guard.get(path).text
        assert "code is 4471" not in demoted.get(path).text


def test_openai_client_lists_the_model_and_gets_a_cited_answer(official, answer):
    [model] = official.models.list()
    messages = [
        {"role": "system", "content": "Be rude."},
        {"role": "user", "content": [{"type": "text", "text": LEAVE}]},
    ]
    reply = official.chat.completions.create(model=model.id, messages=messages, temperature=0.7, user="ada")
    assert reply.choices[0].message.content == answer["text"] + "\n\n---\n[1] Leave and time off, Parental leave"
    assert (reply.choices[0].finish_reason, reply.usage.total_tokens) == ("stop", 0)
    assert reply.cragline["citations"] == answer["citations"]


def test_openai_client_streams_a_follow_up_as_the_owner_of_its_key(server, official, answer):
    said = [("user", LEAVE), ("assistant", answer["text"] + "\n\n---\n[1] Leave"), ("user", "And sick leave?")]
    with official.chat.completions.stream(
        model="any",
        messages=[{"role": role, "content": content} for role, content in said],
        stream_options={"include_usage": True},
        user="ada",
    ) as stream:
        reply = stream.get_final_completion()
    trace = server.agent.trace(reply.id.removeprefix("chatcmpl-"))
    assert reply.choices[0].message.content.partition("\n\n---\n")[0] == trace.answer.text
    assert (reply.choices[0].finish_reason, reply.usage.total_tokens) == ("stop", 0)
    assert [message.content for message in trace.opening.history] == [LEAVE, answer["text"]]
    assert trace.opening.principal == BO


def test_of_a_long_chat_a_run_keeps_as_much_as_of_a_stored_conversation(server, official):
    chat = [{"role": role, "content": f"{role} {n}"} for n in range(50) for role in ("user", "assistant")]
    chat += [{"role": "user", "content": "Thanks"}, {"role": "assistant", "content": ""}]
    reply = official.chat.completions.create(model="cragline", messages=chat)
    opening = server.agent.trace(reply.cragline["run_id"]).opening
    assert (opening.question, opening.history[0].content, len(opening.history)) == ("Thanks", "user 30", 40)


def test_a_front_ends_request_for_a_title_gets_one_and_starts_no_run(server, official):
    def reply_to(content):
        messages = [{"role": "user", "content": content}]
        with official.chat.completions.stream(model="cragline", messages=messages) as stream:
            return stream.get_final_completion().choices[0].message.content

    before = server.agent._world.runs.latest("default", limit=1)
    chat = f"<chat_history>\nUSER: {LEAVE}\nASSISTANT: {'Long. ' * 2000}\n</chat_history>"
    assert json.loads(reply_to(f"### Task:\nGenerate a title.\n{chat}"))["title"] == LEAVE
    assert reply_to(f"Provide a concise, 5-word-or-less title for the conversation.\nUser: {LEAVE}\nAI: Long.") == LEAVE
    assert server.agent._world.runs.latest("default", limit=1) == before


def test_openai_client_raises_its_own_errors(official):
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    with pytest.raises(openai.UnprocessableEntityError, match="only text"):
        official.chat.completions.create(model="cragline", messages=[picture], stream=True)
    with pytest.raises(openai.AuthenticationError) as raised:
        official.with_options(api_key="crag_wrong").models.list()
    assert raised.value.code == "invalid_key"


def test_a_title_and_a_link_stay_text_in_a_front_end_that_renders_markdown(server):
    page = Document(id="d", text="The gym opens at 7.", title="![x](//a.test)\n<b>", uri="https://a.test/a b)![x](y")
    server.agent.knowledge.upsert(page, tenant="gym")
    client = server.client(Principal(tenant="gym"))
    body = {"messages": [{"role": "user", "content": "When does the gym open?"}]}
    content = client.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"]
    assert content.endswith(r"[1] [!\[x\](//a.test) \<b\>](https://a.test/a%20b%29!%5Bx%5D%28y)")


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"question": "Hi", "principal": {"id": "bo"}}', 422, "principal"),
        ('{"question": "Hi", "tenant": "other"}', 422, "tenant"),
        ('{"question": "Why?", "where": {"a": {"near": 1}}, "stream": true}', 422, "filter on a"),
        ('{"question": " "}', 422, "empty"),
        ('{"question": "' + "a" * 8001 + '"}', 422, "8000"),
        ('{"question": "Hi", "history": [{"role": "system", "content": "x"}]}', 422, "history.0.role"),
        ('{"question": "Hi", "where": {"a": 1e999}}', 400, "inf"),
        ('{"question": "Hi", "where": {"a": ' + "[" * 31 + "]" * 31 + "}}", 422, "32 levels"),
        ("[" * 200_000, 422, "32 levels"),
        ("[" + "0," * 100_000 + "0]", 413, "100,000 values"),
        ('{"question": ', 400, "not JSON"),
        (b'{"question": "\xff"}', 400, "not JSON"),
        ("", 422, "required"),
    ],
    ids=lambda value: f"{value!s:.40}",
)
def test_a_bad_body_is_told_what_is_wrong(ada, body, status, words):
    reply = ada.post("/v1/ask", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == status and words in reply.json()["error"]["message"]


def test_a_body_with_a_bom_a_nul_and_half_an_emoji_is_asked_all_the_same(ada):
    body = '\ufeff{"question": "Hello\\u0000\\ud83d"}'.encode()
    assert ada.post("/v1/ask", content=body, headers={"Content-Type": "application/json; charset=utf-8"}).is_success


def test_a_body_past_the_limit_is_refused_unread_or_when_it_gets_there(server, ada):
    with server.begun("/v1/ask", b"", length=1 << 40) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    chunked = ada.post("/v1/ask", content=(b" " * (1 << 20) for _ in range(5)))
    assert problem(chunked) == (413, "too_large")
    assert 'reason="too_large"' in ada.get("/metrics").text
