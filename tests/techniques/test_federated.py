"""Several sources behind one agent."""

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from cragline import Document, Knowledge, Principal, Retriever, Settings, UsageError
from cragline.extending import Hooks
from cragline.techniques import Federated
from tests.knowledge.stores import FACTS, documents, files_holding, ids

LEAVE = "How many weeks of parental leave does a new parent get?"
PARKING, SPACES = "How many parking spaces does the office have?", "The office has 37 parking spaces."
ANN = Principal(id="ann", roles=["staff"])
NO_WAITS = Settings(retry={"first_wait": 0, "attempts": 2})


class Wiki:
    def __init__(self):
        self.failure, self.calls, self.pages = None, 0, [Document(id="leave", text=SPACES)]

    def search(self, query, principal):
        self.calls += 1
        if self.failure:
            raise self.failure
        return self.pages

    def may_read(self, principal, doc_ids):
        return doc_ids & {page.id for page in self.search("", principal)}


@pytest.fixture
def main(tmp_path):
    with Knowledge(tmp_path / "main") as knowledge:
        knowledge.upsert(documents())
        yield knowledge


@pytest.fixture
def office(tmp_path):
    """Its one document has the id of one of `main`'s."""
    with Knowledge(tmp_path / "office") as knowledge:
        for text in ("Parking is being planned.", f"Welcome to Leeds. {SPACES}"):
            knowledge.upsert(Document(id="leave", text=text), roles="staff")
        yield knowledge


@pytest.fixture
def wiki(tmp_path):
    wiki = Wiki()
    wiki.retriever = Retriever(wiki.search, may_read=wiki.may_read, store=tmp_path / "wiki")
    return wiki


def test_each_answer_is_cited_exactly_in_its_own_source(main, office, make_agent):
    agent = make_agent(None, both := Federated(main, office=office))

    [ours], [theirs] = (agent.ask(question, principal=ANN).citations for question in (LEAVE, PARKING))

    assert (ours.doc_id, ours.version, ours.quote) == ("leave", 1, FACTS["leave"])
    assert (theirs.doc_id, theirs.version) == ("office::leave", 2)
    assert office.document("leave", principal=ANN).text[theirs.start : theirs.end] == theirs.quote == SPACES
    for doc_id in ("leave", "office::leave"):
        assert ids(both.retrieve("leave", principal=ANN, where={"doc_id": doc_id}).hits) == [doc_id]


@pytest.mark.parametrize("wanted", [7, "7", [7], frozenset({"7"})])
def test_a_filter_on_an_id_admits_only_the_source_that_it_names(main, wiki, wanted):
    wiki.pages = [Document(id="7", text=SPACES)]
    main.upsert(Document(id="7", text="Parking is being planned."))

    assert ids(Federated(main, wiki=wiki.retriever).retrieve(PARKING, where={"doc_id": wanted}).hits) == ["7"]


def test_a_right_to_one_sources_document_is_none_to_anothers_of_the_same_id(main, office, make_agent):
    main.upsert(Document(id="office::leave", text="The office has 99 parking spaces."))
    agent = make_agent(None, Federated(main, office=office))
    answer = agent.ask(PARKING, principal=ANN, request_id="r")

    assert "37" in answer.text
    assert agent.ask(PARKING).status == "abstained"
    office.set_access("leave", roles="board")
    assert agent.ask(PARKING, principal=ANN, request_id="r").reason == "sources_withdrawn"
    with pytest.raises(UsageError, match="not open to ann"):
        agent.trace(answer.run_id, principal=ANN)


def test_an_edit_in_another_source_withdraws_the_answer(main, office):
    both, quotes = Federated(main, office=office), [("office::leave", SPACES), ("leave", FACTS["leave"])]

    assert both.still_says(ANN, quotes)
    office.upsert(Document(id="leave", text="There is no parking."))
    assert not both.still_says(ANN, quotes)


def test_a_retriever_without_may_read_leaves_each_user_what_it_gave_them(main, wiki, tmp_path, make_agent):
    both = Federated(main, wiki=Retriever(wiki.search, store=tmp_path / "wiki"))
    make_agent(None, both).ask(PARKING, principal=ANN)

    assert both.may_read(ANN, ["wiki::leave", "wiki::unseen", "gone::leave"]) == {"wiki::leave"}
    assert both.may_read(ANN.replace(id="bob"), ["wiki::leave", "leave"]) == {"leave"}


def test_forgetting_reaches_the_source_and_the_runs(main, office, tmp_path, make_agent):
    both = Federated(main, office=office)
    make_agent(None, both).ask(PARKING, principal=ANN)

    assert both.forget("office::leave")[:2] == (1, 1)
    assert not files_holding(tmp_path, b"37 parking")
    assert main.document("leave")


def test_a_retriever_can_be_the_main_source(main, wiki, make_agent):
    both = Federated(wiki.retriever, handbook=main)

    assert [cited.doc_id for cited in make_agent(None, both).ask(LEAVE, principal=ANN).citations] == ["handbook::leave"]
    assert both.forget(user="ann").runs == 1


def test_forgetting_a_retrievers_page_spares_a_document_of_that_id_in_the_same_store(main, wiki, tmp_path, make_agent):
    both = Federated(Retriever(wiki.search, store=tmp_path / "main"), handbook=main)
    make_agent(None, both).ask(PARKING, principal=ANN)

    assert both.forget("leave")[:2] == (0, 1)
    assert main.document("leave")
    assert not files_holding(tmp_path, b"37 parking")
    with pytest.raises(UsageError, match="nothing to forget"):
        both.forget()


def test_the_provider_hook_reaches_another_sources_hosted_embedder(main, tmp_path, make_agent):
    sent = []

    class Hosted(DeterministicFakeEmbedding):
        def embed_query(self, text):
            sent.append(text)
            return super().embed_query(text)

    with Knowledge(tmp_path / "hosted", embedder=Hosted(size=16)) as hosted:
        hosted.upsert(Document(id="parking", text=SPACES))
        hooks = Hooks(provider=lambda text, _: text.replace("office", "[place]"))
        make_agent(None, Federated(main, hosted=hosted), hooks=hooks).ask(PARKING)

    assert PARKING.replace("office", "[place]") in sent
    assert not any("office" in text for text in sent)


def test_a_later_copy_in_the_same_source_does_not_pull_the_first_down(main, wiki):
    wiki.pages = documents({"first": SPACES, "second": "Bicycles go in the cellar.", "copy": SPACES})

    hits = ids(Federated(main, wiki=wiki.retriever).retrieve(PARKING, rerank=False).hits)

    assert [one for one in hits if "::" in one] == ["wiki::first", "wiki::second"]


def test_copies_count_once_and_rise_and_sources_that_disagree_are_both_shown(main, wiki, make_agent):
    wiki.pages = documents({"old": FACTS["leave"].replace("16", "12"), "copy": FACTS["laptops"]})
    both = Federated(main, wiki=wiki.retriever)
    answer = make_agent(None, both).ask(LEAVE)

    assert ids(both.retrieve(LEAVE, rerank=False).hits) == ["laptops", "leave", "wiki::old", "refunds"]
    assert (answer.reason, answer.documents) == ("conflicting_evidence", {"leave", "wiki::old"})


def test_a_source_that_is_down_is_named_left_out_and_then_spared(main, wiki, make_agent):
    agent = make_agent(None, both := Federated(main, wiki=wiki.retriever))
    agent.ask(PARKING, thread_id="t")
    wiki.failure = ConnectionError()

    answer = agent.ask(LEAVE, thread_id="t")

    assert (answer.documents, answer.cuts) == ({"leave"}, ("The source wiki is down, and was not searched.",))
    wiki.calls = 0
    assert all(both.retrieve(LEAVE, rerank=False).notes for _ in range(5))
    assert wiki.calls == 2


@pytest.mark.parametrize(
    ("failure", "asker", "reason"),
    [(ConnectionError(), Principal(tenant="empty"), "retriever_unavailable"), (KeyError(), ANN, "retriever_error")],
)
def test_neither_an_outage_nor_a_mistake_passes_for_a_lack_of_documents(main, wiki, make_agent, failure, asker, reason):
    wiki.failure = failure
    answer = make_agent(None, Federated(main, wiki=wiki.retriever), settings=NO_WAITS).ask(LEAVE, principal=asker)

    assert (answer.status, answer.reason) == ("failed", reason)


def test_sources_need_names_and_must_be_sources(handbook):
    for others in ({}, {"a::b": handbook}, {"wiki": print}, {"both": Federated(handbook, again=handbook)}):
        with pytest.raises(UsageError, match="source"):
            Federated(handbook, **others)
