import json

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from typer.testing import CliRunner

from cragline import Document, Principal
from cragline.cli import application
from cragline.traces.viewer import page
from examples import in_langgraph, own_node

BONUS = "How large is the bonus pool?"


class Caller(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        assert list(tools[0].tool_call_schema.model_json_schema()["properties"]) == ["question"]
        return self


def test_as_a_node_and_as_a_tool_it_answers_with_the_rights_of_the_context(knowledge, make_agent):
    knowledge.upsert(Document(id="pay", text="The bonus pool is 4% of profit."), roles=["hr"])
    agent = make_agent(knowledge=knowledge)

    def by_tool(context):
        call = AIMessage("", tool_calls=[{"id": "1", "name": "ask_documents", "args": {"question": BONUS}}])
        model = Caller(messages=iter([call, AIMessage("Done.")]))
        outer = create_agent(model, [in_langgraph.as_tool(agent)], context_schema=in_langgraph.Context)
        return outer.invoke({"messages": [("user", BONUS)]}, context=context)["messages"][-2]

    def by_node(context):
        return in_langgraph.as_node(agent).invoke({"messages": [("user", BONUS)]}, context=context)["messages"][-1]

    hr, staff = (in_langgraph.Context(Principal(roles=[role])) for role in ("hr", "staff"))
    assert by_node(hr).content == (told := by_tool(hr)).content == "The bonus pool is 4% of profit [1]."
    assert told.artifact["citations"][0]["doc_id"] == "pay"
    assert by_node(staff).content.startswith("I don't know")
    assert by_tool(staff).content.startswith("I don't know")


def test_the_own_node_and_policy_shape_the_answer_and_replay_from_the_command_line(knowledge, tmp_path):
    draft = Document(id="new-it", text="Laptops are replaced every six months.", metadata={"status": "draft"})
    knowledge.upsert(draft)
    agent = own_node.make_agent(knowledge)

    answer = agent.ask("How often are rigs replaced?")
    agent.trace(answer.run_id).save(tmp_path / "run.jsonl")
    words = ["replay", str(tmp_path / "run.jsonl"), "--extensions", "examples.own_node:EXTENSIONS", "--json"]

    assert answer.documents == {"handbook/it.md"}
    assert agent.ask("Hello", principal=Principal(id="u13")).reason == "suspended"
    assert json.loads(CliRunner().invoke(application(), words).stdout)["same"]
    assert "front_desk" in page(agent.trace(answer.run_id))
