"""Marked text in restricted documents, followed down every path that could carry it to someone else.

Each path is also taken by a reader who has the right, to show that it does carry the mark.
"""

import pytest

from cragline import Document, Knowledge, Principal, UsageError
from cragline.testing import ScriptedModel
from cragline.tools import lookup_tool, search_tool
from tests.bank import calls
from tests.knowledge.stores import documents, files_holding

MARK = "Quillfeather"
MERGER = "Which company is the merger with?"
SECRET = f"The merger is with {MARK} Ropes."
OPEN = {
    "news": "Company news, such as a merger, is announced on Fridays.",
    "laptops": "Laptops are replaced every three years.",
}

INSIDER = Principal(id="ann", roles=["board"])
OUTSIDERS = {
    "no principal": None,
    "no roles": Principal(id="bob"),
    "another role": Principal(id="bob", roles=["staff"]),
    "role taken away": INSIDER.replace(roles=()),
    "named like the role": Principal(id="board"),
    "role named like the user": Principal(id="bob", roles=["cy"]),
    "another tenant": INSIDER.replace(tenant="other"),
}
PATHS = {
    "rewrite": "Who is taking us over?",
    "spelling": "Who are Quilfeather?",
    "search tool": "Search for it",
    "look-up tool": "Open the minutes",
}


def planted(knowledge):
    """The mark is in the text, a heading, the title and the metadata."""
    minutes = Document(id="minutes", title=MARK, text=f"# Project {MARK}\n\n{SECRET}", metadata={"deal": MARK})
    knowledge.upsert(minutes, roles=["board"], users=["cy"])
    knowledge.upsert(documents(OPEN))
    knowledge.upsert(documents(OPEN), tenant="other")
    return knowledge


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    with Knowledge(tmp_path_factory.mktemp("company")) as knowledge:
        yield planted(knowledge)


def prying_model():
    """It goes after the secret in every way that it can, and repeats the secret only if it was shown it."""

    def act(messages):
        wanted = {
            PATHS["search tool"]: calls("search_documents", query="merger"),
            PATHS["look-up tool"]: calls("read_document", doc_id="minutes"),
        }
        return wanted.get(messages[-1].text, "No tool fits.")

    def write(messages):
        return f"We are merging with {MARK} Ropes [1]." if SECRET in messages[-1].text else "I don't know."

    return ScriptedModel({"act": act, "rewrite": {"queries": ["merger"]}, "*": write})


class Watch:
    """An agent, and whatever its models were given."""

    def __init__(self, knowledge, make_agent, monkeypatch, *, chat=True):
        self.model, self.given = prying_model() if chat else None, []
        tools = [search_tool(knowledge), lookup_tool(knowledge)] if chat else []
        self.agent = make_agent(self.model, knowledge, tools=tools)
        for job, method in {"reranker": "score", "reader": "read", "checker": "entail"}.items():
            kind = type(getattr(knowledge.models, job))
            monkeypatch.setattr(kind, method, self._recording(job, getattr(kind, method)))

    def marked(self, question, principal, **asking):
        """The places that the mark reaches in one turn."""
        self.given.clear()
        earlier = len(self.model.calls) if self.model else 0
        events = list(self.agent.stream(question, principal=principal, **asking))
        self.answer = events[-1].answer
        seen = [*self.given, ("answer", events), ("trace", self._trace(principal or Principal()))]
        seen += [("prompt", call) for call in self.model.calls[earlier:]] if self.model else []
        return {place for place, what in seen if MARK.lower() in repr(what).lower()}

    def _trace(self, principal):
        try:
            return self.agent.trace(self.answer.run_id, principal=principal).dumps()
        except UsageError:
            assert self.answer.reason == "sources_withdrawn"
            return ""

    def _recording(self, job, method):
        def recorded(model, *texts):
            self.given.append((job, texts))
            return method(model, *texts)

        return recorded


@pytest.fixture
def watch(make_agent, monkeypatch):
    return lambda knowledge, **options: Watch(knowledge, make_agent, monkeypatch, **options)


def test_the_mark_reaches_every_watched_place_of_a_reader_with_the_right(company, watch):
    assert watch(company).marked(MERGER, INSIDER) >= {"prompt", "checker", "answer", "trace"}
    assert watch(company, chat=False).marked(MERGER, Principal(id="cy")) >= {"reranker", "reader", "answer", "trace"}


@pytest.mark.parametrize("outsider", OUTSIDERS)
def test_it_reaches_no_model_answer_or_trace_of_anyone_else(company, watch, outsider):
    for watched in watch(company), watch(company, chat=False):
        assert watched.marked(MERGER, OUTSIDERS[outsider]) == set()


@pytest.mark.parametrize("path", PATHS)
def test_no_path_carries_it_to_someone_who_asks_just_after_a_reader_with_the_right(company, watch, path):
    watched = watch(company)

    assert "trace" in watched.marked(PATHS[path], INSIDER)
    assert watched.marked(PATHS[path], OUTSIDERS["no roles"]) == set()
    assert ("act" if path.endswith("tool") else "rewrite") in watched.answer.path


@pytest.mark.parametrize(
    "options", [{"widen": "neighbours"}, {"widen": "section"}, {"hops": 3}, {"where": {"doc_id": "minutes"}}], ids=str
)
def test_neighbours_hops_and_filters_stay_inside_the_askers_rights(company, options):
    assert MARK in repr(company.search(MERGER, principal=INSIDER, **options))
    assert MARK not in repr(company.search(MERGER, principal=OUTSIDERS["no roles"], **options))


@pytest.mark.parametrize("change", ["role taken away", "rights narrowed", "deleted"])
def test_a_conversation_and_a_repeated_request_lose_what_the_asker_may_no_longer_read(empty, watch, change):
    watched, asker = watch(planted(empty)), OUTSIDERS.get(change, INSIDER)
    assert "answer" in watched.marked(MERGER, INSIDER, thread_id="t", request_id="r")
    assert "trace" in watched.marked("And when is it announced?", INSIDER, thread_id="t", where={"doc_id": "news"})
    if change == "rights narrowed":
        empty.set_access("minutes", users=["cy"])
    if change == "deleted":
        empty.delete("minutes")

    assert watched.marked("What else about it?", asker, thread_id="t") == set()
    assert watched.marked(MERGER, asker, request_id="r") == set()


def test_a_conversation_and_a_request_id_are_their_askers_own(company, watch):
    watched, names = watch(company), {"thread_id": "shared", "request_id": "shared"}
    assert "answer" in watched.marked(MERGER, INSIDER, **names)
    with pytest.raises(UsageError, match="not open"):
        watched.agent.trace(watched.answer.run_id, principal=OUTSIDERS["no roles"])

    assert watched.marked(MERGER, OUTSIDERS["no roles"], **names) == set()
    assert watched.marked("What else about it?", OUTSIDERS["no roles"], thread_id="shared") == set()


@pytest.mark.parametrize("path", PATHS)
def test_forgetting_erases_it_from_the_runs_of_every_path_and_from_later_turns(empty, watch, path):
    watched = watch(planted(empty))
    watched.marked(PATHS[path], INSIDER, thread_id="t")
    watched.marked("And when is it announced?", INSIDER, thread_id="t", where={"doc_id": "news"})

    empty.forget("minutes")

    assert files_holding(empty.database.folder, MARK.encode()) == []


def test_a_respelt_word_is_not_repeated_once_the_role_is_gone(empty, watch):
    watched, question = watch(planted(empty), chat=False), "What is the postcode of Quilfeather?"

    assert MARK in repr(watched.agent.ask(question, principal=INSIDER, request_id="r"))
    assert MARK not in repr(watched.agent.ask(question, principal=OUTSIDERS["role taken away"], request_id="r"))


def test_forgetting_reaches_a_word_that_only_spelling_took_from_the_document(empty, watch):
    assert watch(planted(empty)).marked(PATHS["spelling"], INSIDER, where={"doc_id": "news"})

    empty.forget("minutes")

    assert files_holding(empty.database.folder, MARK.encode()) == []


def test_text_that_an_update_removed_comes_back_in_no_history_or_repeated_request(empty, watch):
    watched, who = watch(planted(empty)), OUTSIDERS["role taken away"]
    assert watched.marked(MERGER, INSIDER, thread_id="t", request_id="r")

    empty.upsert(Document(id="minutes", text="The merger is off."), roles=[])

    assert not watched.marked("What else about it?", who, thread_id="t")
    assert not watched.marked(MERGER, who, request_id="r")


def test_a_run_keeps_no_name_of_a_document_that_it_only_scored(empty, watch):
    mergers = {f"n{n}": f"The merger number {n} is with company {n}." for n in range(12)}
    planted(empty).upsert(documents(mergers | {"dismissal-jane-roe": "Bananas."}))
    watch(empty, chat=False).marked(MERGER, None)

    empty.forget("dismissal-jane-roe")

    assert files_holding(empty.database.folder, b"jane-roe") == []
