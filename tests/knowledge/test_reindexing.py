import pytest

from cragline import Models
from cragline.core.errors import ModelError, StoreError
from cragline.knowledge import reindexing
from tests.knowledge.stores import FACTS, documents, ids

DEFAULT = Models().embedder.name


def test_opening_with_another_embedder_names_both(knowledge, open_store, watched):
    with pytest.raises(StoreError, match=f"built with the embedder {DEFAULT}, not langchain:Watched"):
        open_store(embedder=watched)


def test_a_store_remembers_its_models(open_store, watched):
    checker = "cross-encoder/nli-deberta-v3-small"
    open_store(embedder=watched, models=Models(checker=checker)).upsert(documents())
    assert open_store(embedder=watched).models.checker.name == checker
    with pytest.raises(StoreError, match="langchain:Watched cannot be made from its name"):
        open_store().search("leave")


def test_one_setting_selects_the_multilingual_models(open_store):
    models = open_store(multilingual=True).models
    assert [models.embedder.multilingual, models.reranker.multilingual, models.checker.multilingual] == [True] * 3


def test_an_interrupted_reindex_leaves_the_live_index_and_is_resumed(empty, watched, monkeypatch):
    monkeypatch.setattr(reindexing, "DOCUMENTS_AT_ONCE", 1)
    empty.upsert(documents())
    watched.before = lambda texts: 1 / (2 - len(watched.embedded))
    with pytest.raises(ModelError):
        empty.reindex(embedder=watched)
    assert (empty.models.embedder.name, ids(empty.search("laptops", k=1))) == (DEFAULT, ["laptops"])
    assert "unfinished" in empty.check()[1].detail

    watched.before = lambda texts: None
    empty.reindex(embedder=watched)

    assert watched.embedded == list(FACTS.values())
    assert (empty.models.embedder.name, ids(empty.search("laptops", k=1))) == ("langchain:Watched", ["laptops"])
    assert [finding.status for finding in empty.check()] == ["ok", "ok"]


def test_writes_made_during_a_reindex_are_in_the_new_index(open_store, watched, monkeypatch):
    knowledge, other = open_store(), open_store()
    knowledge.upsert(documents())

    def meddle(texts):
        watched.before = lambda texts: None
        other.upsert(documents({"leave": "Leave is 20 weeks."}))
        other.delete("laptops")

    def add_at_the_last_moment(*arguments):
        other.upsert(documents({"late": "The shop opens late on Fridays."}))
        return open_follower(*arguments)

    watched.before, open_follower = meddle, reindexing.open_follower
    monkeypatch.setattr(reindexing, "open_follower", add_at_the_last_moment)
    knowledge.reindex(embedder=watched)

    texts = {hit.text for hit in knowledge.search("anything")}
    assert texts == {"Leave is 20 weeks.", FACTS["refunds"], "The shop opens late on Fridays."}


def test_others_follow_a_switch_unless_they_named_the_old_embedder(open_store, watched, tmp_path):
    old, unnamed = open_store(embedder=watched), open_store()
    old.upsert(documents())
    with open_store() as operator:
        operator.reindex(embedder=DEFAULT)
    assert ids(unnamed.search("refunds", k=1)) == ["refunds"]
    with pytest.raises(StoreError, match="not langchain:Watched"):
        old.search("refunds")
    assert len(list(tmp_path.glob("store/index/*/*/ready"))) == 1
