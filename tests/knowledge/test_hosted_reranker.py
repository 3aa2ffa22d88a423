"""A reranker on someone else's server."""

import threading
from types import SimpleNamespace

import httpx
import pytest
from langchain_core.documents import BaseDocumentCompressor

from cragline import Models, Retriever, UsageError
from cragline.core.errors import Blocked
from cragline.knowledge.reranking import FELL_BACK
from cragline.models.hosted import HostedReranker
from cragline.runtime.hooks import Hooks
from examples.hosted_reranker import open_knowledge
from tests.knowledge.stores import FACTS, documents, ids
from tests.loopback import serving

LEAVE = "How many weeks of parental leave does a new parent get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."


@pytest.fixture
def filled(empty):
    empty.upsert(documents())
    empty.upsert(documents({"secret": "The board gets 52 weeks of parental leave."}), roles="board")
    return empty


@pytest.fixture
def service(filled):
    """It is sure of everything, and surest of laptops."""
    service = SimpleNamespace(status=200, sent=[])

    def respond(method, path, body):
        service.sent.append(body)
        scores = [0.99 if "Laptops" in text else 0.9 for text in body["documents"]]
        return service.status, {"results": [{"index": n, "relevance_score": s} for n, s in enumerate(scores)][::-1]}

    with (
        serving(respond) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
        open_knowledge(client, "rerank-1", filled.database.folder) as service.knowledge,
    ):
        yield service


def test_it_chooses_the_passages_and_the_local_logits_grade_them(service, filled, make_agent):
    [best] = service.knowledge.retrieve(LEAVE, k=1).hits
    local = {hit.doc_id: hit.scores["rerank"] for hit in filled.retrieve(LEAVE).hits}
    assert (best.doc_id, best.scores["hosted"], best.scores["rerank"]) == ("laptops", 0.99, local["laptops"])

    agent = make_agent(knowledge=service.knowledge)
    assert agent.ask(LEAVE).text == TRUE
    assert agent.ask("Is there a gym?").status == "abstained"
    assert {text for body in service.sent for text in body["documents"]} == set(FACTS.values())


def test_the_provider_hook_redacts_what_it_is_sent_or_keeps_it_here(service, make_agent):
    def block(text, principal):
        raise Blocked

    hooks = Hooks(provider=lambda text, principal: text.replace("parent", "person"))
    assert make_agent(knowledge=service.knowledge, hooks=hooks).ask(LEAVE).text == TRUE
    assert "new person gets" in str(service.sent)
    assert "parent" not in str(service.sent)

    service.sent.clear()
    answer = make_agent(knowledge=service.knowledge, hooks=Hooks(provider=block)).ask(LEAVE)
    assert (answer.text, answer.cuts, service.sent) == (TRUE, (FELL_BACK,), [])


def test_in_an_outage_the_local_one_stands_in_and_the_service_is_left_alone(service, make_agent):
    service.status = 503
    agent = make_agent(knowledge=service.knowledge)

    for answer in (agent.ask(LEAVE), agent.ask(LEAVE)):
        assert (answer.text, answer.cuts) == (TRUE, (FELL_BACK,))
    assert len(service.sent) == 1


def test_a_hang_or_nonsense_is_an_outage_and_it_is_tried_again_after_its_rest(filled, open_store):
    released, replies = threading.Event(), ["hang", [1.0], [1, float("nan"), 2], {0: 1, 1: 2, 2: 3}, None, [0, 0, 1]]

    def rerank(query, texts):
        reply = replies.pop(0)
        return released.wait() if reply == "hang" else reply

    knowledge = open_store(reranker=HostedReranker(rerank, timeout=1, rest=0))
    notes = [knowledge.retrieve(LEAVE).notes for _ in range(len(replies))]
    released.set()

    assert notes == [(FELL_BACK,)] * 5 + [()]


def test_a_compressor_chooses_and_orders_but_cannot_change_the_text(tmp_path):
    class Backwards(BaseDocumentCompressor):
        def compress_documents(self, documents, query, callbacks=None):
            return [one.model_copy(update={"page_content": "Invented."}) for one in documents[:0:-1]]

    hits = Retriever(lambda query, principal: documents(), store=tmp_path, reranker=Backwards()).retrieve(LEAVE).hits

    assert ids(hits) == ["laptops", "refunds"]
    assert hits[0].text == FACTS["laptops"]


def test_a_hosted_reranker_and_a_local_one_are_not_mistaken_for_each_other(open_store):
    with pytest.raises(UsageError, match=r"Models\(reranker="):
        open_store(reranker="cross-encoder/ms-marco-MiniLM-L6-v2")
    with pytest.raises(UsageError, match=r"Knowledge\(reranker="):
        Models(reranker=lambda query, texts: [])
