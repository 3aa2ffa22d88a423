"""The graph in other people's programs."""

import asyncio
import json
import operator
import threading
from dataclasses import dataclass
from typing import Annotated, TypedDict

import jsonschema
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnablePassthrough
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph, add_messages

from cragline import Principal, UsageError
from cragline.testing import ScriptedModel

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."


def parent_of(agent, reducer=add_messages, **compiling):
    class Chat(TypedDict):
        messages: Annotated[list, reducer]
        answer: dict

    return StateGraph(Chat).add_node("rag", agent.graph).add_edge(START, "rag").compile(**compiling)


def test_the_graph_has_the_documented_nodes(make_agent):
    assert {"route", "retrieve", "grade", "rewrite", "generate", "verify_citations"} <= set(make_agent().graph.nodes)


def test_the_graph_runs_under_invoke_ainvoke_and_astream(make_agent):
    graph, asked = make_agent(ScriptedModel(TRUE)).graph, {"messages": [("user", LEAVE)]}

    async def last_streamed():
        return [state async for state in graph.astream(asked, stream_mode="values")][-1]

    for output in graph.invoke(asked), asyncio.run(graph.ainvoke(asked)), asyncio.run(last_streamed()):
        assert [message.content for message in output["messages"]] == [LEAVE, TRUE]
        assert output["answer"]["status"] == output["answer"].status == "answered"
        assert output["answer"].citations[0].doc_id.endswith("leave.md")


def test_the_graph_runs_in_a_runnable_chain(make_agent):
    chain = RunnablePassthrough() | make_agent().graph

    assert chain.invoke({"messages": [HumanMessage(LEAVE)]})["messages"][-1].content == TRUE


def test_ask_works_inside_a_running_loop(make_agent):
    async def notebook_cell():
        return make_agent().ask(LEAVE)

    assert asyncio.run(notebook_cell()).text == TRUE


@pytest.mark.parametrize("reducer", [add_messages, operator.add])
def test_as_a_node_it_adds_one_message(make_agent, reducer):
    parent = parent_of(make_agent(), reducer, checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": f"parent-{reducer.__name__}"}}

    parent.invoke({"messages": [HumanMessage("Hello")]}, thread)
    output = parent.invoke({"messages": [HumanMessage(LEAVE)]}, thread)

    assert [message.type for message in output["messages"]] == ["human", "ai", "human", "ai"]
    assert parent.get_state(thread).values["answer"]["text"] == TRUE


def test_the_principal_comes_from_a_parents_context(make_agent):
    @dataclass
    class Theirs:
        principal: Principal

    output = parent_of(make_agent()).invoke({"messages": [LEAVE]}, context=Theirs(Principal(tenant="other")))

    assert output["answer"]["reason"] == "no_hits"


def test_no_draft_or_passage_reaches_a_parents_streams_or_checkpoints(make_agent):
    saver = InMemorySaver()
    parent = parent_of(make_agent(ScriptedModel(f"{TRUE} You get a £2,000 windfall [1].")), checkpointer=saver)
    asked, modes = {"messages": [LEAVE]}, ["values", "updates", "messages", "custom", "debug"]

    async def everything():
        parts = parent.astream(asked, {"configurable": {"thread_id": "leak-1"}}, stream_mode=modes, subgraphs=True)
        events = parent.astream_events(asked, {"configurable": {"thread_id": "leak-2"}})
        return repr([[part async for part in parts], [event async for event in events], list(saver.list(None))])

    seen = asyncio.run(everything())

    assert "16 weeks" in seen
    assert "windfall" not in seen
    assert "three blocks" not in seen


def test_with_a_checkpointer_of_its_own_a_second_turn_follows_the_first(make_agent):
    agent, thread = make_agent(), {"configurable": {"thread_id": "kept"}}
    graph = agent.graph.copy({"checkpointer": InMemorySaver()})

    graph.invoke({"messages": [LEAVE]}, thread)
    *before, last = graph.stream({"messages": ["Hello"]}, thread, stream_mode="values")

    assert [message.content for message in last["messages"]] == [LEAVE, TRUE, "Hello", last["answer"].text]
    assert [message.content for message in agent.trace(last["answer"].run_id).opening.history] == [LEAVE, TRUE]
    assert {(state["answer"], state["grade"], state["kept"]) for state in before[1:]} == {(None, None, 0)}


def test_the_json_schemas_describe_what_goes_in_and_comes_out(make_agent):
    graph = make_agent().graph
    asked, context = {"messages": [HumanMessage(LEAVE).model_dump()]}, {"principal": {"id": "ada", "roles": ["staff"]}}

    output = graph.invoke(asked, context=context)
    as_json = {"messages": [message.model_dump() for message in output["messages"]], "answer": output["answer"]}

    jsonschema.validate(asked, graph.get_input_jsonschema())
    jsonschema.validate(context, graph.get_context_jsonschema())
    jsonschema.validate(as_json, graph.get_output_jsonschema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**as_json, "answer": {**output["answer"], "status": "?"}}, graph.get_output_jsonschema())


def test_updates_show_how_each_node_left_the_run_and_no_passage_or_draft(make_agent):
    agent = make_agent(ScriptedModel(f"{TRUE} You get a £2,000 windfall [1]."))

    parts = list(agent.graph.stream({"messages": [LEAVE]}, stream_mode="updates"))
    _, *steps, (_, last) = (step for part in parts for step in part.items())
    first, answer = dict(reversed(steps)), last["answer"]

    assert tuple(node for node, _ in steps) == answer.path
    assert (first["route"]["grade"], first["route"]["iteration"], first["route"]["found"]) == (None, 0, 0)
    assert (first["grade"]["grade"], first["grade"]["iteration"]) == ("correct", 1)
    assert 0 < first["grade"]["kept"] <= first["retrieve"]["found"]
    assert first["verify_citations"]["verdicts"] == {"supported": 1, "unsupported": 1}
    spent = steps[-1][1]["spent"]
    assert spent["model_calls"] == answer.usage.model_calls > first["grade"]["spent"]["model_calls"]
    assert spent["tokens"] == answer.usage.input_tokens + answer.usage.output_tokens
    assert not any(words in json.dumps(steps) for words in ("windfall", "16 weeks", "three blocks"))


def test_a_principal_that_is_not_valid_is_named(make_agent):
    with pytest.raises(UsageError, match="roles='hr'"):
        make_agent().graph.invoke({"messages": [LEAVE]}, context={"principal": {"roles": "hr"}})


def test_the_graph_needs_a_question(make_agent):
    with pytest.raises(UsageError, match="needs a question"):
        make_agent().graph.invoke({"messages": []})


def test_a_request_id_returns_its_run_to_its_principal_only(make_agent):
    model = ScriptedModel(TRUE)
    agent, ada, bo = make_agent(model), Principal(id="ada"), Principal(id="bo")

    first = agent.ask(LEAVE, principal=ada, request_id="r1")

    assert agent.ask(LEAVE, principal=ada, request_id="r1") == first
    again = agent.graph.invoke({"messages": [LEAVE]}, context={"principal": ada, "request_id": "r1"})
    assert (again["answer"]["run_id"], len(model.calls)) == (first.run_id, 1)
    assert agent.ask(LEAVE, principal=bo, request_id="r1").run_id != first.run_id
    with pytest.raises(UsageError, match="another question"):
        agent.ask("Something else?", principal=ada, request_id="r1")


def test_a_request_sent_twice_at_once_runs_once(make_agent):
    model = ScriptedModel(TRUE, delay=0.01)
    agent = make_agent(model)

    async def twice():
        return await asyncio.gather(*(agent.aask(LEAVE, request_id="twice") for _ in range(2)))

    first, second = asyncio.run(twice())

    assert (first, len(model.calls)) == (second, 1)


def test_two_turns_at_once_are_put_in_order(make_agent):
    agent, runs = make_agent(), []
    threads = [
        threading.Thread(target=lambda: runs.append(agent.ask(LEAVE, thread_id="race").run_id)) for _ in range(3)
    ]

    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    histories = [next(e.result for e in agent.trace(run).entries if e.type == "call") for run in runs]
    assert sorted(len(history["messages"]) for history in histories) == [0, 2, 4]


def test_history_that_is_passed_replaces_the_stored_one(make_agent):
    agent = make_agent()
    agent.ask("How often are laptops replaced?", thread_id="replaced")

    answer = agent.ask(LEAVE, thread_id="replaced", history=[{"role": "user", "content": "Hello"}])

    assert "How often" not in agent.trace(answer.run_id).dumps()
