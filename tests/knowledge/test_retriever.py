"""An application's own search in place of the store."""

import asyncio
import threading

import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import InMemoryVectorStore
from qdrant_client import QdrantClient, models

import cragline
from cragline import Budget, Knowledge, Principal, Retriever, Settings, UsageError
from cragline.core.errors import CallError
from cragline.testing import ScriptedModel
from examples import own_qdrant, own_retriever
from tests.knowledge.stores import FACTS, ids

LEAVE = "How many weeks of parental leave does a new parent get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."
ANN = Principal(id="ann", tenant="acme", roles=["hr"])
PAGES = [Document(text, metadata={"source": name}) for name, text in FACTS.items()]
NO_WAITS = Settings(retry={"first_wait": 0, "attempts": 2})


@pytest.fixture
def over(tmp_path):
    return lambda search=lambda query, principal: PAGES, **options: Retriever(search, store=tmp_path / "s", **options)


def history(agent, answer):
    [call] = [call for call in agent.trace(answer.run_id).calls if call.kind == "history"]
    return [message["role"] for message in call.result["messages"]]


def test_the_langchain_example_answers_refuses_keeps_tenants_apart_and_replays(tmp_path, watched):
    vectors = InMemoryVectorStore(watched)
    vectors.add_documents([Document(text, metadata={"source": at, "customer": "acme"}) for at, text in FACTS.items()])
    agent = own_retriever.make_agent(vectors, tmp_path / "store")

    answer = agent.ask(LEAVE, principal=ANN)

    assert [(cited.doc_id, cited.quote) for cited in answer.citations] == [("leave", FACTS["leave"])]
    assert agent.ask("Is there a gym?", principal=ANN).status == "abstained"
    assert agent.ask(LEAVE, principal=Principal(id="ann", tenant="globex")).reason == "no_hits"
    assert cragline.replay(agent.trace(answer.run_id)).difference is None


def test_the_qdrant_example_follows_the_collections_own_rights(tmp_path, watched):
    client = QdrantClient(":memory:")
    client.create_collection("kb", models.VectorParams(size=384, distance=models.Distance.COSINE))
    payloads = [{"text": text, "doc_id": name, "customer": "acme", "groups": ["hr"]} for name, text in FACTS.items()]
    client.upload_collection("kb", watched.embed_documents([*FACTS.values()]), payloads, ids=[0, 1, 2])
    agent = own_qdrant.make_agent(client, "kb", watched, tmp_path / "store")

    answer = agent.ask(LEAVE, principal=ANN, request_id="r1")
    assert answer.text == agent.ask(LEAVE, principal=ANN, request_id="r1").text == TRUE
    assert agent.ask(LEAVE, principal=Principal(id="bob", tenant="acme")).reason == "no_hits"

    client.set_payload("kb", {"groups": ["board"]}, [0])
    assert agent.ask(LEAVE, principal=ANN, request_id="r1").reason == "sources_withdrawn"
    with pytest.raises(UsageError, match="not open to ann"):
        agent.trace(answer.run_id, principal=ANN)


def test_a_writer_is_checked_and_budgeted_as_ever(over, make_agent):
    wrong = "Every new parent gets 26 weeks of parental leave at full pay [1]."

    assert make_agent(ScriptedModel(wrong), over()).ask(LEAVE).text == TRUE
    assert make_agent(None, over(), budget=Budget(max_bytes=10)).ask(LEAVE).reason == "max_bytes"


def test_without_may_read_a_user_keeps_what_they_were_given_while_they_keep_their_roles(over, make_agent):
    retriever = over()
    agent = make_agent(knowledge=retriever)
    agent.ask(LEAVE, principal=ANN, thread_id="t", request_id="r1")
    demoted = ANN.replace(roles=())

    assert retriever.may_read(ANN.replace(roles=("hr", "it")), ["leave", "unseen"]) == {"leave"}
    for other in (demoted, ANN.replace(id="bob"), ANN.replace(tenant="globex")):
        assert retriever.may_read(other, ["leave"]) == set()
    assert agent.ask(LEAVE, principal=ANN, thread_id="t", request_id="r1").text == TRUE
    assert agent.ask(LEAVE, principal=demoted, thread_id="t", request_id="r1").reason == "sources_withdrawn"
    assert history(agent, agent.ask("Is it at full pay?", principal=ANN, thread_id="t")) == ["user", "assistant"]


def test_runs_are_kept_in_postgresql_and_forgotten_by_document(postgres, make_agent):
    retriever = Retriever(lambda query, principal: PAGES, store=postgres)
    make_agent(knowledge=retriever).ask(LEAVE, principal=ANN, where={"source": "leave"})

    assert retriever.may_read(ANN, FACTS) == {"leave"}
    with Knowledge(postgres) as store:
        assert store.forget("leave", tenant="acme").runs == 1
    assert retriever.may_read(ANN, FACTS) == set()


def test_no_answer_is_cached_since_a_change_cannot_be_seen(over, make_agent):
    pages = [Document("Every new parent gets 16 weeks of parental leave.")]
    agent = make_agent(knowledge=over(lambda query, principal: pages), settings=Settings(cache={"enabled": True}))

    assert "16 weeks" in agent.ask(LEAVE).text
    pages[0] = Document("Every new parent gets 20 weeks of parental leave.")
    assert "20 weeks" in agent.ask(LEAVE).text


def test_rights_and_filters_in_metadata_hold_even_if_the_retriever_forgets_them(over):
    about = {"open": {}, "hr": {"roles": ["hr"], "year": 2025}, "bob": {"users": "bob"}, "theirs": {"tenant": "globex"}}
    pages = [Document(f"Bonus {name}", id=name, metadata=about[name]) for name in about]
    retriever = over(lambda query, principal: pages)

    assert ids(retriever.retrieve("bonus", principal=ANN, rerank=False).hits) == ["open", "hr"]
    assert ids(retriever.retrieve("bonus", principal=ANN, where={"year": {"gt": 2024}}).hits) == ["hr"]
    checked = over(lambda query, principal: pages, may_read=lambda principal, doc_ids: ["hr", "theirs"])
    assert ids(checked.retrieve("bonus", principal=ANN).hits) == ["hr"]


def test_a_langchain_retriever_is_given_the_principal_or_serves_only_the_default_tenant(over):
    class Blind(BaseRetriever):
        def _get_relevant_documents(self, query):
            return PAGES

    class Told(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager, principal):
            return [Document(f"This is for {principal.id}.")]

    assert over(Told()).retrieve("mine", principal=ANN).hits[0].text == "This is for ann."
    assert ids(over(Blind()).retrieve(LEAVE, k=1).hits) == ["leave"]
    with pytest.raises(CallError, match="not told who asks"):
        over(Blind()).retrieve(LEAVE, principal=ANN)


def test_a_functions_principal_is_found_by_its_name(over):
    def last(query, k, principal):
        return [Document(f"{k} for {principal.id}")]

    def keyword(query, *, principal):
        return [Document(f"for {principal.id}")]

    def renamed(query, user, /):
        return [Document(f"for {user.id}")]

    texts = [over(one).retrieve("mine", principal=ANN, rerank=False).hits[0].text for one in (last, keyword, renamed)]
    assert texts == ["20 for ann", "for ann", "for ann"]


def test_a_long_part_of_a_document_is_cut_and_cited_by_its_place_in_the_whole(over, make_agent):
    filler = "".join(f"## Room {n}\n\nIt has a desk and a lamp.\n\n" for n in range(60))
    whole = f"Preface.\n\n{filler}## Leave\n\n{FACTS['leave']}"
    about = {"source": "book.pdf", "page": 2, "start_index": 10, "vector": [0.5] * 384}

    async def search(query, principal):
        return [Document(whole[10:], id="a chunk's own", metadata=about)]

    agent = make_agent(knowledge=over(search))
    answer = agent.ask(LEAVE)

    [cited] = answer.citations
    assert (cited.doc_id, cited.page, whole[cited.start : cited.end]) == ("book.pdf", 3, FACTS["leave"])
    [found] = [call.result for call in agent.trace(answer.run_id).calls if call.kind == "search"]
    assert len(found["candidates"]) == 20
    assert "vector" not in found["hits"][0]["metadata"]


@pytest.mark.parametrize(
    ("outcome", "reason", "attempts"),
    [
        (ConnectionError("key=hunter2"), "retriever_unavailable", 2),
        (KeyError("hunter2"), "retriever_error", 1),
        (SystemExit(), "retriever_error", 1),
        (None, "retriever_error", 1),
        (["only text"], "retriever_error", 1),
        ([Document("Leave.", metadata={"roles": [None]})], "retriever_error", 1),
    ],
)
def test_a_failing_retriever_ends_the_run_with_a_reason(over, make_agent, outcome, reason, attempts):
    asked = []

    def search(query, principal):
        asked.append(query)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    agent = make_agent(knowledge=over(search), settings=NO_WAITS)
    answer = agent.ask(LEAVE)

    assert (answer.status, answer.reason, len(asked)) == ("failed", reason, attempts)
    assert "hunter2" not in str(agent.trace(answer.run_id).entries)


def test_a_hanging_retriever_is_given_up_at_its_timeout_or_the_deadline(over, make_agent):
    released = threading.Event()

    def hang(*_):
        released.wait()

    try:
        assert (
            make_agent(None, over(hang, timeout=0.05), settings=NO_WAITS).ask(LEAVE).reason == "retriever_unavailable"
        )
        assert (
            make_agent(None, over(hang, timeout=60), budget=Budget(max_seconds=0.3)).ask(LEAVE).reason == "max_seconds"
        )
        with pytest.raises(CallError, match="TimeoutError"):
            over(may_read=hang, timeout=0.05).may_read(ANN, ["leave"])
    finally:
        released.set()


def test_what_is_retrieved_stays_out_of_the_graphs_events(over, make_agent):
    class Leaky(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [*PAGES, Document("The safe's code is 4471.", metadata={"roles": ["board"]})]

    async def events():
        graph = make_agent(knowledge=over(Leaky())).graph
        return str([event async for event in graph.astream_events({"messages": [("user", LEAVE)]})])

    seen = asyncio.run(events())
    assert "16 weeks" in seen
    assert "safe's code" not in seen


@pytest.mark.parametrize(
    "wrong",
    [
        {"search": "kb"},
        {"search": lambda query: []},
        {"search": lambda query, k: []},
        {"search": lambda query, verbose=False: []},  # it would be trusted to keep tenants apart
        {"search": lambda query, principal, index: []},
        {"may_read": True},
        {"timeout": 0},
    ],
)
def test_a_mistake_is_refused_at_once(over, wrong):
    with pytest.raises(UsageError):
        over(**wrong)
