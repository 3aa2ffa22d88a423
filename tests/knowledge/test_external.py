from datetime import date

import pytest
from langchain_core.documents import Document

from cragline import Principal, UsageError
from cragline.core.errors import ModelError
from tests.knowledge.stores import FACTS, documents, ids


def stored(knowledge):
    return {listing.id for listing in knowledge.documents()}


def test_a_langchain_document_keeps_its_id_link_date_and_rights(empty):
    about = {"title": "Leave", "url": "https://wiki.example/42", "edited": date(2025, 3, 1), "score": float("nan")}
    page = Document(FACTS["leave"], id="42", metadata=about | {"roles": ["hr"], "users": ["bob"]})
    empty.upsert(page, roles="everyone-else")

    assert empty.search("leave", principal=Principal(roles=["everyone-else"])) == []
    for principal in (Principal(id="bob"), Principal(roles=["hr"])):
        (hit,) = empty.search("leave", principal=principal, where={"edited": {"gte": "2025-01-01"}})
        assert (hit.doc_id, hit.title, hit.uri) == ("42", "Leave", "https://wiki.example/42")
        assert hit.metadata == about | {"edited": "2025-03-01", "score": None}


def test_a_loaders_pages_of_one_source_are_one_document(empty):
    empty.upsert(Document(text, metadata={"source": "guide.pdf", "page": n}) for n, text in enumerate(FACTS.values()))
    hit = empty.search("refunds")[0]
    assert (hit.doc_id, hit.page, hit.text, hit.metadata) == ("guide.pdf", 2, FACTS["refunds"], {"source": "guide.pdf"})
    empty.set_access("guide.pdf", roles="hr")
    assert empty.search("refunds") == []


def test_a_documents_empty_list_of_readers_does_not_lift_the_calls_restriction(empty):
    page = Document("Pay.", id="pay", metadata={"users": []})
    empty.sync("wiki", [page], roles="hr")
    assert empty.may_read(None, ["pay"]) == set()
    empty.sync("wiki", [page])
    assert empty.may_read(None, ["pay"]) == {"pay"}


def test_rights_change_with_no_embedding_and_outlast_an_update(open_store, watched):
    knowledge = open_store(embedder=watched)
    knowledge.upsert(documents())
    watched.embedded.clear()
    knowledge.set_access("leave", roles="hr")
    report = knowledge.upsert(documents({"refunds": FACTS["refunds"]}), users="ann")
    assert (report.updated, watched.embedded) == (1, [])

    knowledge.upsert(documents({"leave": "Leave is now 20 weeks."}))
    assert ids(knowledge.search("leave")) == ["laptops"]
    with pytest.raises(UsageError, match="no document 'leaf'"):
        knowledge.set_access(["laptops", "leaf"], roles="hr")


def test_a_sync_prunes_its_own_source_alone(empty):
    empty.sync("wiki", documents())
    empty.sync("tickets", documents({"T-1": "The printer jams."}))
    empty.upsert(documents({"loose": "A note.", "laptops": "Laptops last four years."}))

    report = empty.sync("wiki", documents({"leave": FACTS["leave"], "T-1": "A page with a ticket's id."}))

    assert (report.unchanged, report.removed) == (1, 2)
    assert report.failures == [
        "The id 'T-1' already belongs to sync:tickets; give this document another, or delete that one."
    ]
    assert stored(empty) == {"leave", "T-1", "loose"}
    assert empty.document("T-1").text == "The printer jams."


def test_a_fetch_that_breaks_off_prunes_nothing(empty):
    def fetch():
        yield from documents({"leave": FACTS["leave"]})
        raise ConnectionError

    empty.sync("wiki", documents())
    with pytest.raises(ConnectionError):
        empty.sync("wiki", fetch())
    assert stored(empty) == FACTS.keys()


def test_a_failed_update_leaves_the_old_version_whole(open_store, watched):
    knowledge = open_store(embedder=watched)
    knowledge.upsert(documents())
    watched.before = lambda texts: 1 / 0
    with pytest.raises(ModelError):
        knowledge.upsert(documents({"leave": "There is no leave."}))
    assert knowledge.search("leave")[0].text == FACTS["leave"]


def test_a_writer_that_is_overtaken_while_embedding_keeps_the_newer_rights(open_store, watched):
    slow, fast = open_store(embedder=watched), open_store()
    slow.upsert(documents())
    watched.before = lambda texts: fast.set_access("leave", roles="hr")
    assert slow.upsert(documents({"leave": "Leave is now 20 weeks."})).updated == 1
    assert slow.may_read(None, ["leave"]) == set()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["some text"], "A str is not a document"),
        ([Document("Text.")], "has no id"),
        ([Document("Text.", id="a", metadata={"roles": {"hr": True}})], "is not a name"),
    ],
)
def test_what_is_not_a_usable_document_is_refused(empty, given, message):
    with pytest.raises(UsageError, match=message):
        empty.upsert(given)


def test_an_id_that_is_repeated_or_cannot_be_stored_is_reported(empty):
    report = empty.upsert(
        documents({"x" * 3000: "Long.", "": "Empty.", "fine": "Fine."}) + documents({"fine": "Again."})
    )
    assert (report.added, len(report.failures)) == (1, 3)
