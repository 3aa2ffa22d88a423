"""cragline inside another LangGraph agent: as a node, and as a tool."""

from dataclasses import dataclass

from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime

from cragline import Principal


@dataclass
class Context:
    principal: Principal


def as_node(agent):
    """Its reply is the graph's last message, word for word."""
    graph = StateGraph(MessagesState, context_schema=Context)
    return graph.add_node("docs", agent.graph).add_edge(START, "docs").compile()


def as_tool(agent):
    """The asker comes from the run's context, which the calling model can neither see nor set."""

    @tool(response_format="content_and_artifact")
    def ask_documents(question: str, runtime: ToolRuntime[Context]):
        """Answer a stand-alone question from the company's documents, or say that they do not know."""
        answer = agent.ask(question, principal=runtime.context.principal)
        return answer.text, answer.model_dump(mode="json")

    return ask_documents
