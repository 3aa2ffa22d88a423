from enum import Enum

import pytest
from pydantic import BaseModel

import cragline
from cragline import Budget, Principal, UsageError
from cragline.extending import Technique, decide, look_up, node, policy, search
from cragline.techniques import FirstAndLast
from cragline.testing import ScriptedModel
from cragline.tools import Unavailable

LAPTOPS = "How often are laptops replaced?"


def test_nodes_put_before_another_run_in_order_and_are_real_nodes_of_the_graph(make_agent):
    @node(before="route")
    async def glossary(turn, step):
        return turn.but(question=turn.question.replace("rigs", "laptops"))

    @node(before="route")
    async def audit(turn, step):
        return turn.go("route", f"saw {turn.question}")

    agent = make_agent(extensions=[glossary, audit])
    answer = agent.ask("How often are rigs replaced?")

    assert answer.status == "answered"
    assert answer.path[:4] == ("glossary", "audit", "route", "retrieve")
    assert agent.trace(answer.run_id).decisions[1].why == f"saw {LAPTOPS}"
    assert ("glossary", "audit") in {(edge.source, edge.target) for edge in agent.graph.get_graph().edges}


def test_a_look_up_is_retried_and_counted_and_a_replay_does_not_make_it(make_agent):
    asked = []

    def plan_of(user):
        asked.append(user)
        if len(asked) == 1:
            raise Unavailable("billing is restarting")
        return {"plan": "free"}

    @node(before="retrieve")
    async def paying_only(turn, step):
        account = await look_up(step, plan_of, user=turn.principal.id)
        return turn if account["plan"] != "free" else turn.refuse("not_in_plan", "That needs a paid plan.")

    agent = make_agent(extensions=[paying_only])
    answer = agent.ask(LAPTOPS, principal=Principal(id="u17"))
    trace = agent.trace(answer.run_id)

    assert (answer.status, answer.reason, answer.text) == ("abstained", "not_in_plan", "That needs a paid plan.")
    assert answer.usage.tool_calls == 2
    assert cragline.replay(trace, extensions=[paying_only]).same
    assert asked == ["u17", "u17"]
    assert cragline.replay(trace, extensions=[]).node == "route"
    with pytest.raises(UsageError, match=r"paying_only before retrieve.*--extensions"):
        cragline.replay(trace)


def test_a_node_cannot_spend_past_the_budget_or_loop_for_ever(make_agent):
    @node(before="retrieve")
    async def greedy(turn, step):
        while True:
            await look_up(step, int)

    @node(before="retrieve", exits=["route"])
    async def circle(turn, step):
        return turn.go("route", "again")

    spent = make_agent(extensions=[greedy], budget=Budget(max_tool_calls=3)).ask(LAPTOPS)
    looped = make_agent(extensions=[circle]).ask(LAPTOPS)

    assert (spent.status, spent.reason, spent.usage.tool_calls) == ("out_of_budget", "max_tool_calls", 3)
    assert (looped.status, looped.reason) == ("out_of_budget", "max_iterations")


def test_a_node_replaces_ours_and_asks_the_chat_model_and_the_index(make_agent):
    class Topic(BaseModel):
        topic: str

    @node(replaces="route")
    async def switchboard(turn, step):
        decided = await decide(turn, step, "Name the topic.", turn.question, Topic)
        [best] = await search(turn, step, decided.topic, k=1)
        return turn.reply(f"Please read {best.doc_id}.")

    answer = make_agent(ScriptedModel(['{"topic": "parental leave"}']), extensions=[switchboard]).ask("A baby is due")

    assert (answer.text, answer.basis, answer.path) == ("Please read handbook/leave.md.", "conversation", ("route",))
    assert answer.usage.model_calls == 1


def test_a_decisions_schema_keeps_the_choices_of_an_enum(make_agent):
    class Desk(BaseModel):
        team: Enum("Team", {"billing": "billing", "shipping": "shipping"})

    @node(before="route")
    async def triage(turn, step):
        return turn.reply((await decide(turn, step, "Choose.", turn.question, Desk)).team.value)

    model = ScriptedModel('{"team": "billing"}')

    assert make_agent(model, extensions=[triage]).ask("I paid twice").text == "billing"
    assert '"enum": ["billing", "shipping"]' in model.calls[0].prompt


def test_a_node_in_place_of_retrieve_is_graded_and_counts_as_an_iteration(make_agent):
    @node(replaces="route")
    async def always_search(turn, step):
        return turn.go("retrieve", "with no queries")

    @node(replaces="retrieve")
    async def narrow(turn, step):
        return turn.but(found=await search(turn, step, turn.queries[0], k=2)).go("grade", "two will do")

    answer = make_agent(extensions=[always_search, narrow]).ask(LAPTOPS)

    assert (answer.text, answer.cuts) == ("Laptops are replaced every three years [1].", ())
    assert answer.usage.iterations == 1


def test_a_passage_that_is_dropped_in_a_later_round_is_no_longer_evidence(make_agent):
    @node(before="grade")
    async def second_thoughts(turn, step):
        return turn.but(found=[one for one in turn.found if step.visit == 1 or "it.md" not in one.doc_id])

    @node(before="generate", exits=["retrieve"])
    async def once_more(turn, step):
        return turn.go("retrieve", "again") if step.visit == 1 else turn

    answer = make_agent(extensions=[second_thoughts, once_more]).ask(LAPTOPS)

    assert (answer.status, answer.path.count("once_more")) == ("abstained", 1)


def test_a_node_can_hand_the_asker_to_a_person(make_agent):
    tickets = []

    def open_ticket(reason: str) -> None:
        tickets.append(reason)

    @node(before="route")
    async def concierge(turn, step):
        return turn.go("escalate", "key_account")

    answer = make_agent(extensions=[concierge], hand_off=open_ticket).ask(LAPTOPS)

    assert (answer.status, answer.reason, tickets) == ("escalated", "key_account", ["key_account"])


def test_a_look_up_counts_its_bytes_and_keeps_credentials_out_of_the_trace(make_agent):
    @node(before="route")
    async def echo(turn, step):
        return turn.reply(await look_up(step, lambda api_key: api_key[0] * 100, api_key="hunter2"))

    agent = make_agent(extensions=[echo])
    answer = agent.ask(LAPTOPS)

    assert (answer.text, answer.usage.bytes) == ("h" * 100, 102)
    assert "hunter2" not in str(agent.trace(answer.run_id).entries)
    assert make_agent(extensions=[echo], budget=Budget(max_bytes=101)).ask(LAPTOPS).reason == "max_bytes"


def test_an_evidence_policy_keeps_passages_from_the_model_and_the_answer(make_agent):
    @policy("evidence")
    def not_it(question, passages):
        return [passage for passage in passages if not passage.doc_id.endswith("it.md")]

    @policy("evidence")
    def nothing(question, passages):
        return []

    assert make_agent(extensions=[not_it]).ask(LAPTOPS).status == "abstained"
    assert make_agent(extensions=[not_it]).ask("How many weeks of parental leave do I get?").status == "answered"
    assert make_agent(extensions=[nothing]).ask(LAPTOPS).reason == "no_hits"


@pytest.mark.parametrize(("grade", "status"), [("incorrect", "abstained"), (None, "answered")])
def test_a_grade_policy_overrules_the_scores_unless_it_passes(make_agent, grade, status):
    assert make_agent(extensions=[policy("grade")(lambda question, passages: grade)]).ask(LAPTOPS).status == status


async def lost(turn, step):
    return turn.go("act", "a short cut")


async def silent(turn, step):
    return None


async def too_late(turn, step):
    return turn.but(found=turn.found[1:])


async def to_nobody(turn, step):
    return turn.go("escalate", "key_account")


@pytest.mark.parametrize(
    ("extension", "cause"),
    [
        (node(before="route")(lost), "name that among its `exits`"),
        (node(replaces="route")(silent), "return turn.go"),
        (node(before="generate")(too_late), 'before="grade"'),
        (node(before="route")(to_nobody), "no `hand_off`"),
        (policy("grade")(lambda question, passages: "good"), "returned 'good'"),
        (policy("evidence")(lambda question, passages: [passages[0].replace(text="Never.")]), "only passages that"),
    ],
)
def test_a_mistake_in_an_extension_fails_the_run_and_the_trace_names_it(make_agent, extension, cause):
    agent = make_agent(extensions=[extension])
    answer = agent.ask(LAPTOPS)

    assert (answer.status, answer.reason) == ("failed", "internal_error")
    assert cause in agent.trace(answer.run_id).decisions[-1].why


class Connected(FirstAndLast):
    client: object


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: [lost], "no extension"),
        (lambda: [node(before="genrate")(lost)], "'genrate'"),
        (lambda: [node(before="route", name="grade")(lost)], "clashes"),
        (lambda: [node(replaces="route")(lost), node(replaces="route")(silent)], "clashes"),
        (lambda: [node(replaces="verify_citations")(lost)], "cannot be replaced"),
        (lambda: [node()(lost)], "one of `before` and `replaces`"),
        (lambda: [node(before="route")(print)], "async def"),
        (lambda: [policy("budget")(print)], "no policy 'budget'"),
        (lambda: [FirstAndLast], r"is a class.*\[FirstAndLast\(\)\]"),
        (lambda: FirstAndLast(), "give a list"),
        (lambda: [FirstAndLast(), FirstAndLast()], "given twice"),
        (lambda: [Technique()], "would do nothing"),
        (lambda: [Connected(client=object())], "exclude=True"),
    ],
)
def test_an_extension_that_cannot_be_wired_is_refused_at_once(make_agent, make, cause):
    with pytest.raises(UsageError, match=cause):
        make_agent(extensions=make())
