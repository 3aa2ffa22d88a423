"""The techniques that search again, or choose among drafts. Each run is also replayed, with no technique named."""

import pytest
from langchain_core.messages import AIMessage

from cragline import Budget, tool
from cragline.core.events import Checked
from cragline.techniques import FLARE, REPLUG, IRCoT, IterRetGen, SelfRAG
from cragline.testing import ScriptedModel
from tests.judges import judged, ruling
from tests.techniques.shop import BORN, DAYS, DOCUMENTS, FOUNDER, by_source, searches
from tests.vendors import Provider, Refuse, Say


def knows(otherwise):
    """A writer that gives the birthplace once its prompt holds it."""
    return lambda messages: f"{BORN} [1]." if BORN in messages[-1].text else otherwise


def test_ircot_searches_for_each_thought_and_keeps_the_thoughts_from_the_writer(narrow):
    thought = {"next_step": "Ines Varga was born in Atlantis", "is_answered": False}
    model = ScriptedModel({"reason": [thought, {"next_step": "", "is_answered": True}], "generate": knows("No idea.")})
    agent = narrow(model, IRCoT())

    answer = agent.ask(FOUNDER)

    assert (answer.text, answer.citations[0].doc_id) == (f"{BORN} [1].", "Ines Varga")
    assert searches(agent, answer) == [FOUNDER, thought["next_step"]]
    assert [("Atlantis" in call.prompt) for call in model.calls] == [False, True, False]


def test_ircot_stops_thinking_with_the_last_iteration(narrow):
    thoughts = [{"next_step": query, "is_answered": False} for query in ("Ines Varga geology", "ropes", "refund")]
    model = ScriptedModel({"reason": thoughts, "generate": knows("No idea.")})

    answer = narrow(model, IRCoT(), budget=Budget(max_iterations=2)).ask(FOUNDER)

    assert (answer.status, answer.usage.iterations, answer.usage.model_calls) == ("answered", 2, 2)


def test_iter_retgen_searches_with_a_draft_that_the_asker_never_sees(narrow):
    guess = "Ines Varga studied geology, glaciers and volcanoes at university, and was born in Lisbon"
    agent = narrow(ScriptedModel(knows(f"{guess} [1].")), IterRetGen())

    *events, done = agent.stream(FOUNDER)

    assert "".join(event.text for event in events if isinstance(event, Checked)) == f"{BORN} [1]."
    assert searches(agent, done.answer)[1] == f"{FOUNDER} {guess}."


def test_a_draft_is_not_paid_for_again_when_the_search_adds_nothing(narrow):
    agent = narrow(ScriptedModel("The Kestrel founder is Ines Varga [1]."), IterRetGen())

    answer = agent.ask("Who founded Kestrel?", where={"doc_id": "Kestrel"})

    assert (answer.status, answer.usage.iterations, answer.usage.model_calls) == ("answered", 2, 1)


def test_with_no_chat_model_the_quotation_is_the_draft(narrow):
    agent = narrow(None, IterRetGen())

    answer = agent.ask("Who founded Kestrel?")

    assert searches(agent, answer)[-1] == "Who founded Kestrel? The Kestrel founder is Ines Varga."
    assert answer.status == "answered"


@pytest.mark.parametrize("api", ["completions", "ollama"])
def test_flare_searches_for_a_sentence_without_its_unlikely_words(narrow, api):
    guess = Say("Ines Varga studied geology and was born in Lisbon [1].", unsure=("Lisbon",))
    with Provider(guess, Say(f"{BORN} [2].", unsure=("2", "."))) as provider:
        agent = narrow(provider.model(api), FLARE())
        answer = agent.ask(FOUNDER)

    assert searches(agent, answer) == [FOUNDER, "Ines Varga studied geology and was born in"]
    assert (answer.text, answer.usage.model_calls) == (f"{BORN} [1].", 2)


@pytest.mark.parametrize(("api", "first"), [("anthropic", ()), ("completions", [Refuse(400, "logprobs: unknown")])])
def test_flare_asks_the_checker_where_there_are_no_log_probabilities(narrow, api, first):
    guess = "Ines Varga studied geology and was born in Lisbon"
    with Provider(*first, f"{guess} [1].", f"{BORN} [2].") as provider:
        agent = narrow(provider.model(api), FLARE())
        answer = agent.ask(FOUNDER)

    assert searches(agent, answer) == [FOUNDER, f"{guess}."]
    assert answer.text == f"{BORN} [1]."


@pytest.mark.parametrize("technique", [IterRetGen(), FLARE(), SelfRAG(), REPLUG()], ids=repr)
def test_only_the_chosen_draft_goes_to_the_verifying_call_which_has_the_last_word(make_agent, shop, technique):
    said = "You can return ropes within 14 days"
    model = judged({said: ruling(fault="the terms say otherwise")}, generate=f"{said} [1].", repair="")

    answer = make_agent(model, shop, extensions=[technique]).ask(DAYS)

    assert [call.purpose for call in model.calls].count("verify") == 1
    assert said not in answer.text


def test_a_sure_draft_costs_flare_nothing(make_agent):
    agent = make_agent(ScriptedModel("Laptops are replaced every three years [1]."), extensions=[FLARE()])

    answer = agent.ask("How often are laptops replaced?")

    assert (answer.status, answer.usage.iterations, answer.usage.model_calls) == ("answered", 1, 1)


def test_self_rag_gives_the_draft_that_is_supported(make_agent, shop):
    model = ScriptedModel(["Ropes can be returned within 99 days [1].", DOCUMENTS["Shop"], "I don't know."])

    answer = make_agent(model, shop, extensions=[SelfRAG()]).ask(DAYS)

    assert (answer.text, answer.usage.model_calls) == ("Ropes can be returned within 14 days [1].", 3)


@pytest.mark.parametrize(
    ("technique", "reply", "reason", "iterations"),
    [
        (SelfRAG(drafts=1), "Ropes can be returned within 99 days [1].", "unsupported", 2),
        (SelfRAG(drafts=1, retrieve=0), "Ropes can be returned within 99 days [1].", "unsupported", 1),
        (SelfRAG(drafts=1, useful=1), DOCUMENTS["Shop"], "low_confidence", 1),
    ],
)
def test_self_rags_thresholds_decide_whether_to_search_again_and_whether_to_answer(
    make_agent, shop, technique, reply, reason, iterations
):
    answer = make_agent(ScriptedModel(reply), shop, extensions=[technique]).ask(DAYS)

    assert (answer.status, answer.reason, answer.usage.iterations) == ("abstained", reason, iterations)


def test_self_rag_writes_from_no_passage_under_its_threshold_but_the_best(make_agent, shop):
    model = ScriptedModel(by_source({"Shop": DOCUMENTS["Shop"]}))

    answer = make_agent(model, shop, extensions=[SelfRAG(relevant=1)]).ask(DAYS)

    assert (answer.status, answer.usage.model_calls) == ("answered", 1)


@pytest.mark.parametrize(("temperature", "days"), [(0.1, "14"), (100, "30")])
def test_replug_weighs_two_poorer_passages_that_agree_against_the_best(make_agent, shop, temperature, days):
    model = ScriptedModel(by_source(DOCUMENTS))

    answer = make_agent(model, shop, extensions=[REPLUG(temperature=temperature)]).ask(DAYS)

    assert (days in answer.text, len(answer.citations), answer.usage.model_calls) == (True, 1, 3)


def test_a_draft_that_failed_its_check_has_no_vote(make_agent, shop):
    invented = dict.fromkeys(("Terms", "Questions"), "Ropes can be returned within 99 days [1].")
    model = ScriptedModel(by_source(DOCUMENTS | invented))

    answer = make_agent(model, shop, extensions=[REPLUG(temperature=100)]).ask(DAYS)

    assert answer.text == "Ropes can be returned within 14 days [1]."


TECHNIQUES = [IRCoT(), IterRetGen(), FLARE(), SelfRAG(), REPLUG()]
each = pytest.mark.parametrize(
    "techniques",
    [*([one] for one in TECHNIQUES), TECHNIQUES],
    ids=lambda some: "+".join(type(t).__name__ for t in some),
)


@each
def test_an_invention_is_never_shown(make_agent, shop, techniques):
    model = ScriptedModel("Ropes can be returned within 99 days [1].")

    events = list(make_agent(model, shop, extensions=techniques).stream(DAYS))

    assert "99" not in "".join(event.text for event in events if isinstance(event, Checked))
    assert events[-1].answer.status in ("answered", "abstained")


@each
def test_a_budget_with_room_for_one_call_goes_to_the_answer(make_agent, shop, techniques):
    agent = make_agent(ScriptedModel(DOCUMENTS["Shop"]), shop, extensions=techniques, budget=Budget(max_tokens=1300))

    answer = agent.ask(DAYS)

    assert (answer.status, answer.usage.model_calls) == ("answered", 1)


@each
def test_a_tools_result_stays_in_every_draft(make_agent, shop, techniques):
    @tool(effect="read")
    def order(order_id: str) -> str:
        """Look up an order."""
        return f"Order {order_id} was delivered 3 days ago."

    asks = AIMessage("", tool_calls=[{"id": "1", "name": "order", "args": {"order_id": "A17"}}])
    model = ScriptedModel(
        {"act": [asks, "I don't know."], "*": f"Order A17 was delivered 3 days ago. {DOCUMENTS['Shop']}"}
    )

    answer = make_agent(model, shop, extensions=techniques, tools=[order]).ask(f"{DAYS} My order is A17.")

    assert {citation.kind for citation in answer.citations} == {"tool", "document"}
    assert all("delivered 3 days ago" in call.prompt for call in model.calls if call.purpose == "generate")
