"""What a technique adds to a run must not cost it its answer, nor get round anything else that the agent has."""

import itertools
import re

import pytest
from langchain_core.messages import AIMessage
from pydantic import ValidationError

import cragline
from cragline import Budget, Document, Retriever, tool
from cragline.extending import Blocked, Hooks, node, policy
from cragline.runtime.clock import Clock
from cragline.storage.leases import LeaseLost
from cragline.techniques import FLARE, REPLUG, Compression, FirstAndLast, IRCoT, IterRetGen, SelfRAG, WholeCollection
from cragline.testing import FaultSchedule, ScriptedModel
from cragline.tools import Unavailable
from tests.techniques.shop import BORN, DAYS, DOCUMENTS, FOUNDER, by_source

SHOP = "Ropes can be returned within 14 days [1]."
INVENTED = "Ines Varga studied geology and was born in Lisbon [1]."
THOUGHT = {"next_step": "Ines Varga geology", "is_answered": False}
LOOPS = [IRCoT(), IterRetGen(), FLARE(), SelfRAG(drafts=1, retrieve=1)]
DRAFTING = [IterRetGen(), FLARE(), SelfRAG(), REPLUG()]


def each(techniques):
    return pytest.mark.parametrize("technique", techniques, ids=lambda one: type(one).__name__)


def once(reply, then):
    """The first call of the writer gets `reply`, and all after it meet `then`."""
    replies = itertools.chain([reply], itertools.repeat(then))
    return ScriptedModel({"reason": then, "*": lambda _: next(replies)})


@each([*LOOPS, SelfRAG(), REPLUG()])
def test_a_model_that_fails_after_one_draft_has_answered(narrow, make_agent, shop, technique):
    model = once(f"{SHOP} {INVENTED}", RuntimeError("down"))
    is_loop = technique in LOOPS

    answer = (narrow(model, technique) if is_loop else make_agent(model, shop, extensions=[technique])).ask(DAYS)

    assert (answer.status, answer.text) == ("answered", SHOP)
    assert len(model.calls) > 1


@each(LOOPS)
def test_a_further_search_that_fails_is_given_up(make_agent, tmp_path, technique):
    def search(query, principal):
        if query != DAYS:
            raise Unavailable("down", retryable=False)
        return [Document(id="Shop", text=DOCUMENTS["Shop"])]

    model = ScriptedModel({"reason": THOUGHT, "generate": [f"{SHOP} {INVENTED}"], "repair": ""})

    answer = make_agent(model, Retriever(search, store=tmp_path), extensions=[technique]).ask(DAYS)

    assert (answer.status, answer.text) == ("answered", SHOP)
    assert "A further search was given up, because of unavailable." in answer.cuts


def test_a_node_that_insists_on_searching_ends_with_the_iterations(make_agent, shop):
    @node(before="generate", exits=["retrieve"])
    async def insist(turn, step):
        return turn.go("retrieve", "again")

    answer = make_agent(ScriptedModel(SHOP), shop, extensions=[insist]).ask(DAYS)

    assert (answer.reason, answer.path.count("insist")) == ("max_iterations", 3)


@pytest.fixture
def slow(monkeypatch):
    """Makes a reply take 70 of a run's 120 seconds."""
    passed, now = [], Clock.now
    monkeypatch.setattr(Clock, "now", lambda clock: now(clock) + sum(passed))
    return lambda reply: lambda _: passed.append(70) or reply


@each([*LOOPS[1:], SelfRAG(), REPLUG()])
def test_a_slow_model_writes_one_draft(make_agent, shop, slow, technique):
    model = ScriptedModel({"generate": slow(f"{SHOP} {INVENTED}"), "repair": ""})

    answer = make_agent(model, shop, extensions=[technique]).ask(DAYS)

    assert (answer.status, answer.usage.iterations) == ("answered", 1)
    assert [call.purpose for call in model.calls] == ["generate", "repair"]


def test_a_decision_leaves_the_answer_half_of_the_time(make_agent, shop, slow):
    model = ScriptedModel({"route": slow({"question": DAYS}), "reason": THOUGHT, "generate": SHOP})
    history = [{"role": "user", "content": "Do you sell ropes?"}, {"role": "assistant", "content": "Yes."}]

    answer = make_agent(model, shop, extensions=[IRCoT()]).ask("When can they be returned?", history=history)

    assert (answer.status, [call.purpose for call in model.calls]) == ("answered", ["route", "generate"])


@each([IRCoT(), REPLUG()])
def test_what_a_hook_blocks_still_ends_the_run(make_agent, shop, technique):
    def first_only(text, principal, seen=itertools.count()):
        if not next(seen):
            raise Blocked("No.")
        return text

    agent = make_agent(ScriptedModel(SHOP), shop, extensions=[technique], hooks=Hooks(provider=first_only))

    assert agent.ask(DAYS).reason == "blocked"


@each(DRAFTING)
def test_a_node_that_is_listed_later_still_comes_before_any_draft(make_agent, shop, technique):
    @node(before="generate")
    async def closed(turn, step):
        return turn.refuse("closed")

    answer = make_agent(ScriptedModel(SHOP), shop, extensions=[technique, closed]).ask(DAYS)

    assert (answer.reason, answer.usage.model_calls) == ("closed", 0)


@each(LOOPS[1:])
def test_a_draft_goes_with_the_passage_that_a_policy_drops(make_agent, tmp_path, technique):
    def search(query, principal):
        name = "Shop" if query == DAYS else "Terms"
        return [Document(id=name, text=DOCUMENTS[name])]

    @policy("evidence")
    def latest(question, passages):
        return passages[-1:]

    model = once(f"{SHOP} {INVENTED}", RuntimeError("down"))
    settings = cragline.Settings(grading={"correct": 0.0, "incorrect": 0.0})
    agent = make_agent(model, Retriever(search, store=tmp_path), extensions=[technique, latest], settings=settings)

    answer = agent.ask(DAYS)

    assert (answer.status, answer.usage.iterations, answer.citations) == ("failed", 2, ())


def test_the_strong_model_drafts_for_a_hard_question_and_only_once(make_agent, shop):
    usual, strong = ScriptedModel([]), ScriptedModel("I don't know.")
    settings = cragline.Settings(grading={"correct": 0.0, "incorrect": 0.0})
    agent = make_agent(usual, shop, strong_model=strong, extensions=[FLARE()], settings=settings)

    answer = agent.ask("Which is older, Kestrel or Ines Varga?")

    assert (answer.reason, len(usual.calls), len(strong.calls)) == ("insufficient_context", 0, 1)


def test_the_answer_says_when_the_fallback_model_wrote_its_draft(make_agent, shop):
    agent = make_agent(ScriptedModel(SHOP), shop, fallback_model=ScriptedModel(SHOP), extensions=[FLARE()])

    with FaultSchedule([{"kind": "outage", "at": "generate", "times": 1}]):
        answer = agent.ask(DAYS)

    assert answer.cuts == ("Another chat model wrote the answer, because the first was down.",)


@pytest.mark.parametrize(
    ("reply", "reason"), [("I don't know.", "insufficient_context"), ("Which rope do you mean?", "ambiguous_question")]
)
def test_self_rag_lets_the_writer_pass_or_ask_back(make_agent, shop, reply, reason):
    assert make_agent(ScriptedModel(reply), shop, extensions=[SelfRAG()]).ask(DAYS).reason == reason


def test_passages_that_lack_the_answer_do_not_outvote_the_one_that_has_it(make_agent, shop):
    model = ScriptedModel(by_source(DOCUMENTS | dict.fromkeys(("Terms", "Questions"), "I don't know.")))

    assert make_agent(model, shop, extensions=[REPLUG(temperature=100)]).ask(DAYS).text == SHOP


def test_replug_leaves_a_comparison_to_one_prompt(make_agent, shop):
    settings = cragline.Settings(grading={"correct": 0.0, "incorrect": 0.0})
    agent = make_agent(ScriptedModel("I don't know."), shop, extensions=[REPLUG()], settings=settings)

    assert agent.ask("Which is older, Kestrel or Ines Varga?").usage.model_calls == 1


def test_a_draft_from_a_passage_beside_the_point_is_no_answer(make_agent, shop):
    model = ScriptedModel(lambda messages: f"{BORN} [1]." if BORN in messages[-1].text else "It takes 99 days [1].")

    answer = make_agent(model, shop, extensions=[WholeCollection(), REPLUG(passages=5)]).ask(DAYS)

    assert (answer.status, "Porto" in answer.text) == ("answered", False)


@pytest.mark.parametrize("shaping", [Compression(), FirstAndLast(), WholeCollection()], ids=repr)
def test_a_search_that_adds_nothing_leaves_the_prompt_as_it_was(make_agent, shop, shaping):
    answer = make_agent(ScriptedModel(SHOP), shop, extensions=[IterRetGen(), shaping]).ask(DAYS)

    assert (answer.status, answer.path.count("iterate"), answer.usage.model_calls) == ("answered", 2, 1)


def test_first_and_last_does_not_change_which_passages_are_the_best(make_agent, shop):
    def written_from(*more):
        model = ScriptedModel("I don't know.")
        make_agent(model, shop, extensions=[*more, REPLUG(passages=2)]).ask(DAYS)
        return [re.findall(r'title="(\w+)"', call.prompt) for call in model.calls]

    assert written_from(FirstAndLast()) == written_from()


def test_a_long_result_of_a_tool_leaves_the_documents_their_share(make_agent, shop):
    @tool(effect="read")
    def order(order_id: str) -> str:
        """Look up an order."""
        return "\n".join(f"Parcel {n} of order {order_id} was delivered." for n in range(20))

    asks = AIMessage("", tool_calls=[{"id": "1", "name": "order", "args": {"order_id": "A17"}}])
    model = ScriptedModel({"act": [asks, "I don't know."], "*": "I don't know."})

    make_agent(model, shop, extensions=[Compression()], tools=[order]).ask(f"{DAYS} My order is A17.")

    assert "Parcel 19" in model.calls[-1].prompt
    assert DOCUMENTS["Shop"] in model.calls[-1].prompt


def test_a_run_that_crashes_at_every_call_ends_as_one_that_does_not(narrow):
    model = ScriptedModel(
        {"reason": THOUGHT, "*": lambda messages: f"{BORN} [2]." if BORN in messages[-1].text else INVENTED}
    )
    agent = narrow(model, FLARE(), FirstAndLast(), IRCoT(), Compression(ratio=1), budget=Budget(max_tokens=50_000))
    answer = None

    with FaultSchedule([{"kind": "crash", "at": "chat"}]) as faults:
        while answer is None:
            try:
                answer = agent.ask(FOUNDER, request_id="again")
            except LeaseLost:
                continue

    assert (len(faults.injected) > 1, answer.text) == (True, f"{BORN} [1].")


@pytest.mark.parametrize("options", [{"passages": 1}, {"temperature": float("inf")}])
def test_a_changed_option_is_checked_like_a_new_one(options):
    with pytest.raises(ValidationError):
        REPLUG().replace(**options)


def test_a_write_is_reported_though_the_further_search_fails(make_agent, tmp_path):
    @tool(effect="write", approval=False)
    def book(order_id: str) -> str:
        """Book a return."""
        return f"The return of order {order_id} is booked."

    def search(query, principal):
        if query != question:
            raise Unavailable("down", retryable=False)
        return [Document(id="Shop", text=DOCUMENTS["Shop"])]

    question = f"Book a return of order A17. {DAYS}"
    asks = AIMessage("", tool_calls=[{"id": "1", "name": "book", "args": {"order_id": "A17"}}])
    model = ScriptedModel(
        {"act": [asks, "I don't know."], "*": f"The return of order A17 is booked. {DOCUMENTS['Shop']}"}
    )
    agent = make_agent(model, Retriever(search, store=tmp_path), extensions=[IterRetGen()], tools=[book])

    answer = agent.ask(question)

    assert (answer.usage.iterations, [effect.outcome for effect in answer.effects]) == (2, ["succeeded"])
    assert {citation.kind for citation in answer.citations} == {"tool", "document"}


def test_a_run_replays_redacted_and_without_its_technique(make_agent, shop):
    def traced(**options):
        agent = make_agent(ScriptedModel(SHOP), shop, extensions=[IterRetGen()], **options)
        return agent.trace(agent.ask(DAYS).run_id)

    assert cragline.replay(traced().redacted(lambda text: text.replace("iterate", "x").replace("climbing", "x"))).same
    # With a round left, the writer is offered a search, and its prompt is no longer that of the draft.
    without = cragline.replay(traced(budget=Budget(max_iterations=1)), extensions=[])
    assert without.outcome == "same_answer"
    assert "The run had other extensions: iterate before generate." in without.difference
